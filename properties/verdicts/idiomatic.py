"""Tells whether front ends such as Keras use an op in a given way, judging by the recorded idioms."""

from functools import cache
from importlib.resources import files

from shapesmith.properties.graph.classes.view import Usage

RECORDING = "idiom_usages.tsv"


def is_ordinary(op: str, usage: Usage) -> bool:
    """True if a real model could use the op in this way.

    That is so if an idiom has the usage, or if `usage.ordinary` is "always". If it is "unless contradicted",
    it is also enough that no idiom has a usage of the op on the same topic.
    """
    if usage.ordinary == "always":
        return True
    in_idioms = _recorded().get((op, usage.topic), set())
    return usage.having in in_idioms or (usage.ordinary == "unless contradicted" and not in_idioms)


@cache
def _recorded() -> dict[tuple[str, str], set[str]]:
    """Return the usages that occur in the idioms, by op and topic."""
    found: dict[tuple[str, str], set[str]] = {}
    for line in files("shapesmith.fixtures").joinpath(RECORDING).read_text().splitlines():
        op, topic, having = line.split("\t")
        found.setdefault((op, topic), set()).add(having)
    return found
