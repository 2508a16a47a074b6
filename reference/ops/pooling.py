"""Pooling"""

from shapesmith.reference.domain.dims import at_least
from shapesmith.reference.domain.labels import must
from shapesmith.reference.domain.layout import (
    Windowed,
    channels_last,
    given_padding,
    in_layout,
    per_axis,
    slide_all,
)
from shapesmith.reference.domain.shapes import Dims, Ints, splice, with_rank
from shapesmith.reference.domain.tensor import Tensor, vector
from shapesmith.reference.ops.rule import rule


@rule("MaxPool", "x[1, 5, 6, 2], ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding='VALID'")
@rule(
    "MaxPool3D AvgPool3D", "x[1, 4, 5, 6, 2], ksize=[1, 2, 2, 2, 1], strides=[1, 2, 2, 2, 1], padding='SAME'"
)
def pool(
    x: Tensor,
    *,
    ksize: Dims,
    strides: Dims,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "NHWC",
) -> Windowed:
    """`output[i] = places(input[i], ksize[i])` on every axis, the channels included."""
    layout = data_format.removesuffix("_VECT_C")  # that layout has a fifth dim, which no window touches
    dims = with_rank(x.shape, len(layout) if layout == data_format else len(layout) + 1)
    must(dims[len(layout) :] in ((), (4,), (32,)), "size.in-range", dims, "end in 4 or 32")
    windows = per_axis(ksize, layout)
    given = list(given_padding(padding, explicit_paddings, layout))
    for axis in 0, -1:
        if windows[axis] == 1:
            given[axis] = None  # batch and channels may be empty, which VALID would refuse
    sizes = channels_last(dims[: len(layout)], layout)
    places, pads = slide_all(sizes, windows, per_axis(strides, layout), given)
    return Windowed(in_layout(places, layout) + dims[len(layout) :], pads[1:-1])


@rule("AvgPool", "x[1, 5, 6, 2], ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding='VALID'")
def average_pool(
    x: Tensor, *, ksize: Ints, strides: Dims, padding: str, data_format: str = "NHWC"
) -> Windowed:
    """`[N, *size, C] -> [N, *places(size, ksize), C]`. The stride along the channels is ignored."""
    strides = splice(strides, data_format.index("C"), 1) if len(strides) == 4 else strides
    return pool(x, ksize=ksize, strides=strides, padding=padding, data_format=data_format)


@rule("MaxPoolWithArgmax", "x[1, 5, 6, 2], ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding='VALID'")
def pool_with_argmax(x: Tensor, *, ksize: Ints, strides: Ints, padding: str) -> Windowed:
    """As MaxPool, for both outputs. The input must have at least one channel."""
    at_least(1, with_rank(x.shape, 4)[-1])
    return pool(x, ksize=ksize, strides=strides, padding=padding)


@rule("MaxPoolV2", "x[1, 5, 6, 2], [1, 2, 2, 1], [1, 2, 2, 1], padding='VALID'")
def pool_v2(x: Tensor, ksize: Tensor, strides: Tensor, *, padding: str, data_format: str) -> Windowed:
    """As MaxPool, with the window and the strides as inputs."""
    return pool(
        x, ksize=vector(ksize, 4), strides=vector(strides, 4), padding=padding, data_format=data_format
    )
