"""Ops by features: how many cases were compared, and where the findings lie."""

from collections.abc import Collection, Sequence
from math import log10
from typing import NamedTuple

from shapesmith.properties.graph.traits import FEATURES
from shapesmith.properties.reports.report import Report
from shapesmith.properties.verdicts.declines import SEVERAL_OPS, Declines
from shapesmith.properties.verdicts.tally import OpTally, own_features
from shapesmith.properties.verdicts.trial import Trial

DARKEST = 4
# The first column takes every case, so that a finding without features has a cell too.
COLUMNS = {"all": "every compared case", **FEATURES}


class Mark(NamedTuple):
    """A finding on the map. `cells` are ops with a feature."""

    anchor: str
    is_known: bool
    cells: Collection[tuple[str, str]]


def cells_of(trial: Trial, blamed: str) -> set[tuple[str, str]]:
    """Each feature at the op that has it. In the first column a finding stands once, at the blamed op."""
    ops = {blamed, *trial.case.ops}
    return {(blamed, "all"), *((op, feature) for op in ops for feature in own_features(trial, op))}


class Cell(NamedTuple):
    """`new` and `known` are the anchors of findings."""

    feature: str
    cases: int
    new: list[str]
    known: list[str]

    @property
    def shade(self) -> int:
        """One step for each power of ten, and 0 for no case at all."""
        return min(DARKEST, 1 + int(log10(self.cases))) if self.cases else 0

    @property
    def label(self) -> str:
        """Reduction may bring a feature that no case had. A cell with a finding is not "never tested"."""
        if not self.cases:
            return "" if self.new or self.known else "\N{EN DASH}"
        return str(self.cases) if self.cases < 1000 else f"{self.cases // 1000}k"


class Row(NamedTuple):
    op: str
    evidence_label: str
    declined: Declines
    cells: list[Cell]


def heatmap(report: Report, marks: Sequence[Mark]) -> list[Row]:
    """The ops with findings come first."""
    marked = {op for mark in marks for op, _ in mark.cells}
    ops = sorted({*report.ops, *report.declined, *marked}, key=lambda op: (op not in marked, op))
    return [_row(op, report, marks) for op in ops]


def _row(op: str, report: Report, marks: Sequence[Mark]) -> Row:
    tally = report.ops.get(op, OpTally())
    counts, cells = tally.features | {"all": tally.compared}, []
    for feature in COLUMNS:
        here = [mark for mark in marks if (op, feature) in mark.cells]
        new, known = (
            [mark.anchor for mark in here if mark.is_known == is_known] for is_known in (False, True)
        )
        cells.append(Cell(feature, counts.get(feature, 0), new, known))
    evidence_label = "" if op == SEVERAL_OPS else report.evidence_label(op)
    return Row(op, evidence_label, Declines.of(report.declined.get(op, {})), cells)
