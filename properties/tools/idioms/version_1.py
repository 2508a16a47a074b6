"""Lines for TensorFlow 1, as `tf.layers`, Slim and hand-written models used it.

Most frozen graphs have these forms.
"""

from typing import Any

import tensorflow as tf

from shapesmith.properties.tools.idioms.functions import CONTROL_FLOW, fused_batch_norm, upsampled
from shapesmith.properties.tools.idioms.lines import ANY, IMAGE, VECTOR, Arguments, Line

v1 = tf.compat.v1
nn = v1.nn


def biased(a: Arguments, x: Any) -> Any:
    return x + a.bias(x) if a.one_in(2) else nn.bias_add(x, a.bias(x))


def unfused_batch_norm(a: Arguments, x: Any) -> Any:
    scale = None if a.one_in(3) else a.bias(x)
    return nn.batch_normalization(x, a.bias(x), a.variance(x.shape[-1]), a.bias(x), scale, 1e-3)


def with_bias_and_activation(a: Arguments, x: Any) -> Any:
    """Apply a bias or a batch norm, an activation, and sometimes the Identity that a dropout leaves."""
    if a.one_in(6):
        x = nn.bias_add(x, a.bias(x))
    x = a.either(biased, biased, unfused_batch_norm, fused_batch_norm if len(x.shape) == 4 else biased)(a, x)
    x = a.either(nn.relu, nn.relu, nn.relu6)(x)
    return tf.identity(x) if a.one_in(4) else x


def conv(a: Arguments, x: Any, outputs: int | None = None) -> Any:
    return nn.conv2d(x, a.kernel(x, outputs or a.between(2, 4), a.either(1, 3)), [1] * 4, "SAME")


def depthwise(a: Arguments, x: Any, rate: int = 1) -> Any:
    return nn.depthwise_conv2d(x, a.kernel(x, 1, 3), [1] * 4, "SAME", [rate, rate])


def dense(a: Arguments, x: Any) -> Any:
    return x @ a.weights(x.shape[-1], a.units())


def convolutional(a: Arguments, x: Any) -> Any:
    x = with_bias_and_activation(a, conv(a, tf.reshape(x, [-1, *x.shape[1:]]) if a.one_in(3) else x))
    if a.one_in(2):
        x = a.either(nn.max_pool, nn.avg_pool)(x, 2, 2, a.padding())
    if a.one_in(2):
        return with_bias_and_activation(a, conv(a, x))
    return biased(a, dense(a, tf.reshape(x, [-1, x.shape[1:].num_elements()])))


def perceptron(a: Arguments, x: Any) -> Any:
    if a.one_in(2):
        x = tf.reshape(x, [-1, x.shape[1:].num_elements()])
    y = biased(a, dense(a, with_bias_and_activation(a, dense(a, x))))
    head = a.either(nn.softmax, tf.sigmoid, lambda z: tf.argmax(z, 1), lambda z: tf.identity(nn.softmax(z)))
    return head(y)


def mobile(a: Arguments, x: Any) -> Any:
    def normalized(y: Any) -> Any:
        return fused_batch_norm(a, y) if is_fused else unfused_batch_norm(a, y)

    is_fused, activation = not a.one_in(3), a.either(nn.relu6, nn.relu6, nn.relu)
    named = a.either(tf.identity, lambda y: y)
    y = activation(normalized(conv(a, named(x))))
    y = activation(normalized(depthwise(a, named(y), a.either(1, 1, 2))))
    y = named(normalized(conv(a, named(y), x.shape[-1])))
    return conv(a, named(named(y + x if a.one_in(2) else y)))


def slim_head(a: Arguments, x: Any) -> Any:
    pooled = nn.avg_pool(with_bias_and_activation(a, conv(a, x)), list(x.shape[1:3]), 1, "VALID")
    logits = (
        tf.squeeze(biased(a, conv(a, pooled)), [1, 2])
        if a.one_in(2)
        else dense(a, tf.squeeze(pooled, [1, 2]))
    )
    return tf.reshape(nn.softmax(tf.reshape(biased(a, logits), [-1, logits.shape[-1]])), tf.shape(logits))


