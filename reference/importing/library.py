"""Imports a graph's functions. Each is instantiated when it is called, for the attributes of that call."""

import re
from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

from tensorboard.compat.proto.attr_value_pb2 import AttrValue

from shapesmith.reference.errors import GraphError, require
from shapesmith.reference.importing.graph import Function, Node, Operation
from shapesmith.reference.importing.linking import NAME_IN_FUNCTION, Nodes, add_nodes, find_node, link
from shapesmith.reference.importing.operations import Operations, dtypes_of
from shapesmith.reference.importing.ordering import in_order
from shapesmith.reference.importing.registry import describe, lookup, read_attribute
from shapesmith.reference.ops.rule import Callee

_INDEX = re.compile(r"0|[1-9]\d{0,8}", re.ASCII)
_PLACEHOLDER_TAG = AttrValue(placeholder="a").SerializeToString()[:1]


def read_library(library: Any) -> dict[str, Any]:
    """Check the names and gradients in a FunctionDefLibrary, and return its FunctionDefs by name."""
    functions: dict[str, Any] = {}
    for function in library.function:
        name = function.signature.name
        require(not lookup(name), "library.name-is-no-op", f"function {name!r} has the name of an op")
        first = functions.setdefault(name, function)
        is_alike = first is function or _comparable_parts(first) == _comparable_parts(function)
        require(is_alike, "library.name-unique", f"two different functions have the name {name!r}")
    gradients: dict[str, str] = {}
    for entry in library.gradient:
        name, gradient = entry.function_name, entry.gradient_func
        for each in name, gradient:
            require(each in functions, "library.gradient-exists", f"a gradient names no function: {each!r}")
        is_alike = gradients.setdefault(name, gradient) == gradient
        require(is_alike, "library.gradient-unique", f"function {name!r} has two gradients")
    return functions


def _comparable_parts(function: Any) -> object:
    """Return the parts of a FunctionDef that two functions of one name must share. Node order is ignored."""
    nodes = {node.name: node for node in function.node_def}
    return function.signature, nodes, dict(function.ret), dict(function.control_ret), dict(function.attr)


def instantiate(functions: Mapping[str, Any], operations: Operations, callee: Callee) -> Function:
    """Return the function that `callee` names, validated and linked, with the call's attributes filled in."""
    require(callee.name in functions, "call.function-exists", f"there is no function {callee.name!r}")
    try:
        return _instantiate(functions[callee.name], dict(callee.attributes), operations)
    except GraphError as error:
        error.context.append(f"in function {callee.name!r}")
        raise


def _instantiate(definition: Any, call_attributes: Mapping[str, bytes], operations: Operations) -> Function:
    signature, spec = definition.signature, describe(definition.signature)
    values = {attr.name: attr.default_value for attr in signature.attr if attr.HasField("default_value")}
    values |= {name: AttrValue.FromString(data) for name, data in call_attributes.items()}
    for name in spec.attributes:
        require(name in values, "call.attribute-present", f"the call lacks the attribute {name}")
    attributes = {name: read_attribute(name, a.kind, values[name]) for name, a in spec.attributes.items()}
    for side in spec.inputs, spec.outputs:
        require(len({argument.name for argument in side}) == len(side), "function.arguments-unique")

    nodes = {
        argument.name: Node(argument.name, Operation("_Arg", {}, (), dtypes_of(argument, attributes)), [], [])
        for argument in spec.inputs
    }
    parameters = {
        tensor: dtype
        for node in nodes.values()
        for tensor, dtype in zip(node.outputs, node.operation.output_dtypes, strict=True)
    }
    add_nodes(
        nodes,
        (_with_call_attributes(node, values) for node in definition.node_def),
        operations,
        NAME_IN_FUNCTION,
    )
    for node in nodes.values():
        try:
            node.inputs = _inputs_in_graph_form(nodes, node)
        except GraphError as error:
            error.locate(node.name, node.op)
            raise
    link(nodes)
    results = []
    for output in spec.outputs:
        require(output.name in definition.ret, "function.result-given", f"ret lacks the output {output.name}")
        results += _result_tensors(
            nodes, output.name, definition.ret[output.name], dtypes_of(output, attributes)
        )
    body = {name: node for name, node in in_order(nodes).items() if node.op != "_Arg"}
    return Function(body, parameters, results)


