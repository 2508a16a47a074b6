"""The front ends. Each traces a line in its own way, and returns the frozen graph and its outputs' names."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from shapesmith.properties.graph.graphdef import GraphDef
from shapesmith.properties.oracle import internals
from shapesmith.properties.tools.idioms.lines import VARIANCE, WEIGHT, Arguments, L, Line

FrozenGraph = tuple[GraphDef, list[str]]
FrontEnd = Callable[[Line, Arguments, Sequence[Any]], FrozenGraph]
GRAPPLER_RUNS = (
    ("pruning", "constfold", "arithmetic", "dependency") * 2,
    ("remap", "constfold", "dependency"),
)


def frozen(
    function: Callable[..., Any], specs: Sequence[Any], lower_control_flow: bool = True
) -> FrozenGraph:
    """Trace `function` as a `tf.function` on `specs`, and turn its variables into constants.

    Return the graph and its outputs' names. With `lower_control_flow`, While and If become the Switch and
    Merge nodes of TensorFlow 1.
    """
    concrete = tf.function(function, autograph=False).get_concrete_function(*specs)
    result = internals.frozen_function(concrete, lower_control_flow=lower_control_flow)
    return _portable(result.graph), [tensor.name for tensor in result.outputs]


def keras_model(line: Line, a: Arguments, specs: Sequence[Any], keras: Any = tf.keras) -> FrozenGraph:
    tf.keras.backend.clear_session(free_memory=False)
    tf_keras.backend.clear_session()
    is_lowered, L.keras = _is_lowered(line, a), keras
    inputs = [keras.Input(spec.shape[1:], spec.shape[0], dtype=spec.dtype.name) for spec in specs]
    model = keras.Model(inputs, line.write(a, *inputs))
    for weight in model.weights:
        if "float" in str(weight.dtype):
            weight.assign(np.full(weight.shape, VARIANCE if "variance" in weight.name else WEIGHT))
    return frozen(lambda *xs: model(list(xs), training=False), specs, is_lowered)


def keras_2_model(line: Line, a: Arguments, specs: Sequence[Any]) -> FrozenGraph:
    return keras_model(line, a, specs, tf_keras)


def tf_function(line: Line, a: Arguments, specs: Sequence[Any]) -> FrozenGraph:
    return frozen(lambda *xs: line.write(a, *xs), specs, _is_lowered(line, a))


def _is_lowered(line: Line, a: Arguments) -> bool:
    return a.one_in(2) if line.is_lowered is None else line.is_lowered


def graph_of_version_1(line: Line, a: Arguments, specs: Sequence[Any]) -> FrozenGraph:
    tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            inputs = [tf.compat.v1.placeholder(spec.dtype, spec.shape, spec.name) for spec in specs]
            outputs = tf.nest.flatten(line.write(a, *inputs))
    finally:
        tf.compat.v1.enable_control_flow_v2()
    return _portable(graph), [tensor.name for tensor in outputs]


def optimised(front_end: FrontEnd, line: Line, a: Arguments, specs: Sequence[Any]) -> FrozenGraph:
    """Trace `line` with `front_end`, run Grappler on the graph, and return it with its outputs' names.

    The passes are those that the converter of TensorFlow.js runs, and that people run on a frozen graph.
    """
    graph_def, outputs = front_end(line, a, specs)
    for passes in GRAPPLER_RUNS:
        graph_def = GraphDef.FromString(
            internals.after_grappler(graph_def.SerializeToString(), outputs, passes)
        )
    return graph_def, outputs


def _portable(graph: Any) -> GraphDef:
    """Return a `tf.Graph` as TensorBoard's GraphDef, the class that shapesmith uses without TensorFlow."""
    return GraphDef.FromString(graph.as_graph_def().SerializeToString())
