"""A target that runs graphs, and gets the numbers of one layer of a Keras model wrong."""

from functools import partial

import numpy as np

from shapesmith.properties.tests.faulty import running
from shapesmith.properties.tests.faulty.miscalculating import Fault

HANDSHAKE = running.HANDSHAKE


def _flipped_in_block_13(n):
    """In MobileNetV2, only that block has a stride of 2 on 576 channels."""
    image, kernel = n.inputs
    return n.right(image, np.flip(kernel, 0)) if (n["strides"][1], image.shape[-1]) == (2, 576) else None


depthwise = partial(running._serve, faults=[Fault("DepthwiseConv2dNative", _flipped_in_block_13)])
