"""GraphDef to Graph: enrol every node by name, then link the inputs, so that node order never matters."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

from shapesmith.reference import limits
from shapesmith.reference.domain.shapes import UNKNOWN
from shapesmith.reference.domain.tensor import Tensor
from shapesmith.reference.errors import GraphError, require, suggest
from shapesmith.reference.files.loader import parse_graph
from shapesmith.reference.files.signature import Signature, declare, fit
from shapesmith.reference.importing.constants import read_constant
from shapesmith.reference.importing.graph import Function, Graph, Node, Operation, node_of
from shapesmith.reference.importing.operations import Operations, dtypes_of, read_attributes
from shapesmith.reference.importing.ordering import ancestors, in_order
from shapesmith.reference.importing.registry import describe
from shapesmith.reference.memory import collector_paused
from shapesmith.reference.ops.rule import Callee

_NAME = re.compile(r"[\w.][\w./>-]*", re.ASCII)
_PORT = re.compile(r"\d{1,9}", re.ASCII)
_PLACEHOLDERS = ("Placeholder", "PlaceholderV2")

Nodes = dict[str, Node]
Resolver = Callable[[Nodes, str], tuple[Node, int]]


@collector_paused()
def import_graph(graph_def: Any, signature: Signature | None = None) -> Graph:
    """Validate a GraphDef, given as a message or serialized. With outputs, keep only what they depend on."""
    if isinstance(graph_def, bytes | bytearray | memoryview):
        graph_def = parse_graph(bytes(graph_def))
    signature = signature or Signature()
    producer = graph_def.versions.producer
    functions = {function.signature.name: function for function in graph_def.library.function}

    nodes = _enrol({}, graph_def.node, Operations(functions, producer, {}))
    _link(nodes, _resolve_in_graph)
    nodes = in_order(nodes)

    given = {_find(nodes, name): declare(signature, name, shape) for name, shape in signature.inputs.items()}
    wanted = {
        _find(nodes, name): declare(signature, name, signature.output_shapes.get(name))
        for name in signature.outputs
    }
    if wanted:
        nodes = ancestors(nodes, map(node_of, [*wanted, *given]))
    placeholders = [f"{name}:0" for name, node in nodes.items() if node.operation.op in _PLACEHOLDERS]
    return Graph(
        nodes,
        inputs={name: _declared(nodes, name, given.get(name)) for name in [*given, *placeholders]},
        outputs={name: _declared(nodes, name, wanted.get(name)) for name in wanted or _ends(nodes)},
        function=cache(lambda callee: _import_function(functions, producer, callee)),
        library_size=sum(len(function.node_def) for function in functions.values()),
    )


def _enrol(nodes: Nodes, node_defs: Iterable[Any], operations: Operations) -> Nodes:
    spare_outputs = limits.OUTPUTS
    for node_def in node_defs:
        name, op, attributes = node_def.name, node_def.op, node_def.attr
        try:
            if name in nodes:
                raise GraphError("graph.names-unique", "another node has the same name")
            if not (op and _NAME.fullmatch(name)):
                raise GraphError("graph.names-unique")
            operation, inputs = operations.of(op, attributes), node_def.input[:]
            if (count := len(operation.input_dtypes or ())) > len(inputs):
                raise GraphError("node.input-count", f"expected {count} data inputs, not {len(inputs)}")
            node = nodes[name] = Node(name, operation, inputs, [])
            spare_outputs += limits.OUTPUTS_PER_NODE - len(operation.output_dtypes)
            if spare_outputs < 0:
                raise GraphError("limit.outputs")
            if op == "Const":
                node.constant = _constant(attributes, operation)
        except GraphError as error:
            error.locate(name, op)
            raise
    return nodes


def _constant(attributes: Any, operation: Operation) -> Tensor:
    require("value" in attributes, "attr.present", "attribute value is missing")
    constant = read_constant(attributes["value"].tensor)
    require((constant.dtype,) == operation.output_dtypes, "attr.valid", "value must be a tensor of the dtype")
    return constant


def _link(nodes: Nodes, resolve: Resolver) -> None:
    for node in nodes.values():
        try:
            _link_node(nodes, node, resolve)
        except GraphError as error:
            error.locate(node.name, node.op)
            raise


def _link_node(nodes: Nodes, node: Node, resolve: Resolver) -> None:
    inputs: list[str] = []
    dtypes = []
    for reference in node.inputs:
        if reference[:1] == "^":
            node.after.append(_source(nodes, reference[1:]).name)
            continue
        if len(node.after) > len(inputs):
            raise GraphError("node.input-count", f"data input {reference!r} follows a control input")
        source, port = resolve(nodes, reference)
        node.after.append(source.name)
        inputs.append(f"{source.name}:{port}")
        dtypes.append(source.operation.output_dtypes[port])
    node.inputs = inputs
    expected = node.operation.input_dtypes
    if expected is not None and tuple(dtypes) != expected:
        _check_inputs(inputs, dtypes, expected)
    for place in node.operation.reference_inputs:
        _check_reference(nodes, inputs[place])


def _check_reference(nodes: Nodes, tensor: str) -> None:
    name, _, port = tensor.rpartition(":")
    source = nodes[name].operation
    is_custom = source.input_dtypes is None
    require(
        is_custom or int(port) in source.reference_outputs, "node.input-dtype", f"{tensor!r} is no reference"
    )


def _check_inputs(names: Iterable[str], dtypes: list[str | None], expected: tuple[str | None, ...]) -> None:
    if len(dtypes) != len(expected):
        raise GraphError("node.input-count", f"expected {len(expected)} data inputs, not {len(dtypes)}")
    for name, dtype, wanted in zip(names, dtypes, expected, strict=True):
        if dtype not in (wanted, None):
            raise GraphError("node.input-dtype", f"input {name!r} is {dtype}, not {wanted}")


def _source(nodes: Nodes, name: str) -> Node:
    if name not in nodes:
        raise GraphError("graph.inputs-exist", f"there is no node {name!r}")
    return nodes[name]


def _resolve_in_graph(nodes: Nodes, reference: str) -> tuple[Node, int]:
    """`node` or `node:port`."""
    source, port = nodes.get(reference), 0
    if source is None:
        name, _, digits = reference.rpartition(":")
        name, port = (name, int(digits)) if _PORT.fullmatch(digits) and name else (reference, 0)
        source = _source(nodes, name)
    operation = source.operation
    if port >= len(operation.output_dtypes):
        if operation.input_dtypes is not None:
            raise GraphError("graph.inputs-exist", f"{source.name!r} ({source.op}) has no output {port}")
        # A custom op has as many outputs as are asked of it.
        require(port < limits.CUSTOM_OUTPUTS, "limit.outputs", "a custom op has at most 1,024 outputs")
        source.operation = replace(operation, output_dtypes=(None,) * (port + 1))
    return source, port


def _resolve_in_function(nodes: Nodes, reference: str) -> tuple[Node, int]:
    """`parameter`, `parameter:index` or `node:output:index`."""
    if reference.count(":") != 2:
        return _resolve_in_graph(nodes, reference)
    name, output, index = reference.split(":")
    source = _source(nodes, name)
    if source.operation.input_dtypes is None:
        return source, 0  # nothing tells the outputs of a custom op apart
    ports = source.operation.output_ports.get(output, range(0))
    if not _PORT.fullmatch(index) or int(index) >= len(ports):
        raise GraphError("graph.inputs-exist", f"{name!r} ({source.op}) has no output {output}:{index}")
    return source, ports[int(index)]


def _import_function(functions: Mapping[str, Any], producer: int, callee: Callee) -> Function:
    require(callee.name in functions, "graph.inputs-exist", f"there is no function {callee.name!r}")
    definition = functions[callee.name]
    spec = describe(definition.signature)
    attributes = read_attributes(spec, dict(callee.attributes))
    nodes = {
        name: Node(name, Operation("_Arg", {}, (), tuple(dtypes_of(argument, attributes))), [], [])
        for argument in spec.inputs
        for name in [argument.name]
    }
    parameters = {
        tensor: dtype
        for node in nodes.values()
        for tensor, dtype in zip(node.outputs, node.operation.output_dtypes, strict=True)
    }
    _enrol(nodes, definition.node_def, Operations(functions, producer, dict(callee.attributes)))
    _link(nodes, _resolve_in_function)
    results = [_resolve_in_function(nodes, definition.ret.get(output.name, "")) for output in spec.outputs]
    returned = [f"{source.name}:{port}" for source, port in results]
    body = {name: node for name, node in in_order(nodes).items() if f"{name}:0" not in parameters}
    return Function(body, parameters, returned)


def _find(nodes: Nodes, name: str) -> str:
    """The tensor that a signature means."""
    try:
        source, port = _resolve_in_graph(nodes, name)
    except GraphError as error:
        stem = node_of(name) or name
        hint = "" if stem in nodes else suggest(stem, nodes)
        raise GraphError("signature.name-exists", error.detail + hint) from None
    return f"{source.name}:{port}"


def _declared(nodes: Nodes, name: str, stated: Tensor | None) -> Tensor:
    node_name, _, port = name.rpartition(":")
    node = nodes[node_name]
    operation, shape = node.operation, UNKNOWN
    try:
        if operation.op in _PLACEHOLDERS and operation.rule and not node.inputs:
            shape = operation.rule.shape(**operation.shape_keywords)
        tensor = Tensor(operation.output_dtypes[int(port)], shape)
        return fit(tensor, stated) if stated else tensor
    except GraphError as error:
        error.locate(node.name, node.op)
        raise


def _ends(nodes: Nodes) -> list[str]:
    """The outputs of the nodes that nothing depends on."""
    used = {name for node in nodes.values() for name in node.after}
    return [tensor for name, node in nodes.items() if name not in used for tensor in node.outputs]
