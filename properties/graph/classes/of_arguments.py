"""Classifies the arguments that callers give certain ops: axes, windows, ranges, slices and equations."""

import re
from collections.abc import Iterator

from shapesmith.properties.graph.classes.view import (
    NodeClass,
    NodeView,
    Option,
    Usage,
    odd,
    range_name,
    spatial_axes,
)
from shapesmith.properties.graph.features import AXIS_NAMES
from shapesmith.properties.graph.subscripts import MASKS
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.graph.traits import Trait

# These settings of a window have an entry for each axis.
WINDOWS = ("ksize", "ksizes", "strides", "dilations", "rates")
RANGES = [("min", "max"), ("clip_value_min", "clip_value_max"), ("input_min", "input_max")]
BEYOND_ITS_DIM = "a bound of a slice beyond its dim"
NOT_AS_IN_PYTHON = "a slice whose ignored bounds or mask bits are not as Python writes them"
ACROSS_THE_CHANNELS = "a window across the batch or the channels"
ONLY_SPATIAL_SIZES = "input_sizes without the batch and the channels"
USUAL_BITS = (4, 8, 16)


def of_axes(view: NodeView) -> Iterator[Usage]:
    """Yield a usage for each unusual choice of axes, such as one named twice, and for unknown channels."""
    if view.rank and view.op != "Roll":
        for axes in map(view.numbers, AXIS_NAMES):
            if len({axis % view.rank for axis in axes}) < len(axes):
                yield odd("an axis that is named twice")
    if min(view.numbers("batch_dims"), default=0) < 0:
        yield odd("a negative batch_dims")
    if max(view.numbers("batch_dim") + view.numbers("seq_dim"), default=0) > 1:
        yield odd("a batch or a sequence beyond the first two axes")
    if view.rank and len(view.numbers("block_shape")) not in (0, view.rank - 2):
        yield odd("blocks that do not span exactly the axes between the batch and the channels")
    if view.setting("data_format") is not None and view.data:
        static_shape = view.static.get(view.data[0], Tensor(None)).shape or ()
        has_channels_first = len(static_shape) > 2 and 1 not in spatial_axes(view.node, len(static_shape))
        if static_shape and static_shape[1 if has_channels_first else -1] is None:
            yield odd("an unknown number of channels")


def of_windows(view: NodeView) -> Iterator[NodeClass]:
    """For an op with a `padding` attribute, yield one option for its window size and stride together.

    Also yield a usage for each unusual argument, such as a window across the channels.
    """
    if "padding" not in view.node.attr:
        return
    window = {name: view.numbers(name) for name in WINDOWS}
    if "strides" in view.node.attr:
        filters = [view.shape(name) or () for arg, name in view.operands if arg.name == "filter"]
        sizes = filters[0][:-2] if filters else view.setting("ksize") or view.setting("ksizes")
        size = max(size or 0 for size in sizes or [1])
        # Window and stride are one option, so that each of their combinations is paired with every padding.
        yield Option("window/stride", f"{range_name(size, 1, 4)}/{range_name(max(window['strides']), 1, 2)}")
    for each in window.values():
        if any(
            entry != 1 for axis, entry in enumerate(each) if axis not in spatial_axes(view.node, len(each))
        ):
            yield odd(ACROSS_THE_CHANNELS)
    if max(window["strides"], default=1) > 1 and max(window["dilations"] + window["rates"], default=1) > 1:
        yield odd("both a stride and a dilation")
    if 0 < len(view.numbers("input_sizes")) < view.rank:
        yield odd(ONLY_SPATIAL_SIZES)
    if "Backprop" in view.op and view.setting("padding") == "EXPLICIT":
        yield odd("a transposed convolution with EXPLICIT padding")
    takes_patches = "Pool" in view.op or window["ksizes"]
    if takes_patches and {*window["ksize"], *window["ksizes"], *window["strides"]} == {1}:
        yield odd("a window of one element")


