"""The first witness: TensorFlow's static shape inference.

Most of the time of `tf.import_graph_def` goes to Python wrappers, so it is called below them where they have
no say. A test holds the two ways equal.
"""

import re

import tensorflow as tf
from tensorflow.python.client import pywrap_tf_session as c_api
from tensorflow.python.framework import c_api_util, function, importer, ops

from shapesmith.properties.graph.graphdef import DTYPE_NAMES, GraphDef
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.graph.tensor import Tensor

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
        options = c_api_util.ScopedTFImportGraphDefOptions()
        importer._PopulateTFImportGraphDefOptions(options.options, "", {}, None, True)
        serialized = importer._ProcessGraphDefParam(theirs).SerializeToString()
        with c_api_util.tf_buffer(serialized) as buffer, graph._c_graph.get() as c_graph:
            results = c_api.TF_GraphImportGraphDefWithResults(c_graph, buffer, options.options)
        c_api.TF_DeleteImportGraphDefResults(results)
        if theirs.library.function:
            function.from_library(theirs.library)  # The wrappers' one check of their own.
    except (ValueError, tf.errors.OpError) as error:
        raise Refused(error) from None
    operations = [tf.Operation(c_op, ops.SymbolicTensor) for c_op in graph.new_operations()]
    for operation in operations:
        operation.graph = graph
        operation._init_outputs()
    return graph, operations


def infer(graph_def: GraphDef, *, wrapped: bool = False) -> dict[str, Tensor]:
    """Every tensor that is ever judged."""
    tensors = {}
    for operation in imported(graph_def, wrapped=wrapped)[1]:
        for port, output in enumerate(operation.outputs[: facts(operation.type).defined_outputs]):
            name, (dims, has_unknown_rank) = f"{operation.name}:{port}", output._shape
            if any(dim is not None and dim < 0 for dim in dims):  # Some shape functions let that through.
                raise Refused(f"{name}: the shape {dims} has a negative dim")
            dtype = DTYPE_NAMES[c_api.TF_OperationOutputType(output._as_tf_output())]
            tensors[name] = Tensor(None if has_unknown_rank else tuple(dims), dtype)
    return tensors
