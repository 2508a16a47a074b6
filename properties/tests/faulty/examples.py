"""What the tables of faults share: families of ops, and builders of small example graphs."""

from shapesmith.properties.tests.support.sketch import c, op, x

BATCH_NORMS = "FusedBatchNorm FusedBatchNormV3"
BINARY = "Add AddV2 Sub Mul RealDiv Maximum SquaredDifference"
ONES = (1, 1, 1, 1)


def convolution(image, kernel, name="Conv2D", **attrs):
    image = x(image) if isinstance(image, list) else image
    return op(name, image, x(kernel), **{"strides": ONES, "padding": "VALID"} | attrs)


def depthwise(image, kernel, **attrs):
    return convolution(image, kernel, "DepthwiseConv2dNative", **attrs)


def transposed(sizes, gradient):
    return op("Conv2DBackpropInput", c(sizes), x(ONES), x(gradient), strides=ONES, padding="VALID")


def max_pool(image, ksize, strides=ONES, **attrs):
    return op("MaxPool", x(image), ksize=ksize, strides=strides, **{"padding": "VALID"} | attrs)


def batch_norm(image, scale):
    channels = [x(image[-1:]) for _ in range(3)]
    return op("FusedBatchNorm", x(image), x(scale), *channels, is_training=False)


def sliced(tensor, begin, end, strides=None, **masks):
    return op("StridedSlice", tensor, c(begin), c(end), c(strides or [1] * len(begin)), **masks)


def concat(*shapes, axis=0, **attrs):
    return op("ConcatV2", *map(x, shapes), c(axis), **attrs)
