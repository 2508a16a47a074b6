"""Convolutions, forward and transposed."""

from math import gcd, prod

from shapesmith.properties.strategies.builder import FLOATS, NUMBERS, Builder
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.defects import Site, defect, extra_axis, wrong_dim, wrong_rank
from shapesmith.properties.strategies.recipe import RecipeFamily
from shapesmith.properties.strategies.window import (
    WINDOW_DEFECTS,
    layout,
    overhang,
    too_short,
    window,
    with_spatial,
)

recipe = RecipeFamily("convolutions")


@defect("filter-overhangs")
def filter_overhangs(site: Site) -> None:
    site.reshape("filter", [overhang(site), *site["filter"].shape[1:]])


@defect("filter-channels")
def filter_channels(site: Site) -> None:
    *sizes, _, outputs = site["filter"].shape
    site.reshape("filter", [*sizes, max(site.data.shape) + 1, outputs])


@defect("groups-do-not-divide")
def groups_do_not_divide(site: Site) -> None:
    *sizes, channels, _ = site["filter"].shape
    require(channels > 1)
    site.reshape("filter", [*sizes, 1, 1])


FORWARD_DEFECTS = [
    *WINDOW_DEFECTS,
    *(with_spatial("dilations", "zero", 0), too_short("dilations")),
    *(filter_overhangs, filter_channels, extra_axis("filter"), wrong_rank("filter"), wrong_rank("input")),
]


@recipe("Conv3D", weight=8, defects=FORWARD_DEFECTS)
@recipe("Conv2D", weight=50, defects=[*FORWARD_DEFECTS, groups_do_not_divide])
def convolution(b: Builder, op: str) -> None:
    is_2d = "2D" in op
    x, order = b.operand(FLOATS, [4 if is_2d else 5]), layout(b)
    batch, spatial, channels = order.split(x.shape)
    require(channels)
    groups = b.divisor(channels) if is_2d and b.one_in(4) else 1
    if is_2d and channels > 16:
        groups = b.pick([1, channels, gcd(channels, 32)])
    outputs = groups * b.between(1, 4) if groups > 1 else b.channels(b.between(1, 4))
    w = window(b, spatial, dilated=True, explicit=is_2d)
    kernel = b.weights([*w.sizes, channels // groups, outputs], x.dtype)
    dilations = order.join(1, w.dilations, 1)
    b.add(op, [x, kernel], order.join(batch, w.output, outputs), dilations=dilations, **w.attrs(order))


@recipe("DepthwiseConv2dNative", weight=30, defects=FORWARD_DEFECTS)
def depthwise(b: Builder, op: str) -> None:
    x, order = b.operand(FLOATS, [4]), layout(b)
    batch, spatial, channels = order.split(x.shape)
    require(channels)
    multiplier = b.between(1, 3)
    w = window(b, spatial, dilated=True, explicit=True)
    kernel = b.weights([*w.sizes, channels, multiplier], x.dtype)
    shape = order.join(batch, w.output, channels * multiplier)
    b.add(op, [x, kernel], shape, dilations=order.join(1, w.dilations, 1), **w.attrs(order))


@recipe("Conv3DBackpropInputV2", weight=5, defects=[wrong_dim("input_sizes"), wrong_rank("input_sizes", 2)])
@recipe(
    "Conv2DBackpropInput",
    weight=30,
    defects=[
        wrong_dim("out_backprop", 0),
        wrong_rank("out_backprop"),
        wrong_dim("input_sizes"),
        wrong_rank("filter"),
    ],
)
def transposed_convolution(b: Builder, op: str) -> None:
    is_2d = "2D" in op
    gradient = b.operand(FLOATS, [4 if is_2d else 5], where=lambda shape: 0 not in shape[1:])
    order = layout(b)
    batch, small, outputs = order.split(gradient.shape)
    w = window(b, (12,) * len(small), dilated=True, explicit=is_2d)
    large = []
    for extent, size, stride, dilation, pads in zip(
        small, w.sizes, w.strides, w.dilations, w.pads, strict=True
    ):
        span = 1 if w.padding == "SAME" else (size - 1) * dilation + 1
        # With a stride, several input sizes give the same output size.
        large.append((extent - 1) * stride + span - sum(pads) + b.below(stride))
    require(min(large) > 0)
    channels = b.channels(b.between(1, 3))
    shape = order.join(batch, large, channels)
    sizes = b.parameter(large if b.one_in(5) else shape) if is_2d else b.parameter(shape, b.index_dtype())
    kernel = b.weights([*w.sizes, channels, outputs], gradient.dtype)
    b.add(op, [sizes, kernel, gradient], shape, dilations=order.join(1, w.dilations, 1), **w.attrs(order))


@recipe(
    "ExtractImagePatches",
    weight=5,
    defects=[
        with_spatial("strides", "zero", 0),
        too_short("ksizes"),
        too_short("rates"),
        wrong_rank("images"),
    ],
)
def image_patches(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, [4])
    w = window(b, x.shape[1:3], dilated=True)
    shape = [x.shape[0], *w.output, x.shape[3] * prod(w.sizes)]
    b.add(op, [x], shape, ksizes=[1, *w.sizes, 1], rates=[1, *w.dilations, 1], **w.attrs())
