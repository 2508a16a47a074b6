"""The adapter for TensorFlow's TFLite converter and LiteRT's interpreter, both with their defaults."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import tensorflow as tf
from ai_edge_litert import __version__, schema_py_generated
from ai_edge_litert.interpreter import Interpreter

from .common import (
    Json,
    Part,
    Refusal,
    Untranslatable,
    adapter,
    calls,
    once_per_graph,
    python_crash,
    read_graph,
    refusal,
    with_request_names,
    with_signature_names,
)
from .converters import (
    CONVERTER,
    as_function,
    error_message,
    read_graph_def,
    with_identity_after_control_flow,
)
from .graphdef import ancestors, read_nodes
from .litert_ops import PARTIAL_OPS, convertible_ops

INTERPRETER = "the interpreter"
OP_NAMES = {code: name for name, code in vars(schema_py_generated.BuiltinOperator).items() if name.isupper()}

# The messages that state a limit: ops that need TensorFlow's own kernels, variables, and some uses of Switch
# and Merge.
LIMITS = [
    "neither a custom op nor a flex op",
    "SELECT_TF_OPS",
    "Please freeze the graph",
    "uninitialized value",
    "Failed to functionalize",
]
# The interpreter's Fourier transforms take only lengths that are powers of two.
KERNEL_LIMITS = ["IsPowerOfTwo"]
# For each value of the option `quantize`, the precision of the results.
PRECISIONS = {"none": "single", "dynamic": "int8", "float16": "half", "int8": "int8"}


def handshake(options: dict[str, str]) -> Json:
    defaults = {"converter": "concrete_functions", "quantize": "none"}
    chosen = defaults | options
    for option, values in ("converter", list(CONVERTERS)), ("quantize", list(PRECISIONS)):
        if chosen[option] not in values:
            raise ValueError(f"{option} must be {' or '.join(values)}, not {chosen[option]!r}")
    return {
        "name": "litert",
        "version": f"{__version__} with TensorFlow {tf.__version__}",
        "concurrent": True,
        "ops": convertible_ops(),
        "partial_ops": PARTIAL_OPS.split(),
        "without": ["huge"],
        "runs": True,
        "saved_models": True,
        "state": True,
        "precision": PRECISIONS[chosen["quantize"]],
        "options": defaults,
    }


def find_tensors(request: Json) -> tuple[Json, Iterable[Part]]:
    model = schema_py_generated.Model.GetRootAs(convert(request))
    if "saved_model" in request:
        signature = find_signature(model, request["saved_model"])
        graph, outputs = model.Subgraphs(signature.subgraphIndex), signature.outputs or []
        indices = with_request_names(request, {each.name.decode(): each.tensorIndex for each in outputs})
    else:
        graph = model.Subgraphs(0)
        # By position, since the converter renames tensors.
        indices = dict(zip(request["outputs"], graph.OutputsAsNumpy(), strict=True))
    return {name: describe(graph.Tensors(int(index))) for name, index in indices.items()}, parts_of(model)


def find_signature(model: schema_py_generated.Model, saved_model: Json) -> schema_py_generated.SignatureDefT:
    for signature in map(model.SignatureDefs, range(model.SignatureDefsLength())):
        if signature.SignatureKey().decode() == saved_model["signature"]:
            return schema_py_generated.SignatureDefT.InitFromObj(signature)
    raise Untranslatable(f"cannot find the signature {saved_model['signature']} in the converted model")


def parts_of(model: schema_py_generated.Model) -> Iterable[Part]:
    """Yield each op of a converted model, with its version, fused activation and output type, for coverage.

    An op's version shows which dtypes, ranks and options it uses.
    """
    for graph in map(model.Subgraphs, range(model.SubgraphsLength())):
        for op in map(graph.Operators, range(graph.OperatorsLength())):
            code = model.OperatorCodes(op.OpcodeIndex())
            options = schema_py_generated.BuiltinOptionsCreator(op.BuiltinOptionsType(), op.BuiltinOptions())
            details = [
                f"version {code.Version()}",
                f"activation {getattr(options, 'fusedActivationFunction', 0)}",
            ]
            if op.OutputsLength():
                details.append(f"type {graph.Tensors(op.Outputs(0)).Type()}")
            yield Part(OP_NAMES.get(code.BuiltinCode(), "CUSTOM"), details)


def run(request: Json) -> Json:
    model, call = convert(request), call_signature if "saved_model" in request else call_graph
    try:
        interpreter = Interpreter(model_content=model)
        results = [call(interpreter, request, feeds) for feeds in calls(request)][-1]
    except (RuntimeError, ValueError) as error:
        raise python_crash(error, INTERPRETER) or refusal(
            str(error), *KERNEL_LIMITS, by=INTERPRETER
        ) from None
    if narrows_an_activation(request):  # This comes last, so that a failed execution still counts.
        raise Untranslatable("LiteRT's specification of 8 bits has narrow_range only for weights")
    return results


def narrows_an_activation(request: Json) -> bool:
    """True if the outputs depend on a node that applies `narrow_range` to a tensor computed from an input.

    In LiteRT, weights lie in [-127, 127], but activations always in [-128, 127]. The converter does not warn.
    """
    narrow = {
        node.name
        for node in read_graph_def(request).node
        if "narrow_range" in node.attr and node.attr["narrow_range"].b
    }
    if not narrow:
        return False
    nodes = read_nodes(read_graph(request))
    inputs, outputs = ({name.partition(":")[0] for name in request[ends]} for ends in ("inputs", "outputs"))
    narrow &= ancestors(nodes, outputs)
    data = {node.parents[0] for node in nodes if node.name in narrow}
    return not inputs.isdisjoint(ancestors(nodes, data))


def call_signature(interpreter: Interpreter, request: Json, feeds: Json) -> Json:
    runner = interpreter.get_signature_runner(request["saved_model"]["signature"])
    return with_request_names(request, runner(**feeds))


def call_graph(interpreter: Interpreter, request: Json, feeds: Json) -> Json:
    """Call a converted GraphDef once, and return its results by the request's names.

    The interpreter allocates its tensors anew, and so resets its state, only if a shape has changed.
    """
    inputs = list(zip(interpreter.get_input_details(), request["inputs"], strict=True))
    for tensor, name in inputs:
        interpreter.resize_tensor_input(tensor["index"], feeds[name].shape)
    interpreter.allocate_tensors()
    for tensor, name in inputs:
        interpreter.set_tensor(tensor["index"], feeds[name])
    interpreter.invoke()
    outputs = zip(request["outputs"], interpreter.get_output_details(), strict=True)
    return {name: read(interpreter, tensor) for name, tensor in outputs}


def read(interpreter: Interpreter, tensor: Json) -> object:
    if 0 in tensor["shape"]:
        return np.zeros(tensor["shape"], tensor["dtype"])  # an empty tensor has no memory to read
    return interpreter.get_tensor(tensor["index"])


@once_per_graph
def convert(request: Json) -> bytes:
    route = from_saved_model if "saved_model" in request else CONVERTERS[request["options"]["converter"]]
    try:
        converter = route(request)
        set_quantisation(converter, request)
        return bytes(converter.convert())
    except Refusal:
        raise
    except Exception as error:
        message = without_dumps(error_message(error))
        if "saved_model" in request:
            message = without_call_sites(message)
        raise python_crash(error, CONVERTER) or refusal(message, *LIMITS, by=CONVERTER) from None


def set_quantisation(converter: tf.lite.TFLiteConverter, request: Json) -> None:
    """Configure `converter` in place for the request's option `quantize`, as LiteRT documents it.

    Inputs, outputs and ops without an 8-bit kernel stay float.
    """
    mode = request["options"]["quantize"]
    if mode != "none":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if mode == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if mode == "int8" and request["inputs"] and (samples := calibration_samples(request)):
        converter.representative_dataset = lambda: iter(samples)


def calibration_samples(request: Json) -> list[object]:
    """Return the request's calibration feeds, each as a dict for a SavedModel, or as a list for a GraphDef.

    If a sample has new shapes, the calibrator resizes one input after the other, and only its unknown dims.
    So this raises Untranslatable if several inputs change their shapes, or an input of unknown rank does.
    """
    calibration, inputs = request["calibration"], request["inputs"]
    resized = [name for name in inputs if len({feeds[name].shape for feeds in calibration}) > 1]
    if len(resized) > 1 or any(inputs[name]["shape"] is None for name in resized):
        raise Untranslatable(f"the adapter cannot calibrate on several shapes of {' and '.join(resized)}")
    if "saved_model" in request:
        return [with_signature_names(request, feeds) for feeds in calibration]
    return [[feeds[name] for name in inputs] for feeds in calibration]


def without_dumps(message: str) -> str:
    """Remove the adapter's Python stack, and any dump of the graph, from the converter's error message."""
    frame = r"(?m)^.*\.py:\d+:\d+: (?:note: called from\n|(.*\n))(?:.*\n *\^$\n?)?"
    return re.sub("(?s)<unknown>:0: note: see current operation.*", "", re.sub(frame, r"\1", message))


def without_call_sites(message: str) -> str:
    """Replace each chain of calls in an error message about a SavedModel with the name of its node.

    The chains would bury the converter's advice.
    """
    errors = re.sub(r"(?m)^<unknown>:0: note: loc\(.*\n?", "", message)
    return re.sub(
        r'<unknown>:0: error: loc\(callsite\(fused\["\w+:", "([^"@]*).*?\)\): ', r"error: \1: ", errors
    )


def from_saved_model(request: Json) -> tf.lite.TFLiteConverter:
    model = request["saved_model"]
    return tf.lite.TFLiteConverter.from_saved_model(model["folder"], [model["signature"]], set(model["tags"]))


def from_concrete_functions(request: Json) -> tf.lite.TFLiteConverter:
    return tf.lite.TFLiteConverter.from_concrete_functions([as_function(read_graph_def(request), request)])


def from_frozen_graph(request: Json) -> tf.compat.v1.lite.TFLiteConverter:
    graph_def, outputs = with_identity_after_control_flow(request)
    names = [[name.removesuffix(":0") for name in tensors] for tensors in (request["inputs"], outputs)]
    with tempfile.NamedTemporaryFile(dir=Path(request["graph"]).parent, buffering=0) as file:
        file.write(graph_def.SerializeToString())
        return tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(file.name, *names)


def describe(tensor: schema_py_generated.Tensor) -> Json:
    if not tensor.HasRank():
        return {"shape": None}
    dim = tensor.Shape if tensor.ShapeSignatureIsNone() else tensor.ShapeSignature
    return {"shape": [None if dim(axis) == -1 else dim(axis) for axis in range(tensor.ShapeLength())]}


CONVERTERS = {"concrete_functions": from_concrete_functions, "frozen_graph": from_frozen_graph}
HANDSHAKE = handshake
answer = adapter(find_tensors, run, shapes_by=CONVERTER, results_by=INTERPRETER)
