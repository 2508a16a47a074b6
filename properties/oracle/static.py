"""The first witness: TensorFlow's static shape inference."""

import tensorflow as tf

from shapesmith.properties.model.graphdef import GraphDef
from shapesmith.properties.model.tensor import Tensor

# Batch norm's reserve spaces, whose shapes depend on the back end, start at this port.
FIRST_RESERVE_SPACE = 3


class Refused(Exception):
    """TensorFlow does not take the graph."""

    def __str__(self) -> str:
        return " ".join(str(self.args[0]).split())[:400]


def imported(graph_def: GraphDef) -> tf.Graph:
    graph = tf.Graph()
    try:
        with graph.as_default():
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString(graph_def.SerializeToString()), name="")
    except (ValueError, TypeError, KeyError, tf.errors.OpError) as error:
        raise Refused(error) from None
    return graph


def infer(graph_def: GraphDef) -> dict[str, Tensor]:
    """Every tensor that is ever judged."""
    return {
        tensor.name: _described(tensor)
        for op in imported(graph_def).get_operations()
        for tensor in (
            op.outputs[:FIRST_RESERVE_SPACE] if op.type.startswith("FusedBatchNorm") else op.outputs
        )
    }


def _described(tensor: tf.Tensor) -> Tensor:
    try:
        shape = tensor.shape
    except ValueError as error:  # Some shape functions let a negative dim through.
        raise Refused(f"{tensor.name}: {error}") from None
    return Tensor(None if shape.rank is None else tuple(shape), tensor.dtype.base_dtype.name)
