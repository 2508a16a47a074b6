"""Pairs of faults in one op. The target `first` has the first fault of each pair, and `both` has both."""

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.targets.adapters import reference
from shapesmith.properties.tests.fake_targets import graph_of

HANDSHAKE = {"name": "planted", "version": "1"}


class Node:
    """What a fault's condition sees of a node. `node[name]` is an attribute, and `place` counts inputs."""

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


# The conditions of each op's two faults. The first fault shows on the op's plainest graphs, where a reduction
# ends up, and the second needs something more. Both make the last dim too large by one, so that only the
# graph tells them apart.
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
    if not (tensors := reply.get("tensors")):
        return reply
    graph_def = graph_of(request)
    for node_def in graph_def.node:
        if node_def.op in PAIRS:
            node, (shows_first, shows_second) = Node(node_def, graph_def, tensors), PAIRS[node_def.op]
            shape = tensors[f"{node_def.name}:0"]["shape"]
            has_last_dim = shape and shape[-1] is not None
            if has_last_dim and (shows_first(node) or (with_second and shows_second(node))):
                shape[-1] += 1
    return reply


def first(request):
    return _answer_with_pairs(request, with_second=False)


def both(request):
    return _answer_with_pairs(request, with_second=True)
