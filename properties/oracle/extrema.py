"""The maximum of a group that holds only -inf, and the minimum of a group that holds only inf.

Some CPU kernels start from the most extreme finite number, and return that number. Their documentation gives
the infinity, and for a pool so does XLA. An importer may follow either.
"""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.oracle import kernels
from shapesmith.properties.oracle.internals import eager, elements_of

# The infinity that each of these kernels may lose. Max, SegmentMax and MaxPool3D lose none.
LOST_INFINITY = {
    "MaxPool": -np.inf,
    "MaxPoolV2": -np.inf,
    "UnsortedSegmentMax": -np.inf,
    "UnsortedSegmentMin": np.inf,
}


def as_documented(node: NodeDef, operands: Sequence[tf.Tensor], result: tf.Tensor) -> tf.Tensor | None:
    """Return a max or min op's `result` as TensorFlow documents it, or None if the kernel agrees with that.

    For a window or a segment that holds only -inf (inf for a minimum), some CPU kernels give the most extreme
    finite number. The documented result is the infinity.
    """
    if node.op not in LOST_INFINITY or not result.dtype.is_floating:
        return None
    infinity, data, computed = LOST_INFINITY[node.op], elements_of(operands[0]), elements_of(result)
    if not (data == infinity).any():
        return None
    # To find the groups that hold only the infinity, execute the kernel with a finite mark in its place.
    # An empty segment does not get the mark, and its finite result is documented.
    mark = np.sign(infinity)
    marked = eager(np.asarray(np.where(data == infinity, mark, 0), data.dtype), result.dtype)
    (groups,) = kernels.run(node, [marked, *operands[1:]])
    is_lost = (elements_of(groups) == mark) & (computed != infinity)
    if not is_lost.any():
        return None
    restored = computed.copy()
    restored[is_lost] = infinity
    return eager(restored, result.dtype)
