"""The adapter for MNN: its converter, and executions of the converted model through its `Module` API.

Shapes come from executions too. The shapes that `MNN.expr` states beforehand may be bounds, or may be read
from inputs that were never fed.
"""

import io
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any

# The converter is called directly: its wrapper, MNN.tools.mnnconvert, installs a log uploader.
import _tools
import MNN
import numpy as np
from numpy.typing import NDArray

from .common import (
    COMPLEX_OPS,
    Json,
    Part,
    Refusal,
    Rejected,
    Untranslatable,
    adapter,
    generated_ops,
    is_concrete,
    once_per_graph,
    pick_output,
    read_graph,
    refusal,
)
from .graphdef import CONSUMER, bare_node, cut_at, read_nodes

CONVERTER, ENGINE = "the converter", "the engine"
# The converter lists these ops, but seldom or never makes a model of them that can be fed and read.
PARTIAL_OPS = """
    Concat Conv3D Dilation2D Exit LSTMBlockCell Merge PlaceholderWithDefault RandomUniform Select Switch
    TensorArraySizeV3
"""
INPUT_DTYPES = {MNN.expr.float: "float32", MNN.expr.int: "int32", MNN.expr.uint8: "uint8"}
# A tensor of these dtypes cannot decide a size, unless an op makes integers of it.
PLAIN_DATA = {"bfloat16", "bool", "float16", "float32", "float64"}
# The output shapes of these ops depend on the values of their inputs.
DATA_DEPENDENT_OPS = re.compile("Merge|NonMaxSuppression|Range|Segment|Unique|Where")
# These ops make integers of floats, which another op may take for a size or an axis.
INTEGER_MAKING_OPS = {"ArgMax", "ArgMin", "Cast", "TopKV2"}
# From MNN's schema: the slots of `Net.oplists` and `Op.type`, and the types of Const and Input.
NET_OPS, OP_TYPE, SOURCE_TYPES = 3, 5, (11, 34)
# What MNN prints whether or not anything is wrong.
ROUTINE_OUTPUT = re.compile(r"^(The device supports|Don't has bizCode|Start to ).*\n", re.MULTILINE)
# The converter may state a limit, such as "Not Support This Padding Mode", and write a model all the same.
STATED_LIMIT = re.compile(r"[^:\n]*(n't|not) support.*", re.IGNORECASE)


@contextmanager
def captured_output() -> Iterator[io.StringIO]:
    """Capture standard output in the yielded buffer, which is filled only when the block ends.

    The lines that MNN always prints are left out. Printing is the only way in which MNN reports its ops, its
    outputs and its failures.
    """
    printed, stdout = io.StringIO(), os.dup(1)
    with tempfile.TemporaryFile() as log:
        os.dup2(log.fileno(), 1)
        try:
            yield printed
        finally:
            os.dup2(stdout, 1)
            os.close(stdout)
        log.seek(0)
        printed.write(ROUTINE_OUTPUT.sub("", log.read().decode(errors="replace")).strip())


def convert(*arguments: str) -> str:
    """Call MNN's converter with these arguments, and return what it printed."""
    with captured_output() as printed:
        _tools.mnnconvert(["mnnconvert", "-f", "TF", *arguments])
    return printed.getvalue()


def failure(printed: str, by: str, otherwise: str) -> Refusal:
    """Return Unsupported or Rejected for a failure of MNN, by the wording of what it `printed`.

    If MNN printed nothing, the result is Rejected with the message `otherwise`. `by` names the component that
    failed, such as "the converter".
    """
    return refusal(printed, by=by) if printed else Rejected(otherwise, by, quoted=False)


# The converter reads ShapeN too, and does not list it.
OPS = generated_ops().intersection([*convert("--OP").split(), "ShapeN"])
HANDSHAKE = {
    "name": "mnn",
    "version": MNN.version(),
    "concurrent": True,
    "ops": sorted(OPS),
    "partial_ops": sorted(op for op in OPS if op in PARTIAL_OPS.split() or COMPLEX_OPS.fullmatch(op)),
    "without": ["huge"],
    "runs": True,
}


