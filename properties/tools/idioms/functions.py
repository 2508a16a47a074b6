"""Lines for TensorFlow 2: `tf.nn`, `tf.image`, `tf.signal`, indexing, sizes from Shape, and control flow."""

from typing import Any

import tensorflow as tf

from shapesmith.properties.tools.idioms.lines import ANY, IMAGE, SEQUENCE, VECTOR, Arguments, Line

nn, image, signal = tf.nn, tf.image, tf.signal
OPEN_IMAGE = "NHWC NH?W?C"


def fused_batch_norm(a: Arguments, x: Any) -> Any:
    parameters = a.bias(x), a.bias(x), a.bias(x), a.variance(x.shape[-1])
    return tf.compat.v1.nn.fused_batch_norm(x, *parameters, a.either(1e-3, 1e-5), is_training=False)[0]


def convolved(a: Arguments, x: Any) -> Any:
    y = nn.conv2d(x, a.kernel(x), a.stride(), a.padding())
    y = fused_batch_norm(a, y) if a.one_in(2) else nn.bias_add(y, a.bias(y))
    return a.either(nn.relu, nn.relu6, nn.leaky_relu, nn.silu)(y)


def channels_first(a: Arguments, x: Any) -> Any:
    """Apply a convolution, a bias, a Relu and a pool in NCHW, as Keras writes them on a GPU."""
    y = nn.conv2d(x, a.weights(3, 3, x.shape[1], 2), 1, a.padding(), "NCHW")
    y = nn.relu(nn.bias_add(y, a.weights(2), "NCHW"))
    return nn.max_pool2d(y, 2, 2, "VALID", "NCHW")


def upsampled(a: Arguments, x: Any) -> Any:
    """Apply a transposed convolution whose output shape is computed from the Shape of `x`."""
    shape, stride, channels = tf.shape(x), a.either(2, 2, 4), a.between(1, 3)
    sizes = tf.stack([shape[0], shape[1] * stride, shape[2] * stride, channels])
    return nn.conv2d_transpose(x, a.weights(3, 3, channels, x.shape[-1]), sizes, stride)


def instance_norm(a: Arguments, x: Any) -> Any:
    return nn.batch_normalization(x, *nn.moments(x, [1, 2], keepdims=True), a.bias(x), a.bias(x), 1e-5)


