"""The reference's exceptions. Every model that it refuses is refused with a GraphError."""

from collections.abc import Iterable
from difflib import get_close_matches

from shapesmith.reference.constraints import CONSTRAINTS, IMPORT_REQUIREMENTS


class GraphError(Exception):
    """The error for a model that is invalid, contradicts its signature, or is beyond a limit.

    `constraint` is the kind of fault, `requirement` is the particular check that failed, and `node` and `op`
    name the node at fault. The constructor takes the id of a constraint or of an import requirement.
    """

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
        """Record the node at fault, with further lines of `context` for the message.

        If the error already has a node, record this node as a call that led there.
        """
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
    """The error for a file that cannot be read, or that holds no graph."""


class Undetermined(ValueError):
    """Raised when too little is known to go on, such as by asking for the dims of an unknown rank.

    It does not make the graph invalid. If a shape rule raises it, the op's outputs have an unknown rank. If a
    value rule raises it, their elements are unknown.
    """


def require(condition: object, constraint: str, detail: str = "") -> None:
    """Raise a GraphError for `constraint` unless `condition` is true."""
    if not condition:
        raise GraphError(constraint, detail)


def suggest(name: str, names: Iterable[str]) -> str:
    """Return a suffix for an error that lists the `names` like `name`, as in "; nearest: logits", or ""."""
    names = list(names)
    endings = [other for other in names if other.lower().endswith(name.lower())]
    nearest = endings[:3] or get_close_matches(name[:200], names, cutoff=0.5)
    return f"; nearest: {', '.join(nearest)}" if nearest else ""