class Model:
    """The MNN model of a request's graph, cut at `tensor`. `end` is MNN's name for that tensor."""

    def __init__(self, request: Json, tensor: str) -> None:
        node, _, port = tensor.partition(":")
        graph = cut_at(read_graph(request), node)
        self.tensor, self.nodes = tensor, read_nodes(graph)
        used = {f"{node.name}:0" for node in self.nodes}
        self.placeholders = {name: spec for name, spec in request["inputs"].items() if name in used}
        # The folder lasts as long as this object. It lies beside the graph, so a crash leaves nothing behind.
        self.folder = tempfile.TemporaryDirectory(dir=Path(request["graph"]).parent)
        source, self.path = Path(self.folder.name, "graph.pb"), f"{self.folder.name}/graph.mnn"
        # MNN drops a later port that nothing consumes, which may change what it computes for the others.
        later = [name for name in request["outputs"] if re.fullmatch(rf"{re.escape(node)}:[1-9]\d*", name)]
        consumers = (bare_node(f"{CONSUMER}_{at}", "Identity", name) for at, name in enumerate(later))
        source.write_bytes(graph + b"".join(consumers))
        printed = convert("--modelFile", str(source), "--MNNModel", self.path)
        if not Path(self.path).exists():
            raise failure(printed, CONVERTER, "no model is written, and no reason given")
        if stated := STATED_LIMIT.search(printed):
            raise refusal(stated[0], by=CONVERTER)
        ends = re.findall(r"([^ ]+), ", printed.partition("outputTensors:")[2].partition("\n")[0])
        if port == "0":
            names = [pick_output(ends, node, graph)]
        else:
            names = list({tensor, node + port}.intersection(ends))
        if len(names) != 1:
            raise Untranslatable(f"cannot tell which of MNN's tensors is {tensor}")
        self.end = names[0]

    def parts(self) -> list[Part]:
        """Return the converted model's ops, except Const and Input, named by their numbers in MNN's schema.

        The flatbuffer is parsed here, since MNN's package has no reader of a model that does not execute it.
        """
        model = Path(self.path).read_bytes()

        def number(at: int, size: int = 4) -> int:
            return int.from_bytes(model[at : at + size], "little", signed=True)

        def field(table: int, slot: int) -> int:
            """Return the offset of field number `slot` in the table at offset `table`, or 0 if absent."""
            offsets = table - number(table)
            offset = number(offsets + 4 + 2 * slot, 2) if 4 + 2 * slot < number(offsets, 2) else 0
            return table + offset if offset else 0

        ops_field = field(number(0), NET_OPS)
        if not ops_field:
            return []
        ops, types = ops_field + number(ops_field), []
        for entry in range(ops + 4, ops + 4 + 4 * number(ops), 4):
            type_field = field(entry + number(entry), OP_TYPE)
            types.append(number(type_field) if type_field else 0)
        return [Part(f"op {kind}") for kind in types if kind not in SOURCE_TYPES]

    def load(self) -> Any:
        with captured_output() as printed, suppress(SystemError):  # which is how its Python package fails
            return MNN.nn.load_module_from_file(self.path, [], [self.end])
        raise failure(printed.getvalue(), ENGINE, "the model does not load, and no reason is given")

    @cached_property
    def module(self) -> Any:
        """The loaded model that real feeds are run on. The execution on zeros for shapes loads its own."""
        return self.load()

    def shape(self) -> list[int] | None:
        """Return the shape that an execution on zeros gives, or None if other feeds might give another."""
        if not is_concrete({"inputs": self.placeholders}) or self.may_need_data():
            return None
        zeros = {
            name: np.zeros(spec["shape"], bool if spec["dtype"] == "bool" else np.float32)
            for name, spec in self.placeholders.items()
        }
        module = self.load()
        return in_tensorflow_order(self.forward(module, zeros), self.tensor)

    def may_need_data(self) -> bool:
        """True if the shape of the output may depend on the values of the feeds."""
        operands = {parent for node in self.nodes for parent in node.parents}
        return any(spec.get("dtype") not in PLAIN_DATA for spec in self.placeholders.values()) or any(
            DATA_DEPENDENT_OPS.match(node.op) or (node.op in INTEGER_MAKING_OPS and node.name in operands)
            for node in self.nodes
        )

    def run(self, feeds: Json) -> NDArray[Any]:
        if any(feeds[name].dtype == bool for name in self.placeholders):
            raise Untranslatable("MNN declares a bool input as a float, and its ops read it as an integer")
        result = self.forward(self.module, feeds)
        shape = in_tensorflow_order(result, self.tensor)
        if not all(shape):
            return np.zeros(shape, np.float32)
        if result.data_format == MNN.expr.NC4HW4:
            result = MNN.expr.convert(result, MNN.expr.NHWC)
        try:
            return np.array(result.read()).reshape(shape)
        except SystemError:
            raise Untranslatable(f"MNN's Python package cannot read {self.tensor}") from None

    def forward(self, module: Any, feeds: Json) -> MNN.expr.Var:
        info = module.get_info()
        names = [name.removesuffix(":0") + ":0" for name in info["inputNames"]]
        for name in names:
            if name not in self.placeholders:
                raise self.unexpected_input(name.removesuffix(":0"), names)
        fed = [to_variable(feeds[name], slot) for name, slot in zip(names, info["inputs"], strict=True)]
        with captured_output() as printed:
            results = module.forward(fed)
        if not results or results[0].shape is None:
            raise failure(
                printed.getvalue(), ENGINE, f"{self.tensor} is not computed, and no reason is given"
            )
        return results[0]

    def unexpected_input(self, name: str, inputs: list[str]) -> Refusal:
        """Return the exception to raise if the converted model has an input `name` that is not a Placeholder.

        `inputs` names all inputs of that model. The input may be a renamed Placeholder, or one that MNN adds
        on purpose, as it does for a random op. So the result is Rejected only if the graph computes that
        tensor and no Placeholder is missing. Otherwise it is Untranslatable.
        """
        computed = {node.name for node in self.nodes if not node.op.startswith("Placeholder")}
        if name in computed and self.placeholders.keys() <= set(inputs):
            message = f"the converted model wants {name} to be fed, which the graph computes"
            return Rejected(message, CONVERTER, quoted=False)
        return Untranslatable(f"cannot tell which Placeholder is MNN's input {name}")


