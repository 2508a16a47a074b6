"""Ops by features: how many cases were compared, and where the findings lie."""

from collections.abc import Sequence
from math import log10
from typing import NamedTuple

from shapesmith.properties.graph.trait_kinds import FEATURES
from shapesmith.properties.judging.tally import OpTally
from shapesmith.properties.reports.report import Listing, Report

DARKEST = 4
# The first column takes every case, so that a finding without features has a cell too.
COLUMNS = {"all": "every compared case", **FEATURES}


class Cell(NamedTuple):
    """`findings` are places in the list that the map was made from."""

    feature: str
    cases: int
    findings: list[int]

    @property
    def shade(self) -> int:
        """One step for each power of ten, and 0 for no case at all."""
        return min(DARKEST, 1 + int(log10(self.cases))) if self.cases else 0

    @property
    def label(self) -> str:
        return str(self.cases) if self.cases < 1000 else f"{self.cases // 1000}k"


class Row(NamedTuple):
    op: str
    evidence: int
    declined: int
    cells: list[Cell]


def heatmap(report: Report, listings: Sequence[Listing]) -> list[Row]:
    """The ops with findings come first."""
    blamed = {listing.op for listing in listings}
    ops = sorted({*report.ops, *blamed}, key=lambda op: (op not in blamed, op))
    return [_row(op, report.ops.get(op, OpTally()), listings) for op in ops]


def _row(op: str, tally: OpTally, listings: Sequence[Listing]) -> Row:
    counts = tally.features | {"all": tally.compared}
    marked = {at: {"all", *listing.features} for at, listing in enumerate(listings) if listing.op == op}
    cells = [Cell(name, counts.get(name, 0), [at for at in marked if name in marked[at]]) for name in COLUMNS]
    return Row(op, tally.evidence, tally.verdicts.get("unsupported", 0), cells)
