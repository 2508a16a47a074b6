"""Every use of what TensorFlow keeps private. When a release moves one of them, only this module changes.

Most are here for speed: on small graphs, the public wrappers take longer than the work that they wrap.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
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
from tensorflow.python.saved_model import loader_impl

from shapesmith.properties.graph.tensor import PartialShape, Shape

CPU = "/job:localhost/replica:0/task:0/device:CPU:0"

# These read an eager tensor. Its elements are not copied, so they must not be changed.
elements_of: Callable[[tf.Tensor], Any] = ops.EagerTensor._numpy
shape_of: Callable[[tf.Tensor], Shape] = ops.EagerTensor._shape_tuple
size_of: Callable[[tf.Tensor], int] = ops.EagerTensor._num_elements
dtype_number_of: Callable[[tf.Tensor], int] = ops.EagerTensor._datatype_enum


@cache
def op_def(op: str) -> Any:
    """None for a function's name."""
    return op_def_registry.get(op)


def kernel_defs(op: str) -> Any:
    return kernels.get_registered_kernels_for_op(op).kernel


def eager(contents: Any, dtype: tf.DType) -> tf.Tensor:
    """`tf.constant`, without its dispatch. Where the device is named, no op runs to put the tensor there."""
    _context()
    return ops.EagerTensor(
        contents.copy() if isinstance(contents, np.ndarray) else contents, CPU, dtype._type_enum
    )


def run_op(op: str, inputs: Sequence[tf.Tensor], attrs: Mapping[str, Any], outputs: int) -> list[tf.Tensor]:
    flat = tuple(item for pair in attrs.items() for item in pair)
    return list(execute.quick_execute(op.encode(), outputs, inputs, flat, _context()) or ())


@cache
def _context() -> Any:
    """Left to itself, it wraps each op in a function, which takes longer to make than most kernels to run."""
    eager_context = context.context()
    eager_context.ensure_initialized()
    pywrap_tfe.TFE_ContextSetRunEagerOpAsFunction(eager_context._handle, False)
    return eager_context


def import_into(graph: tf.Graph, graph_def: tf.compat.v1.GraphDef) -> list[tf.Operation]:
    """`tf.import_graph_def`, below its Python wrappers."""
    options = c_api_util.ScopedTFImportGraphDefOptions()
    importer._PopulateTFImportGraphDefOptions(options.options, "", {}, None, True)
    serialized = importer._ProcessGraphDefParam(graph_def).SerializeToString()
    with c_api_util.tf_buffer(serialized) as buffer, graph._c_graph.get() as c_graph:
        results = c_api.TF_GraphImportGraphDefWithResults(c_graph, buffer, options.options)
    c_api.TF_DeleteImportGraphDefResults(results)
    if graph_def.library.function:
        function.from_library(graph_def.library)  # This is the wrappers' one check of their own.
    operations = [tf.Operation(c_op, ops.SymbolicTensor) for c_op in graph.new_operations()]
    for operation in operations:
        operation.graph = graph
        operation._init_outputs()
    return operations


def inferred(output: tf.Tensor) -> tuple[PartialShape, int]:
    """The static shape of an operation's output, and the number of its dtype."""
    dims, has_unknown_rank = output._shape
    return None if has_unknown_rank else tuple(dims), c_api.TF_OperationOutputType(output._as_tf_output())


def extend_session(session: tf.compat.v1.Session) -> None:
    """Hand the session its graph, which it would otherwise take only at its first run."""
    c_api.ExtendSession(session._session)


def run_session(
    session: tf.compat.v1.Session,
    feeds: Iterable[tuple[tf.Tensor, tf.Tensor]],
    fetches: Iterable[tf.Tensor],
    targets: Iterable[tf.Operation],
) -> Any:
    """`Session.run`, which gives an array for each fetch. A feed is a graph's tensor and an eager one."""
    return session._call_tf_sessionrun(
        None,
        {output._as_tf_output(): np.asarray(elements_of(tensor)) for output, tensor in feeds},
        [output._as_tf_output() for output in fetches],
        [operation._c_op for operation in targets],
        None,
    )


def meta_graphs(saved_model: Path) -> Any:
    """They are only read. `tf.saved_model.load` would run whatever the model asks it to."""
    return loader_impl.parse_saved_model(str(saved_model)).meta_graphs


def with_constants(
    graph_def: tf.compat.v1.GraphDef, variables: Mapping[str, tuple[Any, int]]
) -> tf.compat.v1.GraphDef:
    """The editing that TensorFlow's freezer does. Each variable has an array and the number of a dtype."""
    data = convert_to_constants._ConverterData(graph_def)
    for name, (array, dtype) in variables.items():
        data.tensor_data[name] = convert_to_constants._TensorData(np.asarray(array), dtype, None)
    return convert_to_constants._replace_variables_by_constants(data)[0]


def frozen_function(concrete: Any, *, lower_control_flow: bool = True) -> Any:
    return convert_to_constants.convert_variables_to_constants_v2(concrete, lower_control_flow)
