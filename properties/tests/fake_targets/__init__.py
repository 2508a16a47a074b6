"""Targets with known faults, for the tests of shapesmith itself, and the helpers that they share."""

from pathlib import Path

from shapesmith.properties.graph.graphdef import GraphDef


def graph_of(request):
    """Return the GraphDef in the file that the request names."""
    return GraphDef.FromString(Path(request["graph"]).read_bytes())


def nodes(request, op):
    """Return the nodes of this op in the request's graph, without those inside functions."""
    return [node for node in graph_of(request).node if node.op == op]


def unknown_shapes(request):
    """Return a reply that accepts the graph, and gives each output an unknown rank."""
    return {"tensors": {name: {"shape": None} for name in request["outputs"]}}
