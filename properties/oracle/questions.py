"""What passes between the oracle's client and its worker, besides truths."""

from pathlib import Path
from typing import Literal, NamedTuple

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.tensor import PartialShape, Tensor


class Freezing(NamedTuple):
    """How to make a user's model into a graph that stands alone. The case's outputs are those to keep.

    `inputs` are the tensors to feed, and `checkpoint` is a prefix such as `variables/variables`. Only a model
    that `is_exported` loses its calls and variables: a plain GraphDef is what importers are given.
    """

    inputs: dict[str, PartialShape]
    checkpoint: Path | None
    is_exported: bool


class Frozen(NamedTuple):
    """`fed` gives the Placeholder of each input. `left_out` are the ops that could reach outside the process.

    `lost` are the outputs that need one of those, and `unread` the variables that no checkpoint holds.
    """

    case: Case
    fed: dict[str, str]
    left_out: list[str]
    lost: list[str]
    unread: list[str]


# How hard to look for what rounding could change in the numbers.
Effort = Literal["quick", "thorough"]


class Question(NamedTuple):
    """Without `claims`, the truth is complete enough to judge any. With `freezing`, nothing is run.

    A loop is given up after `loop_seconds` of CPU time. `twice` says whether the numbers have a second run;
    without it, some graphs do. `model_outputs` are given for a user's model and for its pieces: these are fed
    only ordinary numbers, and the named results are held to a wide bound where rounding decides. One who
    wants `only_valid` graphs gets no run of one that static inference refuses, which is called disputed.
    One who `wants_results` gets the bytes of the outputs, and no truth.
    """

    case: Case
    claims: dict[str, Tensor] | None = None
    loop_seconds: float = 20
    freezing: Freezing | None = None
    numbers: Effort | None = None
    in_half: bool = False
    twice: bool | None = None
    model_outputs: frozenset[str] | None = None
    only_valid: bool = False
    wants_results: bool = False


class Aborted(NamedTuple):
    """`reply` is as much as TensorFlow had worked out when its process died of `signal`."""

    signal: int
    reply: bytes


class Bug(NamedTuple):
    """An exception in our own code. It says nothing about the graph."""

    traceback: str
