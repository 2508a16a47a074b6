"""Lines for the patterns that coremltools, MNN and Grappler rewrite, beyond those in `rewrites`."""

from typing import Any

import tensorflow as tf
import tf_keras

from shapesmith.properties.tools.idioms.functions import fused_batch_norm
from shapesmith.properties.tools.idioms.lines import ANY, IMAGE, SEQUENCE, VECTOR, Arguments, Line
from shapesmith.properties.tools.idioms.rewrites import MARGIN, deconvolved, pattern, with_bias
from shapesmith.properties.tools.idioms.version_1 import conv, dense

v1 = tf.compat.v1
nn = v1.nn


def instance_norm(a: Arguments, x: Any) -> Any:
    mean, variance = nn.moments(x, [1, 2], keep_dims=True)
    return nn.batch_normalization(x, mean, variance, a.bias(x), a.bias(x), 1e-5)


def reflected(a: Arguments, x: Any) -> Any:
    """Pad axis 1 at both ends by concatenating slices of `x`."""
    return tf.concat([x[:, 1:2], x, a.either(x[:, -2:-1], x[:, -1:])], 1)


def interleaved(a: Arguments, x: Any, y: Any) -> Any:
    _, steps, channels = x.shape
    halves = tf.reshape(tf.concat([x, y], -1), [-1, steps, 2, channels])
    return tf.reshape(tf.transpose(halves, [0, 1, 3, 2]), [-1, steps, 2 * channels])


def attended(a: Arguments, x: Any, y: Any) -> Any:
    return nn.softmax(tf.matmul(x, y, transpose_b=True) * 0.5) @ y


def reshaped_twice(a: Arguments, x: Any) -> Any:
    return tf.reshape(tf.reshape(x, [-1, x.shape[-1]]), [-1, x.shape[-1], x.shape[1]])


LINES = {
    # coremltools and MNN
    "two reshapes": pattern(SEQUENCE, reshaped_twice),
    "two transposes": pattern(IMAGE, lambda a, x: tf.transpose(tf.transpose(x, [0, 3, 1, 2]), [0, 2, 3, 1])),
    "two paddings": pattern(
        IMAGE, lambda a, x: tf.pad(tf.pad(x, MARGIN), MARGIN, a.either("CONSTANT", "REFLECT"))
    ),
    "two casts": pattern(
        VECTOR, lambda a, x: tf.cast(tf.cast(x, a.either(tf.int32, tf.float16)), tf.float32)
    ),
    "reflection": Line(f"{VECTOR} {SEQUENCE} {IMAGE}", reflected),
    "interleaving": pattern(SEQUENCE, interleaved),
    "stacked and split": pattern(VECTOR, lambda a, x, y: tf.split(tf.stack([x, y], 1), 2, 1)),
    "mean of a sum": pattern(SEQUENCE, lambda a, x: tf.reduce_sum(x, -1, a.one_in(2)) * (1 / x.shape[-1])),
    "instance norm": pattern(IMAGE, instance_norm),
    "scale and shift": pattern(IMAGE, lambda a, x: x * a.bias(x) + a.bias(x)),
    "lookup by a product": pattern("NT:int32", lambda a, x: tf.one_hot(x, 5) @ a.weights(5, 3)),
    "product with a transpose": pattern(SEQUENCE, lambda a, x, y: x @ tf.transpose(y, [0, 2, 1])),
    "product of unlike ranks": Line(
        "2DD 1DD", lambda a, x, y: tf_keras.backend.batch_dot(x[:, 0], y, (1, 1)), 2
    ),
    "weights before the data": pattern(
        VECTOR, lambda a, x: a.weights(3, x.shape[-1]) @ tf.transpose(x) + a.weights(3, 1)
    ),
    "attention": pattern(SEQUENCE, attended),
    "transposed convolution and batch norm": Line(
        "2HWC", lambda a, x: nn.relu(fused_batch_norm(a, with_bias(a, deconvolved(a, x)))), 1
    ),
    "residual sum": pattern(IMAGE, lambda a, x, y: nn.relu(x + y)),
    "convolution and leaky relu": pattern(IMAGE, lambda a, x: nn.leaky_relu(with_bias(a, conv(a, x)), 0.125)),
    "dense and leaky relu": pattern(VECTOR, lambda a, x: nn.leaky_relu(with_bias(a, dense(a, x)), 0.125)),
    "choice by a constant": pattern(VECTOR, lambda a, x, y: tf.where([a.one_in(2)] * x.shape[-1], x, y)),
    "reduced between transposes": pattern(
        IMAGE, lambda a, x: tf.transpose(tf.reduce_max(tf.transpose(x, [0, 3, 1, 2]), 2, True), [0, 2, 3, 1])
    ),
    # Grappler
    "neutral elements": Line(ANY, lambda a, x: (x * 1.0 + 0.0) / 1.0 - tf.zeros(x.shape[-1:])),
    "common factor": pattern(VECTOR, lambda a, x, y: x * y + x * a.bias(x) + y),
    "sum with a negation": pattern(VECTOR, lambda a, x, y: x + -y),
    "negated comparison": pattern(VECTOR, lambda a, x, y: tf.where(~(x > y), x, y)),
    "logarithm of one more": pattern(VECTOR, lambda a, x: tf.math.log(1 + x * x)),
    "power": Line(ANY, lambda a, x: tf.pow(x, a.either(0.5, -1.0, 3.0, -0.5))),
    "largest of a monotonic op": pattern(
        SEQUENCE, lambda a, x: a.either(tf.reduce_max, tf.argmax)(-tf.tanh(x), 1)
    ),
    "slice of a stack": pattern(VECTOR, lambda a, x, y: tf.stack([x, y, x], 1)[:, a.below(2)]),
}
