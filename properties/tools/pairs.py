"""Records fixtures/pairs.tsv: for each op, draws that cover every pair of options that TensorFlow can run.

If ops are given as arguments, only their rows are recorded again. A library of covering arrays would have to
be told which rows are feasible. Only the recipes and TensorFlow know that, so the rows are chosen greedily
among many draws.
"""

import multiprocessing
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import NamedTuple

from shapesmith import fixtures
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.classes import Pair, options_of, pairs
from shapesmith.properties.graph.files import write_bytes
from shapesmith.properties.graph.ops import SOURCES, is_control_flow
from shapesmith.properties.oracle import releases
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.strategies import option_pairs
from shapesmith.properties.strategies.option_pairs import Row
from shapesmith.properties.strategies.recipes import RECIPES

# After the last draw with a new pair, drawing goes on for as many draws again, and for EXTRA_DRAWS more.
EXTRA_DRAWS, MOST_DRAWS = 100, 3000
# A row should be quick to run, and to read.
LARGEST_GRAPH_BYTES = 30_000


class Draw(NamedTuple):
    number: int
    case: Case
    pairs: set[Pair]


def has_pairs(op: str) -> bool:
    """True if pairs of options are recorded for this op. For control flow, idioms cover the pairs instead."""
    return op not in SOURCES and RECIPES[op].observable and not is_control_flow(op)


def _draws(op: str) -> Iterator[Draw]:
    """Yield Draws of `op`, each a case with its pairs of options, until new pairs stop coming."""
    seen, last_useful_draw = set[Pair](), 0
    for draw in range(MOST_DRAWS):
        if draw > 2 * last_useful_draw + EXTRA_DRAWS:
            return
        if (case := option_pairs.slot(op, draw).case()) and len(case.serialized) <= LARGEST_GRAPH_BYTES:
            its_pairs = pairs(options_of(case, op))
            yield Draw(draw, case, its_pairs)
            if not its_pairs <= seen:
                seen, last_useful_draw = seen | its_pairs, draw


def covering(op: str) -> list[Row]:
    """Return the op's rows for pairs.tsv: valid cases that cover all pairs of options that such cases have.

    The row that covers the most pairs comes first.
    """
    left, covered, chosen = list(_draws(op)), set[Pair](), list[Row]()

    def gain(draw: Draw) -> int:
        return len(draw.pairs - covered)

    while left := sorted(filter(gain, left), key=lambda draw: -gain(draw)):
        most = gain(left[0])
        while left and gain(left[0]) == most:
            draw = left.pop(0)
            if _is_valid(draw.case):
                chosen.append(Row(draw.number, options_of(draw.case, op)))
                covered |= draw.pairs
    return chosen


def _is_valid(case: Case) -> bool:
    return _oracle().submit([Question(case, {}, only_valid=True)]).result()[0].status == "valid"


@cache
def _oracle() -> Oracle:
    return Oracle()


def main(ops: list[str]) -> None:
    releases.require_recorded()
    every = [op for op in sorted(RECIPES) if has_pairs(op)]
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        found = dict(zip(ops or every, pool.map(covering, ops or every), strict=True))
    if ops:
        found = option_pairs.rows() | found
    text = "".join(option_pairs.written(op, found[op]) for op in every if found.get(op))
    write_bytes(Path(fixtures.__file__).parent / option_pairs.RECORDING, text.encode())
    print(f"{sum(map(len, found.values()))} rows of {len(found)} ops")


if __name__ == "__main__":
    main(sys.argv[1:])
