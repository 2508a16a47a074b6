"""Other ways to encode the same valid graph, which TensorFlow's own Python front end seldom or never uses."""

from typing import Any

from shapesmith.properties.graph import registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.expanded_functions import call_attrs, output_lengths
from shapesmith.properties.graph.graphdef import GraphDef, NodeDef
from shapesmith.properties.strategies.draft import Draft

DEVICES = ("/device:CPU:0", "/cpu:0", "/job:localhost/replica:0/task:0/device:CPU:0")
FORWARDABLE_ATTR_TYPES = ("int", "bool", "string", "list(int)", "tensor")


def respelled(b: Draft, case: Case) -> Case:
    """Return an equivalent case, in which functions may be written differently and metadata may be added."""
    if not (case.graph_def.library.function or "metadata" in b.features):
        return case
    case = case.with_nodes(case.graph_def.node)
    for function in case.graph_def.library.function:
        if b.use_feature("function-shorthand", 3):
            _drop_output_indices(function)
        if b.use_feature("function-attr", 3):
            _take_an_attr_from_the_call(b, case.graph_def, function)
    if "metadata" in b.features:
        _add_metadata(b, case.graph_def)
    return case


def _drop_output_indices(function: Any) -> None:
    """Shorten `node:output:index` to `node:output` in a FunctionDef, in place, where that means the same.

    The two mean the same for a single tensor, and for a list that is the whole first operand of its consumer.
    """
    for source in function.node_def:
        for output, length in output_lengths(source).items():
            whole = f"{source.name}:{output}"
            parts = [f"{whole}:{index}" for index in range(length)]
            for node in function.node_def:
                if length == 1:
                    node.input[:] = [whole if [name] == parts else name for name in node.input]
                elif parts and node.input[:length] == parts and _begins_with_a_list(node, length):
                    node.input[:length] = [whole]
            function.ret.update({key: whole for key, name in function.ret.items() if [name] == parts})


def _begins_with_a_list(node: NodeDef, length: int) -> bool:
    """True if the first `length` inputs of `node` all fill the same input of its op's signature."""
    return len({arg for arg, _ in registry.operands(node)[:length]}) == 1


def _take_an_attr_from_the_call(b: Draft, graph_def: GraphDef, function: Any) -> None:
    """Make one attribute of a node in `function` a placeholder, which the call or a default fills in."""
    settings = [
        (node.attr[name], kind)
        for node in function.node_def
        if (signature := registry.signature(node.op))
        for name, kind in signature.kinds.items()
        if name in node.attr and kind in FORWARDABLE_ATTR_TYPES
    ]
    if not settings:
        return
    value, kind = b.pick(settings)
    declared = function.signature.attr.add(name="setting", type=kind)
    if b.one_in(3):
        declared.default_value.CopyFrom(value)
    else:
        for attrs in list(call_attrs(graph_def, function.signature.name)):
            attrs[declared.name].CopyFrom(value)
    value.placeholder = declared.name


def _add_metadata(b: Draft, graph_def: GraphDef) -> None:
    """Add a device, an internal attribute or a version, none of which affects shapes or values."""
    node = b.pick(graph_def.node[::-1])
    match b.below(4):
        case 0:
            node.device = b.pick(DEVICES)
        case 1:
            node.attr["_class"].list.s.append(f"loc:@{node.name}".encode())
        case 2:
            node.attr["_XlaCompile"].b = False
        case _:
            graph_def.versions.min_consumer = 12
