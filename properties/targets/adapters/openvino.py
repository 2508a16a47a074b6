"""OpenVINO's TensorFlow front end, and its CPU plug-in."""

import re
import sys
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from .common import COMMON_OPS, Json, Rejected, Unsupported, adapter, read_graph, refusal
from .graphdef import has_cycle, read_nodes

sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]  # importing it starts telemetry

import openvino  # noqa: E402

if TYPE_CHECKING:
    from openvino import Output  # not there in 2023

OTHER_OPS = """
    Acos Acosh Asin Asinh Assert Atan Atan2 BatchMatMulV3 BitwiseAnd BitwiseOr BitwiseXor CheckNumerics Concat
    Conv3D Conv3DBackpropInputV2 CropAndResize Cumsum Div DivNoNan Einsum EmptyTensorList EnsureShape Enter
    Erfc Exit Expm1 ExtractImagePatches FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars
    FakeQuantWithMinMaxVarsPerChannel Fill FusedBatchNormV2 IdentityN If Inv Invert IsInf IsNan LeftShift
    Log1p LogicalNot LoopCond MatrixBandPart MaxPoolV2 MaxPoolWithArgmax Merge Mod MulNoNan NextIteration
    NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 NonMaxSuppressionV5 OnesLike PartitionedCall
    PlaceholderWithDefault PreventGradient RandomUniform Range Rank ReverseSequence RightShift Rint ShapeN
    Snapshot SparseToDense StatefulPartitionedCall StatelessIf StatelessWhile Switch TensorArrayCloseV3
    TensorArrayGatherV3 TensorArrayReadV3 TensorArrayScatterV3 TensorArraySizeV3 TensorArrayV3
    TensorArrayWriteV3 TensorListFromTensor TensorListGetItem TensorListLength TensorListPushBack
    TensorListReserve TensorListSetItem TensorListStack TensorScatterAdd TensorScatterUpdate TruncateDiv
    TruncateMod Unique UnsortedSegmentSum Where While Xdivy Xlog1py Xlogy
"""
HANDSHAKE = {
    "name": "openvino",
    "version": openvino.__version__.partition("-")[0],
    "ops": sorted((COMMON_OPS + OTHER_OPS).split()),
    "without": ["huge"],
    "runs": True,
}
# Unknown ops, operands and ranks that it needs to know, and variables without their checkpoint.
LIMITS = ["No conversion rule", "folded to Constant", "must be static", "is not initialized", "checkpoint"]
DTYPES = {
    "boolean": "bool",
    "bf16": "bfloat16",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
FRONT_ENDS = openvino.frontend.FrontEndManager()
CORE = openvino.Core()
# Left to themselves, some processors compute in bfloat16.
CONFIG = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": "1"}


def find_tensors(request: Json) -> Json:
    # By position, since a tensor that is merely passed on loses its name.
    return dict(zip(request["outputs"], map(describe, convert(request).outputs), strict=True))


def run(request: Json) -> Json:
    model = convert(request)
    feeds = {index: find_feed(port, request["feeds"]) for index, port in enumerate(model.inputs)}
    try:
        results = CORE.compile_model(model, "CPU", CONFIG)(feeds)
    except RuntimeError as error:
        raise refusal(error) from None
    return {name: as_computed(results[index]) for index, name in enumerate(request["outputs"])}


def as_computed(result: NDArray[Any]) -> NDArray[Any]:
    """The CPU plug-in computes float64 in float32."""
    return result.astype("float32") if result.dtype == "float64" else result


def convert(request: Json) -> openvino.Model:
    # Naming an output on a cycle makes OpenVINO hang, on a graph that `read_model` gets through.
    is_cyclic = has_cycle(read_nodes(read_graph(request)))
    front_end = FRONT_ENDS.load_by_framework("tf")
    try:
        source = front_end.load(request["graph"])
        if not is_cyclic:
            source.override_all_outputs(list(map(source.get_place_by_tensor_name, request["outputs"])))
        model = front_end.convert(source)
    except Exception as error:
        raise classify(str(error)) from None
    if is_cyclic:
        raise Unsupported("cannot tell which of OpenVINO's outputs are those of a graph with a cycle")
    if len(model.outputs) != len(request["outputs"]):
        raise Unsupported("OpenVINO drops outputs that are constant")
    return model


def classify(message: str) -> Exception:
    """OpenVINO itself tells a node that fails validation from one that it has no rule for."""
    if re.search("|".join(LIMITS), message):
        return Unsupported(message)
    if "OpValidationFailure" in message and not re.search("(?i)const|static|dynamic rank", message):
        return Rejected(message)
    return refusal(message)


def find_feed(port: "Output", feeds: Json) -> object:
    names = {f"{name.removesuffix(':0')}:0" for name in port.get_names()}.intersection(feeds)
    if len(names) != 1:
        raise Unsupported(f"cannot tell which Placeholder is OpenVINO's input {port}")
    return feeds[names.pop()]


def describe(output: "Output") -> Json:
    shape = output.partial_shape
    dims = [dim.get_length() if dim.is_static else None for dim in shape] if shape.rank.is_static else None
    return {"dtype": DTYPES.get(output.element_type.get_type_name()), "shape": dims}


answer = adapter(find_tensors, run)
