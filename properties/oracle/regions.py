"""Finds the nodes that can be executed only in a Session, and the tensors that cannot be fetched."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.graphdef import DTYPE_NUMBERS, NodeDef, producer
from shapesmith.properties.graph.ops import Flow, facts
from shapesmith.properties.oracle.internals import op_def

HANDLES = {DTYPE_NUMBERS["resource"], DTYPE_NUMBERS["variant"]}


@dataclass(frozen=True)
class Region:
    """The names of the `nodes` that need a Session.

    The outputs of the `unfetchable` nodes cannot be fetched: they are reference variables, or lie inside a
    branch or a loop.
    """

    nodes: set[str] = field(default_factory=set)
    unfetchable: set[str] = field(default_factory=set)


def needing_a_session(ordered: Sequence[NodeDef]) -> Region:
    """Return the nodes that cannot be executed eagerly one by one, and those whose outputs cannot be fetched.

    The former need a `tf.compat.v1.Session`: they are calls, branches and loops, or use variables or handles.
    `ordered` holds the graph's nodes in topological order.
    """
    region = Region()
    if not any(is_stateful(node.op) for node in ordered):
        return region
    # A node's depth has one entry for the top level and one for each loop around the node. Each entry counts
    # the branches that are open at that level.
    depths: dict[str, tuple[int, ...]] = {}
    for node in ordered:
        sources = [producer(reference) for reference in node.input]
        deepest = max((depths.get(name, (0,)) for name in sources), default=(0,), key=_nesting)
        depths[node.name] = depth = _depth_after(facts(node.op).flow, deepest)
        if depth != (0,) or (facts(node.op).kind == "variable" and not is_handle(node.op)):
            region.unfetchable.add(node.name)
        taken = {node.name, *map(producer, graphdef.data_inputs(node))}
        if taken & region.unfetchable or is_stateful(node.op) or _passes_a_handle(node):
            region.nodes.add(node.name)
    return region


def _nesting(depth: tuple[int, ...]) -> tuple[int, int]:
    return len(depth), depth[-1]


def _depth_after(flow: Flow | None, depth: tuple[int, ...]) -> tuple[int, ...]:
    match flow:
        case "enter":
            return (*depth, 0)
        case "exit":
            return depth[:-1] or (0,)
        case "switch":
            return (*depth[:-1], depth[-1] + 1)
        case "merge":
            return (*depth[:-1], max(depth[-1] - 1, 0))
    return depth


@cache
def is_stateful(op: str) -> bool:
    """True if the op calls a function, is control flow, or takes or gives a handle or a reference."""
    definition = op_def(op)
    if definition is None or facts(op).flow or op.startswith("TensorArray"):
        return True
    args = (*definition.input_arg, *definition.output_arg)
    takes_a_function = any("func" in attr.type for attr in definition.attr)
    return takes_a_function or any(arg.is_ref or arg.type in HANDLES for arg in args)


def is_handle(op: str) -> bool:
    """True if the op's first output is a resource or a variant."""
    return op_def(op).output_arg[0].type in HANDLES


def _passes_a_handle(node: NodeDef) -> bool:
    return any(value.type in HANDLES or HANDLES.intersection(value.list.type) for value in node.attr.values())
