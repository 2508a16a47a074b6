"""Imports a GraphDef: validates it, links its nodes, and applies the signature."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Any

from shapesmith.reference.domain.shapes import UNKNOWN
from shapesmith.reference.domain.tensor import Tensor
from shapesmith.reference.errors import GraphError, suggest
from shapesmith.reference.files.loader import parse_graph
from shapesmith.reference.files.signature import Signature, declare, fit, graph_name
from shapesmith.reference.importing.graph import Graph, node_of
from shapesmith.reference.importing.library import instantiate, read_library
from shapesmith.reference.importing.linking import NAME, Nodes, add_nodes, link, resolve
from shapesmith.reference.importing.naming import name_calls
from shapesmith.reference.importing.operations import Operations
from shapesmith.reference.importing.ordering import ancestors, in_order
from shapesmith.reference.importing.validation import check_versions, checked_nodes
from shapesmith.reference.memory import gc_paused

_PLACEHOLDERS = ("Placeholder", "PlaceholderV2")


@gc_paused()
def import_graph(graph_def: Any, signature: Signature | None = None) -> Graph:
    """Validate a GraphDef, given as a message or as bytes, and return it as a Graph.

    If the signature names outputs, keep only the nodes that its outputs and inputs depend on. Raises
    GraphError if the graph is invalid or contradicts the signature.
    """
    if isinstance(graph_def, bytes | bytearray | memoryview):
        graph_def = parse_graph(bytes(graph_def))
    signature = signature or Signature()
    check_versions(graph_def.versions)
    functions = read_library(graph_def.library)
    operations = Operations(functions, graph_def.versions.producer)

    listed = add_nodes({}, checked_nodes(graph_def), operations, NAME)
    link(listed)
    nodes = in_order(listed)

    given = {
        _find_tensor(nodes, name, signature.input_keys): declare(signature, name, shape)
        for name, shape in signature.inputs.items()
    }
    wanted = {
        _find_tensor(nodes, name, signature.output_keys): declare(
            signature, name, signature.output_shapes.get(name)
        )
        for name in signature.outputs
    }
    served = [node_of(name) or name for name in signature.served]
    if wanted:
        nodes = ancestors(nodes, map(node_of, [*wanted, *given]))
    placeholders = [f"{name}:0" for name, node in nodes.items() if node.operation.op in _PLACEHOLDERS]
    return Graph(
        nodes,
        inputs={name: _declared(nodes, name, given.get(name)) for name in [*given, *placeholders]},
        outputs={name: _declared(nodes, name, wanted.get(name)) for name in wanted or _final_outputs(nodes)},
        function=cache(partial(instantiate, functions, operations)),
        library_size=sum(len(function.node_def) for function in functions.values()),
        input_keys=_keys_within(nodes, signature.input_keys),
        output_keys=_keys_within(nodes, signature.output_keys),
        calls=cache(partial(name_calls, listed, functions, served)),
    )


def _find_tensor(nodes: Nodes, name: str, keys: Mapping[str, str]) -> str:
    """Return the "node:port" that a name in a signature refers to, or raise a GraphError with similar names.

    `keys` maps the signature's own names to those of the graph.
    """
    name = graph_name(name, keys, nodes)
    try:
        source, port = resolve(nodes, name)
    except GraphError as error:
        stem = node_of(name) or name
        hint = "" if stem in nodes else suggest(stem, [*keys, *nodes])
        raise GraphError("signature.name-exists", error.detail + hint) from None
    return f"{source.name}:{port}"


def _keys_within(nodes: Nodes, keys: Mapping[str, str]) -> dict[str, str]:
    """Map a signature's own names to "node:port", leaving out the tensors whose node is not in `nodes`."""
    tensors = {key: name if ":" in name else f"{name}:0" for key, name in sorted(keys.items())}
    return {key: name for key, name in tensors.items() if node_of(name) in nodes}


def _declared(nodes: Nodes, name: str, stated: Tensor | None) -> Tensor:
    """Return a tensor as its node declares it, merged with what the signature has `stated`, if anything.

    Only a Placeholder declares a shape.
    """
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


def _final_outputs(nodes: Nodes) -> list[str]:
    """Return the outputs of the nodes that no other node depends on."""
    used = {name for node in nodes.values() for name in node.after}
    return [tensor for name, node in nodes.items() if name not in used for tensor in node.outputs]
