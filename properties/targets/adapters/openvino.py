"""OpenVINO's TensorFlow front end."""

import re
import sys

from .common import COMMON_OPS, Json, Rejected, Unsupported, adapter, refusal

sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]  # importing it starts telemetry

import openvino  # noqa: E402

OTHER_OPS = """
    Acos Acosh Asin Asinh Atan Atan2 BatchMatMulV3 Conv3D Conv3DBackpropInputV2 CropAndResize Cumsum Div
    DivNoNan Einsum Erfc Expm1 ExtractImagePatches FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars
    FakeQuantWithMinMaxVarsPerChannel Fill FusedBatchNormV2 IdentityN If Inv IsInf IsNan Log1p LogicalNot
    MaxPoolV2 MaxPoolWithArgmax Mod MulNoNan NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4
    NonMaxSuppressionV5 OnesLike PartitionedCall RandomUniform Range Rank ReverseSequence Rint ShapeN
    SparseToDense StatefulPartitionedCall StatelessIf StatelessWhile TensorScatterUpdate TruncateDiv
    TruncateMod Unique UnsortedSegmentSum Where While Xdivy Xlogy
"""
HANDSHAKE = {
    "name": "openvino",
    "version": openvino.__version__.partition("-")[0],
    "ops": sorted((COMMON_OPS + OTHER_OPS).split()),
    "without": ["huge"],
}
DTYPES = {
    "boolean": "bool",
    "bf16": "bfloat16",
    **{f"f{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"u{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}
FRONT_ENDS = openvino.frontend.FrontEndManager()


@adapter
def answer(request: Json) -> Json:
    front_end = FRONT_ENDS.load_by_framework("tf")
    try:
        source = front_end.load(request["graph"])
        source.override_all_outputs([source.get_place_by_tensor_name(name) for name in request["outputs"]])
        model = front_end.convert(source)
    except Exception as error:
        raise classify(str(error)) from None
    if len(model.outputs) != len(request["outputs"]):
        raise Unsupported("OpenVINO drops outputs that are constant")
    # By position, since a tensor that is merely passed on loses its name.
    return {name: describe(output) for name, output in zip(request["outputs"], model.outputs, strict=True)}


def classify(message: str) -> Exception:
    """OpenVINO itself tells a node that fails validation from one that it has no rule for."""
    if re.search("No conversion rule|folded to Constant", message):
        return Unsupported(message)
    if "OpValidationFailure" in message and not re.search("(?i)const|static|dynamic rank", message):
        return Rejected(message)
    return refusal(message, "must be static")


def describe(output: openvino.Output) -> Json:
    shape = output.partial_shape
    dims = [dim.get_length() if dim.is_static else None for dim in shape] if shape.rank.is_static else None
    return {"dtype": DTYPES.get(output.element_type.get_type_name()), "shape": dims}
