"""The messages between the oracle's client and its worker, other than truths."""

from pathlib import Path
from typing import Literal, NamedTuple

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.tensor import PartialShape, Tensor


class Freezing(NamedTuple):
    """The options for freezing a user's model into a self-contained graph that keeps the case's outputs.

    - `inputs` are the tensors to feed, with their shapes.
    - `checkpoint` is a prefix, such as `variables/variables`.
    - `is_exported` has the calls inlined and the variables made constants. A plain GraphDef keeps both,
      because importers are given it as it is.
    - `folder` is set if the SavedModel itself is to be given to the target, with the `tags` that the user
      chose. The graph then keeps all its inputs, its assertions, and the nodes that update its variables.
    """

    inputs: dict[str, PartialShape]
    checkpoint: Path | None
    is_exported: bool
    folder: Path | None = None
    tags: tuple[str, ...] | None = None


class Loading(NamedTuple):
    """The tags of the MetaGraph that an importer would load, and the unsafe ops that it holds."""

    tags: tuple[str, ...]
    unsafe_ops: list[str]


class Frozen(NamedTuple):
    """A frozen model, and a record of what freezing changed.

    - `fed` maps each input tensor to its Placeholder, and `moved` maps each output to its new name.
    - `left_out` are the ops that were removed because they could reach outside the process, and `lost` are
      the outputs that need such an op.
    - `unread` are the variables that no checkpoint holds.
    - `updates` maps a variable to the tensor with its next value, if a call changes the variable and an
      output depends on it.
    - `read` are the variables that the outputs depend on, and `written` are those that a call changes.
    - `loading` is set if the SavedModel itself is to be given to the target.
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


# How many noise samples to spend on finding out what rounding could change in the numbers.
Effort = Literal["quick", "thorough"]


class Question(NamedTuple):
    """A request to the oracle about one case. The reply is a Truth, unless a field below says otherwise.

    - `claims` are the shapes that a target has stated, and limit the oracle's work to checking those. With
      None, the truth is complete enough to judge any claim.
    - `loop_seconds` is the CPU time after which a loop is given up.
    - `freezing` asks for the frozen model instead of a truth. Nothing is executed.
    - `numbers` asks for expected results and tolerances too. `in_half` adds tolerances for float16, and
      `in_int8` makes the tolerances those for an 8-bit importer.
    - `twice` says whether the numbers include a second execution on other feeds. With None, some graphs get
      one.
    - `model_outputs` is set for a user's model and for its pieces. They are fed only ordinary numbers, and
      the named results get a wide bound where rounding decides.
    - `only_valid` skips the execution of a graph that static inference refuses, and calls it disputed.
    - `wants_results` asks for the bytes of the outputs instead of a truth.
    - `calls` is the number of consecutive calls that the numbers cover.
    - `sets_of_feeds` is how many sets of made-up feeds may be tried until every output can be judged.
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
    """The reply if `signal` ended TensorFlow's process. `reply` is its last partial answer, pickled."""

    signal: int
    reply: bytes


class OutOfMemory(NamedTuple):
    """The reply if the worker ran out of memory. It says nothing about the graph."""

    message: str


class Bug(NamedTuple):
    """The reply if shapesmith's own code raised an exception. It says nothing about the graph."""

    traceback: str
