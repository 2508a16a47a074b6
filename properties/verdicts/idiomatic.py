"""Whether front ends use an op in some way. The evidence is what the recorded idioms do with it."""

from functools import cache
from importlib.resources import files

from shapesmith.properties.graph.classes.view import Usage

RECORDING = "idiom_usages.tsv"


def is_ordinary(op: str, usage: Usage) -> bool:
    if usage.ordinary == "always":
        return True
    in_idioms = _recorded().get((op, usage.topic), set())
    return usage.having in in_idioms or (usage.ordinary == "unless contradicted" and not in_idioms)


@cache
def _recorded() -> dict[tuple[str, str], set[str]]:
    found: dict[tuple[str, str], set[str]] = {}
    for line in files("shapesmith.fixtures").joinpath(RECORDING).read_text().splitlines():
        op, topic, having = line.split("\t")
        found.setdefault((op, topic), set()).add(having)
    return found
