"""A target whose fault needs five conditions in a row. It reports each condition that is met as coverage."""

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.graphdef import producer
from shapesmith.properties.targets.adapters import reference
from shapesmith.properties.tests.fake_targets import graph_of

CHAIN = "Abs", "Tanh", "Neg", "Sigmoid", "Relu", "Tanh"
OPS = [*sorted(set(CHAIN)), "AddV2", "Mul", "Softmax", "Square", "Transpose", "Reshape", "Exp", "Elu"]
HANDSHAKE = {"name": "nested", "version": "1", "ops": OPS, "without": ["invalid"]}


def answer(request):
    """Crash on a graph that holds all of `CHAIN`. Otherwise report how far along the chain the graph gets."""
    nodes, met = graph_of(request).node, []
    ends = {node.name for node in nodes if node.op == CHAIN[0]}
    for op in CHAIN[1:]:
        ends = {n.name for n in nodes if n.op == op and ends & {*map(producer, graphdef.data_inputs(n))}}
        if ends:
            met.append(f"then {op}, as number {len(met) + 1}")
    if ends:
        return {"error": "all five conditions are met"}
    return reference.answer(request) | {"coverage": met}


def at_rank_two(request):
    """Answer like `answer`, but the fourth condition also needs a matrix, which the smallest graphs lack."""
    reply = answer(request)
    if any(len(tensor["shape"] or ()) == 2 for tensor in request["inputs"].values()):
        return reply
    met = reply.get("coverage", [f"then {op}, as number {at}" for at, op in enumerate(CHAIN[1:], 1)])
    return reference.answer(request) | {"coverage": met[:3]}
