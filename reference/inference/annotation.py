"""Writes inferred shapes back into a GraphDef, for viewers such as Netron and TensorBoard."""

from collections import defaultdict
from typing import Any, TypeAlias

from shapesmith.reference.importing.graph import Graph
from shapesmith.reference.inference.results import Inference

OutputShapes: TypeAlias = list[list[int | None] | None]


def annotate(graph_def: Any, graph: Graph, tensors: Inference) -> None:
    """Set `_output_shapes` on each inferred node of `graph_def`, in place. Other top-level nodes lose it.

    A node of a function gets shapes only if all its calls agree on them.
    """
    tensors = tensors.with_calls
    for node_def in graph_def.node:
        _write(node_def, _shapes(tensors, node_def.name))
    found = defaultdict[tuple[str, str], list[OutputShapes]](list)
    for call in graph.calls().values():
        for own_name, name in call.names.items():
            if name in tensors.nodes:
                found[call.function, own_name].append(_shapes(tensors, name))
    for function in graph_def.library.function:
        for node_def in function.node_def:
            if shapes := found.get((function.signature.name, node_def.name)):
                _write(node_def, shapes[0] if shapes.count(shapes[0]) == len(shapes) else [])


def _shapes(tensors: Inference, name: str) -> OutputShapes:
    """Return the shape of each output of the node `name`, or [] if it was not inferred or is a custom op."""
    node = tensors.nodes.get(name)
    # TensorFlow wants one shape for each output, and a custom op may have more than the graph uses.
    if node is None or node.operation.input_dtypes is None:
        return []
    return [tensors[f"{name}:{port}"].shape.as_list() for port in range(len(node.outputs))]


def _write(node_def: Any, shapes: OutputShapes) -> None:
    """Replace the `_output_shapes` of a NodeDef. Without any shapes, remove the attribute."""
    node_def.attr.pop("_output_shapes", None)
    for sizes in shapes:
        dims = [{"size": -1 if size is None else size} for size in sizes or ()]
        node_def.attr["_output_shapes"].list.shape.add(dim=dims, unknown_rank=sizes is None)
