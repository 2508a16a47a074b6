"""Poolings."""

from shapesmith.properties.strategies.builder import FLOATS, Builder
from shapesmith.properties.strategies.defects import Site, defect, wrong_dim, wrong_rank
from shapesmith.properties.strategies.recipe import RecipeFamily
from shapesmith.properties.strategies.window import (
    WINDOW_DEFECTS,
    layout,
    overhang,
    too_short,
    window,
    with_spatial,
)

recipe = RecipeFamily("pooling")


@defect("window-overhangs")
def window_overhangs(site: Site) -> None:
    with_spatial("ksize", "", overhang(site)).apply(site)


@defect("image-rank")
def image_rank(site: Site) -> None:
    wrong_rank(site.signature.inputs[0].name).apply(site)


POOL_DEFECTS = [*WINDOW_DEFECTS, too_short("ksize"), window_overhangs, image_rank]


@recipe("AvgPool3D MaxPool3D", weight=5, defects=POOL_DEFECTS)
@recipe("AvgPool MaxPool", weight=30, defects=POOL_DEFECTS)
def pool(b: Builder, op: str) -> None:
    x = b.operand(["float32"], [5]) if "3D" in op else b.operand(FLOATS, [4])
    order = layout(b)
    batch, spatial, channels = order.split(x.shape)
    if op == "MaxPool" and all(spatial) and b.one_in(8):
        # Pool across the channels. Kernels do so only with the stride equal to the window, and no spatial
        # window.
        size = b.pick([size for size in range(1, channels + 1) if channels % size == 0])
        steps = order.join(1, [1, 1], size)
        attrs = {"strides": steps, "padding": b.pick(["VALID", "SAME"]), "data_format": order.name(4)}
        b.add(op, [x], order.join(batch, spatial, channels // size), ksize=steps, **attrs)
    else:
        w = window(b, spatial, explicit=op == "MaxPool")
        b.add(
            op, [x], order.join(batch, w.output, channels), ksize=order.join(1, w.sizes, 1), **w.attrs(order)
        )


@recipe("MaxPoolV2", weight=5, defects=[wrong_dim("ksize"), wrong_dim("strides"), image_rank])
def pool_v2(b: Builder, op: str) -> None:
    x, order = b.operand(FLOATS, [4]), layout(b)
    batch, spatial, channels = order.split(x.shape)
    w = window(b, spatial)
    attrs = w.attrs(order)
    geometry = [b.parameter(order.join(1, w.sizes, 1)), b.parameter(attrs.pop("strides"))]
    b.add(op, [x, *geometry], order.join(batch, w.output, channels), **attrs)


@recipe("MaxPoolWithArgmax", weight=4, defects=POOL_DEFECTS)
def pool_with_argmax(b: Builder, op: str) -> None:
    x = b.operand(FLOATS, [4], where=all)
    w = window(b, x.shape[1:3])
    shape = [x.shape[0], *w.output, x.shape[3]]
    b.add_many(op, [x], [shape, shape], ksize=[1, *w.sizes, 1], **w.attrs())