@once_per_graph
def converted(request: Json) -> list[Model]:
    return [Model(request, tensor) for tensor in request["outputs"]]


def find_tensors(request: Json) -> tuple[Json, Iterable[Part]]:
    models = converted(request)
    tensors = {model.tensor: {"shape": model.shape()} for model in models}
    return tensors, [part for model in models for part in model.parts()]


def run(request: Json) -> Json:
    return {model.tensor: model.run(request["feeds"]) for model in converted(request)}


def in_tensorflow_order(variable: MNN.expr.Var, tensor: str) -> list[int]:
    """Return the shape of one of MNN's results, with its axes in TensorFlow's order.

    Raises Untranslatable if the order is in doubt. `tensor` is the result's name, for that message.
    """
    shape = variable.shape
    # MNN labels TensorFlow's tensors NHWC, and packs the channels second for its own windowed ops.
    if variable.data_format == MNN.expr.NC4HW4 and len(shape) > 2:
        return [shape[0], *shape[2:], shape[1]]
    if variable.data_format == MNN.expr.NCHW and len(shape) > 2:
        raise Untranslatable(f"cannot tell whether MNN has moved the channels of {tensor}")
    return list(shape)


def to_variable(feed: NDArray[Any], slot: MNN.expr.Var) -> MNN.expr.Var:
    dtype = MNN.expr.int if feed.dtype == bool else slot.dtype  # as MNN's comparisons give it
    narrower = INPUT_DTYPES.get(dtype)
    if narrower is None or feed.dtype.kind not in ("b", np.dtype(narrower).kind):
        raise Untranslatable(f"cannot tell how MNN wants an input of {feed.dtype} to be fed")
    return MNN.expr.const(feed.astype(narrower).ravel(), list(feed.shape), MNN.expr.NHWC, dtype)


answer = adapter(find_tensors, run, shapes_by=ENGINE, results_by=ENGINE)
