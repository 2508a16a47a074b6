"""Narrows a long stretch of a model to the few steps that show a failure, by bisection."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import producer
from shapesmith.properties.reduction.engine import Engine
from shapesmith.properties.verdicts.trial import Trial


@dataclass
class Narrowing:
    """A bisection over a model's steps. It is also the `Goal` that it gives the reduction `engine`.

    `steps` is the shortest stretch so far that `shows_failure`, and the engine's best trial is the trial of
    that stretch. `piece` makes a case from steps.
    """

    steps: Sequence[str]
    engine: Engine
    shows_failure: Callable[[Trial], bool]
    piece: Callable[[Sequence[str]], Case]
    # Every trial so far, whether or not it showed the failure.
    seen: list[Trial] = field(default_factory=list)

    def is_improvement(self, case: Case, best: Trial) -> bool:
        return True

    def is_interesting(self, trial: Trial, best: Trial) -> bool:
        self.seen.append(trial)
        return self.shows_failure(trial)

    def narrowed(self) -> tuple[Sequence[str], Trial]:
        """Return the names of a short run of consecutive nodes that still shows the failure, and its trial.

        `self.steps` is cut from both ends. If a tensor is wrong, the node that computes it is tried alone
        first, because that is usually enough.
        """
        best = self.engine.best
        step = producer(best.tensor)
        if not (best.answer.kind == "tensors" and step in self.steps[1:] and self._is_enough([step])):
            self.cut_the_end()
            self.cut_the_start()
        return self.steps, self.engine.best

    def cut_the_end(self) -> None:
        """Shorten `self.steps`, by bisection, to its shortest prefix that still shows the failure."""
        whole = self.steps
        bisect_left(range(1, len(whole)), True, key=lambda end: self._is_enough(whole[:end]))

    def cut_the_start(self) -> None:
        """Shorten `self.steps`, by bisection, to its shortest suffix that still shows the failure."""
        whole, count = self.steps, 1
        while count < len(whole) and not self._is_enough(whole[-count:]):  # Most failures need few steps.
            count *= 2
        counts = range(count // 2 + 1, min(count, len(whole)))
        bisect_left(counts, True, key=lambda count: self._is_enough(whole[-count:]))

    def _is_enough(self, part: Sequence[str]) -> bool:
        """True if the subgraph of the nodes in `part` shows the failure. `self.steps` then becomes `part`."""
        if is_shown := self.engine.step(self, self.piece(part), "pieces"):
            self.steps = part
        return is_shown
