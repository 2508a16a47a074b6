"""Targets that give many findings. `answer` has sixteen bugs, one in each of its ops.

`--option wait=0.1` makes `answer` wait that many seconds before each reply.
"""

import hashlib
import time
from pathlib import Path

from shapesmith.properties.graph import graphdef
from shapesmith.properties.targets.adapters import reference
from shapesmith.properties.tests.fake_targets import graph_of


def has(name, value):
    return lambda node, shape: graphdef.attr(node, name) == value


def has_rank(*ranks):
    return lambda node, shape: len(shape) in ranks


def has_dim(size):
    return lambda node, shape: size in shape


BUGS = {
    "AddV2": has_dim(None),
    "AvgPool": has("padding", "SAME"),
    "BiasAdd": has("data_format", "NCHW"),
    "ConcatV2": has("N", 3),
    "Conv2D": has("padding", "SAME"),
    "DepthwiseConv2dNative": has("padding", "VALID"),
    "ExpandDims": has_rank(3, 4),
    "MatMul": has("transpose_a", True),
    "MaxPool": has("padding", "VALID"),
    "Mean": has("keep_dims", True),
    "Pack": has("N", 2),
    "Pad": has_rank(2, 3),
    "Reshape": has_rank(1),
    "Softmax": has_rank(2),
    "Sum": has("keep_dims", False),
    "Transpose": has_rank(3),
}
HANDSHAKE = {"name": "many-bugs", "version": "1", "ops": list(BUGS), "options": {"wait": "0"}}


def answer(request):
    time.sleep(float(request["options"]["wait"]))
    reply = reference.answer(request)
    if "tensors" not in reply:
        return reply
    for node in graph_of(request).node:
        result = reply["tensors"].get(f"{node.name}:0", {"shape": None})
        if node.op in BUGS and result["shape"] is not None and BUGS[node.op](node, result["shape"]):
            result["shape"] = [*result["shape"], 1]
    return reply


def answer_in_new_words(request):
    """Refuse every valid graph that has inputs, and no two graphs with the same error message."""
    if "tensors" not in (reply := reference.answer(request)) or not request["inputs"]:
        return reply
    digest = hashlib.sha256(Path(request["graph"]).read_bytes()).digest()
    return {"rejected": f"no rule for {''.join(chr(ord('a') + byte % 26) for byte in digest[:8])}"}
