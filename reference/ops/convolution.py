"""Convolutions"""

from collections.abc import Sequence

from shapesmith.reference.domain.dims import Dim, at_least, divide, product, same
from shapesmith.reference.domain.labels import must
from shapesmith.reference.domain.layout import (
    GivenPadding,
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
) -> tuple[Dims, Dims, tuple[GivenPadding, ...]]:
    """Check a convolution's attributes, and return the dilated window, stride and padding by spatial axis.

    `explicit` is the attribute `explicit_paddings`. A padding is a pair (before, after), or None for SAME.
    """
    return (
        tuple(map(dilate, windows, per_spatial_axis(dilations, layout))),
        per_spatial_axis(strides, layout),
        given_padding(padding, explicit, layout)[1:-1],
    )


@rule("Conv2D", "x[1, 7, 5, 4], x[3, 3, 2, 6], strides=[1, 2, 2, 1], padding='VALID'")
@rule("Conv3D", "x[1, 4, 5, 5, 2], x[2, 3, 3, 2, 4], strides=[1, 1, 2, 2, 1], padding='SAME'")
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
    """`[N, *size, C], [*window, in, out] -> [N, *places(size, window), out]`

    `C` is `groups * in`, and `out` is a multiple of `groups`.
    """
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


@rule(
    "_FusedConv2D",
    "x[1, 7, 5, 2], x[3, 3, 2, 6], x[6], num_args=1, fused_ops=['BiasAdd'], strides=[1, 1, 1, 1], "
    "padding='SAME'",
)
def fused_convolution(
    x: Tensor,
    filter: Tensor,
    *args: Tensor,
    strides: Ints,
    dilations: Ints,
    padding: str,
    explicit_paddings: Ints,
    data_format: str,
    filter_format: str,
) -> Windowed:
    """As Conv2D, with the filter's dims in the order of `filter_format`. The fused ops keep the shape."""
    must(filter_format in ("HWIO", "OIHW"), "attr.valid", filter_format, "be HWIO or OIHW")
    if filter_format == "OIHW":
        filter_out, filter_in, *windows = with_rank(filter.shape, 4)
        filter = Tensor(filter.dtype, Shape((*windows, filter_in, filter_out)))
    return convolution(
        x,
        filter,
        strides=strides,
        dilations=dilations,
        padding=padding,
        explicit_paddings=explicit_paddings,
        data_format=data_format,
    )


@rule("DepthwiseConv2dNative", "x[1, 7, 5, 2], x[3, 3, 2, 3], strides=[1, 2, 2, 1], padding='VALID'")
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
    """`[N, *size, C], [*window, C, multiplier] -> [N, *places(size, window), C * multiplier]`"""
    batch, *sizes, channels = channels_last(with_rank(x.shape, 4), data_format)
    *windows, filter_in, multiplier = with_rank(filter.shape, 4)
    geometry = _geometry(windows, strides, dilations, padding, explicit_paddings, data_format)
    places, pads = slide_all(sizes, *geometry)
    return Windowed(in_layout((batch, *places, same(channels, filter_in) * multiplier), data_format), pads)


@rule(
    "Conv2DBackpropInput", "[1, 6, 5, 2], x[3, 3, 2, 4], x[1, 3, 3, 4], strides=[1, 2, 2, 1], padding='SAME'"
)
@rule(
    "Conv3DBackpropInputV2",
    "[1, 2, 6, 5, 2], x[1, 3, 3, 2, 4], x[1, 2, 2, 2, 4], strides=[1, 1, 2, 2, 1], padding='VALID'",
)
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
    """`[*input_sizes]`. Convolving that shape with the filter must give the shape of `out_backprop`.

    In 2D, `input_sizes` may be just height and width. The result is then `[N, height, width, filter[2]]`.
    """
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


@rule(
    "ExtractImagePatches",
    "x[1, 5, 5, 2], ksizes=[1, 2, 3, 1], strides=[1, 1, 1, 1], rates=[1, 2, 1, 1], padding='VALID'",
)
def image_patches(images: Tensor, *, ksizes: Ints, strides: Ints, rates: Ints, padding: str) -> Windowed:
    """`[N, *size, C] -> [N, *places(size, ksizes), ksizes[1] * ksizes[2] * C]`. `rates` are the dilations."""
    batch, *sizes, channels = with_rank(images.shape, 4)
    windows = per_spatial_axis(ksizes, "NHWC")
    places, pads = slide_all(sizes, *_geometry(windows, strides, rates, padding, (), "NHWC"), overhang=True)
    return Windowed((batch, *places, channels * product(windows)), pads)


@rule("Dilation2D", "x[1, 5, 5, 2], x[2, 3, 2], strides=[1, 1, 1, 1], rates=[1, 2, 1, 1], padding='VALID'")
def dilation(x: Tensor, filter: Tensor, *, strides: Ints, rates: Ints, padding: str) -> Windowed:
    """`[N, *size, C], [*window, C] -> [N, *places(size, window), C]`. `rates` are the dilations."""
    batch, *sizes, channels = with_rank(x.shape, 4)
    *windows, depth = with_rank(filter.shape, 3)
    places, pads = slide_all(sizes, *_geometry(windows, strides, rates, padding, (), "NHWC"), overhang=True)
    return Windowed((batch, *places, same(channels, depth)), pads)
