"""MNN's converter, and what its engine computes for the converted model."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# The converter is called directly: its wrapper, MNN.tools.mnnconvert, installs a log uploader.
import _tools
import MNN
import numpy as np
from numpy.typing import NDArray

from .common import (
    COMMON_OPS,
    Json,
    Rejected,
    Unsupported,
    adapter,
    is_concrete,
    pick_end,
    read_graph,
    refusal,
)
from .graphdef import cut_at, read_nodes, with_consumer

OTHER_OPS = """
    Acosh Asinh Atan2 CropAndResize Erfc Erfinv Expm1 Fill Inv Log1p MatrixBandPart Mod NonMaxSuppressionV2
    NonMaxSuppressionV3 PlaceholderWithDefault Range Rank ReverseSequence ShapeN TensorArrayGatherV3
    TensorArrayReadV3 TensorArrayScatterV3 TensorArrayV3 TensorArrayWriteV3 TruncateDiv Unique Where
"""
HANDSHAKE = {
    "name": "mnn",
    "version": MNN.version(),
    "ops": sorted((COMMON_OPS + OTHER_OPS).split()),
    "without": ["huge"],
    "runs": True,
}

INPUT_DTYPES = {MNN.expr.float: "float32", MNN.expr.int: "int32", MNN.expr.uint8: "uint8"}
DATA_DEPENDENT_OPS = re.compile("NonMaxSuppression|Range|Unique|Where")


def find_tensors(request: Json) -> Json:
    return {name: {"shape": find_shape(request, name)} for name in request["outputs"]}


def run(request: Json) -> Json:
    return {name: compute(request, name) for name in request["outputs"]}


def find_shape(request: Json, tensor: str) -> list[int] | None:
    with converted(request, tensor) as (model, name):
        if not is_concrete(request):
            return None
        variable = MNN.expr.load_as_dict(str(model)).get(name)
    if variable is None:
        raise Unsupported(f"cannot tell which of MNN's tensors is {tensor}")
    if variable.shape is None:
        if may_need_data(request):
            return None
        raise Rejected(f"MNN cannot compute the shape of {tensor}")
    return in_tensorflow_order(variable, tensor)


def in_tensorflow_order(variable: MNN.expr.Var, tensor: str) -> list[int]:
    shape = variable.shape
    # MNN labels TensorFlow's tensors NHWC, and packs the channels second for its own windowed ops.
    if variable.data_format == MNN.expr.NC4HW4 and len(shape) > 2:
        return [shape[0], *shape[2:], shape[1]]
    if variable.data_format == MNN.expr.NCHW and len(shape) > 2:
        raise Unsupported(f"cannot tell whether MNN has moved the channels of {tensor}")
    return list(shape)


def may_need_data(request: Json) -> bool:
    """Whether a shape may depend on what the Placeholders hold."""
    ops = {node.op for node in read_nodes(read_graph(request))}
    dtypes = {tensor.get("dtype") for tensor in request["inputs"].values()}
    return any(map(DATA_DEPENDENT_OPS.match, ops)) or bool(dtypes & {"int32", "int64"})


def compute(request: Json, tensor: str) -> NDArray[Any]:
    with converted(request, tensor) as (model, name):
        inputs, _ = MNN.expr.get_inputs_and_outputs(MNN.expr.load_as_dict(str(model)))
        feeds = [to_variable(request["feeds"], key, slot) for key, slot in inputs.items()]
        module = MNN.nn.load_module_from_file(
            str(model), list(inputs), [name], precision_mode=MNN.expr.PrecisionMode.High
        )
    results = module.forward(feeds)
    if not results or results[0].shape is None:
        raise Rejected(f"MNN cannot compute {tensor}")
    result = results[0]
    shape = in_tensorflow_order(result, tensor)
    if not all(shape):
        return np.zeros(shape, np.float32)
    if result.data_format == MNN.expr.NC4HW4:
        result = MNN.expr.convert(result, MNN.expr.NHWC)
    try:
        return np.array(result.read()).reshape(shape)
    except SystemError:
        raise Unsupported(f"MNN's Python package cannot read {tensor}") from None


def to_variable(feeds: Json, name: str, slot: MNN.expr.Var) -> MNN.expr.Var:
    feed = feeds.get(name.removesuffix(":0") + ":0")
    if feed is None:
        raise Unsupported(f"cannot tell which Placeholder is MNN's input {name}")
    # MNN declares a bool as a float, which some of its ops then read as an integer.
    narrower = INPUT_DTYPES.get(slot.dtype)
    if narrower is None or np.dtype(narrower).kind != feed.dtype.kind:
        raise Unsupported(f"cannot tell how MNN wants an input of {feed.dtype} to be fed")
    return MNN.expr.const(feed.astype(narrower).ravel(), list(feed.shape), MNN.expr.NHWC, slot.dtype)


@contextmanager
def converted(request: Json, tensor: str) -> Iterator[tuple[Path, str]]:
    """The model that ends in `tensor`, and its name there."""
    node, _, port = tensor.partition(":")
    graph = cut_at(read_graph(request), node)
    # Beside the graph, where a crash leaves nothing behind.
    with tempfile.TemporaryDirectory(dir=Path(request["graph"]).parent) as folder:
        source, model = Path(folder, "graph.pb"), Path(folder, "graph.mnn")
        source.write_bytes(graph if port == "0" else with_consumer(graph, tensor))  # or MNN drops the port
        log = convert(source, model)
        if not model.exists():
            raise refusal(log)
        ends = re.findall(r"([^ ]+), ", log.partition("outputTensors:")[2].partition("\n")[0])
        names = [pick_end(ends, node, graph)] if port == "0" else [*{tensor, node + port}.intersection(ends)]
        if len(names) != 1:
            raise Unsupported(f"cannot tell which of MNN's tensors is {tensor}")
        yield model, names[0]


def convert(source: Path, model: Path) -> str:
    """Return what the converter printed, which is all that it tells of its outputs or its failure."""
    log, stdout = model.with_suffix(".log"), os.dup(1)
    with log.open("wb") as file:
        os.dup2(file.fileno(), 1)
        try:
            _tools.mnnconvert(
                ["mnnconvert", "-f", "TF", "--modelFile", str(source), "--MNNModel", str(model)]
            )
        finally:
            os.dup2(stdout, 1)
            os.close(stdout)
    return log.read_text(errors="replace")


answer = adapter(find_tensors, run)
