"""The TensorFlow importer of OpenCV 4's dnn module, and the shapes of a run of its network."""

import re

import cv2
import numpy as np

from .common import Json, Unsupported, adapter, concrete_inputs, pick_end, read_graph, refusal
from .graphdef import Node, ancestors, cut_at, read_nodes

OPS = """
    Abs Add AddN AddV2 AvgPool AvgPool3D BiasAdd ClipByValue ConcatV2 Conv2D Conv2DBackpropInput Conv3D
    DepthwiseConv2dNative Elu Exp FusedBatchNorm FusedBatchNormV3 LRN LeakyRelu MatMul MaxPool MaxPool3D Mean
    Pad Relu Relu6 Reshape ResizeBilinear ResizeNearestNeighbor Sigmoid Slice Softmax Split Square Squeeze
    StridedSlice Sub Sum Tanh Transpose
"""
HANDSHAKE = {
    "name": "opencv",
    "version": cv2.__version__,
    "ops": OPS.split(),
    "without": [
        "dynamic",
        "computed-operand",
        "constant-data",
        "huge",
        "int64-index",
        "non-float32",
        "zero-size",
    ],
}

# Unknown ops, a Const where data is expected and the reverse, index types other than int32, and NCDHW.
LIMITS = [
    "Can't create layer",
    "Input layer not found",
    "for node .* not found",
    "Const input|input is Const",
    "CV_32S",
    "data type",
    "Unknown data_format value: NCDHW",
]

# OpenCV keeps the channels of an image second. Some ops always take it so, some only if they
# follow or precede a node with a `data_format`, and after some the layout is anybody's guess.
IMAGE_OPS = re.compile("Conv|Pool|Pad|Resize|BatchNorm|^(BiasAdd|LRN|Max|Mean|Sum)$")
AXIS_OPS = {"ConcatV2", "Slice", "Split", "Squeeze", "StridedSlice"}
AXIS_MOVING_OPS = {"ExpandDims", "MatMul", "Pack", "Reshape", "Transpose"}
FLOAT32 = 1


@adapter
def answer(request: Json) -> Json:
    graph, inputs = read_graph(request), concrete_inputs(request)
    return {name: {"shape": find_shape(graph, inputs, name)} for name in request["outputs"]}


def find_shape(graph: bytes, inputs: dict[str, list[int]], tensor: str) -> list[int]:
    name, _, port = tensor.partition(":")
    graph = cut_at(graph, name)
    nodes = read_nodes(graph)
    inputs = {node.name: inputs[node.name] for node in nodes if node.name in inputs}
    if not inputs or not all(shape and all(shape) for shape in inputs.values()):
        raise Unsupported("OpenCV needs an input, and has neither scalars nor empty tensors")
    rank = max(map(len, inputs.values()))
    has_vectors = any(len(shape) == 1 for shape in inputs.values())
    try:
        net = cv2.dnn.readNetFromTensorflow(np.frombuffer(graph, np.uint8))
        moved = rank > 3 and has_channels_last(net, nodes, inputs)
        if moved:
            inputs = {name: [shape[0], shape[-1], *shape[1:-1]] for name, shape in inputs.items()}
        layer = pick_end([] if net.empty() else net.getUnconnectedOutLayersNames(), name, graph)
        if layer != name and any(node.op == "Split" for node in nodes):
            raise Unsupported(f"cannot tell which of OpenCV's blobs is {tensor}")
        shape = run(net, inputs, layer, int(port))
    except cv2.error as error:
        raise (Unsupported(error) if has_vectors else refusal(error, *LIMITS)) from None
    if shape == [1] or shape[1:] == [1] or (has_vectors and len(shape) > 1):
        raise Unsupported("OpenCV stores vectors and scalars as matrices of one column")
    if len(shape) > 3 and len(shape) != rank:
        raise Unsupported(f"cannot tell where OpenCV has the channels of {tensor}")
    return [shape[0], *shape[2:], shape[1]] if moved and len(shape) > 3 else shape


def has_channels_last(net: cv2.dnn.Net, nodes: list[Node], inputs: dict[str, list[int]]) -> bool:
    """Whether the graph's images have to be fed with their channels moved."""
    ops = {node.op for node in nodes}
    layouts = {(node.data_format or "NHWC").endswith("C") for node in nodes if IMAGE_OPS.search(node.op)}
    has_weights = any(node.op == "Const" and FLOAT32 in node.dtypes for node in nodes)
    if not (layouts or has_weights or ops & AXIS_MOVING_OPS):
        return False  # nothing here makes OpenCV think of images
    # A reduction behaves as an axis op over the batch alone, for which OpenCV makes this layer.
    names_axis = ops & AXIS_OPS or any(layer.endswith("/flatten") for layer in net.getLayerNames())
    labelled = ancestors(nodes, {node.name for node in nodes if node.data_format})
    if (
        {len(shape) for shape in inputs.values()} != {5 if any("3D" in op for op in ops) else 4}
        or len(layouts) > 1
        or ops & AXIS_MOVING_OPS
        or (names_axis and not labelled.issuperset(inputs))
    ):
        raise Unsupported("cannot tell where OpenCV expects the channels of the inputs")
    return layouts != {False}


def run(net: cv2.dnn.Net, inputs: dict[str, list[int]], layer: str, port: int) -> list[int]:
    for name, shape in inputs.items():
        net.setInput(np.ones(shape, np.float32), name)
    blobs = net.forwardAndRetrieve([layer])[0]
    if port >= len(blobs):
        raise Unsupported(f"OpenCV keeps no output {port} of {layer}")
    if blobs[port].shape[1:] != (1,):
        return list(blobs[port].shape)
    # A run gives a vector as one column, but the layer knows better.
    in_its_order = sorted(inputs, key=net.getLayer(0).outputNameToIndex)
    columns = [inputs[name] + [1] * (len(inputs[name]) == 1) for name in in_its_order]
    layers, _, outputs = net.getLayersShapes(columns)
    return list(outputs[list(layers).index(net.getLayerId(layer))][port].flat)
