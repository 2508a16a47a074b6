"""What the adapters of the converters that are built on TensorFlow share."""

from collections.abc import Iterable

import tensorflow as tf
from tensorflow.python.eager import context
from tensorflow.python.framework import op_def_registry

from .common import PYTHON_ERRORS, Json, Refusal, Rejected, Untranslatable, read_graph

CONVERTER = "the converter"
CONTROL_FLOW_OPS = ("Case", "Exit", "If", "Merge", "While")


def tensorflow_ops(names: Iterable[str]) -> list[str]:
    """Return the names that are ops of TensorFlow. A converter's registry also has ops of its own."""
    return sorted({name for name in names if op_def_registry.get(name)})


def error_message(error: BaseException) -> str:
    """Return an exception's message, after the name of its class if the message alone would say little."""
    is_self_explanatory = str(error) and not isinstance(error, PYTHON_ERRORS)
    return str(error) if is_self_explanatory else f"{type(error).__name__}: {error}"


def read_graph_def(request: Json) -> tf.compat.v1.GraphDef:
    return tf.compat.v1.GraphDef.FromString(read_graph(request))


def with_identity_after_control_flow(request: Json) -> tuple[tf.compat.v1.GraphDef, list[str]]:
    """Return the request's graph and outputs, with an Identity after each output of a loop or a branch.

    Converters replace those nodes and lose their names. TensorFlow's front ends never end a graph in such a
    node.
    """
    graph_def = read_graph_def(request)
    replaced = {node.name for node in graph_def.node if node.op.endswith(CONTROL_FLOW_OPS)}
    ends = [name for name in request["outputs"] if name.partition(":")[0] in replaced]
    if not ends:
        return graph_def, request["outputs"]
    try:
        with tf.Graph().as_default():
            tensors = tf.import_graph_def(graph_def, name="", return_elements=ends)
    except (ValueError, tf.errors.OpError):
        return graph_def, request["outputs"]  # It is for the converter to refuse an invalid graph.
    renamed = {}
    for index, (name, tensor) in enumerate(zip(ends, tensors, strict=True)):
        node = graph_def.node.add(name=f"shapesmith_end_{index}", op="Identity", input=[name])
        node.attr["T"].type = tensor.dtype.base_dtype.as_datatype_enum
        renamed[name] = f"{node.name}:0"
    return graph_def, [renamed.get(name, name) for name in request["outputs"]]


def as_function(graph_def: tf.compat.v1.GraphDef, request: Json) -> tf.types.experimental.ConcreteFunction:
    """Wrap a GraphDef in a concrete function, as TensorFlow's migration guide does.

    Each output passes through an Identity, as in any tf.function.
    """
    ends = list[tf.Tensor]()

    def load() -> None:
        outputs = tf.import_graph_def(graph_def, name="", return_elements=request["outputs"])
        ends.extend(map(tf.identity, outputs))

    unregister_functions(graph_def)
    try:
        whole = tf.compat.v1.wrap_function(load, [])
        return whole.prune([whole.graph.get_tensor_by_name(name) for name in request["inputs"]], ends)
    except Exception as error:
        raise wrapping_failure(graph_def, error) from None
    finally:
        unregister_functions(graph_def)


def unregister_functions(graph_def: tf.compat.v1.GraphDef) -> None:
    """Remove the graph's functions, and the copies that are named after them, from TensorFlow's runtime.

    `tf.compat.v1.wrap_function` registers a graph's functions for the whole process, by name and more than
    once. They would clash with the functions of a later graph, and with the converter's rewritten and
    specialised copies.
    """
    stems, runtime = tuple(each.signature.name for each in graph_def.library.function), context.context()
    for name in runtime.list_function_names():
        while name.startswith(stems) and runtime.has_function(name):
            runtime.remove_function(name)


def wrapping_failure(graph_def: tf.compat.v1.GraphDef, error: Exception) -> Refusal:
    """Return the exception to raise after turning a graph into a concrete function has failed with `error`.

    The converter has not seen the graph, so the result is Rejected only if TensorFlow cannot import the graph
    at all. Otherwise it is Untranslatable.
    """
    try:
        with tf.Graph().as_default():
            tf.import_graph_def(graph_def, name="")
    except Exception as import_error:
        return Rejected(import_error, "TensorFlow's import")
    return Untranslatable(f"the adapter cannot wrap the graph in a function: {error}")
