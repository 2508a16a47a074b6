"""OpenVINO as `openvino.convert_model` and `compile_model` give it to their users.

`convert_model` starts telemetry, so its steps are taken here: the TensorFlow front end, then its passes.
"""

import re
import sys
import tempfile
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from .common import (
    Json,
    Part,
    Refusal,
    Rejected,
    Unsupported,
    Untranslatable,
    adapter,
    crash_behind,
    generated_ops,
    once_per_graph,
    read_graph,
    refusal,
)
from .graphdef import bare_node, has_cycle, read_nodes

sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]  # importing it starts telemetry

import openvino  # noqa: E402
from openvino import _offline_transformations as passes  # noqa: E402
from openvino.preprocess import PrePostProcessor  # noqa: E402

if TYPE_CHECKING:
    from openvino import Output  # not there in 2023

CONVERTER, PLUG_IN = "the converter", "the CPU plug-in"
# It has rules for these, but they need a checkpoint or a pattern around them, or give a constant.
PARTIAL_OPS = """
    Assign AssignAdd AssignSub BlockLSTM Const ReadVariableOp ResourceGather SparseReshape
    SparseSegmentSum TensorListConcatV2 VarIsInitializedOp
"""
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
CONFIG = {"INFERENCE_PRECISION_HINT": "f32"}


def known_ops() -> set[str]:
    """Given a node of every op, the front end names those that it has no rule for."""
    ops = generated_ops()
    # It reads these while it loads a graph, and does not get over one that has no operand or attribute.
    asked = ops - {"NextIteration", "Placeholder", "PlaceholderWithDefault"}
    front_end = FRONT_ENDS.load_by_framework("tf")
    with tempfile.NamedTemporaryFile(suffix=".pb", buffering=0) as file:
        file.write(b"".join(bare_node(op, op) for op in sorted(asked)))
        try:
            front_end.convert(front_end.load(file.name))
        except Exception as error:
            for names in re.findall("(?:No conversion rule|no translator) found for .*?: (.*)", str(error)):
                ops.difference_update(re.findall(r"\w+", names))
    return ops


OPS = known_ops()
HANDSHAKE = {
    "name": "openvino",
    "version": openvino.__version__.partition("-")[0],
    "ops": sorted(OPS),
    "partial_ops": sorted(OPS.intersection(PARTIAL_OPS.split())),
    "without": ["huge"],
    "runs": True,
}


class Converted:
    """Its outputs are those of the request, by position: a tensor that is merely passed on loses its name."""

    def __init__(self, request: Json) -> None:
        # Naming an output on a cycle makes OpenVINO hang, on a graph that it gets through otherwise.
        is_cyclic = has_cycle(read_nodes(read_graph(request)))
        try:
            self.model = convert(request["graph"], None if is_cyclic else request["outputs"])
        except Exception as error:
            raise crash_behind(error, CONVERTER) or classify(str(error).strip()) from None
        if is_cyclic:
            raise Untranslatable("cannot tell which of OpenVINO's outputs are those of a graph with a cycle")
        if len(self.model.outputs) != len(request["outputs"]):
            raise Untranslatable("OpenVINO drops outputs that are constant")

    @cached_property
    def compiled(self) -> "openvino.CompiledModel":
        return CORE.compile_model(self.model, "CPU", CONFIG)


converted = once_per_graph(Converted)


def find_tensors(request: Json) -> tuple[Json, Iterable[Part]]:
    model = converted(request).model
    parts = (
        Part(node.get_type_name(), [node.get_output_element_type(0).get_type_name()])
        for node in model.get_ops()
        if node.get_type_name() not in ("Parameter", "Constant", "Result") and node.get_output_size()
    )
    return dict(zip(request["outputs"], map(describe, model.outputs), strict=True)), parts


def run(request: Json) -> Json:
    conversion = converted(request)
    feeds = {index: find_feed(port, request["feeds"]) for index, port in enumerate(conversion.model.inputs)}
    try:
        results = conversion.compiled(feeds)
    except RuntimeError as error:
        raise refusal(str(error), by=PLUG_IN) from None
    return {name: as_computed(results[index]) for index, name in enumerate(request["outputs"])}


def as_computed(result: NDArray[Any]) -> NDArray[Any]:
    """The CPU plug-in computes float64 in float32."""
    return result.astype("float32") if result.dtype == "float64" else result


def convert(path: str, outputs: list[str] | None) -> openvino.Model:
    front_end = FRONT_ENDS.load_by_framework("tf")
    source = front_end.load(path)
    if outputs and outputs != [place.get_names()[0] for place in source.get_outputs()]:
        source.override_all_outputs(list(map(source.get_place_by_tensor_name, outputs)))
    model = PrePostProcessor(front_end.convert(source)).build()
    passes.apply_moc_transformations(model, cf=False, smart_reshape=True)
    passes.compress_quantize_weights_transformation(model)
    passes.apply_fused_names_cleanup(model)
    return model


def classify(message: str) -> Refusal:
    """OpenVINO itself tells a node that fails validation from one that it has no rule for."""
    if re.search("|".join(LIMITS), message):
        return Unsupported(message, CONVERTER)
    if "OpValidationFailure" in message and not re.search("(?i)const|static|dynamic rank", message):
        return Rejected(message, CONVERTER)
    return refusal(message, by=CONVERTER)


def find_feed(port: "Output", feeds: Json) -> object:
    names = {f"{name.removesuffix(':0')}:0" for name in port.get_names()}.intersection(feeds)
    if len(names) != 1:
        raise Untranslatable(f"cannot tell which Placeholder is OpenVINO's input {port}")
    return feeds[names.pop()]


def describe(output: "Output") -> Json:
    shape = output.partial_shape
    dims = [dim.get_length() if dim.is_static else None for dim in shape] if shape.rank.is_static else None
    return {"dtype": DTYPES.get(output.element_type.get_type_name()), "shape": dims}


answer = adapter(find_tensors, run, shapes_by=CONVERTER, results_by=PLUG_IN)
