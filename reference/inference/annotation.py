"""Writes inferred shapes back into a GraphDef, for viewers such as Netron and TensorBoard."""

from typing import Any

from shapesmith.reference.importing.graph import Graph
from shapesmith.reference.inference.inferencer import Inference


def annotate(graph_def: Any, graph: Graph, tensors: Inference) -> None:
    """Set `_output_shapes` on every inferred node, in place, and drop the stale ones from the others."""
    for node_def in graph_def.node:
        node_def.attr.pop("_output_shapes", None)
        node = graph.nodes.get(node_def.name)
        # TensorFlow wants one shape for each output, and a custom op may have more than the graph uses.
        if node is None or node.operation.input_dtypes is None:
            continue
        for name in node.outputs:
            sizes = tensors[name].shape.as_list()
            dims = [{"size": -1 if size is None else size} for size in sizes or ()]
            node_def.attr["_output_shapes"].list.shape.add(dim=dims, unknown_rank=sizes is None)