def _with_call_attributes(node_def: Any, values: Mapping[str, Any]) -> Any:
    """Return the NodeDef with each `$attribute` replaced by the call's value. The original is not changed."""
    if _PLACEHOLDER_TAG not in node_def.SerializeToString():  # far cheaper than looking at each attribute
        return node_def
    node_def = deepcopy(node_def)
    for value in list(_placeholders(node_def.attr)):
        if value.placeholder not in values:
            detail = f"the call gives no value for ${value.placeholder}"
            raise GraphError("function.attribute-bound", detail, node_def.name, node_def.op)
        value.CopyFrom(values[value.placeholder])
    return node_def


def _placeholders(attributes: Any) -> Iterator[Any]:
    """Yield each AttrValue that is a `$attribute`, including those that a node passes to another function."""
    for name in attributes:
        value = attributes[name]
        kind = value.WhichOneof("value")
        if kind == "placeholder":
            yield value
        elif kind == "func":
            yield from _placeholders(value.func.attr)
        elif kind == "list":
            for callee in value.list.func:
                yield from _placeholders(callee.attr)


def _inputs_in_graph_form(nodes: Nodes, node: Node) -> list[str]:
    """Return the inputs of a function's node as a graph writes them: as `node:port` or `^node`."""
    inputs: list[str] = []
    for reference in node.inputs:
        if reference[:1] == "^":
            if ":" in reference:  # A control input may name a tensor, which stands for its node.
                reference = f"^{_resolve_in_function(nodes, reference[1:])[0].name}"
            inputs.append(reference)
            continue
        source, ports = _resolve_in_function(nodes, reference)
        if len(ports) > 1 and node.operation.input_dtypes is not None:
            position, operands = len(inputs), node.operation.input_ports.values()
            fits = any(position in operand and position + len(ports) - 1 in operand for operand in operands)
            detail = f"{reference!r} is a list of {len(ports)}, and must lie within one operand"
            require(fits, "function.list-fits-operand", detail)
        elif len(ports) > 1:
            ports = ports[:1]  # nothing is inferred from the inputs of a custom op
        inputs += [f"{source.name}:{port}" for port in ports]
    return inputs


def _resolve_in_function(nodes: Nodes, reference: str) -> tuple[Node, range]:
    """Return the node and the ports that an input or a result of a function refers to.

    The reference is `parameter` or `node:output`, either of which may be a list of tensors. A suffix `:index`
    picks one tensor of the list.
    """
    name, *parts = reference.split(":")
    source = find_node(nodes, name)
    operation = source.operation
    if operation.input_dtypes is None:
        return source, range(1)  # nothing tells the outputs of a custom op apart
    if operation.op == "_Arg":
        ports: range | None = range(len(operation.output_dtypes))
    else:
        ports = operation.output_ports.get(parts.pop(0)) if parts else None
    if ports is not None and not parts:
        return source, ports
    if ports and len(parts) == 1 and _INDEX.fullmatch(parts[0]) and (index := int(parts[0])) < len(ports):
        return source, ports[index : index + 1]
    choices = ", ".join(f"{name}:{output}" for output in operation.output_ports) or name
    raise GraphError("function.output-exists", f"there is no tensor {reference!r}; the node has {choices}")


def _result_tensors(nodes: Nodes, output: str, reference: str, wanted: tuple[str, ...]) -> list[str]:
    """Return the "node:port" of each tensor in a function's `output`, and require the `wanted` dtypes.

    `reference` is the output's entry in the function's `ret`.
    """
    source, ports = _resolve_in_function(nodes, reference)
    dtypes = [source.operation.output_dtypes[port] for port in ports]
    if len(dtypes) != len(wanted) or any(a not in (b, None) for a, b in zip(dtypes, wanted, strict=True)):
        detail = f"output {output} is ({', '.join(map(str, dtypes))}), and must be ({', '.join(wanted)})"
        raise GraphError("function.result-dtype", detail)
    return [f"{source.name}:{port}" for port in ports]
