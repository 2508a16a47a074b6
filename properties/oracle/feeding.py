"""What Placeholders and variables hold during a run."""

from math import prod

import numpy as np
import tensorflow as tf

from shapesmith.properties.model import graphdef
from shapesmith.properties.model.case import Case, Feed
from shapesmith.properties.model.graphdef import NodeDef, data_inputs
from shapesmith.properties.oracle.truth import DATA


def fed(node: NodeDef, case: Case, data: int) -> tf.Tensor:
    if data_inputs(node):
        raise ValueError(f"{node.op} takes no inputs")
    if node.op != "Placeholder" and "shape" not in node.attr:
        raise ValueError(f"{node.name} lacks the attribute shape")
    dtype = tf.as_dtype(node.attr["dtype"].type if "dtype" in node.attr else None)
    feed = case.feeds.get(node.name) or Feed(_some_shape(graphdef.source_shape(node), data))
    if feed.values is not None:
        return tf.constant(np.array(feed.values, dtype.as_numpy_dtype).reshape(feed.shape))
    if dtype == tf.string:
        # The only strings that decide a shape are those of DecodeWav.
        return tf.fill(feed.shape, tf.audio.encode_wav(tf.zeros([7 + data, 1 + data]), 16000))
    pattern = np.array(DATA[data]) + (1 if dtype.is_integer else 0)  # An integer may be a divisor.
    filled = np.resize(pattern, prod(feed.shape)).reshape(feed.shape)
    return tf.constant(filled.astype(dtype.as_numpy_dtype), dtype)


def _some_shape(declared: graphdef.PartialShape, data: int) -> graphdef.Shape:
    """For an input without a feed. What is unknown changes with the data, so that a guess is found out."""
    return (1,) * data if declared is None else tuple(1 + data if size is None else size for size in declared)
