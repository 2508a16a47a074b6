"""Targets that run graphs, and get the numbers of one layer of a model wrong."""

from functools import partial

import numpy as np

from shapesmith.properties.tests.fake_targets import nodes
from shapesmith.properties.tests.faulty import running
from shapesmith.properties.tests.faulty.miscalculating import Fault

HANDSHAKE = running.HANDSHAKE


def _flipped_in_block_13(n):
    """Flip the filter of MobileNetV2's block 13, the only one with a stride of 2 on 576 channels."""
    image, kernel = n.inputs
    return n.right(image, np.flip(kernel, 0)) if (n["strides"][1], image.shape[-1]) == (2, 576) else None


depthwise = partial(running.serve, faults=[Fault("DepthwiseConv2dNative", _flipped_in_block_13)])
affine_matmul = partial(running.serve, faults=[Fault("MatMul", lambda n: -7 * n.right() + 3)])
wrapping_gather = partial(
    running.serve, faults=[Fault("GatherV2", lambda n: n.right(n.inputs[0], n.inputs[1] % 256, n.inputs[2]))]
)
sound = running.rounded


def thousands_for_the_whole(request):
    """Return 1000 for every element if the graph has three MatMuls and only one output is asked for.

    So a whole model of three layers is wrong, while each of its layers is right.
    """
    reply, is_whole = sound(request), len(nodes(request, "MatMul")) == 3 and len(request["outputs"]) == 1
    if "results" in reply and is_whole:
        reply["results"] = {name: np.full_like(result, 1000) for name, result in reply["results"].items()}
    return reply
