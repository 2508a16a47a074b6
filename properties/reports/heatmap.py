"""The heat map of ops by features, which shows how many cases were compared and where the findings lie."""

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
    """A finding on the map. Each of its `cells` is an op and a feature."""

    anchor: str
    is_known: bool
    cells: Collection[tuple[str, str]]


def cells_of(trial: Trial, blamed: str) -> set[tuple[str, str]]:
    """Return the cells in which to mark a finding, as pairs of an op and a feature.

    Each feature is marked at the op that has it. The column "all" is marked only at the blamed op.
    """
    ops = {blamed, *trial.case.ops}
    return {(blamed, "all"), *((op, feature) for op in ops for feature in own_features(trial, op))}


class Cell(NamedTuple):
    """One op with one feature: its compared `cases`, and the anchors of `new` and `known` findings."""

    feature: str
    cases: int
    new: list[str]
    known: list[str]

    @property
    def shade(self) -> int:
        """The darkness of the cell: 0 for no cases, or else the digits in their number, up to `DARKEST`."""
        return min(DARKEST, 1 + int(log10(self.cases))) if self.cases else 0

    @property
    def label(self) -> str:
        """The cell's text: its number of cases, or a dash for "never tested".

        A cell with a finding gets no dash, since reduction can introduce a feature that no case had.
        """
        if not self.cases:
            return "" if self.new or self.known else "\N{EN DASH}"
        return str(self.cases) if self.cases < 1000 else f"{self.cases // 1000}k"


class Row(NamedTuple):
    op: str
    evidence_label: str
    declined: Declines
    cells: list[Cell]


def heatmap(report: Report, marks: Sequence[Mark]) -> list[Row]:
    """Return a row for each op, with its compared cases and its findings for each feature.

    `marks` says in which cells each finding lies. The ops with findings come first.
    """
    marked = {op for mark in marks for op, _ in mark.cells}
    ops = sorted({*report.ops, *report.declined, *marked}, key=lambda op: (op not in marked, op))
    return [_row(op, report, marks) for op in ops]


def _row(op: str, report: Report, marks: Sequence[Mark]) -> Row:
    tally = report.ops.get(op, OpTally())
    counts, cells = tally.features | {"all": tally.compared}, []
    for feature in COLUMNS:
        here = [mark for mark in marks if (op, feature) in mark.cells]
        new = [mark.anchor for mark in here if not mark.is_known]
        known = [mark.anchor for mark in here if mark.is_known]
        cells.append(Cell(feature, counts.get(feature, 0), new, known))
    evidence_label = "" if op == SEVERAL_OPS else report.evidence_label(op)
    return Row(op, evidence_label, Declines.of(report.declined.get(op, {})), cells)
