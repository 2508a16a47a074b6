"""The target `answer`, with eight causes of failure that are each shared by several ops."""

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.targets.adapters import reference
from shapesmith.properties.tests.fake_targets import graph_of

HANDSHAKE = {"name": "planted", "version": "1"}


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
