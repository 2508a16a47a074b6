"""tf2onnx, whose model is read with ONNX's shape inference."""

import logging
from logging.handlers import BufferingHandler

import onnx
import tensorflow as tf
import tf2onnx

from .common import COMMON_OPS, Json, Rejected, Unsupported, adapter, read_graph, refusal

OTHER_OPS = """
    Acos Acosh Asin Asinh Atan Atan2 BatchMatMulV3 Conv3D Conv3DBackpropInputV2 CropAndResize Cumsum Div
    DivNoNan Einsum ExtractImagePatches FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars Fill FusedBatchNormV2
    IdentityN IsInf IsNan LogicalNot MaxPoolV2 MaxPoolWithArgmax NonMaxSuppressionV2 NonMaxSuppressionV3
    NonMaxSuppressionV4 NonMaxSuppressionV5 OnesLike ResizeBicubic ReverseSequence Rint TensorScatterUpdate
    TruncateDiv Unique UnsortedSegmentSum Where
"""
HANDSHAKE = {
    "name": "tf2onnx",
    "version": f"{tf2onnx.__version__} with onnx {onnx.__version__}",
    "ops": sorted((COMMON_OPS + OTHER_OPS).split()),
    "without": ["huge"],
}

# The converter only logs a node that it could not convert, and carries on.
FAILURES = BufferingHandler(capacity=10**6)
FAILURES.setLevel(logging.ERROR)
logging.getLogger("tf2onnx").addHandler(FAILURES)


@adapter
def answer(request: Json) -> Json:
    model = convert(request)
    forget_shapes(model.graph)
    try:
        model = onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True)
    except onnx.shape_inference.InferenceError as error:
        raise Rejected(f"ONNX refuses the converted model: {error}") from None
    # Inference passes over an output that is an input or a constant, since no node makes it.
    constants = {constant.name: {"shape": list(constant.dims)} for constant in model.graph.initializer}
    tensors = {value.name: value.type.tensor_type for value in (*model.graph.output, *model.graph.input)}
    return {name: constants.get(name) or describe(tensors[name]) for name in request["outputs"]}


def convert(request: Json) -> onnx.ModelProto:
    if not request["inputs"]:
        raise Unsupported("tf2onnx takes no graph without inputs")
    graph_def = tf.compat.v1.GraphDef.FromString(read_graph(request))
    FAILURES.flush()
    try:
        model, _ = tf2onnx.convert.from_graph_def(
            graph_def, input_names=list(request["inputs"]), output_names=request["outputs"]
        )
    except Exception as error:
        if not FAILURES.buffer:
            raise refusal(error) from None
    if FAILURES.buffer:
        first = FAILURES.buffer[0]
        # TensorFlow has accepted the graph by now, so tf2onnx's own guards are its limits.
        raise refusal(first.exc_info[1] if first.exc_info else first.getMessage(), "make_sure failure")
    return model


def forget_shapes(graph: onnx.GraphProto) -> None:
    """The declared shapes are copies of TensorFlow's, and would hide what the ONNX ops compute."""
    del graph.value_info[:]
    for output in graph.output:
        output.type.tensor_type.ClearField("shape")
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                forget_shapes(attribute.g)


def describe(tensor: onnx.TypeProto.Tensor) -> Json:
    dims = [dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim]
    return {"shape": dims if tensor.HasField("shape") else None}
