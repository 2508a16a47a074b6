"""Describes how a target fails, in terms that stay the same while the graph is reduced."""

import re
from typing import NamedTuple

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.verdicts.error_messages import BLANK, are_worded_alike, wording

WRONG_DTYPE, SECOND_RUN, AFTER_OTHERS = "dtype", "second run", "after other requests"
LATER_CALL, AS_SAVED_MODEL = "later call", "as a SavedModel"
# Folders differ between two builds of the same source. The first pattern matches an absolute path to a
# folder, and the second matches the folders in front of a file's name.
_FOLDER = re.compile(r"(?<![\w.+@~/-])(?:/[\w.+@~-]+)+(?:/[\w+@~-]+/?|/)(?!\.?[\w+@~/-])")
_FOLDERS_OF_A_FILE = re.compile(r"(?<![\w.+@~/\\-])(?:[\w.+@~-]*[/\\])+(?=\w)")


class Symptom(NamedTuple):
    """How a target fails on a case.

    `ways` qualify the verdict, such as "rank too low" or "second run". `said` is the normalised error
    message, and `file` is the source file in which the target crashed.
    """

    verdict: str
    ways: frozenset[str] = frozenset()
    said: str = ""
    file: str = ""

    def is_part_of(self, other: "Symptom") -> bool:
        """True if `other` has the same verdict, message and source file, and at least this symptom's `ways`.

        `ways` qualify the verdict, as "dim too large" does. This symptom may have fewer, since a smaller
        graph has fewer dims to get wrong, but it may have none only if `other` has none.
        """
        has_ways = self.ways <= other.ways and bool(self.ways) == bool(other.ways)
        return (
            self.verdict == other.verdict
            and has_ways
            and may_be_one_file(self.file, other.file)
            and are_worded_alike(self.said, other.said)
        )


def may_be_one_file(one: str, other: str) -> bool:
    """True if the source files that two crashes name are the same, or if either name is empty."""
    return one == other or not (one and other)


def wording_about(case: Case, message: str, varying: tuple[int, ...] = ()) -> str:
    """Return an error message about the case in a normalised form that does not depend on the graph.

    Folders are removed. Underscores replace numbers, the graph's node names, ops and string attributes, and
    the words at the `varying` positions.
    """
    nodes = list(graphdef.all_nodes(case.graph_def))
    names = {word for node in nodes for word in (node.name.rpartition("/")[2], node.op, node.op.lower())}
    names.update(value.s.decode(errors="replace") for node in nodes for value in node.attr.values())
    words = wording(_FOLDERS_OF_A_FILE.sub("", _FOLDER.sub(BLANK, message)), names).split()
    return " ".join(BLANK if place in varying else word for place, word in enumerate(words))
