"""TensorFlow's static shape inference. It and execution together decide whether a case is valid.

`tf.import_graph_def` spends most of its time in Python wrappers, so they are bypassed where they do not
affect the result. A test checks that both ways give the same answers.
"""

import re
from collections.abc import Iterator

import tensorflow as tf

from shapesmith.properties.graph.graphdef import DTYPE_NAMES, GraphDef
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.oracle import internals

# Errors in the graph as a file. They concern no kernel, and no Session can be made of such a graph.
UNLOADABLE = re.compile(
    r"GraphDef min consumer version|is not available in GraphDef version"
    r"|Control dependencies must come after|Unknown input node|expects to be colocated with unknown node"
    r"|Node name contains invalid characters|must not have reference type"
)


class Refused(Exception):
    """TensorFlow refuses the graph, in static inference or in execution."""

    def __str__(self) -> str:
        # protobuf starts the text of a message with one of several markers, which it picks at random.
        return " ".join(re.sub(r"goo\.gle/\w+", "", str(self.args[0])).split())[:400]


def imported(graph_def: GraphDef) -> tuple[tf.Graph, list[tf.Operation]]:
    graph = tf.Graph()
    try:
        return graph, internals.import_into(graph, graph_def.SerializeToString())
    except (ValueError, tf.errors.OpError) as error:
        raise Refused(error) from None


def infer(graph_def: GraphDef, *, wrapped: bool = False) -> dict[str, Tensor]:
    """Return the static shape and dtype of each tensor, by name. Raises Refused if inference fails.

    A batch norm's reserve spaces are left out. With `wrapped`, the graph goes through the public
    `tf.import_graph_def`, which is slower and should give the same result.
    """
    infer_outputs = _through_the_wrappers if wrapped else internals.inferred
    try:
        outputs = list(infer_outputs(graph_def.SerializeToString()))
    except (ValueError, tf.errors.OpError) as error:
        raise Refused(error) from None
    tensors = {}
    for node, op, port, shape, dtype in outputs:
        if (defined := facts(op).defined_outputs) is None or port < defined:
            # Some shape functions let a negative dim through.
            if shape and any(dim is not None and dim < 0 for dim in shape):
                raise Refused(f"{node}:{port}: the shape {list(shape)} has a negative dim")
            tensors[f"{node}:{port}"] = Tensor(shape, DTYPE_NAMES[dtype])
    return tensors


def _through_the_wrappers(serialized: bytes) -> Iterator[internals.Inferred]:
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(serialized), name="")
    for operation in graph.get_operations():
        for port, output in enumerate(operation.outputs):
            yield operation.name, operation.type, port, *internals.static_type(output)
