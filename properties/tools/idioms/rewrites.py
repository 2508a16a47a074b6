"""Lines for the patterns that tf2onnx, TFLite, OpenVINO and OpenCV rewrite, each in its barest form.

A check applies every kind of mutation to each of these idioms.
"""

from collections.abc import Callable
from math import inf, pi, sqrt
from typing import Any

import tensorflow as tf

from shapesmith.properties.tools.idioms.functions import fused_batch_norm
from shapesmith.properties.tools.idioms.lines import ANY, IMAGE, SEQUENCE, VECTOR, Arguments, Line
from shapesmith.properties.tools.idioms.version_1 import biased, conv, dense, depthwise

v1 = tf.compat.v1
nn = v1.nn
MARGIN = [[0, 0], [1, 1], [1, 1], [0, 0]]


def pattern(layout: str, write: Callable[..., Any]) -> Line:
    """Return a Line that traces `write` twice. If `layout` has an `N`, the batch is unknown in one trace."""
    return Line(layout, write, 2)


def with_bias(a: Arguments, x: Any) -> Any:
    return nn.bias_add(x, a.bias(x))


def deconvolved(a: Arguments, x: Any) -> Any:
    batch, height, width, channels = x.shape
    return nn.conv2d_transpose(x, a.weights(3, 3, 2, channels), [batch, 2 * height, 2 * width, 2], 2)


def squares(x: Any) -> Any:
    return tf.reduce_sum(tf.square(x), -1, keepdims=True)


def layer_norm(a: Arguments, x: Any) -> Any:
    mean = tf.reduce_mean(x, [-1], keepdims=True)
    scale = v1.rsqrt(tf.reduce_mean(tf.square(x - mean), [-1], keepdims=True) + 1e-6)
    product = a.either(lambda: (x - mean) * scale * a.bias(x), lambda: scale * a.bias(x) * (x - mean))
    return product() + a.bias(x)


def space_to_depth(a: Arguments, x: Any) -> Any:
    return tf.concat([x[:, row::2, column::2] for row in (0, 1) for column in (0, 1)], -1)


