"""What Placeholders and variables hold during a run."""

from functools import lru_cache
from math import prod

import numpy as np
import tensorflow as tf

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import NodeDef, data_inputs
from shapesmith.properties.graph.tensor import PartialShape, Shape, Value
from shapesmith.properties.oracle.internals import eager
from shapesmith.properties.oracle.kernels import attrs_of
from shapesmith.properties.oracle.static import Refused
from shapesmith.properties.oracle.truth import DATA

MOST_ELEMENTS, MOST_KEPT = 1 << 30, 1 << 12


def fed(node: NodeDef, case: Case, data: int) -> tf.Tensor:
    if data_inputs(node):
        raise Refused(f"{node.op} takes no inputs")
    dtype = tf.as_dtype(attrs_of(node)["dtype"])
    feed = case.feeds.get(node.name) or Value(_some_shape(graphdef.source_shape(node), data))
    if dtype in (tf.resource, tf.variant) or feed.size > MOST_ELEMENTS:
        raise Refused(f"{node.name} is a handle, or too large, and cannot be fed")
    if feed.values is not None:
        return eager(feed.as_array(dtype.as_numpy_dtype), dtype)
    if feed.data and not data:
        return eager(np.frombuffer(feed.data, dtype.as_numpy_dtype).reshape(feed.shape), dtype)
    return (_filled if feed.size > MOST_KEPT else _kept)(feed.shape, dtype, data)


def _filled(shape: Shape, dtype: tf.DType, data: int) -> tf.Tensor:
    if dtype == tf.string:
        # The only strings that decide a shape are those of DecodeWav.
        return tf.fill(shape, tf.audio.encode_wav(tf.zeros([7 + data, 1 + data]), 16000))
    pattern = np.array(DATA[data]) + (1 if dtype.is_integer else 0)  # An integer may be a divisor.
    filled = np.tile(pattern.astype(dtype.as_numpy_dtype), prod(shape) // len(pattern) + 1)
    return eager(filled[: prod(shape)].reshape(shape), dtype)


_kept = lru_cache(maxsize=1024)(_filled)


def _some_shape(declared: PartialShape, data: int) -> Shape:
    """For an input without a feed. What is unknown changes with the data, so that a guess is found out."""
    return (1,) * data if declared is None else tuple(1 + data if size is None else size for size in declared)
