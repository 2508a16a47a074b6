"""The adapter for OpenVINO, as `openvino.convert_model` and `compile_model` give it to their users.

`convert_model` starts telemetry, so this module takes its steps instead: the TensorFlow front end, then the
passes.
"""

import re
import sys
import tempfile
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from .common import (
    COMPLEX_OPS,
    Json,
    Part,
    Refusal,
    Rejected,
    Unsupported,
    Untranslatable,
    adapter,
    calls,
    generated_ops,
    once_per_graph,
    other_signatures,
    python_crash,
    read_graph,
    refusal,
    with_request_names,
)
from .graphdef import bare_node, has_cycle, read_nodes

sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]  # importing it starts telemetry

import openvino  # noqa: E402
from openvino import _offline_transformations as passes  # noqa: E402
from openvino.preprocess import PrePostProcessor  # noqa: E402

if TYPE_CHECKING:
    from openvino import Output  # not there in 2023

CONVERTER, PLUG_IN = "the converter", "the CPU plug-in"
# OpenVINO has rules for these ops, but they need a checkpoint or a pattern around them, or give a constant.
PARTIAL_OPS = """
    Assign AssignAdd AssignSub BlockLSTM Const ReadVariableOp ResourceGather SparseReshape
    SparseSegmentSum TensorListConcatV2 VarIsInitializedOp
"""
# The messages that state a limit: unknown ops, operands and ranks that must be known, and variables without
# their checkpoint.
LIMITS = ["No conversion rule", "folded to Constant", "must be static", "is not initialized", "checkpoint"]
# These messages are worded like limits, but call the graph invalid, or report a fault between the front end's
# own classes.
REJECTIONS = [
    "Inconsistent model:",
    "not implemented for this FrontEnd class",
    "Internal error: (DecoderArgDef|get_input_node) ",
]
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
    """Return the generated ops for which the front end has a rule.

    The front end is given a graph with a node of every op, and its error message names the ops without a
    rule.
    """
    ops = generated_ops()
    # The front end reads these ops while it loads a graph, and fails on one that has no operand or attribute.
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
    "concurrent": True,
    "ops": sorted(OPS),
    "partial_ops": sorted(op for op in OPS if op in PARTIAL_OPS.split() or COMPLEX_OPS.fullmatch(op)),
    "without": ["huge"],
    "runs": True,
    "saved_models": True,
    "state": True,
}


class Converted:
    """The converted `model` of a request. `outputs` maps the request's outputs to their positions in it."""

    def __init__(self, request: Json) -> None:
        route = from_saved_model if "saved_model" in request else from_graph
        try:
            self.model, self.outputs = route(request)
        except Refusal:
            raise
        except Exception as error:
            raise python_crash(error, CONVERTER) or classify(str(error).strip()) from None

    @cached_property
    def compiled(self) -> "openvino.CompiledModel":
        return CORE.compile_model(self.model, "CPU", CONFIG)


converted = once_per_graph(Converted)


def find_tensors(request: Json) -> tuple[Json, Iterable[Part]]:
    conversion = converted(request)
    model = conversion.model
    parts = (
        Part(node.get_type_name(), [node.get_output_element_type(0).get_type_name()])
        for node in model.get_ops()
        if node.get_type_name() not in ("Parameter", "Constant", "Result") and node.get_output_size()
    )
    return {name: describe(model.output(index)) for name, index in conversion.outputs.items()}, parts


def run(request: Json) -> Json:
    conversion = converted(request)
    ports = conversion.model.inputs
    try:
        inference = conversion.compiled.create_infer_request()  # This object holds the model's state.
        for feeds in calls(request):
            results = inference.infer({index: find_feed(port, feeds) for index, port in enumerate(ports)})
    except RuntimeError as error:
        raise refusal(str(error), by=PLUG_IN) from None
    return {name: as_computed(results[index]) for name, index in conversion.outputs.items()}


def as_computed(result: NDArray[Any]) -> NDArray[Any]:
    """Narrow a float64 result to float32, in which the CPU plug-in computed it. Return any other as it is."""
    return result.astype("float32") if result.dtype == "float64" else result


def from_graph(request: Json) -> tuple[openvino.Model, dict[str, int]]:
    """Convert the request's GraphDef, and return the model with the position of each requested output.

    Outputs are matched by position, since a tensor that is merely passed on loses its name.
    """
    if has_cycle(read_nodes(read_graph(request))):
        convert(request["graph"])  # Naming an output on a cycle would make OpenVINO hang.
        raise Untranslatable("cannot tell which of OpenVINO's outputs are those of a graph with a cycle")
    model = convert(request["graph"], request["outputs"])
    if len(model.outputs) != len(request["outputs"]):
        raise Untranslatable("cannot tell which outputs are left, as OpenVINO drops those that are constant")
    return model, {name: index for index, name in enumerate(request["outputs"])}


