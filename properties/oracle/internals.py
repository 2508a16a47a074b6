"""Every use of TensorFlow's private interfaces. When a release moves one, only this module changes.

Most are used for speed: on small graphs, the public wrappers take longer than the work that they wrap.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.client import pywrap_tf_session as c_api
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import (
    c_api_util,
    convert_to_constants,
    function,
    importer,
    kernels,
    op_def_registry,
    ops,
)
from tensorflow.python.grappler import tf_optimizer
from tensorflow.python.saved_model import loader_impl

from shapesmith.properties.graph.tensor import PartialShape, Shape

CPU = "/job:localhost/replica:0/task:0/device:CPU:0"
# One output of a node: the node's name and op, the port, the static shape, and the dtype's enum number.
Inferred = tuple[str, str, int, PartialShape, int]

# These functions read an eager tensor. `elements_of` does not copy, so its result must not be changed.
elements_of: Callable[[tf.Tensor], Any] = ops.EagerTensor._numpy
shape_of: Callable[[tf.Tensor], Shape] = ops.EagerTensor._shape_tuple
size_of: Callable[[tf.Tensor], int] = ops.EagerTensor._num_elements
dtype_number_of: Callable[[tf.Tensor], int] = ops.EagerTensor._datatype_enum


@cache
def op_def(op: str) -> Any:
    """Return the op's OpDef, or None if no such op is registered, as for a function's name."""
    return op_def_registry.get(op)


def kernel_defs(op: str) -> Any:
    return kernels.get_registered_kernels_for_op(op).kernel


def eager(contents: Any, dtype: tf.DType) -> tf.Tensor:
    """Return an eager CPU tensor of `contents`, as `tf.constant` would, but faster.

    The device is named, so that no op has to be executed to put the tensor there.
    """
    _context()
    return ops.EagerTensor(
        contents.copy() if isinstance(contents, np.ndarray) else contents, CPU, dtype._type_enum
    )


def run_op(op: str, inputs: Sequence[tf.Tensor], attrs: Mapping[str, Any], outputs: int) -> list[tf.Tensor]:
    """Execute one op eagerly and return its results. `outputs` is the number of results."""
    flat = tuple(chain.from_iterable(attrs.items()))
    return list(execute.quick_execute(op.encode(), outputs, inputs, flat, _context()) or ())


@cache
def _context() -> Any:
    """Return the eager context, set up to execute ops directly.

    By default it wraps each op in a function, and making that function takes longer than most kernels do.
    """
    eager_context = context.context()
    eager_context.ensure_initialized()
    pywrap_tfe.TFE_ContextSetRunEagerOpAsFunction(eager_context._handle, False)
    return eager_context


def import_into(graph: tf.Graph, serialized: bytes) -> list[tf.Operation]:
    """Import a serialized GraphDef into `graph`, and return the new operations.

    This is `tf.import_graph_def` without its Python wrappers.
    """
    operations = _import(graph, serialized)
    for operation in operations:
        operation._init_outputs()
    return operations


def inferred(serialized: bytes) -> Iterator[Inferred]:
    """Import a serialized GraphDef, and yield (node name, op, port, shape, dtype number) for each output.

    The shapes are the static ones. A `tf.Graph` is slow to make, and an operation that lists its outputs is
    part of a reference cycle. This function makes neither, so the graph is freed at once. The garbage
    collector would take much longer.
    """
    for operation in _import(c_api.PyGraph(), serialized):
        for port in range(c_api.TF_OperationNumOutputs(operation._c_op)):
            output = c_api.PyTensor(operation, port, None, 0)  # It needs no dtype and no id.
            yield operation.name, operation.type, port, *static_type(output)


def static_type(output: tf.Tensor) -> tuple[PartialShape, int]:
    """Return the static shape of an operation's output, and the enum number of its dtype."""
    dims, has_unknown_rank = output._shape
    return None if has_unknown_rank else tuple(dims), c_api.TF_OperationOutputType(output._as_tf_output())


