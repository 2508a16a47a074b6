"""Topological order and ancestors of linked nodes. Neither uses recursion, since a graph may be deep."""

from collections.abc import Iterable, Iterator, Mapping

from shapesmith.reference.errors import GraphError
from shapesmith.reference.importing.graph import Node

MERGES = ("Merge", "RefMerge")
NEXT_ITERATIONS = ("NextIteration", "RefNextIteration")


def in_order(nodes: Mapping[str, Node]) -> dict[str, Node]:
    """Return the nodes in topological order, ignoring the back edges of loops.

    The file's order is kept as far as possible. Raises GraphError on any other cycle.
    """
    ordered: dict[str, Node] = {}
    for name, node in nodes.items():
        for earlier in node.after:
            if earlier not in ordered:
                _descend(nodes, node, ordered)
                break
        else:
            ordered[name] = node
    return ordered


def _descend(nodes: Mapping[str, Node], start: Node, ordered: dict[str, Node]) -> None:
    """Add `start` to `ordered`, after all that it depends on. Raises GraphError on a cycle."""
    path = [(start, _prerequisites(nodes, start))]
    entered = {start.name}
    while path:
        node, remaining = path[-1]
        name = next((name for name in remaining if name not in ordered), None)
        if name is None:
            ordered[node.name] = node
            path.pop()
        elif name in entered:
            raise GraphError("graph.no-cycle", f"it depends on itself through {name!r}", node.name, node.op)
        else:
            entered.add(name)
            path.append((nodes[name], _prerequisites(nodes, nodes[name])))


def _prerequisites(nodes: Mapping[str, Node], node: Node) -> Iterator[str]:
    """Return the names of the nodes that must come before this one. A Merge skips its back edges."""
    if node.op not in MERGES:
        return iter(node.after)
    forward = [name for name in node.after if nodes[name].op not in NEXT_ITERATIONS]
    return iter(forward or node.after)


def ancestors(nodes: Mapping[str, Node], names: Iterable[str]) -> dict[str, Node]:
    """Return the named nodes and all that they depend on, in the order of `nodes`."""
    pending = list(names)
    reached = set()
    while pending:
        name = pending.pop()
        if name not in reached:
            reached.add(name)
            pending += nodes[name].after
    return {name: node for name, node in nodes.items() if name in reached}
