"""Data formats such as NHWC, and the arithmetic of sliding windows that convolutions and pools share."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import TypeAlias, TypeVar

from shapesmith.reference.domain.dims import Dim, Unknown, may_be_at_least, unknown
from shapesmith.reference.domain.labels import Violation, must
from shapesmith.reference.domain.shapes import Dims, Ints

Item = TypeVar("Item")
# The padding before and after one axis, as the attributes give it. None is SAME, which depends on the input.
GivenPadding: TypeAlias = tuple[int, int] | None
Padding: TypeAlias = tuple[tuple[Dim, Dim], ...]  # before and after each axis


@dataclass(slots=True)
class Windowed:
    """The result of a convolution or a pooling: its dims, and the padding of its spatial axes."""

    dims: Dims
    padding: Padding


def channels_last(items: tuple[Item, ...], layout: str) -> tuple[Item, ...]:
    """Reorder one item per axis from the order of `layout` to batch, spatial axes, channels."""
    return (items[0], *items[2:], items[1]) if layout.startswith("NC") else items


def in_layout(items: tuple[Item, ...], layout: str) -> tuple[Item, ...]:
    """Reorder one item per axis from batch, spatial axes, channels to the order of `layout`."""
    return (items[0], items[-1], *items[1:-1]) if layout.startswith("NC") else items


def per_axis(values: Dims, layout: str) -> Dims:
    """Require an attribute such as `strides` to have one positive entry per axis. Return it channels last."""
    must(len(values) == len(layout), "attr.valid", values, "have {} entries", len(layout))
    for value in values:
        if not may_be_at_least(value, 1):
            raise Violation("attr.valid", value, "be positive")
    return channels_last(values, layout)


def per_spatial_axis(values: Dims, layout: str) -> Dims:
    """Return the spatial entries of an attribute such as `strides`, and require the other two to be 1."""
    batch, *spatial, channels = per_axis(values, layout)
    must(batch == channels == 1, "attr.valid", values, "be 1 on the batch and on the channels")
    return tuple(spatial)


def given_padding(padding: str, explicit: Ints, layout: str) -> tuple[GivenPadding, ...]:
    """Check `padding` and `explicit_paddings`, and return the padding of each axis, channels last.

    `explicit` is the attribute `explicit_paddings`. An axis gets a pair (before, after), or None for SAME.
    """
    if padding != "EXPLICIT":
        must(not explicit, "attr.valid", explicit, "be empty unless padding is EXPLICIT")
        return (None if padding == "SAME" else (0, 0),) * len(layout)
    complete = len(explicit) == 2 * len(layout) and min(explicit) >= 0
    must(complete, "attr.valid", explicit, "be two sizes for each axis, none of them negative")
    rows = channels_last(tuple(zip(explicit[::2], explicit[1::2], strict=True)), layout)
    must(rows[0] == rows[-1] == (0, 0), "attr.valid", explicit, "be 0 on the batch and on the channels")
    return rows


def dilate(window: Dim, dilation: Dim) -> Dim:
    """Return the number of input elements that a window spans when it is dilated."""
    return window if dilation == 1 else (window - 1) * dilation + 1


def slide(
    size: Dim, window: Dim, stride: Dim, given: GivenPadding, overhang: bool
) -> tuple[Dim, tuple[Dim, Dim]]:
    """Return the number of positions that a window takes along an axis of `size`, and the padding it gets.

    `given` is the padding (before, after), or None for SAME. Unless it is SAME, the window must fit into the
    padded input. With `overhang`, as some ops allow, the window may be too long by less than two strides, and
    then takes no position.
    """
    if given is None:
        return (size + (stride - 1)) // stride, _same_padding(size, window, stride)
    must(
        may_be_at_least(window, 0) or overhang,
        "window.fits",
        window,
        "not be negative: an empty window cannot be dilated",
    )
    slack = given[0] + given[1] - window
    if not may_be_at_least(size + slack, 1 - 2 * stride if overhang else 0):
        raise Violation("window.fits", window, "fit into {}, padded by {}", size, given)
    places = (size + (slack + stride)) // stride
    if places == -1:  # the window overhangs by more than one stride
        places = 0
    return places, given


def _same_padding(size: Dim, window: Dim, stride: Dim) -> tuple[Dim, Dim]:
    """Return the SAME padding before and after an axis: just enough for the last window.

    If the total is odd, the extra element goes after.
    """
    if window == 1:
        return 0, 0
    if stride == 1:
        size = 1  # any size gives the same
    if isinstance(size, Unknown) or isinstance(window, Unknown) or isinstance(stride, Unknown):
        return unknown(), unknown()
    total = max(window - (size % stride or stride), 0)
    return total // 2, total - total // 2


def slide_all(
    sizes: Sequence[Dim], windows: Dims, strides: Dims, given: Sequence[GivenPadding], overhang: bool = False
) -> tuple[Dims, Padding]:
    """Slide a window along each axis, and return the output sizes and the padding (before, after) of each.

    `given` has the stated padding of each axis, with None for SAME. With `overhang`, a window may be too long
    by less than two strides, which gives a size of 0.
    """
    places, padding = zip(*map(slide, sizes, windows, strides, given, repeat(overhang)), strict=True)
    return places, padding
