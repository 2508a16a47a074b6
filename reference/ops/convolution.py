"""Convolutions"""

from collections.abc import Sequence

from shapesmith.reference.domain.dims import Dim, at_least, divide, product, same
from shapesmith.reference.domain.layout import (
    Given,
    Windowed,
    channels_last,
    dilate,
    given_padding,
    in_layout,
    per_spatial_axis,
    slide_all,
)
from shapesmith.reference.domain.shapes import Dims, Ints, Shape, merge, with_rank
from shapesmith.reference.domain.tensor import Tensor, vector
from shapesmith.reference.ops.rule import rule


def _geometry(
    windows: Sequence[Dim], strides: Ints, dilations: Ints, padding: str, explicit: Ints, layout: str
) -> tuple[Dims, Dims, tuple[Given, ...]]:
    """The dilated window, the stride and the given padding of each spatial axis."""
    return (
        tuple(map(dilate, windows, per_spatial_axis("dilations", dilations, layout))),
        per_spatial_axis("strides", strides, layout),
        given_padding(padding, explicit, layout)[1:-1],
    )


@rule("Conv2D Conv3D")
def convolution(
    x: Tensor,
    filter: Tensor,
    *,
    strides: Ints,
    dilations: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str = "NHWC",
) -> Windowed:
    """The filter is [window..., in, out]. A multiple of `in` channels is convolved in groups."""
    batch, *sizes, channels = channels_last(with_rank(x.shape, len(data_format)), data_format)
    *windows, filter_in, filter_out = with_rank(filter.shape, len(data_format))
    if len(windows) == 3:  # only Conv2D takes an empty window
        at_least(1, *windows)
    groups = divide(channels, filter_in)
    if groups != 1:
        divide(filter_out, groups)
    geometry = _geometry(windows, strides, dilations, padding, explicit_paddings, data_format)
    places, pads = slide_all(sizes, *geometry)
    return Windowed(in_layout((batch, *places, filter_out), data_format), pads)


@rule("DepthwiseConv2dNative")
def depthwise(
    x: Tensor,
    filter: Tensor,
    *,
    strides: Ints,
    dilations: Ints,
    padding: str,
    explicit_paddings: Ints,
    data_format: str,
) -> Windowed:
    """The filter is [height, width, in, multiplier], and gives `in * multiplier` channels."""
    batch, *sizes, channels = channels_last(with_rank(x.shape, 4), data_format)
    *windows, filter_in, multiplier = with_rank(filter.shape, 4)
    geometry = _geometry(windows, strides, dilations, padding, explicit_paddings, data_format)
    places, pads = slide_all(sizes, *geometry)
    return Windowed(in_layout((batch, *places, same(channels, filter_in) * multiplier), data_format), pads)


@rule("Conv2DBackpropInput Conv3DBackpropInputV2")
def transposed_convolution(
    input_sizes: Tensor,
    filter: Tensor,
    gradient: Tensor,
    *,
    strides: Ints,
    dilations: Ints,
    padding: str,
    explicit_paddings: Ints = (),
    data_format: str,
) -> Windowed:
    """`input_sizes`, whose convolution must give the gradient. In 2D it may be just height and width."""
    rank = len(data_format)
    batch, *places, channels = channels_last(with_rank(gradient.shape, rank), data_format)
    *windows, filter_in, filter_out = with_rank(filter.shape, rank)
    same(channels, filter_out)
    if rank == 4 and input_sizes.shape.known == (2,):
        sizes, depth = list(vector(input_sizes)), filter_in
    else:
        stated_batch, *sizes, depth = channels_last(vector(input_sizes, rank), data_format)
        batch = same(batch, stated_batch)
    at_least(0, *sizes)
    geometry = _geometry(windows, strides, dilations, padding, explicit_paddings, data_format)
    expected, pads = slide_all(sizes, *geometry, overhang=True)
    merge(Shape(expected), Shape(tuple(places)))
    return Windowed(in_layout((batch, *sizes, depth), data_format), pads)


@rule("ExtractImagePatches")
def image_patches(images: Tensor, *, ksizes: Ints, strides: Ints, rates: Ints, padding: str) -> Windowed:
    """One patch for each place of the window, flattened into the channels."""
    batch, *sizes, channels = with_rank(images.shape, 4)
    windows = per_spatial_axis("ksizes", ksizes, "NHWC")
    places, pads = slide_all(sizes, *_geometry(windows, strides, rates, padding, (), "NHWC"), overhang=True)
    return Windowed((batch, *places, channels * product(windows)), pads)
