"""The second witness: running the graph.

Nodes run one by one, which is quick and works where static inference refuses. Only those that need
TensorFlow's executor (functions, branches, loops, variables, handles) go through a Session.
"""

import tensorflow as tf

from shapesmith.properties.model import graphdef
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.graphdef import GraphDef, data_inputs, producer
from shapesmith.properties.oracle import kernels, regions, static
from shapesmith.properties.oracle.feeding import fed
from shapesmith.properties.oracle.static import Refused

SESSION_CONFIG = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=-1)
SESSION_CONFIG.graph_options.rewrite_options.disable_meta_optimizer = True
SESSION_CONFIG.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0


class Untried(Refused):
    """Static inference kept a node from its run, so only one witness has spoken."""


def execute(case: Case, data: int = 0) -> dict[str, tf.Tensor]:
    """Every tensor that has an executed shape. `data` chooses what the Placeholders are filled with."""
    try:
        return _execute(case, data)
    except (ValueError, TypeError, KeyError, OverflowError, MemoryError, tf.errors.OpError) as error:
        raise Refused(error.message if isinstance(error, tf.errors.OpError) else repr(error)) from None


def _execute(case: Case, data: int) -> dict[str, tf.Tensor]:
    if len(case.nodes) < len(case.graph_def.node):
        raise ValueError("two nodes have one name")
    pending = graphdef.in_order(case.graph_def.node)
    region = regions.needing_a_session(pending)
    tensors: dict[str, tf.Tensor] = {}
    while pending:
        blocked = []
        for node in pending:
            if node.name in region.nodes or any(name not in tensors for name in data_inputs(node)):
                blocked.append(node)
            else:
                inputs = [tensors[name] for name in data_inputs(node)]
                is_input = node.op in ("Placeholder", "PlaceholderV2")
                outputs = [fed(node, case, data)] if is_input else kernels.run(node, inputs)
                tensors.update((f"{node.name}:{port}", output) for port, output in enumerate(outputs))
        waiting = regions.descendants(blocked, {node.name for node in blocked} - region.nodes)
        if len(waiting) == len(pending):
            raise ValueError(f"an input of {pending[0].name} never arrives")
        if len(waiting) < len(blocked):
            tensors |= _run_session(case, region.nodes - waiting, region.unfetchable, tensors, data)
        pending = [node for node in blocked if node.name in waiting]
    return tensors


def _run_session(
    case: Case, names: set[str], unfetchable: set[str], known: dict[str, tf.Tensor], data: int
) -> dict[str, tf.Tensor]:
    """Run the named nodes, with a Placeholder of unknown rank for each input from outside them."""
    graph_def = GraphDef(versions=case.graph_def.versions, library=case.graph_def.library)
    stand_ins: dict[str, str] = {}
    for node in case.graph_def.node:
        if node.name in names:
            copy = graph_def.node.add()
            copy.CopyFrom(node)
            del copy.input[:]
            for reference in node.input:
                if producer(reference) in names:
                    copy.input.append(reference)
                elif not reference.startswith("^"):
                    name = graphdef.tensor_name(reference)
                    copy.input.append(stand_ins.setdefault(name, f"shapesmith/fed_{len(stand_ins)}"))
    graph_def.node.extend(
        graphdef.placeholder(new, known[old].dtype.name, None) for old, new in stand_ins.items()
    )
    _configure_calls(graph_def)
    graph = _imported(graph_def)
    ops = [op for op in graph.get_operations() if op.name in names and op.name not in unfetchable]
    fetches = {t.name: t for op in ops for t in op.outputs if t.dtype not in (tf.resource, tf.variant)}
    feeds = {f"{new}:0": known[old].numpy() for old, new in stand_ins.items()}
    variables = [op for op in graph.get_operations() if op.type in (*regions.VARIABLES, "VarHandleOp")]
    restorers = [_restorer(op, fed(case.nodes[op.name], case, data)) for op in variables]
    with tf.compat.v1.Session(graph=graph, config=SESSION_CONFIG) as session:
        if restorers:
            session.run(restorers)
        fetched, _ = session.run((fetches, ops), feeds)
    return {name: tf.constant(value, fetches[name].dtype.base_dtype) for name, value in fetched.items()}


def _imported(graph_def: GraphDef) -> tf.Graph:
    """A Session cannot do without static inference. For an op that needs a Session, that is the last word."""
    try:
        return static.imported(graph_def)
    except Refused as error:
        bystanders = (node.name for node in graph_def.node if not regions.is_stateful(node.op))
        if any("for '{{node " + name + "}} = " in str(error.args[0]) for name in bystanders):
            raise Untried(error) from None
        raise


def _configure_calls(graph_def: GraphDef) -> None:
    """A call ignores its Session's configuration, and Grappler would drop ops that cannot run."""
    for nodes in (graph_def.node, *(function.node_def for function in graph_def.library.function)):
        for node in nodes:
            if node.op in ("PartitionedCall", "StatefulPartitionedCall"):
                node.attr["config_proto"].s = SESSION_CONFIG.SerializeToString()
                node.attr["config"].s = b""  # The older form, which cannot stand beside it.


def _restorer(variable: tf.Operation, value: tf.Tensor) -> tf.Operation:
    """A graph takes its variables to hold a value already, as after a checkpoint has been loaded."""
    contents = value.numpy()
    with variable.graph.as_default():
        if variable.type == "VarHandleOp":
            return tf.raw_ops.AssignVariableOp(resource=variable.outputs[0], value=contents)
        return tf.raw_ops.Assign(ref=variable.outputs[0], value=contents, validate_shape=False).op