def _import(graph: Any, serialized: bytes) -> list[tf.Operation]:
    graph_def = tf.compat.v1.GraphDef.FromString(serialized)
    for node in graph_def.node:
        for name, default in _defaults(node.op):
            if not node.attr[name].WhichOneof("value"):
                node.attr[name].CopyFrom(default)
    with c_api_util.tf_buffer(graph_def.SerializeToString()) as buffer:
        results = c_api.TF_GraphImportGraphDefWithResults(graph, buffer, _import_options().options)
    c_api.TF_DeleteImportGraphDefResults(results)
    if graph_def.library.function:
        function.from_library(graph_def.library)  # This is the only check that the wrappers add.
    operations = [tf.Operation(c_op, ops.SymbolicTensor) for c_op in graph.new_operations()]
    for operation in operations:
        operation.graph = graph
    return operations


@cache
def _defaults(op: str) -> list[tuple[str, Any]]:
    """Return the name and the default value of each attribute of the op that has a default.

    TensorFlow's Python wrappers fill these in, even for an attribute that is present but empty.
    """
    attr_defs = op_def(op).attr if op_def(op) else ()
    return [(attr.name, attr.default_value) for attr in attr_defs if attr.HasField("default_value")]


@cache
def _import_options() -> Any:
    options = c_api_util.ScopedTFImportGraphDefOptions()
    importer._PopulateTFImportGraphDefOptions(options.options, "", {}, None, True)
    return options


def extend_session(session: tf.compat.v1.Session) -> None:
    """Hand the session its graph, which it would otherwise take only at its first run."""
    c_api.ExtendSession(session._session)


def run_session(
    session: tf.compat.v1.Session,
    feeds: Iterable[tuple[tf.Tensor, tf.Tensor]],
    fetches: Iterable[tf.Tensor],
    targets: Iterable[tf.Operation],
) -> Any:
    """Do what `Session.run` does, and return an array for each fetch.

    Each feed is a pair: a tensor of the graph, and the eager tensor that holds its value.
    """
    return session._call_tf_sessionrun(
        None,
        {output._as_tf_output(): np.asarray(elements_of(tensor)) for output, tensor in feeds},
        [output._as_tf_output() for output in fetches],
        [operation._c_op for operation in targets],
        None,
    )


def meta_graphs(saved_model: Path) -> Any:
    """Return a SavedModel's MetaGraphs. They are only parsed: `tf.saved_model.load` would execute ops."""
    return loader_impl.parse_saved_model(str(saved_model)).meta_graphs


def with_constants(
    graph_def: tf.compat.v1.GraphDef, variables: Mapping[str, tuple[Any, int]]
) -> tf.compat.v1.GraphDef:
    """Return the graph with the `variables` replaced by constants, as TensorFlow's freezer edits it.

    `variables` maps each name to an array and the enum number of its dtype.
    """
    data = convert_to_constants._ConverterData(graph_def)
    for name, (array, dtype) in variables.items():
        data.tensor_data[name] = convert_to_constants._TensorData(np.asarray(array), dtype, None)
    return convert_to_constants._replace_variables_by_constants(data)[0]


def frozen_function(concrete: Any, *, lower_control_flow: bool = True) -> Any:
    return convert_to_constants.convert_variables_to_constants_v2(concrete, lower_control_flow)


def after_grappler(serialized: bytes, outputs: Sequence[str], passes: Sequence[str]) -> bytes:
    """Return a serialized GraphDef after the given Grappler passes have optimised it for a CPU."""
    graph_def = tf.compat.v1.GraphDef.FromString(serialized)
    if "remap" in passes:
        for node in graph_def.node:
            node.device = "/device:CPU:0"  # Grappler fuses only nodes that have a device.
    with tf.Graph().as_default():
        tf.import_graph_def(graph_def, name="")
        meta_graph = tf.compat.v1.train.export_meta_graph()
    meta_graph.collection_def["train_op"].node_list.value.extend(outputs)
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.optimizers.extend(passes)
    config.graph_options.rewrite_options.min_graph_nodes = -1
    return bytes(tf_optimizer.OptimizeGraph(config, meta_graph).SerializeToString())
