"""How a target fails, in terms that stay the same as the graph shrinks."""

import re
from typing import NamedTuple

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.verdicts.error_messages import BLANK, are_worded_alike, wording

WRONG_DTYPE, SECOND_RUN, AFTER_OTHERS = "dtype", "second run", "after other requests"
LATER_CALL, AS_SAVED_MODEL = "later call", "as a SavedModel"
# These differ between two builds of one source: an absolute path that is no file's, and any other's folders.
_FOLDER = re.compile(r"(?<![\w.+@~/-])(?:/[\w.+@~-]+)+(?:/[\w+@~-]+/?|/)(?!\.?[\w+@~/-])")
_FOLDERS_OF_A_FILE = re.compile(r"(?<![\w.+@~/\\-])(?:[\w.+@~-]*[/\\])+(?=\w)")


class Symptom(NamedTuple):
    """`ways` are such as "rank too low". `said` is the wording of a message, and `file` where it crashed."""

    verdict: str
    ways: frozenset[str] = frozenset()
    said: str = ""
    file: str = ""

    def is_part_of(self, other: "Symptom") -> bool:
        """Less of the same will do, since a smaller graph has fewer dims to get wrong."""
        has_ways = self.ways <= other.ways and bool(self.ways) == bool(other.ways)
        return (
            self.verdict == other.verdict
            and has_ways
            and may_be_one_file(self.file, other.file)
            and are_worded_alike(self.said, other.said)
        )


def may_be_one_file(one: str, other: str) -> bool:
    """A crash does not always name its source file."""
    return one == other or not (one and other)


def wording_about(case: Case, message: str, varying: tuple[int, ...] = ()) -> str:
    """The message without folders, and with blanks for the graph's own words and for the `varying` ones."""
    nodes = list(graphdef.all_nodes(case.graph_def))
    names = {word for node in nodes for word in (node.name.rpartition("/")[2], node.op, node.op.lower())}
    names.update(value.s.decode(errors="replace") for node in nodes for value in node.attr.values())
    words = wording(_FOLDERS_OF_A_FILE.sub("", _FOLDER.sub(BLANK, message)), names).split()
    return " ".join(BLANK if place in varying else word for place, word in enumerate(words))
