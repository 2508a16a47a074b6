"""What passes between the oracle's client and its worker, besides truths."""

from pathlib import Path
from typing import Literal, NamedTuple

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.tensor import PartialShape, Tensor


class Freezing(NamedTuple):
    """How to make a user's model into a graph that stands alone. The case's outputs are those to keep.

    `inputs` are the tensors to feed, and `checkpoint` is a prefix such as `variables/variables`. Only a model
    that `is_exported` loses its calls and variables: a plain GraphDef is what importers are given.
    `folder` is that of a SavedModel that is to be handed to the target, with the `tags` that the user chose.
    The graph then keeps all its inputs, its assertions, and the nodes that update its variables.
    """

    inputs: dict[str, PartialShape]
    checkpoint: Path | None
    is_exported: bool
    folder: Path | None = None
    tags: tuple[str, ...] | None = None


class Loading(NamedTuple):
    """The `tags` of a SavedModel's graph, and those of its ops that could reach outside the process."""

    tags: tuple[str, ...]
    unsafe_ops: list[str]


class Frozen(NamedTuple):
    """`fed` gives the Placeholder of each input, and `moved` the tensor that stands for each output.

    `left_out` are the ops that could reach outside the process.
    `lost` are the outputs that need one of those, and `unread` the variables that no checkpoint holds.
    `updates` has the next value of each variable that a call changes, and that an output depends on.
    The outputs depend on the `read` variables, and a call changes the `written` ones.
    """

    case: Case
    fed: dict[str, str]
    moved: dict[str, str]
    left_out: list[str]
    lost: list[str]
    unread: list[str]
    updates: dict[str, str]
    read: set[str]
    written: set[str]
    loading: Loading | None


# How hard to look for what rounding could change in the numbers.
Effort = Literal["quick", "thorough"]


class Question(NamedTuple):
    """Without `claims`, the truth is complete enough to judge any. With `freezing`, nothing is run.

    A loop is given up after `loop_seconds` of CPU time. `twice` says whether the numbers have a second run;
    without it, some graphs do. `model_outputs` are given for a user's model and for its pieces: these are fed
    only ordinary numbers, and the named results are held to a wide bound where rounding decides. One who
    wants `only_valid` graphs gets no run of one that static inference refuses, which is called disputed.
    The numbers are those of so many `calls` in a row, and `in_int8` they are for an 8-bit importer.
    Up to so many `sets_of_feeds` are made up, until every output can be judged.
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
    calls: int = 1
    in_int8: bool = False
    sets_of_feeds: int = 1


class Aborted(NamedTuple):
    """`reply` is as much as TensorFlow had worked out when its process died of `signal`."""

    signal: int
    reply: bytes


class OutOfMemory(NamedTuple):
    """It says nothing about the graph."""

    message: str


class Bug(NamedTuple):
    """An exception in our own code. It says nothing about the graph."""

    traceback: str
