"""How many pairs of options, and of adjacent ops, the compared cases of a run have covered."""

from collections import defaultdict
from collections.abc import Sequence

from shapesmith.properties.graph.classes import Pair, pairs
from shapesmith.properties.strategies.adjacency import COMMON_OPS
from shapesmith.properties.strategies.option_pairs import feasible
from shapesmith.properties.verdicts.trial import Trial


class Breadth:
    def __init__(self) -> None:
        self._options, self._adjacent = defaultdict[str, set[Pair]](set), set[tuple[str, str]]()

    def count(self, trial: Trial) -> None:
        if trial.truth.status != "valid" or trial.case.built_for is None:
            return
        is_compared = _is_compared(trial)
        if op := trial.case.built_for:
            self._options[op] |= pairs(trial.description.options) & feasible(op) if is_compared else set()
        if is_compared:
            self._adjacent |= trial.description.common_pairs

    def of_options(self, ops: Sequence[str]) -> tuple[int, int]:
        """The covered pairs and all. A run without a case of one op, such as that of a model, has neither."""
        covered = sum(map(len, self._options.values()))
        return covered, sum(len(feasible(op)) for op in ops) if self._options else 0

    def of_adjacent_ops(self, ops: Sequence[str]) -> tuple[int, int]:
        """The covered ordered pairs of the common ones among `ops`, and all, whether or not they can meet."""
        common = COMMON_OPS.intersection(ops if self._options else ())
        return sum(map(common.issuperset, self._adjacent)), len(common) ** 2


def _is_compared(trial: Trial) -> bool:
    """A crash, a refusal, a declined run and an answer that states no shape show nothing of an option."""
    if trial.answer.kind != "tensors" or trial.answer.declined is not None or trial.verdict == "disputed":
        return False
    return trial.verdict != "vaguer" or bool(trial.compared) or any(trial.evidence())
