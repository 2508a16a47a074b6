"""The adapter for tf2onnx, and for ONNX Runtime on the converted model, both with their defaults."""

import logging
import os
import re
import sys
from collections.abc import Container, Iterable
from contextlib import suppress
from typing import NamedTuple

from .common import (
    Crashed,
    Json,
    Part,
    Refusal,
    Rejected,
    Unsupported,
    Untranslatable,
    adapter,
    calls,
    once_per_graph,
    python_crash,
    refusal,
    with_request_names,
)
from .converters import CONVERTER, error_message, tensorflow_ops, with_identity_after_control_flow

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnx
import onnxruntime
import tensorflow as tf
import tf2onnx.convert
from tf2onnx.handler import tf_op

RUNTIME = "ONNX Runtime"

# These ops need no handler: Grappler or a rewriter removes them first. Neither keeps a table of its ops.
REWRITTEN_OPS = """
    Assert Enter Exit LoopCond Merge NextIteration PartitionedCall StatefulPartitionedCall Switch
    TensorArrayGatherV3 TensorArrayReadV3 TensorArrayScatterV3 TensorArraySizeV3 TensorArrayV3
    TensorArrayWriteV3 QuantizeAndDequantizeV2 QuantizeAndDequantizeV3 QuantizeAndDequantizeV4
"""
PARTIAL_OPS = [
    "(Stateless)?While|TensorArray.*|TensorList.*",  # only as TensorFlow's front end writes a loop
    "ComplexAbs|R?FFT.*",  # only with complex tensors
    "PlaceholderWithDefault",  # only with a constant default
    "InvertPermutation|Random(StandardNormal|Uniform)|SparseReshape",  # most of their graphs have no input
]

# tf2onnx has one kind of guard, `make_sure`, for its limits and for its own bookkeeping. A limit tells the
# user what the converter would need. "variable 'x' already exists as state variable" does not: it is a fault.
LIMITS = [
    # another opset, or a constant operand
    r"opset\W*\d",
    r"(be|is) (a )?const|requires const|can't be dynamic",
    # a known shape
    r"known rank|be known|(rank|shape)s? of .* (is|are) (unknown|None)|requ(ir|ri)es (the|output) shape",
    # another variant of the op
    r"(can only|cannot|unable to) convert|no support|only (\w+ )?(implemented|applies|works)",
    r"must be (0|float or int)|don't know how to cast type",
    # a frozen graph
    r"uninitialized value|ReadVariableOp:0 cannot be interpreted",
]
# The optimizer of Einsum takes no ellipsis. For its other limits it raises NotImplementedError.
OPTIMIZER_LIMIT = "must only contain lower or upper letters"
# The messages that state a limit of ONNX Runtime: kernels that it lacks, ops that tf2onnx converts only in a
# loop, and empty windows.
RUNTIME_LIMITS = ["NOT_IMPLEMENTED", "No Op registered for Tensor", "Only N can be zero"]


class Failure(NamedTuple):
    """A failure that the converter has logged, with the exception that it was handling, if any."""

    record: logging.LogRecord
    error: BaseException | None

    @property
    def cause(self) -> BaseException | str:
        return self.error or self.record.getMessage()


class ConversionLog(logging.Handler):
    """Collects the failures of handlers, rewriters and optimizers, which the converter only logs.

    The converter also takes an input of unknown rank for a scalar. It then logs a `shape_warning`, which asks
    the user for the shape, as its manual does.
    """

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.clear()

    def clear(self) -> None:
        self.failures: list[Failure] = []
        self.shape_warning = ""

    def emit(self, record: logging.LogRecord) -> None:
        error = sys.exc_info()[1]  # the one that the converter is catching
        is_from_a_pass = record.name.startswith(("tf2onnx.optimizer", "tf2onnx.rewriter"))
        if record.levelno >= logging.ERROR or (error and is_from_a_pass):
            self.failures.append(Failure(record, error))
        elif "treated it as a scalar" in record.getMessage():
            self.shape_warning = record.getMessage()


class Converted(NamedTuple):
    """A converted `model`, and the ONNX Runtime `session` that has loaded it.

    If the runtime declines to load the model, `session` is that refusal. `inputs` maps the names of the
    model's inputs to the names of their feeds.
    """

    model: onnx.ModelProto
    inputs: dict[str, str]
    session: onnxruntime.InferenceSession | Unsupported


