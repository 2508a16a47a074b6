"""Describes the loops of a graph."""

from collections.abc import Iterator

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.graph.tensor import Tensor

# The ops with which every loop counts its iterations.
COUNTER_OPS = {"Const", "Identity", "Add", "AddV2", "Less", "LogicalAnd"}


def count(case: Case) -> int:
    """Return the number of loops in the graph, of TensorFlow 1 and 2 alike."""
    return sum(op == "LoopCond" or op.endswith("While") for op in case.ops)


def work(case: Case) -> list[str]:
    """Return the distinct ops in all loops and functions, except those for counting and for control flow."""
    nodes = list(case.graph_def.node)
    enters = (node.name for node in nodes if facts(node.op).flow == "enter")
    entered = graphdef.descendants((node for node in nodes if facts(node.op).flow != "exit"), enters)
    inside = [node for node in nodes if node.name in entered]
    inside += [node for function in case.graph_def.library.function for node in function.node_def]
    return list(
        dict.fromkeys(node.op for node in inside if not facts(node.op).flow and not _is_counter_op(node))
    )


def _is_counter_op(node: graphdef.NodeDef) -> bool:
    return node.op in COUNTER_OPS and not (
        node.op.startswith("Add") and "float" in graphdef.attr(node, "T", "")
    )


def changes_a_shape(case: Case, executed: dict[str, Tensor]) -> bool:
    """True if some loop variable has another executed shape after its loop than before it."""
    pairs = ((executed.get(first), executed.get(last)) for first, last in _loop_variables(case))
    return any(first and last and first.shape != last.shape for first, last in pairs)


def _loop_variables(case: Case) -> Iterator[tuple[str, str]]:
    """Yield, for each loop variable, the names of its tensors before the loop and after the loop."""
    for node in case.graph_def.node:
        if node.op.endswith("While"):
            yield from ((name, f"{node.name}:{port}") for port, name in enumerate(graphdef.data_inputs(node)))
        elif facts(node.op).flow == "exit":
            name = graphdef.data_inputs(node)[0]
            before = case.nodes[graphdef.producer(name)]
            while facts(before.op).flow in ("switch", "merge", "enter"):
                name = graphdef.data_inputs(before)[0]
                before = case.nodes[graphdef.producer(name)]
            yield name, f"{node.name}:0"