def of_idle_ops(view: NodeView) -> Iterator[Usage]:
    """Yield a usage for each argument with which the op has nothing, or next to nothing, to do."""
    if set(view.numbers("block_shape")) == {1}:
        yield odd("blocks of one element")
    if set(view.numbers("paddings" if "Pad" in view.op else "explicit_paddings")) == {0}:
        yield odd("a padding of nothing")
    if view.numbers("depth") == [1]:
        yield odd("a OneHot of one class")
    if view.numbers("num_split") + view.numbers("num_partitions") == [1]:
        yield odd("a split into one part")
    if view.op == "AddN" and len(view.data) == 1:
        yield odd("a sum of one tensor")
    if 1 in view.numbers("size" if view.op.startswith("Resize") else "crop_size"):
        yield odd("a resize to one row or column")


def of_ranges(view: NodeView) -> Iterator[Usage]:
    """Yield a usage for each of these unusual arguments that the node has.

    They are a minimum that is not below its maximum, a segment without elements, an explicit `num_rows` or
    `num_cols`, and a `num_bits` other than 4, 8 or 16.
    """
    for low, high in RANGES:
        if any(a >= b for a, b in zip(view.numbers(low), view.numbers(high), strict=False)):
            yield odd(f"a {low} that is not below its {high}")
    if (ids := view.numbers("segment_ids")) and "Unsorted" not in view.op and len(set(ids)) <= max(ids):
        yield odd("a segment without elements")
    if max(view.numbers("num_rows") + view.numbers("num_cols"), default=-1) >= 0:
        yield odd("a size of the matrix beside its diagonals")
    yield from (odd(f"num_bits={bits}") for bits in view.numbers("num_bits") if bits not in USUAL_BITS)


def of_slices(view: NodeView) -> Iterator[NodeClass]:
    """Yield the options, traits and usages that are special to a StridedSlice, and none for another op.

    The option says where its ellipsis stands. The traits describe its bounds and strides, such as a negative
    `end`. The usages are unusual slices, such as one with a bound beyond its dim.
    """
    if view.op != "StridedSlice":
        return
    if (mask := view.setting("ellipsis_mask")) and view.data and view.shape(view.data[0]) is not None:
        new_axes = sum(int(bits).bit_count() for bits in view.numbers("new_axis_mask"))
        spanned = view.rank - (len(view.numbers("begin")) - 1 - new_axes)
        yield Option("ellipsis_mask", "short" if spanned < 2 else "first" if mask == 1 else "later")
    if not (view.numbers("begin") and view.numbers("end")) and set(view.numbers("strides")) != {1}:
        yield odd("a slice with both computed bounds and a stride")
    if subscripts := view.subscripts:
        traits = [Trait(kind, view.op, name) for one in subscripts for name, kind in one.classes()]
        yield from traits
        has_extra_bits = any(view.setting(mask) >> len(subscripts) for mask in MASKS)
        if any(trait.kind == "out of range" for trait in traits):
            yield odd(BEYOND_ITS_DIM)
        elif has_extra_bits or any(one != one.as_in_python() for one in subscripts):
            yield odd(NOT_AS_IN_PYTHON)


def of_equations(view: NodeView) -> Iterator[Usage]:
    """Yield a usage for an Einsum whose equation is not a plain product of two tensors."""
    if view.op == "Einsum" and not _is_a_product(view.setting("equation")):
        yield odd("an equation that is no product of two tensors")


def _is_a_product(equation: str) -> bool:
    """True if an Einsum equation multiplies two tensors, as `...ij,jk->...ik` does.

    An ellipsis may only begin a term. Each letter occurs in two terms or in all three, and once in each.
    """
    terms = [term.removeprefix("...") for term in re.split(",|->", equation)]
    return (
        len(terms) == 3
        and all(terms[:2])
        and all(
            letter != "." and term.count(letter) == 1 and "".join(terms).count(letter) > 1
            for term in terms
            for letter in term
        )
    )
