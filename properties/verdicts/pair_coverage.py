"""Counts the pairs of options, and the pairs of adjacent ops, that the compared cases of a run cover."""

from collections import defaultdict
from collections.abc import Sequence

from shapesmith.properties.graph.classes import Pair, pairs
from shapesmith.properties.strategies.adjacency import COMMON_OPS
from shapesmith.properties.strategies.option_pairs import feasible
from shapesmith.properties.verdicts.trial import Trial


class PairCoverage:
    """The pairs of options and of adjacent ops that a run has covered so far."""

    def __init__(self) -> None:
        self._options, self._adjacent = defaultdict[str, set[Pair]](set), set[tuple[str, str]]()

    def count(self, trial: Trial) -> None:
        """Record the pairs of options and of adjacent ops in a valid generated case, if it was compared."""
        if trial.truth.status != "valid" or trial.case.built_for is None:
            return
        is_compared = _is_compared(trial)
        if op := trial.case.built_for:
            covered = self._options[op]  # The op gets its entry even if the case was not compared.
            if is_compared:
                covered.update(pairs(trial.description.options) & feasible(op))
        if is_compared:
            self._adjacent |= trial.description.common_pairs

    def of_options(self, ops: Sequence[str]) -> tuple[int, int]:
        """Return the number of pairs of options that were covered, and the number that is feasible for `ops`.

        Both are 0 if no case was built for a single op, as in the check of a model.
        """
        if not self._options:
            return 0, 0
        return sum(map(len, self._options.values())), sum(len(feasible(op)) for op in ops)

    def of_adjacent_ops(self, ops: Sequence[str]) -> tuple[int, int]:
        """Return how many ordered pairs of the common ops among `ops` were covered, and how many there are.

        The total includes pairs that no graph can contain.
        """
        if not self._options:
            return 0, 0
        common = COMMON_OPS.intersection(ops)
        return sum(map(common.issuperset, self._adjacent)), len(common) ** 2


def _is_compared(trial: Trial) -> bool:
    """True if the target's answer could be compared with TensorFlow's.

    A crash, a rejection, a declined execution and an answer that states no shape say nothing about an option.
    """
    if trial.answer.kind != "tensors" or trial.answer.declined is not None or trial.verdict == "disputed":
        return False
    return trial.verdict != "vaguer" or bool(trial.compared) or any(trial.evidence())
