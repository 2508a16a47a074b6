"""MNN's converter, and the shapes that its engine computes for the converted model."""

import os
import re
import tempfile
from pathlib import Path

# The converter is called directly: its wrapper, MNN.tools.mnnconvert, installs a log uploader.
import _tools
import MNN

from .common import (
    COMMON_OPS,
    Json,
    Rejected,
    Unsupported,
    adapter,
    concrete_inputs,
    pick_end,
    read_graph,
    refusal,
)
from .graphdef import cut_at, with_consumer

OTHER_OPS = """
    Acosh Asinh Atan2 CropAndResize Erfc Expm1 Fill Inv Log1p Mod PlaceholderWithDefault Range Rank
    TruncateDiv
"""
HANDSHAKE = {
    "name": "mnn",
    "version": MNN.version(),
    "ops": sorted((COMMON_OPS + OTHER_OPS).split()),
    "without": ["dynamic", "huge"],
}


@adapter
def answer(request: Json) -> Json:
    concrete_inputs(request)
    graph = read_graph(request)
    return {name: describe(name, find_variable(request, graph, name)) for name in request["outputs"]}


def find_variable(request: Json, graph: bytes, tensor: str) -> MNN.expr.Var:
    node, _, port = tensor.partition(":")
    graph = cut_at(graph, node)
    # Beside the graph, where a crash leaves nothing behind.
    with tempfile.TemporaryDirectory(dir=Path(request["graph"]).parent) as folder:
        source, model = Path(folder, "graph.pb"), Path(folder, "graph.mnn")
        source.write_bytes(graph if port == "0" else with_consumer(graph, tensor))  # or MNN drops the port
        log = convert(source, model)
        if not model.exists():
            raise refusal(log)
        variables = MNN.expr.load_as_dict(str(model))
    ends = re.findall(r"([^ ]+), ", log.partition("outputTensors:")[2].partition("\n")[0])
    names = [pick_end(ends, node, graph)] if port == "0" else {tensor, node + port}.intersection(ends)
    if len(found := [variables[name] for name in names if name in variables]) != 1:
        raise Unsupported(f"cannot tell which of MNN's tensors is {tensor}")
    return found[0]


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


def describe(name: str, variable: MNN.expr.Var) -> Json:
    """Without a dtype, since MNN narrows to the few that it has."""
    shape = variable.shape
    if shape is None:
        raise Rejected(f"MNN cannot compute the shape of {name}")
    # MNN labels TensorFlow's tensors NHWC, and packs the channels second for its own windowed ops.
    if variable.data_format == MNN.expr.NC4HW4 and len(shape) > 2:
        return {"shape": [shape[0], *shape[2:], shape[1]]}
    if variable.data_format == MNN.expr.NCHW and len(shape) > 2:
        raise Unsupported(f"cannot tell whether MNN has moved the channels of {name}")
    return {"shape": shape}