def depth_to_space(a: Arguments, x: Any) -> Any:
    _, height, width, channels = x.shape
    blocks = tf.transpose(tf.reshape(x, [-1, height, width, 2, 2, channels // 4]), [0, 1, 3, 2, 4, 5])
    return tf.reshape(blocks, [-1, 2 * height, 2 * width, channels // 4])


def upsampled_by_a_product(a: Arguments, x: Any) -> Any:
    _, height, width, channels = x.shape
    spread = tf.reshape(x, [-1, height, 1, width, 1, channels]) * tf.ones([1, 1, 2, 1, 2, 1])
    return tf.reshape(spread, [-1, 2 * height, 2 * width, channels])


def dropped_out(a: Arguments, x: Any) -> Any:
    return x * 2.0 * tf.cast(v1.random_uniform(tf.shape(x)) >= 0.5, tf.float32)


def noisy(a: Arguments, x: Any) -> Any:
    shape = a.either(tf.shape(x), x.shape[-1:])
    noise = a.either(lambda: v1.random_uniform(shape, -1.0, 2.0), lambda: v1.random_normal(shape, 0.5, 2.0))
    return x + noise()


def in_channels_first(a: Arguments, x: Any, write: Callable[[Any], Any]) -> Any:
    return tf.transpose(write(tf.transpose(x, [0, 2, 3, 1])), [0, 3, 1, 2])


LAYERS = {
    "dense": pattern(VECTOR, dense),
    "dense of one unit": pattern(VECTOR, lambda a, x: x @ a.weights(x.shape[-1], 1)),
    "dense with a bias": pattern(VECTOR, lambda a, x: with_bias(a, dense(a, x))),
    "dense on a sequence": pattern(SEQUENCE, dense),
    "convolution of one filter": pattern(IMAGE, lambda a, x: conv(a, x, 1)),
    "convolution with a bias": pattern(IMAGE, lambda a, x: with_bias(a, conv(a, x))),
    "depthwise convolution": pattern(
        IMAGE, lambda a, x: nn.depthwise_conv2d(x, a.kernel(x, 2, 3), [1] * 4, "SAME")
    ),
    "transposed convolution": Line("2HWC", deconvolved, 1),
}
LINES = {
    **LAYERS,
    "dense and activation": pattern(VECTOR, lambda a, x: nn.relu(with_bias(a, dense(a, x)))),
    "general product": pattern(VECTOR, lambda a, x: 0.5 * (y := dense(a, x)) + 2.0 * a.bias(y)),
    "product of a transpose": pattern(VECTOR, lambda a, x, y: tf.transpose(x) @ y),
    "dense between reshapes": pattern(
        SEQUENCE,
        lambda a, x: biased(
            a, tf.reshape(y := dense(a, tf.reshape(x, [-1, x.shape[-1]])), [-1, x.shape[1], y.shape[-1]])
        ),
    ),
    "convolution and activation": pattern(IMAGE, lambda a, x: nn.relu(with_bias(a, conv(a, x)))),
    "convolution and batch norm": pattern(IMAGE, lambda a, x: nn.relu6(fused_batch_norm(a, depthwise(a, x)))),
    "padded convolution": pattern(
        IMAGE, lambda a, x: nn.relu(with_bias(a, nn.conv2d(tf.pad(x, MARGIN), a.kernel(x, 2, 3), 1, "VALID")))
    ),
    "padded pool": pattern(
        IMAGE, lambda a, x: a.either(nn.max_pool, nn.avg_pool)(tf.pad(x, MARGIN), 3, 2, "VALID")
    ),
    "dilated convolution": pattern(
        IMAGE, lambda a, x: with_bias(a, nn.atrous_conv2d(x, a.kernel(x, 2, 3), 2, "SAME"))
    ),
    "convolution in one dimension": pattern(
        "NHC", lambda a, x: with_bias(a, nn.conv1d(x, a.kernel(x), 1, "SAME"))
    ),
    "between transposes": pattern(
        "NCHW", lambda a, x: in_channels_first(a, x, lambda y: nn.relu(y + a.bias(y)))
    ),
    "padded between transposes": pattern(
        "NCHW",
        lambda a, x: in_channels_first(
            a, x, lambda y: nn.conv2d(tf.pad(y, MARGIN), a.kernel(y, 2, 3), 1, "VALID")
        ),
    ),
    "transpose without a permutation": pattern(
        SEQUENCE, lambda a, x: tf.transpose(x, (rank := tf.raw_ops.Rank(input=x)) - 1 - tf.range(rank))
    ),
    "global pool": pattern(IMAGE, lambda a, x: tf.reduce_mean(conv(a, x), [1, 2], keepdims=True)),
    "L2 norm": pattern(SEQUENCE, lambda a, x: x * v1.rsqrt(squares(x))),
    "L2 norm by division": pattern(SEQUENCE, lambda a, x: x / tf.sqrt(tf.maximum(squares(x), 1e-12))),
    "layer norm": Line(SEQUENCE, layer_norm, 4),
    "squared difference": pattern(SEQUENCE, lambda a, x, y: tf.pow(x - y, 2.0)),
    "log of a softmax": pattern(SEQUENCE, lambda a, x: tf.math.log(nn.softmax(x))),
    "largest of a softmax": pattern(VECTOR, lambda a, x: tf.argmax(nn.softmax(x), -1)),
    "masked softmax": pattern(VECTOR, lambda a, x, y: nn.softmax(tf.where(y < 5, x, -inf))),
    "thresholded relu": pattern(IMAGE, lambda a, x: x * tf.cast(x > 0.5, tf.float32)),
    "space to depth": pattern("N88C", space_to_depth),
    "depth to space": pattern("NDDG", depth_to_space),
    "upsampling by a product": pattern("NDDC", upsampled_by_a_product),
    "spread over an image": pattern(VECTOR, lambda a, x: x[..., None, None] * a.weights(2, 2)),
    "split and joined": pattern("NTG", lambda a, x: tf.concat(tf.split(x, 2, -1), -1)),
    "identity matrix": Line("T?C", lambda a, x: tf.eye(tf.shape(x)[0], a.either(None, 3)), 4),
    "magnitude of a spectrum": pattern(SEQUENCE, lambda a, x: tf.abs(tf.signal.rfft2d(x))),
    "dropout": pattern(VECTOR, dropped_out),
    "noise": Line(VECTOR, noisy, 6),
    "flatten by the batch": pattern(IMAGE, lambda a, x: tf.reshape(x, tf.stack([tf.shape(x)[0], -1]))),
    "quantised product": pattern(
        VECTOR,
        lambda a, x: dense(
            a, tf.raw_ops.QuantizeAndDequantizeV2(input=x, input_min=-6.0, input_max=6.0, range_given=True)
        ),
    ),
    "leaky relu": Line(ANY, lambda a, x: tf.maximum(0.2 * (y := biased(a, x)), y)),
    "prelu": Line(
        IMAGE, lambda a, x: conv(a, nn.relu(y := biased(a, conv(a, x))) + a.bias(y) * (y - abs(y)) * 0.5)
    ),
    "prelu of two relus": Line(ANY, lambda a, x: nn.relu(x) + -a.bias(x) * nn.relu(-x)),
    "relu6": Line(ANY, lambda a, x: tf.maximum(tf.minimum(nn.relu(x), 6.0), 0.0)),
    "swish": Line(ANY, lambda a, x: x * tf.sigmoid(x)),
    "hard swish": Line(ANY, lambda a, x: x * nn.relu6(x + 3) * (1 / 6)),
    "hard sigmoid": Line(ANY, lambda a, x: tf.clip_by_value(0.2 * x + 0.5, 0, 1)),
    "mish": Line(ANY, lambda a, x: x * tf.tanh(tf.math.log(1 + tf.exp(x)))),
    "gelu": Line(ANY, lambda a, x: x * (0.5 * (1 + v1.erf(x / sqrt(2))))),
    "gelu by tanh": Line(ANY, lambda a, x: x * (0.5 * (1 + tf.tanh(sqrt(2 / pi) * (x + 0.044715 * x**3))))),
    "softmax": Line(
        ANY, lambda a, x: (e := tf.exp(x - tf.reduce_max(x, -1, True))) / tf.reduce_sum(e, -1, True)
    ),
    "flatten": Line(IMAGE, lambda a, x: tf.reshape(x, tf.stack([-1, tf.reduce_prod(tf.shape(x)[1:])]))),
}