def handshake(options: dict[str, str]) -> Json:
    default, known = str(tf2onnx.constants.PREFERRED_OPSET), tf2onnx.constants.OPSET_TO_IR_VERSION
    if (opset := options.get("opset", default)) not in map(str, known):
        raise ValueError(f"opset must be a number from {min(known)} to {max(known)}, not {opset!r}")
    ops = tensorflow_ops([*tf_op.create_mapping(int(opset), None), *REWRITTEN_OPS.split()])
    return {
        "name": "tf2onnx",
        "version": f"{tf2onnx.__version__} with ONNX Runtime {onnxruntime.__version__}",
        "concurrent": True,
        "ops": ops,
        "partial_ops": [op for op in ops if re.fullmatch("|".join(PARTIAL_OPS), op)],
        "without": ["huge"],
        "runs": True,
        "saved_models": True,
        "state": True,
        "options": {"opset": default},
    }


def find_tensors(request: Json) -> tuple[Json, Iterable[Part]]:
    graph = convert_and_load(request).model.graph
    tensors = [describe(output.type.tensor_type) for output in graph.output]
    return name_outputs(request, graph, tensors), parts_of(graph)


def name_outputs(request: Json, graph: onnx.GraphProto, values: Iterable[object]) -> Json:
    """Key `values` by the request's names. There is one value for each output of the converted `graph`."""
    if "saved_model" not in request:
        return dict(zip(request["outputs"], values, strict=True))
    return with_request_names(request, dict(zip((each.name for each in graph.output), values, strict=True)))


def parts_of(graph: onnx.GraphProto) -> Iterable[Part]:
    for node in graph.node:
        settings = [f"{one.name} {one.s.decode() if one.s.isalpha() else ''}" for one in node.attribute]
        yield Part(node.op_type, [f"of {len(node.input)}", *settings])
        yield from (part for one in node.attribute for part in parts_of(one.g))


def run(request: Json) -> Json:
    model, inputs, session = convert_and_load(request)
    if isinstance(session, Unsupported):
        raise session
    names = [tensor.name for tensor in session.get_inputs()]
    if unknown := [name for name in names if name not in inputs]:
        raise Untranslatable(f"cannot tell what to feed to the converted model's input {unknown[0]}")
    for given in calls(request):
        feeds = {name: given[inputs[name]] for name in names}
        try:
            results = session.run(None, feeds)
        except Exception as error:
            raise runtime_refusal(error, model, feeds) from None
    if any(result is None for result in results):  # Older releases of the runtime do that without an error.
        raise Crashed("the run gives no value for an output", RUNTIME, quoted=False)
    return name_outputs(request, model.graph, results)


@once_per_graph
def convert_and_load(request: Json) -> Converted:
    """Convert the request's graph, and load the model in ONNX Runtime.

    A failure to load is raised at once, since not every graph is executed. But if the runtime declines the
    model, that Unsupported is returned in place of the session, for an execution to raise.
    """
    model, inputs = convert(request)
    try:
        return Converted(model, inputs, load(model))
    except Exception as error:
        if isinstance(reason := runtime_refusal(error, model), Unsupported):
            return Converted(model, inputs, reason)
        raise reason from None


def load(
    model: onnx.ModelProto, options: onnxruntime.SessionOptions | None = None
) -> onnxruntime.InferenceSession:
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def runtime_refusal(error: Exception, model: onnx.ModelProto, feeds: Json | None = None) -> Refusal:
    """Return Crashed, Unsupported or Rejected for an error that ONNX Runtime raised on `model`.

    `feeds` are those of the execution that failed, or None if loading failed. If the same call succeeds
    without the runtime's optimisations, the error is not a limit, however it is worded. But the result is
    always Unsupported if tf2onnx has warned that it needs the shape of an input.
    """
    reason = python_crash(error, RUNTIME) or refusal(str(error), *RUNTIME_LIMITS, by=RUNTIME)
    if isinstance(reason, Unsupported):
        plain = onnxruntime.SessionOptions()
        plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        with suppress(Exception):
            session = load(model, plain)
            if feeds is not None:
                session.run(None, feeds)
            reason = Rejected(error, RUNTIME)
    return unless_shape_was_requested(reason)


