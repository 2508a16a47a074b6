"""A target with eight causes of failure, each shared by several ops: `py:…causes:answer`."""

from pathlib import Path

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.targets.adapters import reference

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
    """With the same words as the last."""
    if node.op in ("Sigmoid", "Square", "Exp") and any(name.startswith("^") for name in node.input):
        return {"error": "out of range"}
    return None


# Each with its ops, and whether a trained model could meet it.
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
    reply = reference.answer(request)
    graph_def = graphdef.GraphDef.FromString(Path(request["graph"]).read_bytes())
    for node in graph_def.node if "tensors" in reply else ():
        for cause in causes if f"{node.name}:0" in reply["tensors"] else ():
            if refusal := cause(node, reply["tensors"][f"{node.name}:0"]):
                return refusal
    return reply
