"""The values that Placeholders and variables hold during an execution."""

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

MOST_ELEMENTS, MOST_CACHED = 1 << 30, 1 << 12


def input_tensor(node: NodeDef, case: Case, pattern: int) -> tf.Tensor:
    """Return the tensor for a Placeholder or a variable: the case's own numbers, or else made-up numbers.

    `pattern` chooses the made-up numbers, as an index into `truth.DATA`. A feed's `values` are always used,
    and its `data` only with pattern 0. Raises Refused if the node cannot be fed.
    """
    if data_inputs(node):
        raise Refused(f"{node.op} takes no inputs")
    dtype = tf.as_dtype(attrs_of(node)["dtype"])
    feed = case.feeds.get(node.name) or Value(_made_up_shape(graphdef.source_shape(node), pattern))
    if dtype in (tf.resource, tf.variant) or feed.size > MOST_ELEMENTS:
        raise Refused(f"{node.name} is a handle, or too large, and cannot be fed")
    if feed.values is not None:
        return eager(feed.as_array(dtype.as_numpy_dtype), dtype)
    if feed.data and not pattern:
        return eager(np.frombuffer(feed.data, dtype.as_numpy_dtype).reshape(feed.shape), dtype)
    fill = _filled if feed.size > MOST_CACHED else _filled_cached
    return fill(feed.shape, dtype, pattern)


def _filled(shape: Shape, dtype: tf.DType, pattern: int) -> tf.Tensor:
    if dtype == tf.string:
        # The only strings that decide a shape are those of DecodeWav.
        return tf.fill(shape, tf.audio.encode_wav(tf.zeros([7 + pattern, 1 + pattern]), 16000))
    values = np.array(DATA[pattern]) + (1 if dtype.is_integer else 0)  # An integer may be a divisor.
    filled = np.tile(values.astype(dtype.as_numpy_dtype), prod(shape) // len(values) + 1)
    return eager(filled[: prod(shape)].reshape(shape), dtype)


_filled_cached = lru_cache(maxsize=1024)(_filled)


def _made_up_shape(declared: PartialShape, pattern: int) -> Shape:
    """Return a concrete shape that fits the `declared` one, for an input that has no feed.

    An unknown dim becomes `pattern + 1`, and an unknown rank becomes `pattern`. They thus differ between
    executions, so that an importer that guesses them is found out.
    """
    return (
        (1,) * pattern
        if declared is None
        else tuple(1 + pattern if size is None else size for size in declared)
    )
