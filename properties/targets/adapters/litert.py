"""TensorFlow's TFLite converter, and LiteRT's interpreter on the model that it writes."""

import re
import tempfile
from pathlib import Path

import numpy as np
import tensorflow as tf
from ai_edge_litert import __version__, schema_py_generated
from ai_edge_litert.interpreter import Interpreter

from .common import COMMON_OPS, Json, adapter, refusal
from .control_flow import with_ordinary_ends

OTHER_OPS = """
    Assert BatchMatMulV3 BiasAddV1 Bitcast Case CheckNumerics Concat Conv3D Conv3DBackpropInputV2 Cumsum Div
    DivNoNan Einsum EnsureShape Enter Exit Expm1 FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars Fill
    IdentityN If Inv IsInf IsNan Lgamma Log1p LogicalNot LoopCond MatrixBandPart Merge MulNoNan NextIteration
    NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5 OnesLike PartitionedCall
    PlaceholderWithDefault PreventGradient RandomStandardNormal RandomUniform Range Rank ReverseSequence Rint
    ShapeN Snapshot SparseToDense StatefulPartitionedCall StatelessCase StatelessIf StatelessWhile Switch
    TensorListFromTensor TensorListGetItem TensorListLength TensorListReserve TensorListSetItem
    TensorListStack TensorScatterAdd TensorScatterUpdate TruncateDiv Unique UnsortedSegmentSum Where While
    Xdivy Xlog1py Xlogy
"""
# These need TensorFlow's own kernels.
FLEX_OPS = {"Atanh", "AvgPool3D", "ClipByValue", "Cosh", "MaxPool3D", "Sinh", "Tan"}
# It takes these only in a GELU.
PARTIAL_OPS = "Erf Erfc"
HANDSHAKE = {
    "name": "litert",
    "version": f"{__version__} with TensorFlow {tf.__version__}",
    "ops": sorted(set((COMMON_OPS + OTHER_OPS + PARTIAL_OPS).split()) - FLEX_OPS),
    "partial_ops": PARTIAL_OPS.split(),
    "without": ["huge"],
    "runs": True,
}

# Ops that need TensorFlow's own kernels, variables, and some uses of Switch and Merge.
LIMITS = [
    "neither a custom op nor a flex op",
    "SELECT_TF_OPS",
    "Please freeze the graph",
    "Failed to functionalize",
]


def find_tensors(request: Json) -> Json:
    graph = schema_py_generated.ModelT.InitFromPackedBuf(convert(request)).subgraphs[0]
    # By position, since the converter renames tensors.
    outputs = zip(request["outputs"], graph.outputs, strict=True)
    return {name: describe(graph.tensors[index]) for name, index in outputs}


def run(request: Json) -> Json:
    model = convert(request)
    try:
        interpreter = Interpreter(model_content=model, num_threads=1)
        feeds = [request["feeds"][name] for name in request["inputs"]]
        inputs = list(zip(interpreter.get_input_details(), feeds, strict=True))
        for tensor, feed in inputs:
            interpreter.resize_tensor_input(tensor["index"], feed.shape)
        interpreter.allocate_tensors()
        for tensor, feed in inputs:
            interpreter.set_tensor(tensor["index"], feed)
        interpreter.invoke()
    except (RuntimeError, ValueError) as error:
        raise refusal(error) from None
    outputs = zip(request["outputs"], interpreter.get_output_details(), strict=True)
    return {name: read(interpreter, tensor) for name, tensor in outputs}


def read(interpreter: Interpreter, tensor: Json) -> object:
    if 0 in tensor["shape"]:
        return np.zeros(tensor["shape"], tensor["dtype"])  # it has no memory to read
    return interpreter.get_tensor(tensor["index"])


def convert(request: Json) -> bytes:
    graph_def, outputs = with_ordinary_ends(request)
    names = [[name.removesuffix(":0") for name in tensors] for tensors in (request["inputs"], outputs)]
    try:
        with tempfile.NamedTemporaryFile(dir=Path(request["graph"]).parent, buffering=0) as file:
            file.write(graph_def.SerializeToString())
            converter = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(file.name, *names)
        return bytes(converter.convert())
    except Exception as error:
        # What follows such a note is the whole graph.
        complaint = re.sub("(?s)<unknown>:0: note: see current operation.*", "", str(error))
        raise refusal(complaint, *LIMITS) from None


def describe(tensor: schema_py_generated.TensorT) -> Json:
    dims = tensor.shape if tensor.shapeSignature is None else tensor.shapeSignature
    if not tensor.hasRank:
        return {"shape": None}
    return {"shape": [None if dim == -1 else int(dim) for dim in dims]}


answer = adapter(find_tensors, run)
