"""From a long stretch of a model to the few steps that show a failure, by bisection."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import producer
from shapesmith.properties.reduction.engine import Engine
from shapesmith.properties.verdicts.trial import Trial


@dataclass
class Narrowing:
    """A goal of `search`, whose best trial is the `piece` of these `steps`, and `shows` the failure."""

    steps: Sequence[str]
    engine: Engine
    shows_failure: Callable[[Trial], bool]
    piece: Callable[[Sequence[str]], Case]
    # Each trial so far, whatever it has shown.
    seen: list[Trial] = field(default_factory=list)

    def is_improvement(self, case: Case, best: Trial) -> bool:
        return True

    def is_interesting(self, trial: Trial, best: Trial) -> bool:
        self.seen.append(trial)
        return self.shows_failure(trial)

    def narrowed(self) -> tuple[Sequence[str], Trial]:
        """Where a tensor is wrong, its step alone is usually enough."""
        best = self.engine.best
        step = producer(best.tensor)
        if not (best.answer.kind == "tensors" and step in self.steps[1:] and self._is_enough([step])):
            self.cut_the_end()
            self.cut_the_start()
        return self.steps, self.engine.best

    def cut_the_end(self) -> None:
        whole = self.steps
        bisect_left(range(1, len(whole)), True, key=lambda end: self._is_enough(whole[:end]))

    def cut_the_start(self) -> None:
        whole, count = self.steps, 1
        while count < len(whole) and not self._is_enough(whole[-count:]):  # Most failures need few steps.
            count *= 2
        counts = range(count // 2 + 1, min(count, len(whole)))
        bisect_left(counts, True, key=lambda count: self._is_enough(whole[-count:]))

    def _is_enough(self, part: Sequence[str]) -> bool:
        if is_shown := self.engine.step(self, self.piece(part), "pieces"):
            self.steps = part
        return is_shown