def pyramid(a: Arguments, x: Any) -> Any:
    x = with_bias_and_activation(a, conv(a, x))
    pooled = (
        tf.reduce_mean(x, [1, 2], True) if a.one_in(2) else nn.avg_pool(x, list(x.shape[1:3]), 1, "VALID")
    )
    spread = v1.image.resize_bilinear(
        with_bias_and_activation(a, conv(a, pooled)), x.shape[1:3], align_corners=True
    )
    logits = biased(a, conv(a, tf.concat([spread, with_bias_and_activation(a, conv(a, x))], 3)))
    return tf.argmax(v1.image.resize_bilinear(logits, tf.shape(x)[1:3], align_corners=True), 3)


def fake_quantised(x: Any) -> Any:
    return v1.fake_quant_with_min_max_vars(x, tf.identity(-6.0), tf.identity(6.0))


def stack(a: Arguments, x: Any) -> Any:
    """Apply three drawn convolutional layers, which share their normalisation and their activation."""
    shifted = a.either(
        biased, fused_batch_norm, fused_batch_norm, lambda a, y: fused_batch_norm(a, biased(a, y))
    )
    activation = a.either(nn.relu, nn.relu6)
    closed = a.either(
        lambda y: y, lambda y: y, tf.identity, fake_quantised, lambda y: tf.identity(fake_quantised(y))
    )
    for _ in range(3):
        y = shifted(a, conv(a, x, x.shape[-1]) if a.one_in(2) else depthwise(a, x, a.either(1, 1, 2)))
        y = closed(y if a.one_in(3) else activation(y))
        x = a.either(
            *[lambda x, y: y] * 2,
            lambda x, y: closed(x + y),
            lambda x, y: tf.concat([x, y], 3),
            lambda x, y: a.either(nn.avg_pool, nn.max_pool)(y, 2, 1, "SAME"),
            lambda x, y: v1.image.resize_bilinear(y, [8, 8], align_corners=True),
        )(x, y)
    return x


def padded_to_size(a: Arguments, x: Any) -> Any:
    """Pad an image to a minimum size and convolve it, as segmentation models do with a photo."""
    image = tf.cast(tf.squeeze(x, [0]), tf.float32)
    height, width = (size + tf.maximum(16 - size, 0) for size in (tf.shape(image)[0], tf.shape(image)[1]))
    mean = tf.reshape([127.5] * 3, [1, 1, 3])
    image = tf.image.pad_to_bounding_box(image - mean, 0, 0, height, width) + mean
    return conv(a, (2 / 255) * tf.expand_dims(image, 0) - 1)


def segmentation_head(a: Arguments, x: Any) -> Any:
    logits = v1.image.resize_bilinear(v1.image.resize_bilinear(biased(a, conv(a, x)), [4, 4]), [9, 9], True)
    if a.one_in(2):
        return tf.identity(nn.softmax(logits))[:, : tf.shape(x)[1], : tf.shape(x)[2]]
    labels = tf.identity(tf.cast(tf.argmax(logits, 3), tf.int32))[:, :7, :7]
    return tf.squeeze(
        v1.image.resize_nearest_neighbor(tf.expand_dims(labels, 3), tf.shape(x)[1:3], True), [3]
    )


def quantization_aware(a: Arguments, x: Any) -> Any:
    def folded(y: Any) -> Any:
        is_depthwise = a.one_in(2)
        scale = a.bias(y) * v1.rsqrt(a.variance(y.shape[-1]) + 1e-3)
        kernel = a.kernel(y, 1 if is_depthwise else y.shape[-1], 3)
        kernel = fake_quantised(kernel * (tf.reshape(scale, [-1, 1]) if is_depthwise else scale))
        y = (nn.depthwise_conv2d if is_depthwise else nn.conv2d)(y, kernel, [1] * 4, "SAME")
        return fake_quantised(a.either(nn.relu6, nn.relu, tf.identity)(y + (a.bias(y) - a.bias(y) * scale)))

    y = folded(folded(x))
    return fake_quantised(y + x) if a.one_in(2) else y


