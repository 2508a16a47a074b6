"""Pairs of faults in one op. The target `first` has one fault of each pair, and `both` has both.

A first fault shows on the op's plainest graphs, where a search ends up. A second one needs something more.
Both make the same dim too large by one, so that only the graph tells them apart.
`PLANTED_OPS`, if set, names the ops that get their second fault.
"""

import os
from pathlib import Path

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.targets.adapters import reference

HANDSHAKE = {"name": "planted", "version": "1"}


class Node:
    def __init__(self, node_def, graph_def, tensors):
        self.node_def, self.tensors = node_def, tensors
        self.nodes = {node.name: node for node in graph_def.node}

    def __getitem__(self, name):
        return registry.setting(self.node_def, name)

    def shape(self, place):
        return self.tensors[graphdef.data_inputs(self.node_def)[place]]["shape"] or []

    def values(self, place):
        source = graphdef.producer(graphdef.data_inputs(self.node_def)[place])
        return graphdef.const_values(self.nodes[source]) or []

    @property
    def same_and_strided(self):
        return self["padding"] == "SAME" and max(self["strides"]) > 1


PAIRS = {
    "MaxPool": (lambda n: max(n["ksize"]) == 1, lambda n: n.same_and_strided),
    "AvgPool": (lambda n: max(n["ksize"]) == 1, lambda n: n["data_format"] == "NCHW"),
    "Conv2D": (lambda n: n.shape(1)[:2] == [1, 1], lambda n: n.same_and_strided),
    "DepthwiseConv2dNative": (lambda n: n.shape(1)[:2] == [1, 1], lambda n: max(n["dilations"]) > 1),
    "Mean": (lambda n: len(n.shape(0)) == 2, lambda n: n["keep_dims"]),
    "ConcatV2": (lambda n: n["N"] == 2 and n.values(2) == [0], lambda n: n["N"] > 2),
    "MatMul": (lambda n: n.shape(0)[:1] == [1], lambda n: n["transpose_b"]),
    "Reshape": (lambda n: len(n.values(1)) == 1, lambda n: -1 in n.values(1)),
    "StridedSlice": (lambda n: len(n.shape(0)) == 1, lambda n: n["ellipsis_mask"]),
    "Pad": (lambda n: len(n.shape(0)) == 1, lambda n: n["Tpaddings"] == "int64"),
    "Pack": (lambda n: n["axis"] == 0, lambda n: n["axis"] < 0),
    "Transpose": (lambda n: len(n.shape(0)) == 1, lambda n: len(n.shape(0)) == 4),
}


def _answer_with_pairs(request, with_second):
    reply = reference.answer(request)
    graph_def = graphdef.GraphDef.FromString(Path(request["graph"]).read_bytes())
    tensors = reply.get("tensors", {})
    for node_def in graph_def.node if tensors else ():
        if node_def.op in PAIRS:
            node, (first, second) = Node(node_def, graph_def, tensors), PAIRS[node_def.op]
            shape = tensors[f"{node_def.name}:0"]["shape"]
            if (
                shape
                and shape[-1] is not None
                and (first(node) or (node_def.op in with_second and second(node)))
            ):
                shape[-1] += 1
    return reply


def first(request):
    return _answer_with_pairs(request, ())


def both(request):
    return _answer_with_pairs(request, os.environ.get("PLANTED_OPS", ",".join(PAIRS)).split(","))