def from_saved_model(request: Json) -> tuple[openvino.Model, dict[str, int]]:
    """Convert the requested signature, and return the model with the position of each requested output.

    Given a folder, OpenVINO converts `serving_default`, or else all signatures as one model. So any other
    signature of several is loaded with TensorFlow first.
    """
    saved_model = request["saved_model"]
    others = other_signatures(saved_model)
    if others is not None and (not others or saved_model["signature"] == "serving_default"):
        model = convert(saved_model["folder"])
    else:
        model = from_function(saved_model)
    return model, with_request_names(request, find_outputs(model, saved_model))


def from_function(saved_model: Json) -> openvino.Model:
    """Load a signature with TensorFlow and convert that concrete function, as `convert_model` can too."""
    try:
        import tensorflow as tf
        from openvino.frontend.tensorflow.utils import create_tf_graph_iterator

        loaded = tf.saved_model.load(saved_model["folder"], saved_model["tags"])
    except Exception as error:
        raise Untranslatable(
            f"the adapter needs TensorFlow to load {saved_model['signature']}: {error}"
        ) from None
    function = loaded.signatures[saved_model["signature"]]
    # The weights are copied, as the converted model outlives TensorFlow's.
    return convert(create_tf_graph_iterator(function, {}, {}, None, share_weights=False))


def find_outputs(model: openvino.Model, saved_model: Json) -> dict[str, int]:
    """Map the signature's name for each output to its position in the converted model, where that is found.

    OpenVINO renames an output `x` to `x_1` if an input is called `x` too. Raises Untranslatable if that makes
    a name ambiguous, and Rejected if the model certainly lacks an output.
    """
    inputs, outputs = saved_model["inputs"], saved_model["outputs"]
    positions = {name: index for index, port in enumerate(model.outputs) for name in port.get_names()}
    found = {key: positions[key] for key in outputs if key in positions}
    for key in outputs.keys() & inputs.keys():
        numbered = re.compile(rf"{re.escape(key)}_\d+")
        renamed = list(filter(numbered.fullmatch, positions))
        if len(renamed) > 1 or any(map(numbered.fullmatch, [*inputs, *outputs])):
            raise Untranslatable(
                f"cannot tell what OpenVINO calls the output {key}, which is an input's name too"
            )
        if renamed:
            found[key] = positions[renamed[0]]
    kept = {outputs[key] for key in found}
    lost = [key for key, name in outputs.items() if name not in kept]
    if lost and len(model.outputs) <= len(found) and set(positions.values()) == set(found.values()):
        raise Rejected(f"the converted model lacks the output {lost[0]}", CONVERTER, quoted=False)
    return found


def convert(original: object, outputs: Sequence[str] = ()) -> openvino.Model:
    front_end = FRONT_ENDS.load_by_framework("tf")
    source = front_end.load(original)
    if outputs and outputs != [place.get_names()[0] for place in source.get_outputs()]:
        source.override_all_outputs(list(map(source.get_place_by_tensor_name, outputs)))
    model = PrePostProcessor(front_end.convert(source)).build()
    passes.apply_moc_transformations(model, cf=False, smart_reshape=True)
    passes.compress_quantize_weights_transformation(model)
    passes.apply_fused_names_cleanup(model)
    return model


def classify(message: str) -> Refusal:
    """Return Unsupported or Rejected for an error message of the converter.

    Only the wording tells the two apart, since the front end also calls a limit a validation failure or an
    internal error.
    """
    if re.search("|".join(LIMITS), message):
        return Unsupported(message, CONVERTER)
    if re.search("|".join(REJECTIONS), message):
        return Rejected(message, CONVERTER)
    return refusal(message, by=CONVERTER)


def find_feed(port: "Output", feeds: Json) -> object:
    """Return the feed for an input of the converted model, whose name may have lost its ":0"."""
    names = feeds.keys() & port.get_names() or feeds.keys() & {f"{name}:0" for name in port.get_names()}
    if len(names) != 1:
        raise Untranslatable(f"cannot tell what to feed to OpenVINO's input {port}")
    return feeds[names.pop()]


def describe(output: "Output") -> Json:
    shape = output.partial_shape
    dims = [dim.get_length() if dim.is_static else None for dim in shape] if shape.rank.is_static else None
    return {"dtype": DTYPES.get(output.element_type.get_type_name()), "shape": dims}


answer = adapter(find_tensors, run, shapes_by=CONVERTER, results_by=PLUG_IN)
