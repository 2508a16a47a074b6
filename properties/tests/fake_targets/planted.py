"""Targets with many faults in their shapes at once.

`first` has one fault in each of twelve ops, and `both` adds a second fault to each of those ops.
`answer` has eight causes of failure, which a report should sort into groups.
"""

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


# Eight causes of failure, each shared by several ops


def drops_kept_dims(node, result):
    if graphdef.attr(node, "keep_dims") and result["shape"]:
        result["shape"] = result["shape"][1:]


def rounds_same_up(node, result):
    is_strided = max(graphdef.attr(node, "strides") or [1]) > 1
    if graphdef.attr(node, "padding") == "SAME" and is_strided and result["shape"]:
        result["shape"] = [size and size + (axis == 2) for axis, size in enumerate(result["shape"])]


def compares_to_integers(node, result):
    if node.op in ("Less", "Greater", "Equal"):
        result["dtype"] = "int32"


def fills_empty_tensors(node, result):
    if node.op in ("Relu", "Tanh", "Softmax") and result["shape"]:
        result["shape"] = [1 if size == 0 else size for size in result["shape"]]


def loses_high_axes(node, result):
    if node.op in ("Abs", "Neg", "Cumsum") and len(result["shape"] or ()) > 5:
        result["shape"] = result["shape"][:5]


def refuses_channels_first(node, result):
    if node.op in ("BiasAdd", "MaxPool", "AvgPool") and registry.setting(node, "data_format") == "NCHW":
        context = f"While converting '{node.name}' ({node.op}) of shape {result['shape']}:"
        return {"rejected": f"{context}\nthe layout pass found no channels at axis {len(node.name)}"}
    return None


def crashes_on_negative_axes(node, result):
    if node.op in ("Pack", "Unpack") and graphdef.attr(node, "axis", 0) < 0:
        return {"error": "out of range"}
    return None


def crashes_on_control_inputs(node, result):
    """Crash with the same message as `crashes_on_negative_axes`, though the cause is another."""
    if node.op in ("Sigmoid", "Square", "Exp") and any(name.startswith("^") for name in node.input):
        return {"error": "out of range"}
    return None


# Each cause of failure, with its ops and whether a trained model could trigger it. A cause takes a node and
# its first output. It changes that output, or returns a reply that replaces the whole answer.
CAUSES = {
    drops_kept_dims: ("Mean Sum Max", True),
    rounds_same_up: ("Conv2D DepthwiseConv2dNative MaxPool AvgPool", True),
    compares_to_integers: ("Less Greater Equal", True),
    refuses_channels_first: ("BiasAdd MaxPool AvgPool", True),
    crashes_on_negative_axes: ("Pack Unpack", True),
    crashes_on_control_inputs: ("Sigmoid Square Exp", False),
    fills_empty_tensors: ("Relu Tanh Softmax", False),
    loses_high_axes: ("Abs Neg Cumsum", False),
}


def answer(request, causes=CAUSES):
    """Answer as the reference does, but with these `causes` of failure."""
    reply = reference.answer(request)
    tensors = reply.get("tensors", {})
    for node in graph_of(request).node:
        if f"{node.name}:0" in tensors:
            for cause in causes:
                if refusal := cause(node, tensors[f"{node.name}:0"]):
                    return refusal
    return reply
