"""Targets with known faults, for the tests of shapesmith itself, and the helpers that they share.

A target is `py:shapesmith.properties.tests.fake_targets.MODULE:FUNCTION`. All targets of a module share its
HANDSHAKE, so add a new target to the module whose handshake fits:

    simple               Shapes only, of any op. One simple fault each. The first place to look.
    planted              Shapes only, of any op. Many faults at once, to test groups and baselines.
    numpy_importer       Executes five ops, quickly. Wrong numbers, malformed results, crashes and flakiness.
    saved_model_targets  Executes any op on TensorFlow, takes SavedModels, and keeps state.
    builds               Writes a target with the faults and the handshake that a test chooses, for the gate.
    many_bugs            Declares sixteen ops with a bug in each, to test budgets and workers.
    nested               Reports coverage, to test the feedback of `fuzz`.
    optioned             Takes `--option`.

The package `faulty` has the planted faults that measure how much a check catches.
"""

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