def channel_shuffle(a: Arguments, x: Any) -> Any:
    _, height, width, channels = x.shape
    split = tf.reshape(x, [-1, height, width, 2, channels // 2])
    return tf.reshape(tf.transpose(split, [0, 1, 2, 4, 3]), [-1, height, width, channels])


def attention(a: Arguments, x: Any) -> Any:
    def heads(y: Any) -> Any:
        return tf.transpose(
            tf.reshape(y @ a.weights(x.shape[-1], 4), [tf.shape(x)[0], -1, 2, 2]), [0, 2, 1, 3]
        )

    scores = tf.matmul(heads(x), heads(x), transpose_b=True) / tf.sqrt(2.0)
    if a.one_in(2):
        scores += (1 - tf.linalg.band_part(tf.ones(tf.shape(scores)[2:]), -1, 0)) * -1e4
    return tf.reshape(tf.transpose(nn.softmax(scores) @ heads(x), [0, 2, 1, 3]), [tf.shape(x)[0], -1, 4])


def rotary(a: Arguments, x: Any) -> Any:
    angles = tf.cast(tf.range(tf.shape(x)[1]), tf.float32)[:, None] * a.bias(x)
    first, second = tf.split(x, 2, -1)
    return x * tf.cos(angles) + tf.concat([-second, first], -1) * tf.sin(angles)


def heads(a: Arguments, x: Any) -> Any:
    maps = [nn.conv2d(x, a.kernel(x, 4, 1), stride, "SAME") for stride in range(1, a.between(4, 7))]
    return tf.concat([tf.reshape(y, [tf.shape(x)[0], -1, 4]) for y in maps], 1)


def detections(a: Arguments, x: Any) -> Any:
    centres, sizes = tf.sigmoid(x[:, :2]), tf.exp(x[:, 2:4]) / 2
    boxes = tf.concat([centres - sizes, centres + sizes], -1)
    return tf.gather(boxes, image.non_max_suppression(boxes, tf.reduce_max(x[:, 4:], -1), 5))


def log_mel(a: Arguments, x: Any) -> Any:
    spectrum = tf.abs(signal.stft(x, 32, 16))
    return tf.math.log(tf.tensordot(spectrum, a.weights(17, 8), 1) + 1e-6)


def looped(a: Arguments, x: Any, body: Any) -> Any:
    """Apply `body(i, y)` to `x` in a while loop with a drawn condition.

    Each condition ends the loop within a few iterations, whatever the data.
    """
    condition = a.either(
        lambda i, y: i < tf.shape(x)[-1],
        lambda i, y: tf.not_equal(i, 2),
        lambda i, y: tf.greater_equal(2, i),
        lambda i, y: tf.logical_and(i < 3, tf.reduce_max(y) > -1e9),
        lambda i, y: tf.logical_not(tf.reduce_all(i > tf.zeros_like(y, tf.int32) + 1)),
    )
    return tf.while_loop(condition, lambda i, y: (i + 1, body(i, y)), [0, x])[1]


def branched(a: Arguments, x: Any) -> Any:
    """Apply a `tf.cond` whose predicate depends on the data of `x`, or on its shape."""
    return tf.cond(a.either(tf.reduce_sum(x) > 0, tf.shape(x)[0] > 1), lambda: tf.tanh(x), lambda: x * 2)


def decoded(a: Arguments, x: Any) -> Any:
    """Append steps to a sequence in a loop until it has ten, as a decoder does.

    The sequence grows in every iteration whatever its sizes, so the loop ends.
    """

    def iteration(y: Any) -> Any:
        return [tf.concat([y, tf.tanh(tf.reduce_sum(y, 1, keepdims=True))], 1)]

    invariants = [tf.TensorShape([x.shape[0], None, x.shape[2]])]
    return tf.while_loop(lambda y: tf.shape(y)[1] < 10, iteration, [x], invariants)


CONTROL_FLOW = {
    "cond": Line(ANY, branched),
    "while_loop": Line(ANY, lambda a, x: looped(a, x, lambda i, y: tf.tanh(y) + x), 8),
    "loop in a loop": Line(
        VECTOR, lambda a, x: looped(a, x, lambda i, y: looped(a, y, lambda j, z: z * 0.5))
    ),
    "cond in a loop": Line(VECTOR, lambda a, x: looped(a, x, lambda i, y: branched(a, y))),
    "loop in a cond": Line(
        VECTOR, lambda a, x: tf.cond(tf.size(x) > 1, lambda: looped(a, x, lambda i, y: y + x), lambda: -x)
    ),
    "cond in a cond": Line(VECTOR, lambda a, x: tf.cond(tf.size(x) > 2, lambda: branched(a, x), lambda: -x)),
    "decoding loop": Line(SEQUENCE, decoded, 2),
    "map_fn": Line(SEQUENCE, lambda a, x: tf.map_fn(nn.softmax, x), 2),
    "scan": Line(SEQUENCE, lambda a, x: tf.scan(lambda total, row: total * 0.5 + row, x), 2),
}
LINES = {
    **CONTROL_FLOW,
    "conv2d": Line(IMAGE, convolved, 8),
    "conv2d reflected": Line(
        IMAGE, lambda a, x: convolved(a, tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT"))
    ),
    "conv2d channels first": Line("NCHW", channels_first),
    "conv1d": Line("NHC", lambda a, x: nn.conv1d(x, a.kernel(x), a.stride(), a.padding())),
    "atrous_conv2d": Line(
        OPEN_IMAGE, lambda a, x: nn.atrous_conv2d(x, a.kernel(x, 2, 3), a.either(2, 6), "SAME")
    ),
    "conv2d_transpose": Line(OPEN_IMAGE, upsampled, 4),
    "separable_conv2d": Line(
        IMAGE, lambda a, x: nn.separable_conv2d(x, a.kernel(x, 1), a.kernel(x, 2, 1), [1] * 4, a.padding())
    ),
    "pool": Line(IMAGE, lambda a, x: nn.pool(x, [2, 2], a.either("AVG", "MAX"), dilations=[2, 2]), 2),
    "depth_to_space": Line(
        IMAGE, lambda a, x: nn.depth_to_space(nn.conv2d(x, a.kernel(x, 4), 1, "SAME"), 2), 2
    ),
    "space_to_depth": Line("N88C", lambda a, x: convolved(a, nn.space_to_depth(x, 2)), 2),
    "local_response_normalization": Line(
        IMAGE, lambda a, x: nn.max_pool2d(nn.lrn(nn.relu(x), 2), 3, 2, "VALID"), 2
    ),
    "instance norm": Line(IMAGE, instance_norm),
    "l2_normalize": Line(ANY, lambda a, x: nn.l2_normalize(x, -1)),
    "gelu": Line(ANY, lambda a, x: nn.gelu(x, a.one_in(2)), 4),
    "crelu": Line(ANY, lambda a, x: nn.crelu(x)),
    "softmax": Line(f"{IMAGE} {SEQUENCE}", lambda a, x: nn.softmax(x, 1), 2),
    "top_k": Line("NG", lambda a, x: nn.top_k(nn.softmax(x), 3), 2),
    "embedding_lookup": Line(
        "NT:int32", lambda a, x: tf.reduce_mean(nn.embedding_lookup(a.weights(9, 4), x), 1)
    ),
    "attention": Line(f"{SEQUENCE} NT?C", attention, 4),
    "rotary embedding": Line("NTG NT?G", rotary, 2),
    "channel shuffle": Line("NHWG", channel_shuffle),
    "heads of a detector": Line(IMAGE, heads, 2),
    "detections": Line("T6", detections, 2),
    "resize": Line(
        OPEN_IMAGE, lambda a, x: image.resize(x, [a.either(5, 224), 6], a.either("bilinear", "area"))
    ),
    "resize by a factor": Line(
        OPEN_IMAGE, lambda a, x: image.resize(x, tf.shape(x)[1:3] * 2, a.either("bilinear", "nearest")), 4
    ),
    "resize one image": Line("HW3:uint8 H?W?3", lambda a, x: image.resize(x, [6, 5]) / 255, 2),
    "resize_with_pad": Line(IMAGE, lambda a, x: image.resize_with_pad(x, 10, 12), 2),
    "resize_with_crop_or_pad": Line(OPEN_IMAGE, lambda a, x: image.resize_with_crop_or_pad(x, 6, 10), 2),
    "central_crop": Line(OPEN_IMAGE, lambda a, x: image.central_crop(x, 0.5), 2),
    "convert_image_dtype": Line("NHW3:uint8", lambda a, x: image.convert_image_dtype(x, tf.float32) - 0.5, 2),
    "per_image_standardization": Line(IMAGE, lambda a, x: image.per_image_standardization(x), 2),
    "rgb_to_grayscale": Line("NHW3", lambda a, x: image.rgb_to_grayscale(x), 2),
    "grayscale_to_rgb": Line("NHW1", lambda a, x: image.grayscale_to_rgb(x), 2),
    "rot90": Line(IMAGE, lambda a, x: tf.transpose(image.flip_left_right(x), [0, 2, 1, 3]), 2),
    "sobel_edges": Line(IMAGE, lambda a, x: image.sobel_edges(x), 2),
    "extract_patches": Line(
        IMAGE, lambda a, x: image.extract_patches(x, [1, 4, 4, 1], [1, 4, 4, 1], [1] * 4, a.padding()), 2
    ),
    "frame": Line("NS NS?", lambda a, x: signal.frame(x, 16, a.either(4, 6), a.one_in(2))),
    "log mel": Line("NS NS?", log_mel, 2),
    "overlap_and_add": Line("NT8", lambda a, x: signal.overlap_and_add(x, 4), 2),
    "irfft": Line("NT8", lambda a, x: signal.irfft(signal.rfft(x)), 2),
    "last step": Line(SEQUENCE, lambda a, x: x[:, a.either(0, -1)] @ a.weights(x.shape[-1], 2)),
    "every other pixel": Line(IMAGE, lambda a, x: tf.concat([x[:, ::2, ::2], x[:, ::2, ::-2]], -1), 2),
    "swap channels": Line("NHW3", lambda a, x: x[..., ::-1] - [103.939, 116.779, 123.68], 2),
    "outer product": Line(VECTOR, lambda a, x, y: x[:, :, None] * y[:, None], 2),
    "boolean_mask": Line(VECTOR, lambda a, x: tf.boolean_mask(x, x[:, 0] > 0), 2),
    "gather the largest": Line(SEQUENCE, lambda a, x: tf.gather(x, tf.argmax(x, -1), batch_dims=2), 2),
    "one_hot": Line(SEQUENCE, lambda a, x: tf.one_hot(tf.argmax(nn.softmax(x), -1), x.shape[-1]), 2),
    "sequence_mask": Line("N:int32", lambda a, x: tf.sequence_mask(x, a.units(), tf.float32), 2),
    "where": Line(ANY, lambda a, x: tf.where(x > 0, x, tf.zeros_like(x))),
    "repeat": Line(SEQUENCE, lambda a, x: tf.repeat(x, 2, 1), 2),
    "unstack": Line("NHC", lambda a, x: tf.stack(tf.unstack(x, axis=1)[::-1], -1), 2),
    "flatten": Line(f"{IMAGE} NT?C", lambda a, x: tf.reshape(x, [tf.shape(x)[0], -1])),
    "class token": Line(
        SEQUENCE,
        lambda a, x: tf.concat([tf.tile(a.weights(1, 1, x.shape[-1]), [tf.shape(x)[0], 1, 1]), x], 1),
    ),
    "tensordot": Line(f"{SEQUENCE} {IMAGE}", lambda a, x: tf.tensordot(x, a.weights(x.shape[-1], 3), 1)),
    "norm": Line(ANY, lambda a, x: x / tf.norm(x, axis=-1, keepdims=True)),
    "reduce_logsumexp": Line(ANY, lambda a, x: tf.reduce_logsumexp(x, -1), 2),
    "reduce_std": Line(ANY, lambda a, x: tf.math.reduce_std(x, -1), 2),
    "clip_by_value": Line(ANY, lambda a, x: tf.round(tf.clip_by_value(x * 255, 0, 255))),
}
