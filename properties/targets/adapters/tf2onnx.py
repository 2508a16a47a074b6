"""tf2onnx, whose model is read with ONNX's shape inference and run with ONNX Runtime."""

import copy
import logging
import os
from logging.handlers import BufferingHandler

from .common import COMMON_OPS, Json, Rejected, Unsupported, adapter, has_unknown_rank, refusal
from .control_flow import with_ordinary_ends

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx
import onnxruntime
import tensorflow as tf
import tf2onnx

OTHER_OPS = """
    Acos Acosh Asin Asinh Assert Atan Atan2 BatchMatMulV3 BitwiseAnd BitwiseOr BitwiseXor CheckNumerics Concat
    Conv3D Conv3DBackpropInputV2 CropAndResize Cumprod Cumsum Div DivNoNan Einsum EnsureShape Enter Exit
    ExtractImagePatches FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars Fill FusedBatchNormV2 IdentityN If
    Invert IsInf IsNan LeftShift LogicalNot LoopCond MatrixBandPart MaxPoolV2 MaxPoolWithArgmax Merge
    NextIteration NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5 OnesLike
    PartitionedCall ResizeArea ResizeBicubic ReverseSequence RightShift Rint StatefulPartitionedCall
    StatelessIf Switch TensorScatterAdd TensorScatterUpdate TruncateDiv Unique UnsortedSegmentSum Where
"""
# It converts loops only as TensorFlow's front end writes them, and lists only as parts of loops.
PARTIAL_OPS = """
    StatelessWhile TensorArrayGatherV3 TensorArrayReadV3 TensorArrayScatterV3 TensorArraySizeV3 TensorArrayV3
    TensorArrayWriteV3 TensorListFromTensor TensorListGetItem TensorListReserve TensorListSetItem
    TensorListStack While
"""
HANDSHAKE = {
    "name": "tf2onnx",
    "version": f"{tf2onnx.__version__} with onnx {onnx.__version__}",
    "ops": sorted((COMMON_OPS + OTHER_OPS + PARTIAL_OPS).split()),
    "partial_ops": PARTIAL_OPS.split(),
    "without": ["huge"],
    "runs": True,
}

# What a user gets unasked, and what one tries when that lacks an op.
USUAL_OPSET = tf2onnx.constants.PREFERRED_OPSET
NEWEST_OPSET = max(tf2onnx.constants.OPSET_TO_IR_VERSION)

# How it fails on a graph that is not frozen.
VARIABLES = ["uninitialized value", "ReadVariableOp:0 cannot be interpreted"]
# Kernels that ONNX Runtime lacks, ops that tf2onnx converts only in a loop, and empty windows.
RUNTIME_LIMITS = ["NOT_IMPLEMENTED", "No Op registered for Tensor", "Only N can be zero"]

# ONNX Runtime's rewrites are not under test.
RUNTIME_OPTIONS = onnxruntime.SessionOptions()
RUNTIME_OPTIONS.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
RUNTIME_OPTIONS.intra_op_num_threads = 1
PROVIDERS = ["CPUExecutionProvider"]

# The converter only logs a node that it could not convert, and carries on.
FAILURES = BufferingHandler(capacity=10**6)
FAILURES.setLevel(logging.ERROR)
logging.getLogger("tf2onnx").addHandler(FAILURES)


def find_tensors(request: Json) -> Json:
    model, outputs = convert(request)
    forget_shapes(model.graph)
    try:
        model = onnx.shape_inference.infer_shapes(model, strict_mode=True, data_prop=True)
    except onnx.shape_inference.InferenceError as error:
        raise failure(request, Rejected(f"ONNX refuses the converted model: {error}")) from None
    # Inference passes over an output that is an input or a constant, since no node makes it.
    constants = {constant.name: {"shape": list(constant.dims)} for constant in model.graph.initializer}
    tensors = {value.name: value.type.tensor_type for value in (*model.graph.output, *model.graph.input)}
    answers = [constants.get(name) or describe(tensors[name]) for name in outputs]
    return dict(zip(request["outputs"], answers, strict=True))


def run(request: Json) -> Json:
    model, outputs = convert(request)
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), RUNTIME_OPTIONS, PROVIDERS)
        feeds = {tensor.name: request["feeds"][tensor.name] for tensor in session.get_inputs()}
        results = session.run(outputs, feeds)
    except Exception as error:
        complaint = f"ONNX Runtime refuses the converted model: {error}"
        raise failure(request, refusal(complaint, *RUNTIME_LIMITS)) from None
    return dict(zip(request["outputs"], results, strict=True))


def convert(request: Json) -> tuple[onnx.ModelProto, list[str]]:
    """The model, and what it calls the request's outputs."""
    if not request["inputs"]:
        raise Unsupported("tf2onnx takes no graph without inputs")
    graph_def, outputs = with_ordinary_ends(request)
    try:
        return convert_to(USUAL_OPSET, graph_def, outputs, request), outputs
    except Unsupported:
        return convert_to(NEWEST_OPSET, graph_def, outputs, request), outputs


def convert_to(
    opset: int, graph_def: tf.compat.v1.GraphDef, outputs: list[str], request: Json
) -> onnx.ModelProto:
    FAILURES.flush()
    try:
        model, _ = tf2onnx.convert.from_graph_def(
            copy.deepcopy(graph_def), input_names=list(request["inputs"]), output_names=outputs, opset=opset
        )
    except Exception as error:
        if not FAILURES.buffer:
            raise failure(request, refusal(error, *VARIABLES)) from None
    if FAILURES.buffer:
        first = FAILURES.buffer[0]
        # TensorFlow has accepted the graph by now, so tf2onnx's own guards are its limits.
        complaint = first.exc_info[1] if first.exc_info else first.getMessage()
        raise failure(request, refusal(complaint, "make_sure failure"))
    return model


def failure(request: Json, reason: Exception) -> Exception:
    """tf2onnx's manual asks for the shape of any input whose rank is unknown."""
    return Unsupported(f"an input has an unknown rank: {reason}") if has_unknown_rank(request) else reason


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


answer = adapter(find_tensors, run)
