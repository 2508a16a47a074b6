"""Names for the nodes inside calls, which are unique in the whole graph."""

from collections.abc import Iterable, Mapping
from typing import Any

from shapesmith.reference import limits
from shapesmith.reference.importing.graph import Call, CallPath, Node
from shapesmith.reference.importing.ordering import ancestors

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")


def name_calls(
    nodes: Mapping[str, Node], functions: Mapping[str, Any], served: Iterable[str]
) -> dict[CallPath, Call]:
    """A node keeps the name that it has in its function. If that is taken, its call's name goes before it.

    Calls take their names in the file's order, those that lead to the `served` nodes first. Calls that the
    outputs do not need take names too, so that a name does not depend on what is asked for.
    """
    calls: dict[CallPath, Call] = {}
    taken = set(nodes)
    size = len(nodes) + sum(len(function.node_def) for function in functions.values())
    most_names = limits.VISITS_PER_NODE * size + limits.EXTRA_VISITS

    def enter(path: CallPath, caller: str, function: str, stack: tuple[str, ...]) -> None:
        is_endless = function in stack or len(stack) >= limits.CALL_DEPTH or len(taken) > most_names
        if function not in functions or is_endless:
            return
        body = functions[function].node_def
        names = {node.name: _unused_name(node.name, caller, taken) for node in body}
        calls[path] = Call(function, names)
        for node in body:
            callee = node.attr["f"].func.name if node.op in _CALLS and "f" in node.attr else node.op
            enter((*path, node.name), names[node.name], callee, (*stack, function))

    first = ancestors(nodes, filter(nodes.__contains__, served))
    for name, node in (first | dict(nodes)).items():
        enter((name,), name, node.operation.attributes["f"].name if node.op in _CALLS else node.op, ())
    return calls


def _unused_name(name: str, caller: str, taken: set[str]) -> str:
    while name in taken:
        name = f"{caller}/{name}"
    taken.add(name)
    return name
