"""Records fixtures/pairs.tsv: draws of each op that cover every pair of its options that TensorFlow can run.

Given ops, only theirs. A library of covering arrays would have to be told which rows are feasible. Only the
recipes and TensorFlow know that, so the rows are chosen greedily among many draws.
"""

import multiprocessing
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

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

# Drawing ends once so many draws in a row, and as many as there were before, have had no new pair.
EXTRA_DRAWS, MOST_DRAWS = 100, 3000
# A row should be quick to run, and to read.
LARGEST_GRAPH_BYTES = 30_000


def has_pairs(op: str) -> bool:
    """Those of control flow are idioms."""
    return op not in SOURCES and RECIPES[op].observable and not is_control_flow(op)


def _draws(op: str) -> Iterator[tuple[int, Case, set[Pair]]]:
    seen, last_useful_draw = set[Pair](), 0
    for draw in range(MOST_DRAWS):
        if draw > 2 * last_useful_draw + EXTRA_DRAWS:
            return
        if (case := option_pairs.slot(op, draw).case()) and len(case.serialized) <= LARGEST_GRAPH_BYTES:
            yield draw, case, (its_pairs := pairs(options_of(case, op)))
            seen, last_useful_draw = seen | its_pairs, last_useful_draw if its_pairs <= seen else draw


def covering(op: str) -> list[Row]:
    left, covered, chosen = list(_draws(op)), set[Pair](), list[Row]()
    while left := sorted((one for one in left if one[2] - covered), key=lambda one: -len(one[2] - covered)):
        most = len(left[0][2] - covered)
        while left and len(left[0][2] - covered) == most:
            draw, case, its_pairs = left.pop(0)
            if _is_valid(case):
                chosen.append(Row(draw, options_of(case, op)))
                covered |= its_pairs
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
    found = option_pairs.rows() | found if ops else found
    text = "".join(option_pairs.written(op, found[op]) for op in every if found.get(op))
    write_bytes(Path(fixtures.__file__).parent / option_pairs.RECORDING, text.encode())
    print(f"{sum(map(len, found.values()))} rows of {len(found)} ops")


if __name__ == "__main__":
    main(sys.argv[1:])
