"""The adapter for coremltools: its TensorFlow front end, and the default passes on its MIL program."""

import gc
import os
from collections.abc import Iterable

from .common import (
    Json,
    Part,
    Refusal,
    Unsupported,
    Untranslatable,
    adapter,
    has_unknown_rank,
    other_signatures,
    python_crash,
    refusal,
    with_request_names,
)
from .converters import (
    CONVERTER,
    as_function,
    error_message,
    read_graph_def,
    tensorflow_ops,
    unregister_functions,
)

os.environ["TQDM_DISABLE"] = "1"

import coremltools
import tensorflow as tf
from coremltools.converters.mil import Function, Var
from coremltools.converters.mil.frontend.tensorflow.tf_op_registry import _TF_OPS_REGISTRY
from coremltools.converters.mil.mil.types.symbolic import any_variadic, is_symbolic

# An output that is a Const is folded away, and the next seven need complex tensors. A While's first output,
# which is the counter in a `tf.while_loop`, cannot be read. The rest are refused or declined in nearly every
# graph.
PARTIAL_OPS = """
    Const Complex FFT IFFT IRFFT Imag RFFT Real
    StatelessWhile While
    CropAndResize ImageProjectiveTransformV3 NonMaxSuppressionV5 Reverse
"""
FUNCTIONAL_OPS = {"If", "StatelessIf", "StatelessWhile", "While"}


def handshake(options: dict[str, str]) -> Json:
    return {
        "name": "coremltools",
        "version": coremltools.__version__,
        "concurrent": True,
        "ops": tensorflow_ops(_TF_OPS_REGISTRY),
        "partial_ops": PARTIAL_OPS.split(),
        "without": ["huge", "unknown-rank"],
        "saved_models": True,
    }


# The messages that state a limit: an output that was folded away, a constant that TensorFlow has no kernel to
# fold, a dtype that an op lacks, a dim that must be known, and an op that needs a newer version of iOS.
LIMITS = [
    "Output node name",
    "cannot have no value",
    "from type domain",
    "known at compile time",
    "minimum_deployment_target",
]


def find_tensors(request: Json) -> tuple[Json, Iterable[Part]]:
    # A conversion collects garbage several times, and would walk all that earlier graphs left.
    gc.collect()
    gc.freeze()
    if has_unknown_rank(request):
        raise Untranslatable("the adapter has no shape to give coremltools for an input of unknown rank")
    route = from_saved_model if "saved_model" in request else from_graph
    try:
        main, outputs = route(request)
    except Refusal:
        raise
    except NotImplementedError as error:
        raise Unsupported(error, CONVERTER) from None
    except Exception as error:
        raise python_crash(error, CONVERTER) or refusal(error_message(error), *LIMITS, by=CONVERTER) from None
    parts = (Part(op.op_type, list(op.inputs)) for op in main.operations if op.op_type != "const")
    return {name: describe(output.shape) for name, output in outputs.items()}, parts


def from_graph(request: Json) -> tuple[Function, dict[str, Var]]:
    """Convert the request's GraphDef, and return the main function with its outputs by the request's names.

    A graph with an If or a While is first turned into a concrete function, since coremltools does not look
    for their bodies in a GraphDef.
    """
    graph_def = read_graph_def(request)
    bodies = [graph_def.node, *(function.node_def for function in graph_def.library.function)]
    if not any(node.op in FUNCTIONAL_OPS for body in bodies for node in body):
        main = convert(graph_def, request["outputs"])
    else:
        add_identities(graph_def)
        function = as_function(graph_def, request)
        try:
            main = convert([function], [tensor.name for tensor in function.outputs])
        finally:
            unregister_functions(graph_def)
    return main, dict(zip(request["outputs"], main.outputs, strict=True))


def add_identities(graph_def: tf.compat.v1.GraphDef) -> None:
    """Make the graph's functions end in Identity nodes, as a traced tf.function does. Changes it in place.

    coremltools finds the results of a function by the names `identity_<n>`.
    """
    functions = graph_def.library.function
    # Where a function's name is used as an op, the names of its results are used too.
    called_by_name = {node.op for function in functions for node in function.node_def}
    for function in functions:
        results = function.signature.output_arg
        names = [f"identity_{index}" if index else "identity" for index in range(len(results))]
        is_traced = all(result.name.endswith(name) for result, name in zip(results, names, strict=True))
        is_plain = all(result.type and result.name in function.ret for result in results)
        if is_traced or not is_plain or function.signature.name in called_by_name:
            continue
        sources = [function.ret[result.name] for result in results]
        function.ret.clear()
        for result, name, source in zip(results, names, sources, strict=True):
            node = function.node_def.add(name=f"shapesmith_end_{name}", op="Identity", input=[source])
            node.attr["T"].type = result.type
            result.name = f"shapesmith_{name}"
            function.ret[result.name] = f"{node.name}:output:0"


def from_saved_model(request: Json) -> tuple[Function, dict[str, Var]]:
    """Convert the requested signature, and return the main function with its outputs by the request's names.

    coremltools takes a folder only if that has one signature. Otherwise it is given a concrete function.
    """
    saved_model = request["saved_model"]
    loaded = tf.saved_model.load(saved_model["folder"], saved_model["tags"])
    function = loaded.signatures[saved_model["signature"]]
    main = convert(saved_model["folder"] if other_signatures(saved_model) == set() else [function])
    # The outputs are named after the function's nodes.
    tensors = tf.nest.pack_sequence_as(function.structured_outputs, function.outputs)
    names = {key: tensor.name.removesuffix(":0") for key, tensor in tensors.items()}
    outputs = {key: each for key, name in names.items() for each in main.outputs if each.name == name}
    return main, with_request_names(request, outputs)


def convert(model: object, outputs: list[str] | None = None) -> Function:
    program = coremltools.convert(model, source="tensorflow", outputs=outputs, convert_to="milinternal")
    return program.functions["main"]


def describe(shape: tuple[int, ...]) -> Json:
    """Return a shape in the protocol's form. The dtype is left out, as Core ML narrows to the few it has."""
    return {
        "shape": None if any_variadic(shape) else [None if is_symbolic(dim) else int(dim) for dim in shape]
    }


HANDSHAKE = handshake
answer = adapter(find_tensors, shapes_by=CONVERTER)
