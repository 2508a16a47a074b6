"""What passes between the oracle's client and its worker, besides truths."""

from typing import NamedTuple

from shapesmith.properties.model.case import Case
from shapesmith.properties.model.tensor import Tensor


class Question(NamedTuple):
    """Without `claims`, the truth is complete enough to judge any. With `is_on_safety`, nothing is run."""

    case: Case
    claims: dict[str, Tensor] | None = None
    cpu_seconds: float = 600
    is_on_safety: bool = False


class Aborted(NamedTuple):
    cause: str


class Bug(NamedTuple):
    """An exception in our own code. It says nothing about the graph."""

    traceback: str
