"""The reduction loop: passes propose candidates, a goal filters them, and the target is asked about them."""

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
# The limit that ended a reduction early, or "" if none did. A failure that is cut short by the "budget" of a
# run has not been reduced at all.
CutShort = Literal["", "candidates", "time", "budget"]

# A stage of a reduction may try this many candidates, out of this many that its passes propose.
MOST_TRIED, MOST_PROPOSED = 2000, 40_000
# A candidate on which the target hangs costs a timeout, and so counts as this many tried candidates.
TRIES_FOR_A_HANG = 100


class Pass(NamedTuple):
    """A named function that proposes candidates for a failing trial. `report.json` counts requests by `name`.

    Every pass keeps this contract:

    - It asks neither the target nor TensorFlow, and changes nothing in the trial.
    - For the same trial it yields the same candidates in the same order, the most promising first. After a
      step, the engine resumes the pass at the same position in that order.
    - A candidate need not be valid, smaller or failing. TensorFlow, the goal and the target decide that.
    """

    name: str
    propose: Propose


class Goal(Protocol):
    """The two tests that a candidate must pass in order to replace the `best` trial so far."""

    def is_improvement(self, case: Case, best: Trial) -> bool:
        """True if the candidate would be progress, provided that it fails. This costs no request."""

    def is_interesting(self, trial: Trial, best: Trial) -> bool:
        """True if the target's answer on the candidate still shows the failure that is being reduced."""


@dataclass
class Engine:
    """Runs passes toward a goal, and keeps the `best` failing trial that it has found so far.

    - `deadline` is a value of `time.time()`. Only `--time` sets one.
    - `tries` is how often a candidate may be put to the target. A flaky failure needs more than one try.
    - `accept` is the caller's own test, which a trial must pass as well as the goal's.
    - `requests` counts the requests that were sent to the target, by purpose.
    - `cut_short` names the limit that has stopped the engine, if one has.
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
        """Run the passes in turn until none of them makes progress, and return the best trial.

        With `once`, no pass runs a second time.
        """
        passes_since_step, passes_run = 0, 0
        while passes_since_step < len(passes) and not (once and passes_run == len(passes)):
            if self._run_pass(goal, passes[passes_run % len(passes)]):
                passes_since_step = 1  # That pass has gone on to its end after its last step, so it counts.
            else:
                passes_since_step += 1
            passes_run += 1
        return self.best

    def _run_pass(self, goal: Goal, current: Pass) -> bool:
        """Try the candidates of one pass, and return True if any of them became the best trial.

        After each such success the pass starts anew from the new best trial, but skips as many candidates as
        have been turned down so far, because they would most likely be turned down again.
        """
        start, place = self.best, 0
        while True:
            for case in self.within_limits(islice(current.propose(self.best), place, None)):
                if self.step(goal, case, current.name):
                    break
                place += 1
            else:
                return self.best is not start

    def step(self, goal: Goal, case: Case, purpose: str) -> bool:
        """Try one candidate, and return True if it has become the best trial.

        It does if `goal` finds it an improvement that still fails, and the engine's `accept` allows it. The
        requests to the target are counted under `purpose`.
        """
        if goal.is_improvement(case, self.best):
            for trial in self.trials(case, purpose):
                if goal.is_interesting(trial, self.best) and self.accept(trial):
                    self.best = pinned(trial)
                    return True
        return False

    def trials(self, case: Case, purpose: str, *, execute: bool = False) -> Iterator[Trial]:
        """Put a candidate to the target up to `tries` times, and yield each trial. `best` does not change.

        Nothing is yielded if a limit has been reached, if the candidate cannot be compared with the best
        trial (one is valid and the other is not, say), or if it adds a feature that the run leaves out. The
        requests are counted under `purpose`. With `execute`, the candidate's numbers are judged even if those
        of the best trial were not.
        """
        if not self._is_within_limits():
            return
        for _ in range(self.tries):
            before = self.judge.target.requests
            trial = self.judge.variant(case, self.best, execute=execute)
            self.requests[purpose] += self.judge.target.requests - before
            self._tried += TRIES_FOR_A_HANG if trial and trial.verdict == "timeout" else 1
            if trial is None or self.judge.without & (trial.features - self.best.features):
                return
            yield trial
            # A target does not decline a graph at random, and a hang is too costly to repeat.
            if trial.verdict in ("unsupported", "timeout"):
                return

    def within_limits(self, cases: Iterable[Case]) -> Iterator[Case]:
        """Yield the cases and count them as proposed, until the limit on time or on candidates is reached."""
        pending = iter(cases)
        while self._is_within_limits() and (case := next(pending, None)):
            self._proposed += 1
            yield case

    def _is_within_limits(self) -> bool:
        """True if reduction may go on. Otherwise, record in `cut_short` which limit has been reached."""
        if time.time() >= self.deadline:
            self.cut_short = "time"
        elif self._tried >= MOST_TRIED or self._proposed >= MOST_PROPOSED:
            self.cut_short = "candidates"
        else:
            return True
        return False
