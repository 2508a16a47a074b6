"""How a target fails, in terms that stay the same as the graph shrinks."""

from typing import NamedTuple

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.verdicts.complaints import are_worded_alike, wording

WRONG_DTYPE, SECOND_RUN, AFTER_OTHERS = "dtype", "second run", "after other requests"


class Symptom(NamedTuple):
    """`ways` are such as "rank too low", and `said` is the wording of a complaint.

    Of one that an earlier release has stored, the ways are not known, and only the start of what was said.
    """

    verdict: str
    ways: frozenset[str] | None = None
    said: str = ""

    def is_part_of(self, other: "Symptom") -> bool:
        """Less of the same will do, since a smaller graph has fewer dims to get wrong."""
        if self.verdict != other.verdict:
            return False
        if self.ways is None or other.ways is None:
            return self.said.startswith(other.said) or other.said.startswith(self.said)
        has_ways = self.ways <= other.ways and bool(self.ways) == bool(other.ways)
        return has_ways and (self.said == other.said or are_worded_alike(self.said, other.said))


def wording_about(case: Case, message: str) -> str:
    """With blanks for the graph's own words."""
    nodes = list(graphdef.all_nodes(case.graph_def))
    words = {word for node in nodes for word in (node.name, node.op, node.op.lower())}
    words.update(value.s.decode(errors="replace") for node in nodes for value in node.attr.values())
    return wording(message, words)