def convert(request: Json) -> tuple[onnx.ModelProto, dict[str, str]]:
    route = from_saved_model if "saved_model" in request else from_graph_def
    LOG.clear()
    try:
        model, inputs = route(request, int(request["options"]["opset"]))
    except Refusal:
        raise
    except Exception as error:
        raise converter_refusal(LOG.failures[0].cause if LOG.failures else error) from None
    if any(record.levelno >= logging.ERROR for record, _ in LOG.failures):
        raise converter_refusal(LOG.failures[0].cause)  # Later failures follow from the first.
    return model, inputs


def optimizer_failure() -> str:
    """Describe the first failure of an optimizer in the last conversion, or return "" if there was none.

    No failure counts if tf2onnx has warned that it needs the shape of an input. Nor does an optimizer's
    report that it does not support something: it leaves the model as it was, and that model is judged.
    """
    for record, cause in LOG.failures:
        if isinstance(cause, NotImplementedError) or OPTIMIZER_LIMIT in str(cause):
            continue
        if cause and record.name.startswith("tf2onnx.optimizer") and not LOG.shape_warning:
            return f"{record.getMessage()}: {error_message(cause)}"
    return ""


def from_graph_def(request: Json, opset: int) -> tuple[onnx.ModelProto, dict[str, str]]:
    if not (inputs := list(request["inputs"])):
        raise Untranslatable("the adapter calls from_graph_def, which takes no graph without inputs")
    graph_def, outputs = with_identity_after_control_flow(request)
    model, _ = tf2onnx.convert.from_graph_def(
        graph_def, input_names=inputs, output_names=outputs, opset=opset
    )
    return model, {name: name for name in inputs}


def from_saved_model(request: Json, opset: int) -> tuple[onnx.ModelProto, dict[str, str]]:
    """Convert a SavedModel, and return the model with a map from its inputs to the signature's names.

    These are the steps of `python -m tf2onnx.convert --saved-model`, for which there is no public function.
    """
    folder, tags, signature = (request["saved_model"][field] for field in ("folder", "tags", "signature"))
    if len(tags) > 1 or signature.startswith("_"):
        raise Untranslatable(f"the adapter cannot select {signature} with the tags {tags} in tf2onnx")
    graph_def, inputs, outputs, function, _, tables, renamed = tf2onnx.tf_loader.from_saved_model(
        folder,
        input_names=None,
        output_names=None,
        tag="".join(tags),
        signatures=[signature],
        return_concrete_func=True,
        return_initialized_tables=True,
        return_tensors_to_rename=True,
    )
    names = {"input_names": inputs, "output_names": outputs, "tensors_to_rename": renamed}
    with tf.device("/cpu:0"):
        model, _ = tf2onnx.convert._convert_common(graph_def, opset=opset, initialized_tables=tables, **names)
    return model, input_keys(function, request["saved_model"]["inputs"])


def input_keys(function: tf.types.experimental.ConcreteFunction, keys: Container[str]) -> dict[str, str]:
    """Map the name of each input of the converted model to its name in the signature, one of `keys`.

    tf2onnx names an input after its TensorSpec. TensorFlow may have changed the signature's key either in the
    spec or in the argument: `M` has a spec named `m`, and the spec named `a/b` is the argument `a_b`.
    """
    specs = function.structured_input_signature[1]
    found = {spec.name: argument if argument in keys else spec.name for argument, spec in specs.items()}
    return {name: key for name, key in found.items() if key in keys}


def converter_refusal(cause: BaseException | str) -> Refusal:
    if isinstance(cause, str):
        return unless_shape_was_requested(refusal(cause, *LIMITS, by=CONVERTER))
    return unless_shape_was_requested(
        python_crash(cause, CONVERTER) or refusal(error_message(cause), *LIMITS, by=CONVERTER)
    )


def unless_shape_was_requested(failure: Refusal) -> Refusal:
    """Return `failure`, or Unsupported if the last conversion warned that it needs the shape of an input.

    A user who gets that warning would give the shape before reporting a failure.
    """
    return Unsupported(LOG.shape_warning, CONVERTER) if LOG.shape_warning else failure


def describe(tensor: onnx.TypeProto.Tensor) -> Json:
    dims = [dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim]
    return {"shape": dims if tensor.HasField("shape") else None}


LOG = ConversionLog()
logging.getLogger("tf2onnx").addHandler(LOG)

HANDSHAKE = handshake
answer = adapter(find_tensors, run, shapes_by=CONVERTER, results_by=RUNTIME, find_warning=optimizer_failure)
