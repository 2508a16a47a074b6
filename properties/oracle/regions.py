"""Which nodes cannot run by themselves, and which tensors cannot be fetched."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache

from shapesmith.properties.model import graphdef
from shapesmith.properties.model.graphdef import DTYPE_NUMBERS, NodeDef, producer
from shapesmith.properties.oracle.kernels import op_def

CONTROL_FLOW = {"Switch", "Merge", "Enter", "Exit", "NextIteration", "LoopCond"}
VARIABLES = {"Variable", "VariableV2"}
HANDLES = {DTYPE_NUMBERS["resource"], DTYPE_NUMBERS["variant"]}


@dataclass(frozen=True)
class Region:
    """Node names. The `unfetchable` are variables, and what lies in a branch or a loop."""

    nodes: set[str] = field(default_factory=set)
    unfetchable: set[str] = field(default_factory=set)


def needing_a_session(ordered: Sequence[NodeDef]) -> Region:
    region = Region()
    if not any(is_stateful(node.op) for node in ordered):
        return region
    # How many loops a node lies in, and how many branches within the innermost of them.
    depths: dict[str, tuple[int, ...]] = {}
    for node in ordered:
        sources = [producer(reference) for reference in node.input]
        deepest = max((depths.get(name, (0,)) for name in sources), default=(0,), key=_nesting)
        depths[node.name] = depth = _depth_after(node.op.removeprefix("Ref"), deepest)
        if depth != (0,) or node.op in VARIABLES:
            region.unfetchable.add(node.name)
        taken = {node.name, *map(producer, graphdef.data_inputs(node))}
        if taken & region.unfetchable or is_stateful(node.op) or _passes_a_handle(node):
            region.nodes.add(node.name)
    return region


def _nesting(depth: tuple[int, ...]) -> tuple[int, int]:
    return len(depth), depth[-1]


def _depth_after(op: str, depth: tuple[int, ...]) -> tuple[int, ...]:
    match op:
        case "Enter":
            return (*depth, 0)
        case "Exit":
            return depth[:-1] or (0,)
        case "Switch":
            return (*depth[:-1], depth[-1] + 1)
        case "Merge":
            return (*depth[:-1], max(depth[-1] - 1, 0))
    return depth


@cache
def is_stateful(op: str) -> bool:
    """It calls a function, steers the flow, or touches a handle or a reference."""
    definition = op_def(op)
    if definition is None or op in CONTROL_FLOW or op.startswith("TensorArray"):
        return True
    args = (*definition.input_arg, *definition.output_arg)
    return any(arg.is_ref or arg.type in HANDLES for arg in args) or any(
        "func" in a.type for a in definition.attr
    )


def _passes_a_handle(node: NodeDef) -> bool:
    return any(value.type in HANDLES or HANDLES.intersection(value.list.type) for value in node.attr.values())


def descendants(nodes: Sequence[NodeDef], names: set[str]) -> set[str]:
    """`names`, and those among `nodes` that depend on them."""
    found = set(names)
    while added := {
        node.name
        for node in nodes
        if node.name not in found and any(graphdef.producer(reference) in found for reference in node.input)
    }:
        found |= added
    return found
