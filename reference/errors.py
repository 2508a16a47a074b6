"""The one way in which the reference refuses."""

from collections.abc import Iterable
from difflib import get_close_matches

from shapesmith.reference.constraints import CONSTRAINTS, IMPORT_REQUIREMENTS


class GraphError(Exception):
    """A refusal: `constraint` is the kind of fault, `requirement` the very check, `node` the culprit."""

    def __init__(self, constraint: str, detail: str = "", node: str | None = None, op: str | None = None):
        super().__init__(constraint, detail)
        self.requirement = constraint
        self.constraint = (
            IMPORT_REQUIREMENTS[constraint][0] if constraint in IMPORT_REQUIREMENTS else constraint
        )
        self.detail = detail
        self.node = node
        self.op = op
        self.context: list[str] = []

    def locate(self, node: str, op: str, context: Iterable[str] = ()) -> None:
        """Name the node at fault. Once one is named, further nodes are the calls that led to it."""
        if self.node is None:
            self.node, self.op = node, op
            self.context += context
        else:
            self.context.append(f"called from {node!r} ({op})")

    def __str__(self) -> str:
        where = "" if self.node is None else f"node {self.node!r} ({self.op}): "
        statement = (
            IMPORT_REQUIREMENTS[self.requirement][1] if self.requirement in IMPORT_REQUIREMENTS else None
        )
        what = self.detail or f"expected that {statement or CONSTRAINTS[self.constraint]}"
        return "\n  ".join([f"{where}{what} [{self.requirement}]", *self.context])


class FileError(GraphError):
    """The file cannot be read, or holds no graph."""


class Undetermined(ValueError):
    """Too little is known to go on. A rule that raises this has outputs of unknown rank."""


def require(condition: object, constraint: str, detail: str = "") -> None:
    if not condition:
        raise GraphError(constraint, detail)


def suggest(name: str, names: Iterable[str]) -> str:
    """The end of a message about a name that is not among `names`."""
    names = list(names)
    endings = [other for other in names if other.lower().endswith(name.lower())]
    nearest = endings[:3] or get_close_matches(name[:200], names, cutoff=0.5)
    return f"; nearest: {', '.join(nearest)}" if nearest else ""
