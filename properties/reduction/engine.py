"""The one search: passes propose graphs, a goal chooses among them, and the target is asked about those."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal, NamedTuple, Protocol

from shapesmith.properties.graph.case import Case
from shapesmith.properties.reduction.numbers import pinned
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.trial import Trial

Propose = Callable[[Trial], Iterable[Case]]
# A failure that is cut short by the "budget" of a run has not been reduced at all.
CutShort = Literal["", "candidates", "time", "budget"]

# A stage of a reduction may try this many candidates, out of this many that its passes propose.
MOST_TRIED, MOST_PROPOSED = 2000, 40_000
# A candidate on which the target hangs costs a whole wait, and so counts as this many.
TRIES_FOR_A_HANG = 100


class Pass(NamedTuple):
    """A way to propose candidates for a failing trial. `report.json` counts the requests by `name`.

    Every pass keeps this contract:

    - It asks neither the target nor TensorFlow, and changes nothing in the trial.
    - For the same trial it yields the same candidates in the same order, the most promising first. After a
      step the engine goes on from the same place in that order.
    - A candidate need not be valid, smaller or failing. TensorFlow, the goal and the target decide that.
    """

    name: str
    propose: Propose


class Goal(Protocol):
    def is_improvement(self, case: Case, best: Trial) -> bool:
        """Whether it would be a step forward. This costs no request."""

    def is_interesting(self, trial: Trial, best: Trial) -> bool:
        """Whether it is one, now that the target has answered."""


@dataclass
class Engine:
    """`best` is where it stands. A failure that shows only at times is given several `tries` on each graph.

    A step leads only to a trial that the caller will `accept`. `requests` counts those that the target was
    sent, by their purpose. Only `--time` sets a `deadline`.
    """

    judge: Judge
    best: Trial
    deadline: float = math.inf
    tries: int = 1
    accept: Callable[[Trial], bool] = lambda trial: True
    requests: Counter[str] = field(default_factory=Counter)
    cut_short: CutShort = ""
    _tried: int = 0
    _proposed: int = 0

    def run_passes(self, goal: Goal, passes: Sequence[Pass], *, once: bool = False) -> Trial:
        """Round after round, until each pass has had its turn since the last step."""
        passes_since_step, passes_run = 0, 0
        while passes_since_step < len(passes) and not (once and passes_run == len(passes)):
            passes_since_step = (
                1 if self._run_pass(goal, passes[passes_run % len(passes)]) else passes_since_step + 1
            )
            passes_run += 1
        return self.best

    def _run_pass(self, goal: Goal, current: Pass) -> bool:
        """After a step, a pass goes on from the same place. What it had proposed before would fail again."""
        start, place = self.best, 0
        while True:
            for case in self.within_limits(islice(current.propose(self.best), place, None)):
                if self.step(goal, case, current.name):
                    break
                place += 1
            else:
                return self.best is not start

    def step(self, goal: Goal, case: Case, purpose: str) -> bool:
        if goal.is_improvement(case, self.best):
            for trial in self.trials(case, purpose):
                if goal.is_interesting(trial, self.best) and self.accept(trial):
                    self.best = pinned(trial)
                    return True
        return False

    def trials(self, case: Case, purpose: str) -> Iterator[Trial]:
        """One for each try. There is none if the case is not as valid as the best one, or out of scope."""
        if not self._is_within_limits():
            return
        for _ in range(self.tries):
            before = self.judge.target.requests
            trial = self.judge.variant(case, self.best)
            self.requests[purpose] += self.judge.target.requests - before
            self._tried += TRIES_FOR_A_HANG if trial and trial.verdict == "timeout" else 1
            if trial is None or self.judge.without & (trial.features - self.best.features):
                return
            yield trial
            if trial.verdict in (
                "unsupported",
                "timeout",
            ):  # One is no matter of chance, the other too costly.
                return

    def within_limits(self, cases: Iterable[Case]) -> Iterator[Case]:
        pending = iter(cases)
        while self._is_within_limits() and (case := next(pending, None)):
            self._proposed += 1
            yield case

    def _is_within_limits(self) -> bool:
        if time.time() >= self.deadline:
            self.cut_short = "time"
        elif self._tried >= MOST_TRIED or self._proposed >= MOST_PROPOSED:
            self.cut_short = "candidates"
        else:
            return True
        return False
