"""The adapter for OpenCV 4's dnn module: its TensorFlow importer, and executions of the imported network."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from .common import Json, Part, Untranslatable, adapter, is_concrete, pick_output, read_graph, refusal
from .graphdef import ancestors, cut_at, read_nodes
from .opencv_layout import Layout, load

# OpenCV does not tell which ops it reads. Nor can it be probed: a node with other operands than it expects
# kills the process, and many ops are read only as a part of a pattern.
OPS = """
    Abs Add AddN AddV2 AvgPool AvgPool3D BiasAdd ClipByValue ConcatV2 Conv2D Conv2DBackpropInput Conv3D
    DepthwiseConv2dNative Elu Exp FusedBatchNorm FusedBatchNormV3 Identity LRN LeakyRelu MatMul Max MaxPool
    MaxPool3D Mean Mul Pad RealDiv Relu Relu6 Reshape ResizeBilinear ResizeNearestNeighbor Sigmoid
    Slice Softmax Split Square Squeeze StridedSlice Sub Sum Tanh Transpose
"""
# OpenCV takes these ops only in some forms, or in patterns that it fuses, such as a written-out batch norm.
PARTIAL_OPS = """
    BatchToSpaceND BlockLSTM Concat CropAndResize ExpandDims Maximum Minimum MirrorPad Pack Prod Rsqrt Shape
    SpaceToBatchND
"""
HANDSHAKE = {
    "name": "opencv",
    "version": cv2.__version__,
    "concurrent": True,
    "ops": sorted((OPS + PARTIAL_OPS).split()),
    "partial_ops": PARTIAL_OPS.split(),
    "without": ["dynamic-operand", "huge", "int64-index", "non-float32", "zero-size"],
    "runs": True,
}

# The messages that state a limit: unknown ops, a Const where data is expected and the reverse, index types
# other than int32, and NCDHW.
LIMITS = [
    "Can't create layer",
    "Input layer not found",
    "for node .* not found",
    "Const input|input is Const",
    "CV_32S",
    "data type",
    "Unknown data_format value: NCDHW",
]
RANK_LOWERING_OPS = {"ArgMax", "ArgMin", "Max", "Mean", "Reshape", "Squeeze", "StridedSlice", "Sum"}
IMPORTER, RUN = "the importer", "the network's run"

Array = NDArray[Any]


def find_tensors(request: Json) -> tuple[Json, Iterable[Part]]:
    """Return the shapes of the outputs, and the layers of the network.

    OpenCV has no static shapes, so they come from an execution on ones. They are unknown unless the shapes of
    all inputs are known.
    """
    graph = read_graph(request)

    def layers() -> list[Part]:
        with refusals(IMPORTER):
            nets = [load(cut_at(graph, name.partition(":")[0])) for name in request["outputs"]]
        return [Part(kind) for net in nets for kind in net.getLayerTypes() if kind.isalnum()]

    if not is_concrete(request):
        return {name: {"shape": None} for name in request["outputs"]}, layers()
    ones = {name: np.ones(tensor["shape"], np.float32) for name, tensor in request["inputs"].items()}
    tensors = {
        name: {"shape": compute(graph, ones, name, values_matter=False).shape} for name in request["outputs"]
    }
    return tensors, layers()


def run(request: Json) -> Json:
    graph = read_graph(request)
    return {name: compute(graph, request["feeds"], name, values_matter=True) for name in request["outputs"]}


@contextmanager
def refusals(by: str, *limits: str) -> Iterator[None]:
    """Raise Unsupported or Rejected in place of a `cv2.error` in the block, by the wording of its message.

    `by` names the component of OpenCV that is at work. `limits` are further regular expressions for messages
    that mean Unsupported.
    """
    try:
        yield
    except cv2.error as error:
        raise refusal(str(error), *LIMITS, *limits, by=by) from None


def compute(graph: bytes, feeds: dict[str, Array], tensor: str, *, values_matter: bool) -> Array:
    """Execute the graph up to `tensor`, and return that tensor in TensorFlow's layout.

    `values_matter` is False if only the shape of the result is used.
    """
    name, _, port = tensor.partition(":")
    graph = cut_at(graph, name)
    nodes = read_nodes(graph)
    inputs = {node.name: feeds[f"{node.name}:0"] for node in nodes if f"{node.name}:0" in feeds}
    if not inputs or not all(
        feed.ndim and feed.size and feed.dtype == np.float32 for feed in inputs.values()
    ):
        raise Untranslatable(
            "OpenCV needs an input, and takes only float32 that is neither a scalar nor empty"
        )
    with refusals(IMPORTER):
        net = load(graph)  # Each execution gets a new network, so that none depends on the one before.
    ranks = {name: feed.ndim for name, feed in inputs.items()}
    layout = Layout(graph, set(net.getLayerNames()), ranks, values_matter)
    inputs |= {name: np.moveaxis(inputs[name], -1, 1) for name in layout.moved_inputs}
    ends = [] if net.empty() else net.getUnconnectedOutLayersNames()
    layer = pick_output(ends, name, graph)
    if layer != name and any(node.takes_higher_port for node in nodes):
        raise Untranslatable(f"cannot tell which of OpenCV's blobs is {tensor}")
    # A vector is fed as a matrix of one column, which may cause any error, so every error is then a decline.
    has_vectors = any(feed.ndim == 1 for feed in inputs.values())
    limits = ["."] if has_vectors else []
    with refusals(RUN, *limits):
        result = forward(net, inputs, layer, int(port))
    is_moved = layout.is_moved(tensor, result.ndim, set(ends) - {layer})
    # Whatever came before a MatMul, its result is a matrix.
    since_matmul = ancestors([node for node in nodes if node.op != "MatMul"], {name})
    may_be_lower = any(node.op in RANK_LOWERING_OPS for node in nodes if node.name in since_matmul)
    is_column = result.shape == (1,) or result.shape[1:] == (1,)
    if (is_column and (may_be_lower or has_vectors)) or (has_vectors and result.ndim > 1):
        raise Untranslatable("OpenCV stores vectors and scalars as matrices of one column")
    return np.moveaxis(result, 1, -1) if is_moved else result


def forward(net: "cv2.dnn.Net", inputs: dict[str, Array], layer: str, port: int) -> Array:
    """Execute the network on `inputs`, and return the output `port` of `layer` in OpenCV's layout."""
    for name, feed in inputs.items():
        # Older releases would take a plain array of rank 3 for a matrix with channels.
        net.setInput(cv2.Mat(np.ascontiguousarray(feed), wrap_channels=False), name)
    blobs: list[Array] = net.forwardAndRetrieve([layer])[0]
    if port >= len(blobs):
        raise Untranslatable(f"OpenCV keeps no output {port} of {layer}")
    if blobs[port].shape[1:] != (1,):
        return blobs[port]
    # An execution gives a vector as a matrix of one column, but the layer reports the true shape.
    in_its_order = [inputs[name] for name in sorted(inputs, key=net.getLayer(0).outputNameToIndex)]
    layers, _, outputs = net.getLayersShapes(
        [[*feed.shape, 1] if feed.ndim == 1 else list(feed.shape) for feed in in_its_order]
    )
    return blobs[port].reshape(outputs[list(layers).index(net.getLayerId(layer))][port].ravel())


answer = adapter(find_tensors, run, shapes_by=RUN, results_by=RUN)
