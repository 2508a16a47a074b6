"""The first witness: TensorFlow's static shape inference.

Most of the time of `tf.import_graph_def` goes to Python wrappers, so it is called below them where they have
no say. A test holds the two ways equal.
"""

import re

import tensorflow as tf

from shapesmith.properties.graph.graphdef import DTYPE_NAMES, GraphDef
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.oracle import internals

# Faults of the graph as a file. No kernel has a say in them, and no Session can be made of such a graph.
UNLOADABLE = re.compile(
    r"GraphDef min consumer version|is not available in GraphDef version"
    r"|Control dependencies must come after|Unknown input node|expects to be colocated with unknown node"
    r"|Node name contains invalid characters|must not have reference type"
)


class Refused(Exception):
    """TensorFlow does not take the graph."""

    def __str__(self) -> str:
        return " ".join(str(self.args[0]).split())[:400]


def imported(graph_def: GraphDef, *, wrapped: bool = False) -> tuple[tf.Graph, list[tf.Operation]]:
    graph, theirs = tf.Graph(), tf.compat.v1.GraphDef.FromString(graph_def.SerializeToString())
    try:
        if wrapped:
            with graph.as_default():
                tf.import_graph_def(theirs, name="")
            return graph, graph.get_operations()
        return graph, internals.import_into(graph, theirs)
    except (ValueError, tf.errors.OpError) as error:
        raise Refused(error) from None


def infer(graph_def: GraphDef, *, wrapped: bool = False) -> dict[str, Tensor]:
    """Every tensor that is ever judged."""
    tensors = {}
    for operation in imported(graph_def, wrapped=wrapped)[1]:
        for port, output in enumerate(operation.outputs[: facts(operation.type).defined_outputs]):
            name, (shape, dtype) = f"{operation.name}:{port}", internals.inferred(output)
            # Some shape functions let a negative dim through.
            if shape and any(dim is not None and dim < 0 for dim in shape):
                raise Refused(f"{name}: the shape {list(shape)} has a negative dim")
            tensors[name] = Tensor(shape, DTYPE_NAMES[dtype])
    return tensors
