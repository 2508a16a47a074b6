"""Pooling"""

from shapesmith.reference.layout import Windowed, channels_last, given_padding, in_layout, per_axis, slide_all
from shapesmith.reference.ops.rule import rule
from shapesmith.reference.shapes import Dims, Ints, with_rank
from shapesmith.reference.tensor import Tensor, vector


@rule("MaxPool AvgPool MaxPool3D AvgPool3D MaxPoolWithArgmax")
def pool(
    x: Tensor,
    *,
    ksize: Dims,
    strides: Dims,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "NHWC",
) -> Windowed:
    """The window slides along every axis, the channels included."""
    layout = data_format.removesuffix("_VECT_C")  # that layout has a fifth dim, which no window touches
    dims = with_rank(x.shape, len(layout) + (layout != data_format))
    windows = per_axis("ksize", ksize, layout)
    given = list(given_padding(padding, explicit_paddings, layout))
    for axis in 0, -1:
        if windows[axis] == 1:
            given[axis] = None  # batch and channels may be empty, which VALID would refuse
    sizes = channels_last(dims[: len(layout)], layout)
    places, pads = slide_all(sizes, windows, per_axis("strides", strides, layout), given)
    return Windowed(in_layout(places, layout) + dims[len(layout) :], pads[1:-1])


@rule("MaxPoolV2")
def pool_v2(x: Tensor, ksize: Tensor, strides: Tensor, *, padding: str, data_format: str) -> Windowed:
    """As MaxPool, with the window and the strides as inputs."""
    return pool(
        x, ksize=vector(ksize, 4), strides=vector(strides, 4), padding=padding, data_format=data_format
    )
