"""Records fixtures/idiom_usages.tsv: every way in which the idioms use an op.

Run this module whenever the idioms have changed.
"""

from collections.abc import Iterator
from pathlib import Path

from shapesmith import fixtures
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.classes import usages
from shapesmith.properties.graph.files import write_bytes
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.oracle import releases
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.draft import Scope
from shapesmith.properties.strategies.idioms.recording import Idiom, idioms
from shapesmith.properties.strategies.idioms.writing import Writer
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.verdicts.idiomatic import RECORDING


def as_traced(idiom: Idiom) -> Case:
    """Return the idiom as a case: the graph that Keras or TensorFlow wrote, at its sizes, with no feature."""
    b = Builder(lambda count: count - 1, Scope(frozenset(RECIPES), frozenset(RECIPES)), set(), len(idiom.ops))
    writer = Writer(b, idiom, idiom.shape)
    if idiom.has_control_flow:
        writer.whole_with_control_flow()
    else:
        writer.part([place for place, node in enumerate(idiom.nodes) if node.op not in SOURCES], ())
    return b.case()


def lines(oracle: Oracle) -> Iterator[str]:
    """Yield a line of idiom_usages.tsv for each usage of an op in an idiom. A line may come more than once.

    Idioms of training do not count, since importers are given graphs for inference.
    """
    cases = [as_traced(idiom) for idiom in idioms() if "training" not in idiom.name]
    truths = oracle.submit(Question(case, {}) for case in cases).result()
    for case, truth in zip(cases, truths, strict=True):
        for op, usage in usages(case, truth.executed(), truth.static | case.inputs):
            yield f"{op}\t{usage.topic}\t{usage.having}\n"


def recording(oracle: Oracle) -> str:
    """Return the text that fixtures/idiom_usages.tsv should have."""
    return "".join(sorted(set(lines(oracle))))


if __name__ == "__main__":
    releases.require_recorded()
    with Oracle() as oracle:
        write_bytes(Path(fixtures.__file__).parent / RECORDING, recording(oracle).encode())
