"""The one search: passes propose graphs, a goal chooses among them, and the target is asked about those."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Protocol

from shapesmith.properties.graph.case import Case
from shapesmith.properties.reduction.numbers import pinned
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.trial import Trial

Pass = Callable[[Trial], Iterable[Case]]


class Goal(Protocol):
    def wants(self, case: Case, best: Trial) -> bool:
        """Whether it would be a step forward. This costs no request."""

    def takes(self, trial: Trial, best: Trial) -> bool:
        """Whether it is one, now that the target has answered."""


@dataclass
class Search:
    """`best` is where it stands. A failure that shows only at times is given several `tries` on each graph.

    `requests` counts those that the target was sent, by their purpose.
    """

    judge: Judge
    best: Trial
    deadline: float
    tries: int = 1
    requests: Counter[str] = field(default_factory=Counter)

    def pursue(self, goal: Goal, passes: Sequence[Pass], *, once: bool = False) -> Trial:
        """Round after round, until each pass has had its turn since the last step."""
        idle, turn = 0, 0
        while idle < len(passes) and not (once and turn == len(passes)):
            idle = 1 if self._sweep(goal, passes[turn % len(passes)]) else idle + 1
            turn += 1
        return self.best

    def _sweep(self, goal: Goal, propose: Pass) -> bool:
        """After a step, a pass goes on from the same place. What it had proposed before would fail again."""
        start, place = self.best, 0
        while True:
            for case in islice(self.in_time(propose(self.best)), place, None):
                if self.step(goal, case, propose.__name__):
                    break
                place += 1
            else:
                return self.best is not start

    def step(self, goal: Goal, case: Case, purpose: str) -> bool:
        if goal.wants(case, self.best):
            for trial in self.trials(case, purpose):
                if goal.takes(trial, self.best):
                    self.best = pinned(trial)
                    return True
        return False

    def trials(self, case: Case, purpose: str) -> Iterator[Trial]:
        """One for each try. There is none if the case is not as valid as the best one, or out of scope."""
        for _ in range(self.tries if time.monotonic() < self.deadline else 0):
            before = self.judge.target.requests
            trial = self.judge.variant(case, self.best)
            self.requests[purpose] += self.judge.target.requests - before
            if trial is None or self.judge.without & (trial.features - self.best.features):
                return
            yield trial
            if trial.verdict == "unsupported":  # That is no matter of chance.
                return

    def in_time(self, cases: Iterable[Case]) -> Iterator[Case]:
        pending = iter(cases)
        while time.monotonic() < self.deadline and (case := next(pending, None)):
            yield case
