"""The table `fixtures/pairs.tsv`: for each op, the graphs that between them cover every pair of its options.

An option is an attribute, or a class of rank, size, dtype or operand. `tools.pairs` records the table.
"""

from collections import defaultdict
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from shapesmith.properties.graph.classes import Options, Pair, pairs
from shapesmith.properties.strategies.draft import Scope
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.strategies.seeds import Attempt, Slot

RECORDING = "pairs.tsv"
ABSENT = "-"


class Row(NamedTuple):
    """One recorded graph of an op: the number that seeds its `draw`, and the `options` that it has."""

    draw: int
    options: Options


def slot(op: str, draw: int, without: frozenset[str] = frozenset()) -> Slot:
    """Return the slot that draws the graph number `draw` of `op`.

    The slot does not depend on the check's seed, because this exact graph is known to have the recorded
    options and to execute.
    """
    everything = frozenset(RECIPES)
    scope, spec = Scope(everything, everything, without).of(op), CaseSpec((op,), has_any_options=True)
    return Slot((Attempt(scope, spec, frozenset([op])),), f"pairs {op} {draw}", everything, everything)


def written(op: str, rows: list[Row]) -> str:
    """Return the lines of pairs.tsv for `op`: one with the op and its options' names, then one per row."""
    names = sorted({name for row in rows for name in row.options})
    lines = [[op, *names], *([str(draw), *(has.get(name, ABSENT) for name in names)] for draw, has in rows)]
    return "".join("\t".join(line) + "\n" for line in lines)


@cache
def rows() -> dict[str, list[Row]]:
    """Read pairs.tsv, and return the rows of each op. An op's first row covers the most pairs of options."""
    found, op, names = defaultdict[str, list[Row]](list), "", list[str]()
    for line in files("shapesmith.fixtures").joinpath(RECORDING).read_text().splitlines():
        first, *cells = line.split()
        if first.isdecimal():
            options = {name: cell for name, cell in zip(names, cells, strict=True) if cell != ABSENT}
            found[op].append(Row(int(first), options))
        else:
            op, names = first, cells
    return dict(found)


@cache
def feasible(op: str) -> set[Pair]:
    """Return the pairs of options of `op` that some recorded graph has. Other pairs count as impossible."""
    return {pair for row in rows().get(op, ()) for pair in pairs(row.options)}
