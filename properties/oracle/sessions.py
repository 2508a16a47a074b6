"""Executes the part of a graph that needs TensorFlow's executor, in a Session."""

import re
from contextlib import nullcontext
from functools import lru_cache

import tensorflow as tf

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import DTYPE_NAMES, GraphDef, NodeDef, producer
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.oracle import internals, loop_timeout, regions, static
from shapesmith.properties.oracle.feeding import input_tensor
from shapesmith.properties.oracle.static import Refused

CONFIG = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=-1)
CONFIG.graph_options.rewrite_options.disable_meta_optimizer = True
CONFIG.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
# Errors that static inference is known to give for nodes whose kernels work. Inside a function, such a node
# cannot be executed by itself to show that.
REFUSED_BUT_RUNS = re.compile(r"Shape must be rank -1 |subtracting 1 from 0 for '\S+ \S+ = \w*Pool")


class NotExecuted(Refused):
    """The execution was not attempted, so it does not confirm that the graph is invalid."""


def run(
    case: Case, names: set[str], unfetchable: set[str], known: dict[str, tf.Tensor], pattern: int
) -> dict[str, tf.Tensor]:
    """Execute the nodes `names` in a `tf.compat.v1.Session`, and return their tensors by name.

    Handles and the outputs of the `unfetchable` nodes are left out. Each input from another node is taken
    from `known`, and fed through a Placeholder of unknown rank. `pattern` chooses the made-up values of
    variables, as an index into `truth.DATA`. Raises Refused if the execution fails.
    """
    graph_def = GraphDef(versions=case.graph_def.versions, library=case.graph_def.library)
    fed_tensors: dict[str, tf.Tensor] = {}

    def stand_in(name: str, tensor: tf.Tensor) -> str:
        name = f"shapesmith/fed/{name.replace(':', '/')}"
        if name not in fed_tensors:
            fed_tensors[name] = tensor
            graph_def.node.append(
                graphdef.placeholder(name, DTYPE_NAMES[tensor.dtype.as_datatype_enum], None)
            )
        return name

    loads = []
    for node in (node for node in case.graph_def.node if node.name in names):
        inputs = []
        for reference in node.input:
            if producer(reference) in names:
                inputs.append(reference)
            elif not reference.startswith("^"):
                if (name := graphdef.tensor_name(reference)) not in known:
                    raise Refused(f"an input of {node.name} never arrives")
                inputs.append(stand_in(name, known[name]))
        graph_def.node.add(name=node.name, op=node.op, input=inputs, attr=node.attr)
        if facts(node.op).kind == "variable":
            loads.append(_initializer(node, stand_in(node.name, input_tensor(node, case, pattern))))
    graph_def.node.extend(loads)
    _configure_calls(graph_def)
    session, operations = _session(graph_def.SerializeToString(deterministic=True))
    feeds = [(operations[name].outputs[0], tensor) for name, tensor in fed_tensors.items()]
    targets = [operation for name, operation in operations.items() if name in names - unfetchable]
    fetches = [
        t for operation in targets for t in operation.outputs if t.dtype not in (tf.resource, tf.variant)
    ]
    try:
        if loads:
            internals.run_session(session, feeds, [], [operations[load.name] for load in loads])
        has_loop = any(facts(node.op).kind == "loop" for node in graphdef.all_nodes(graph_def))
        with loop_timeout.limited() if has_loop else nullcontext():
            results = internals.run_session(session, feeds, fetches, targets) if targets else []
    except tf.errors.OpError as error:
        raise Refused(error.message) from None
    return {
        t.name: internals.eager(result, t.dtype.base_dtype)
        for t, result in zip(fetches, results, strict=True)
    }


@lru_cache(maxsize=4)
def _session(serialized: bytes) -> tuple[tf.compat.v1.Session, dict[str, tf.Operation]]:
    """Return a Session for a serialized GraphDef, and the graph's operations by name.

    Sessions are cached, because the further executions of a case differ only in their feeds.
    """
    graph_def = GraphDef.FromString(serialized)
    try:
        graph, operations = static.imported(graph_def)
    except Refused as error:
        # A Session cannot do without static inference. If that refuses an op which needs a Session, the
        # execution has failed. If it refuses an ordinary node, the node's kernel has just not been tried.
        ordinary_nodes = (node.name for node in graph_def.node if not regions.is_stateful(node.op))
        if any("for '{{node " + name + "}} = " in str(error.args[0]) for name in ordinary_nodes):
            raise NotExecuted(error) from None
        if REFUSED_BUT_RUNS.search(str(error.args[0])):
            raise NotExecuted(error) from None
        raise
    session = tf.compat.v1.Session(graph=graph, config=CONFIG)
    try:
        internals.extend_session(session)
    except tf.errors.OpError as error:
        raise Refused(error.message) from None
    return session, {operation.name: operation for operation in operations}


def _configure_calls(graph_def: GraphDef) -> None:
    """Turn off graph optimisations in each PartitionedCall and StatefulPartitionedCall, in place.

    A call ignores its Session's configuration, and Grappler would drop ops that cannot be executed.
    """
    for node in graphdef.all_nodes(graph_def):
        if facts(node.op).kind == "call":
            node.attr["config_proto"].s = CONFIG.SerializeToString()
            node.attr["config"].s = b""  # This older form must not be set together with the newer.


def _initializer(variable: NodeDef, value: str) -> NodeDef:
    """Return a node that assigns the tensor named `value` to the variable.

    A graph assumes that its variables already hold values, as they do after a checkpoint has been loaded.
    """
    dtype = variable.attr["dtype"]
    op, attrs = (
        ("AssignVariableOp", {"dtype": dtype})
        if regions.is_handle(variable.op)
        else ("Assign", {"T": dtype, "validate_shape": graphdef.AttrValue(b=False)})
    )
    return NodeDef(name=f"shapesmith/load/{variable.name}", op=op, input=[variable.name, value], attr=attrs)