def converted_from_onnx(a: Arguments, x: Any) -> Any:
    """Apply a convolution as a converter from a channels-first framework writes it.

    Such a converter transposes around each layer, and writes the padding as a Pad.
    """
    padded = tf.pad(tf.transpose(x, [0, 2, 3, 1]), [[0, 0], [1, 1], [1, 1], [0, 0]])
    return tf.transpose(biased(a, nn.conv2d(padded, a.kernel(padded, 2), [1] * 4, "VALID")), [0, 3, 1, 2])


def channels_first(a: Arguments, x: Any) -> Any:
    y = nn.conv2d(tf.transpose(nn.relu(x), [0, 3, 1, 2]), a.kernel(x, 2), [1] * 4, "SAME", data_format="NCHW")
    return with_bias_and_activation(a, tf.transpose(y, [0, 2, 3, 1]))


def speech(a: Arguments, x: Any) -> Any:
    spectrogram = tf.raw_ops.AudioSpectrogram(input=x, window_size=32, stride=16, magnitude_squared=True)
    features = tf.raw_ops.Mfcc(spectrogram=spectrogram, sample_rate=16000, dct_coefficient_count=4)
    if a.one_in(2):
        return dense(a, tf.reshape(features, [-1, features.shape[1] * 4]))
    return conv(a, tf.reshape(features, [-1, features.shape[1], 4, 1]))


def layer_norm(a: Arguments, x: Any) -> Any:
    return nn.batch_normalization(x, *nn.moments(x, [-1], keep_dims=True), a.bias(x), a.bias(x), 1e-12)


def dropout(a: Arguments, x: Any) -> Any:
    keep = v1.placeholder_with_default(1.0, [])
    return v1.div(x, keep) * tf.floor(keep + v1.random_uniform(tf.shape(x)))


def while_training(a: Arguments, x: Any) -> Any:
    """Apply a convolution and a batch norm whose `is_training` flag stays in the graph, as a cond."""
    y, scale, variance = conv(a, x), a.bias, a.variance
    parameters = scale(y), scale(y), scale(y), variance(y.shape[-1])
    return nn.relu(
        tf.cond(
            v1.placeholder_with_default(False, []),
            lambda: nn.fused_batch_norm(y, *parameters[:2])[0],
            lambda: nn.fused_batch_norm(y, *parameters, is_training=False)[0],
        )
    )


LINES = {
    **{name: line._replace(variants=2) for name, line in CONTROL_FLOW.items()},
    "convolutional": Line(IMAGE, convolutional, 16),
    "perceptron": Line(VECTOR, perceptron, 12),
    "mobile": Line(IMAGE, mobile, 12),
    "residual": Line(
        IMAGE, lambda a, x: conv(a, nn.relu(x + fused_batch_norm(a, conv(a, x, x.shape[-1])))), 5
    ),
    "stack": Line(IMAGE, stack, 30),
    "padded to size": Line("1H?W?3:uint8", padded_to_size),
    "segmentation head": Line("NHWC NH?W?C", segmentation_head, 6),
    "Slim head": Line(IMAGE, slim_head, 4),
    "pyramid pooling": Line(IMAGE, pyramid, 6),
    "quantization aware": Line(IMAGE, quantization_aware, 8),
    "converted from ONNX": Line(IMAGE, converted_from_onnx, 2),
    "channels first": Line(IMAGE, channels_first),
    "deconvolution": Line("NHWC NH?W?C", lambda a, x: with_bias_and_activation(a, upsampled(a, x))),
    "sub-pixel": Line(IMAGE, lambda a, x: biased(a, v1.depth_to_space(biased(a, conv(a, x, 4)), 2))),
    "preprocessing": Line("NHW3:uint8", lambda a, x: conv(a, (2 / 255) * tf.cast(x, tf.float32) - 1), 2),
    "speech": Line("S1", speech),
    "unfused batch norm": Line(ANY, unfused_batch_norm, 6),
    "fused batch norm": Line(IMAGE, fused_batch_norm, 2),
    "layer norm": Line(ANY, layer_norm),
    "dropout": Line(ANY, lambda a, x: dropout(a, nn.relu(x))),
    "batch norm while training": Line(IMAGE, while_training),
}
