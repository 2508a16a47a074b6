"""What a run has seen, in numbers."""

from collections.abc import Iterator, Mapping

import msgspec

from shapesmith.properties.judging.trial import ALWAYS_FAILING, STRICTLY_FAILING, Trial
from shapesmith.properties.model.ops import SOURCES

Counts = dict[str, int]
COMPARED = {"agree", "sharper", "unconfirmed", *ALWAYS_FAILING, *STRICTLY_FAILING}


class OpTally(msgspec.Struct):
    """`features` counts the compared cases. A fault in a graph of many ops counts only for the one blamed."""

    verdicts: Counts = {}
    features: Counts = {}
    evidence: int = 0

    @property
    def compared(self) -> int:
        return _compared(self.verdicts)


class Tally(msgspec.Struct):
    verdicts: Counts = {}
    ops: dict[str, OpTally] = {}
    passed_over: int = 0
    stray_deaths: int = 0

    @property
    def cases(self) -> int:
        return sum(self.verdicts.values())

    @property
    def compared(self) -> int:
        return _compared(self.verdicts)

    def evidence(self) -> set[str]:
        return {op for op, tally in self.ops.items() if tally.evidence}

    def caveats(self) -> Iterator[str]:
        if self.passed_over:
            yield f"{self.passed_over} cases were passed over, as they look like a known hang."
        if self.stray_deaths:
            yield f"The target died {self.stray_deaths} times on graphs that it then answered."

    def count(self, trial: Trial, blamed: tuple[str, ...] | None = None) -> None:
        _add(self.verdicts, {trial.verdict: 1})
        is_fault = trial.verdict in (*ALWAYS_FAILING, *STRICTLY_FAILING)
        for op in set((blamed if is_fault else trial.case.ops) or [trial.op]):
            tally = self.ops.setdefault(op, OpTally())
            _add(tally.verdicts, {trial.verdict: 1})
            if trial.verdict in COMPARED:
                _add(tally.features, dict.fromkeys(trial.features, 1))
        for op in set(trial.evidence()).intersection([*SOURCES, *trial.case.ops]):
            self.ops.setdefault(op, OpTally()).evidence += 1


def _compared(verdicts: Counts) -> int:
    return sum(count for verdict, count in verdicts.items() if verdict in COMPARED)


def _add(counts: Counts, more: Mapping[str, int]) -> None:
    for name, count in more.items():
        counts[name] = counts.get(name, 0) + count
