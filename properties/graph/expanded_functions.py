"""Expands two shorthands that the functions of a GraphDef may use.

A function may write `node:output` for a whole list of outputs, and may take attributes from its call.
"""

from collections.abc import Iterator
from typing import Any

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import GraphDef, NodeDef


def output_lengths(node: NodeDef) -> dict[str, int]:
    """Return how many tensors each named output of the node stands for, or 1 where the node does not say.

    The result is empty if the op has no recorded signature, as with a call by function name.
    """
    if (signature := registry.signature(node.op)) is None:
        return {}
    lengths = {}
    for arg in signature.outputs:
        length_attr = arg.number_attr or arg.type_list_attr
        value = registry.setting(node, length_attr) if length_attr else 1
        if isinstance(value, list):
            lengths[arg.name] = len(value)
        else:
            lengths[arg.name] = value if type(value) is int else 1
    return lengths


def uses_shorthand(function: Any) -> bool:
    """True if the function writes `node:output` without an index somewhere."""
    parameters = {arg.name for arg in function.signature.input_arg}
    references = (*function.ret.values(), *(name for node in function.node_def for name in node.input))
    return any(name.count(":") == 1 and graphdef.producer(name) not in parameters for name in references)


def call_attrs(graph_def: GraphDef, name: str) -> Iterator[Any]:
    """Yield the attributes that each call of the function `name` passes to it."""
    for node in graphdef.all_nodes(graph_def):
        if node.op == name:
            yield node.attr
        for value in node.attr.values():
            yield from (callee.attr for callee in (value.func, *value.list.func) if callee.name == name)


def written_out(case: Case) -> Case:
    """Return a copy of the case whose functions are spelled out, so that they can be inlined.

    Each `node:output` gets its indices, and each attribute that a function takes from its call is replaced by
    its value.
    """
    copy = case.with_nodes(case.graph_def.node)
    write_out_attrs(copy.graph_def)
    write_out_indices(copy.graph_def)
    return copy


def write_out_attrs(graph_def: GraphDef) -> None:
    """Replace, in place, each attribute that a function takes from its call by the value in its first call.

    The attribute is removed from the function's signature and from all calls.
    """
    for function in graph_def.library.function:
        calls = list(call_attrs(graph_def, function.signature.name))
        values = {attr.name: attr.default_value for attr in function.signature.attr} | dict(*calls[:1])
        for value in (value for node in function.node_def for value in node.attr.values()):
            if value.placeholder in values:
                value.CopyFrom(values[value.placeholder])
        for attrs in calls:
            for attr in function.signature.attr:
                attrs.pop(attr.name, None)
        del function.signature.attr[:]


def write_out_indices(graph_def: GraphDef) -> None:
    """Replace, in place, each `node:output` in a function by `node:output:0`, `node:output:1` and so on."""
    for function in graph_def.library.function:
        lists = {
            f"{node.name}:{output}": [f"{node.name}:{output}:{index}" for index in range(length)]
            for node in function.node_def
            for output, length in output_lengths(node).items()
        }
        for node in function.node_def:
            node.input[:] = [name for reference in node.input for name in lists.get(reference, [reference])]
        for output, reference in list(function.ret.items()):
            if len(lists.get(reference, ())) == 1:
                function.ret[output] = lists[reference][0]
