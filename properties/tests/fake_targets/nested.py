"""A target whose fault lies behind five conditions in a row. It reports each one that a graph meets."""

from pathlib import Path

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.graphdef import GraphDef, producer
from shapesmith.properties.targets.adapters import reference

CHAIN = "Abs", "Tanh", "Neg", "Sigmoid", "Relu", "Tanh"
OPS = [*sorted(set(CHAIN)), "AddV2", "Mul", "Softmax", "Square", "Transpose", "Reshape", "Exp", "Elu"]
HANDSHAKE = {"name": "nested", "version": "1", "ops": OPS, "without": ["invalid"]}


def answer(request):
    nodes, met = GraphDef.FromString(Path(request["graph"]).read_bytes()).node, []
    ends = {node.name for node in nodes if node.op == CHAIN[0]}
    for op in CHAIN[1:]:
        ends = {n.name for n in nodes if n.op == op and ends & {*map(producer, graphdef.data_inputs(n))}}
        met += [f"then {op}, as number {len(met) + 1}"] * bool(ends)
    if ends:
        return {"error": "all five conditions are met"}
    return reference.answer(request) | {"coverage": met}


def at_rank_two(request):
    """The same fault, but its fourth condition also needs a matrix, which the smallest graphs lack."""
    reply = answer(request)
    if any(len(tensor["shape"] or ()) == 2 for tensor in request["inputs"].values()):
        return reply
    met = reply.get("coverage", [f"then {op}, as number {at}" for at, op in enumerate(CHAIN[1:], 1)])
    return reference.answer(request) | {"coverage": met[:3]}
