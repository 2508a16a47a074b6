"""The second witness: running the graph.

Nodes run one by one, which is quick and works where static inference refuses. Only those that need
TensorFlow's executor (functions, branches, loops, variables, handles) go through a Session.
"""

from math import prod

import numpy as np
import tensorflow as tf

from shapesmith.properties import graphdef
from shapesmith.properties.case import Case, Feed
from shapesmith.properties.graphdef import GraphDef, NodeDef, data_inputs, producer
from shapesmith.properties.oracle import kernels, regions, static
from shapesmith.properties.oracle.static import Refused

# Some zeros and repeats, for the ops whose shapes depend on the data. An integer is never 0: it may divide.
DATA = [(1.5, 0.0, 2.0, 1.5, 0.25), (0.0,), (0.5, 1.0, 2.5, 3.0, 4.0, 5.5, 6.0)]

SESSION_CONFIG = tf.compat.v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=-1)
SESSION_CONFIG.graph_options.rewrite_options.disable_meta_optimizer = True
SESSION_CONFIG.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0


def execute(case: Case, data: int = 0) -> dict[str, tf.Tensor]:
    """Every tensor that has an executed shape. `data` chooses what the Placeholders are filled with."""
    try:
        return _execute(case, data)
    except (ValueError, TypeError, KeyError, OverflowError, tf.errors.OpError) as error:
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
                outputs = [_fed(node, case, data)] if is_input else kernels.run(node, inputs)
                tensors.update((f"{node.name}:{port}", output) for port, output in enumerate(outputs))
        waiting = regions.descendants(blocked, {node.name for node in blocked} - region.nodes)
        if len(waiting) == len(pending):
            raise ValueError(f"an input of {pending[0].name} never arrives")
        if len(waiting) < len(blocked):
            tensors |= _run_session(case, region.nodes - waiting, region.unfetchable, tensors)
        pending = [node for node in blocked if node.name in waiting]
    return tensors


def _fed(node: NodeDef, case: Case, data: int) -> tf.Tensor:
    if data_inputs(node):
        raise ValueError("Placeholder takes no inputs")
    if node.op == "PlaceholderV2" and "shape" not in node.attr:
        raise ValueError(f"{node.name} lacks the attribute shape")
    dtype = tf.as_dtype(node.attr["dtype"].type if "dtype" in node.attr else None)
    feed = case.feeds.get(node.name) or Feed(_some_shape(graphdef.source_shape(node), data))
    if feed.values is not None:
        return tf.constant(np.array(feed.values, dtype.as_numpy_dtype).reshape(feed.shape))
    if dtype == tf.string:
        # The only strings that decide a shape are those of DecodeWav.
        return tf.fill(feed.shape, tf.audio.encode_wav(tf.zeros([7 + data, 1 + data]), 16000))
    pattern = np.array(DATA[data]) + (1 if dtype.is_integer else 0)
    filled = np.resize(pattern, prod(feed.shape)).reshape(feed.shape)
    return tf.constant(filled.astype(dtype.as_numpy_dtype), dtype)


def _some_shape(declared: graphdef.PartialShape, data: int) -> graphdef.Shape:
    """For an input without a feed. What is unknown changes with the data, so that a guess is found out."""
    return (1,) * data if declared is None else tuple(1 + data if size is None else size for size in declared)


def _run_session(
    case: Case, names: set[str], unfetchable: set[str], known: dict[str, tf.Tensor]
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
    graph = static.imported(graph_def)
    ops = [op for op in graph.get_operations() if op.name in names and op.name not in unfetchable]
    fetches = {t.name: t for op in ops for t in op.outputs if t.dtype not in (tf.resource, tf.variant)}
    feeds = {f"{new}:0": known[old].numpy() for old, new in stand_ins.items()}
    with tf.compat.v1.Session(graph=graph, config=SESSION_CONFIG) as session:
        fetched, _ = session.run((fetches, ops), feeds)
    return {name: tf.constant(value, fetches[name].dtype.base_dtype) for name, value in fetched.items()}
