"""Turns NodeDefs into Nodes. All are listed before any input is linked, so their order never matters."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, TypeAlias

from shapesmith.reference import limits
from shapesmith.reference.errors import GraphError, require
from shapesmith.reference.importing.constants import read_constant
from shapesmith.reference.importing.graph import Node
from shapesmith.reference.importing.operations import Operations

Nodes: TypeAlias = dict[str, Node]

NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_./-]*+(?:>[A-Za-z0-9.][A-Za-z0-9_./-]*+)*+")
NAME_IN_FUNCTION = re.compile(f"(?:_[\\w./-]*>?)?(?:{NAME.pattern})?(?<=[^>])", re.ASCII)
_PORT = re.compile(r"0*(\d{1,9})", re.ASCII)


def add_nodes(
    nodes: Nodes, node_defs: Iterable[Any], operations: Operations, names: re.Pattern[str]
) -> Nodes:
    """Check each NodeDef, add it to `nodes` as a Node that is not linked yet, and return `nodes`.

    `names` is the pattern that a node's name must match.
    """
    outputs_left = limits.OUTPUTS
    for node_def in node_defs:
        name, op, attributes = node_def.name, node_def.op, node_def.attr
        try:
            if name in nodes:
                raise GraphError("node.name-unique", "another node has the same name")
            if not names.fullmatch(name):
                raise GraphError("node.name-well-formed")
            operation, inputs = operations.of(op, attributes), node_def.input[:]
            node = nodes[name] = Node(name, operation, inputs, [])
            # In a function one input may stand for a long list, so inputs count toward the limit on outputs.
            implied_inputs = len(operation.input_dtypes or inputs) - len(inputs)
            outputs_left += limits.OUTPUTS_PER_NODE - len(operation.output_dtypes) - implied_inputs
            if outputs_left < 0:
                raise GraphError("limit.outputs")
            if op == "Const":
                node.constant = read_constant(attributes, operation.attributes["dtype"])
        except GraphError as error:
            error.locate(name, op)
            raise
    return nodes


def link(nodes: Nodes) -> None:
    """Check the inputs of every node, and update the nodes in place.

    Data inputs are rewritten as "node:port", and `after` gets the names of the nodes that a node depends on.
    """
    for node in nodes.values():
        try:
            if node.inputs or node.operation.input_dtypes:
                _link(nodes, node)
        except GraphError as error:
            error.locate(node.name, node.op)
            raise


def _link(nodes: Nodes, node: Node) -> None:
    inputs: list[str] = []
    dtypes = []
    for reference in node.inputs:
        if reference[:1] == "^":
            node.after.append(find_node(nodes, reference[1:]).name)
            continue
        if len(node.after) > len(inputs):
            raise GraphError("input.controls-last", f"data input {reference!r} follows a control input")
        source, port = resolve(nodes, reference)
        node.after.append(source.name)
        inputs.append(f"{source.name}:{port}")
        dtypes.append(source.operation.output_dtypes[port])
    node.inputs = inputs
    expected = node.operation.input_dtypes
    if expected is not None and tuple(dtypes) != expected:
        _check_inputs(node, dtypes, expected)
    for position in node.operation.reference_inputs:
        source, port = resolve(nodes, inputs[position])
        if source.operation.input_dtypes is not None and port not in source.operation.reference_outputs:
            operand = node.operation.operands[position]
            raise GraphError("input.reference", f"{operand} is {inputs[position]!r}, and must be a variable")


def _check_inputs(node: Node, dtypes: list[str | None], expected: tuple[str | None, ...]) -> None:
    """Require the number and the dtypes of a node's inputs to be as `expected`. An unknown dtype passes."""
    if len(dtypes) != len(expected):
        operands = ", ".join(node.operation.input_ports) or "none"
        detail = f"it has {len(dtypes)} data inputs, and must have {len(expected)}: {operands}"
        raise GraphError("input.count", detail)
    for position, (dtype, wanted) in enumerate(zip(dtypes, expected, strict=True)):
        if dtype not in (wanted, None):
            operand = f"{node.operation.operands[position]} ({node.inputs[position]!r})"
            raise GraphError("input.dtype", f"{operand} is {dtype}, and must be {wanted}")


def find_node(nodes: Nodes, name: str) -> Node:
    if name not in nodes:
        raise GraphError("input.node-exists", f"there is no node {name!r}")
    return nodes[name]


def resolve(nodes: Nodes, reference: str) -> tuple[Node, int]:
    """Return the node and the port that `node` or `node:port` refers to.

    A custom op, which TensorFlow does not have, is given as many outputs as the port needs.
    """
    source, port = nodes.get(reference), 0
    if source is None:
        name, _, digits = reference.rpartition(":")
        number = _PORT.fullmatch(digits)
        name, port = (name, int(number[1])) if number and name else (reference, 0)
        source = find_node(nodes, name)
    operation = source.operation
    if port >= len(operation.output_dtypes):
        if operation.input_dtypes is not None:
            raise GraphError("input.port-exists", f"{source.name!r} ({source.op}) has no output {port}")
        require(port < limits.CUSTOM_OUTPUTS, "limit.outputs", "a custom op has at most 1,024 outputs")
        source.operation = replace(operation, output_dtypes=(None,) * (port + 1))
    return source, port
