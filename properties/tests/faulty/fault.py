"""Plants one fault in the reference's import or shape inference."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec

from shapesmith.properties.graph.graphdef import GraphDef, NodeDef, producer
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.tests.support.sketch import Term
from shapesmith.properties.verdicts.trial import Verdict
from shapesmith.reference import GraphError, import_graph, infer
from shapesmith.reference.errors import Undetermined


@dataclass(frozen=True)
class Fault:
    """A fault in the space-separated `ops`. `example` is a smallest graph on which it gets `verdict`.

    At each node of `ops`, `misread` may change the NodeDef before it is imported, and `mistake` may return
    wrong outputs for the node's Site. The node stays right if `mistake` returns None, or asks for a rank or
    values that are unknown.
    """

    verdict: Verdict
    ops: str
    example: Term
    mistake: Callable[["Site"], object] = lambda site: None
    misread: Callable[[NodeDef], None] = lambda node_def: None


@dataclass
class Site:
    """What a mistake sees of a node and its inputs. `memory` is shared by all nodes of one graph."""

    node_def: NodeDef
    node_defs: dict[str, NodeDef]
    attrs: dict
    inputs: tuple
    rule: Callable
    memory: dict

    def right(self, *inputs, **attrs):
        """Return what the reference's rule gives, with other inputs or attributes if any are passed."""
        return self.rule(*(inputs or self.inputs), **attrs)

    def dims(self, place=0):
        return self.inputs[place].dims

    def values(self, place):
        """Return the elements of the input at `place`. Raises Undetermined unless all of them are known."""
        items = self.inputs[place].array.ravel().tolist()
        if not all(isinstance(item, int | float) for item in items):
            raise Undetermined
        return items

    def source(self, place=0):
        """Return the NodeDef that produces the input at `place`."""
        return self.node_defs[producer(self.node_def.input[place])]

    def follows(self, *ops):
        """True if the chain `ops` leads to this node, with each op as the first input of the next."""
        node = self.node_def
        return all(
            node.input and (node := self.node_defs[producer(node.input[0])]).op == op for op in ops[::-1]
        )


def answer(graph: bytes, fault: Fault | None = None) -> Answer:
    """Return the reference's answer for a serialized graph, with `fault` planted if one is given."""
    graph_def = GraphDef.FromString(graph)
    node_defs, memory = {node.name: node for node in graph_def.node}, {}
    affected = [node for node in graph_def.node if fault and node.op in fault.ops.split()]
    for node_def in affected:
        fault.misread(node_def)
    try:
        imported = import_graph(graph_def)
        for node_def in affected:
            _plant_mistake(imported.nodes[node_def.name], fault.mistake, node_defs, memory)
        tensors = infer(imported)
    except GraphError as error:
        return Answer("rejected", message=str(error))
    shapes = {name: tensor.shape.as_list() for name, tensor in tensors.items()}
    return Answer(
        "tensors",
        {name: Tensor(None if s is None else tuple(s), tensors[name].dtype) for name, s in shapes.items()},
    )


def serve(fault: Fault, request: dict) -> dict:
    """Reply to a request of the protocol as the reference with this fault."""
    reply = answer(Path(request["graph"]).read_bytes(), fault)
    is_rejected = reply.kind == "rejected"
    return {"rejected": reply.message} if is_rejected else {"tensors": msgspec.to_builtins(reply.tensors)}


def _plant_mistake(node, mistake, node_defs, memory):
    """Replace an imported node's shape rule with one that tries `mistake` first."""
    sound, constant = node.operation, node.constant

    def rule(*inputs, **attrs):
        return constant or sound.rule.shape(*inputs, **sound.shape_keywords | attrs)

    def faulty_rule(*inputs, **call):
        right, outputs = partial(rule, **call), None
        with suppress(Undetermined):
            outputs = mistake(Site(node_defs[node.name], node_defs, sound.attributes, inputs, right, memory))
        # The right elements would not fit a wrong shape.
        node.operation.rule.value = sound.rule.value if outputs is None else None
        return right(*inputs) if outputs is None else outputs

    node.constant = None
    node.operation = replace(sound, rule=replace(sound.rule, shape=faulty_rule), shape_keywords={})
