"""The recorded rows: for each op, the draws that cover its pairs, and the options that each has."""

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
    draw: int
    options: Options


def slot(op: str, draw: int, without: frozenset[str] = frozenset()) -> Slot:
    """It does not depend on a run's seed: this very graph is known to have its options, and to run."""
    everything = frozenset(RECIPES)
    scope, spec = Scope(everything, everything, without).of(op), CaseSpec((op,), has_any_options=True)
    return Slot((Attempt(scope, spec, frozenset([op])),), f"pairs {op} {draw}", everything, everything)


def written(op: str, rows: list[Row]) -> str:
    """A line with the op and the names of its options, and then one for each row."""
    names = sorted({name for row in rows for name in row.options})
    lines = [[op, *names], *([str(draw), *(has.get(name, ABSENT) for name in names)] for draw, has in rows)]
    return "".join("\t".join(line) + "\n" for line in lines)


@cache
def rows() -> dict[str, list[Row]]:
    """Each op's first row covers the most."""
    found, op, names = defaultdict[str, list[Row]](list), "", list[str]()
    for first, *cells in map(
        str.split, files("shapesmith.fixtures").joinpath(RECORDING).read_text().splitlines()
    ):
        if first.isdecimal():
            options = {name: cell for name, cell in zip(names, cells, strict=True) if cell != ABSENT}
            found[op].append(Row(int(first), options))
        else:
            op, names = first, cells
    return dict(found)


@cache
def feasible(op: str) -> set[Pair]:
    return {pair for row in rows().get(op, ()) for pair in pairs(row.options)}
