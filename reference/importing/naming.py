"""Gives each node inside a function call a name that is unique in the whole graph."""

from collections.abc import Iterable, Mapping
from typing import Any

from shapesmith.reference import limits
from shapesmith.reference.importing.graph import Call, CallPath, Node
from shapesmith.reference.importing.ordering import ancestors

_CALLS = ("PartitionedCall", "StatefulPartitionedCall")


def name_calls(
    nodes: Mapping[str, Node], functions: Mapping[str, Any], served: Iterable[str]
) -> dict[CallPath, Call]:
    """Return every call of a function, by its path, with a unique name for each node of that function.

    A node keeps the name that it has in its function. If that is taken, the name of its call is put before
    it. `served` names the output nodes that the model's own signature lists. The calls that they depend on
    choose first, and otherwise the file's order decides. Calls that the outputs do not need take names too,
    so that a name does not depend on which outputs are asked for.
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
    """Prefix `name` with the caller's name until it is not `taken`. Add it to `taken`, and return it."""
    while name in taken:
        name = f"{caller}/{name}"
    taken.add(name)
    return name
