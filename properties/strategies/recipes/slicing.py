"""Ops that cut a box out of a tensor."""

from dataclasses import dataclass

from shapesmith.properties.strategies.builder import Builder, ranks_from
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.defects import Site, defect, wrong_dim, wrong_rank, wrong_value
from shapesmith.properties.strategies.recipe import RecipeFamily

recipe = RecipeFamily("slicing")

MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")


@dataclass(frozen=True)
class Subscript:
    """One entry between the brackets of `x[...]`.

    `bounds` are its begin, end and stride. `masks` are the masks that have its bit set, and `dims` are the
    dims that it contributes to the result.
    """

    bounds: tuple[int, int, int]
    masks: tuple[str, ...]
    dims: tuple[int, ...]


def _bound(b: Builder, size: int, negative_in: int) -> int:
    """Draw a slice bound for a dim of `size`, negative 1 time in `negative_in`.

    The bound lies at or beyond an end about as often as inside.
    """
    distance = size + b.between(-1, 2) if size and b.one_in(2) else b.between(0, size)
    return -distance - 1 if b.one_in(negative_in) else distance


def _range(b: Builder, size: int, is_bare: bool = False) -> Subscript:
    """Draw a slice `begin:end:stride` for a dim of `size`. One that `is_bare` has no masks and stride 1."""
    stride = 1 if is_bare else b.pick([1, 1, 2, -1, -1, 3, -2])
    begin, end = (_bound(b, size, 4 if is_bare else 2) for _ in range(2))
    masks = [] if is_bare else b.subset(["begin_mask", "end_mask"], 3)
    taken = range(size)[
        None if "begin_mask" in masks else begin : None if "end_mask" in masks else end : stride
    ]
    if not taken and not b.use_feature("zero-size", 1) and not b.one_in(4 if b.results else 2):
        # Most random ranges are empty, which would leave little for later ops to do.
        begin, end = (begin if -size <= begin < size else 0), (size if stride > 0 else -size - 1)
        taken = range(size)[None if "begin_mask" in masks else begin : end : stride]
    return Subscript((begin, end, stride), tuple(masks), (len(taken),))


def _index(b: Builder, size: int) -> Subscript:
    index = b.below(size) - (size if b.one_in(3) else 0)
    return Subscript(
        (index, b.pick([index + 1, index + 1, 0]), b.pick([1, 1, 1, 2])), ("shrink_axis_mask",), ()
    )


def _whole(size: int) -> Subscript:
    return Subscript((0, 0, 1), ("begin_mask", "end_mask"), (size,))


def _subscripts(b: Builder, shape: tuple[int, ...]) -> tuple[list[Subscript], tuple[int, ...]]:
    """Draw the entries between the brackets of `x[...]`, for a StridedSlice of a tensor of `shape`.

    Return them with the trailing dims of `shape` that no entry covers.
    """
    # A bare slice has only bounds. With masks and strides, a bound would seldom decide the result alone.
    if shape and b.one_in(3):
        return [_range(b, size, is_bare=True) for size in shape], ()
    entries = []
    for size in shape:
        kind = b.pick(["range", "range", "range", "whole", "index" if size else "range"])
        if kind == "range":
            entries.append(_range(b, size))
        elif kind == "index":
            entries.append(_index(b, size))
        else:
            entries.append(_whole(size))
    trailing: tuple[int, ...] = ()
    if b.one_in(3):
        start = b.between(0, len(shape))
        stop = b.between(start, len(shape))
        entries[start:stop] = [Subscript((0, 0, 1), ("ellipsis_mask",), shape[start:stop])]
    elif shape and b.one_in(4):
        count = b.between(1, len(shape))
        entries, trailing = entries[:count], shape[count:]
    for _ in range(b.pick([0, 0, 0, 0, 1, 1, 2]) if entries else 1):
        entries.insert(b.between(0, len(entries)), Subscript((0, 0, 1), ("new_axis_mask",), (1,)))
    return entries, trailing


def _respecify(site: Site, bounds: list[tuple[int, int, int]], **masks: int) -> None:
    """Set a StridedSlice's begin, end and strides from the triples `bounds`. Masks not given become 0."""
    for arg, values in zip(("begin", "end", "strides"), zip(*bounds, strict=True), strict=True):
        site.set_operand(arg, site.b.const([len(values)], site[arg].dtype, values))
    for mask in MASKS:
        site.set_attr(mask, masks.get(mask, 0))


@defect("index-out-of-range")
def index_out_of_range(site: Site) -> None:
    require(site.data.rank)
    index = site.b.pick([site.data.shape[0], -site.data.shape[0] - 1])
    _respecify(site, [(index, index + 1, 1)], shrink_axis_mask=1)


@defect("too-many-subscripts")
def too_many_subscripts(site: Site) -> None:
    _respecify(site, [(0, 1, 1)] * (site.data.rank + 1))


@defect("two-ellipses")
def two_ellipses(site: Site) -> None:
    _respecify(site, [(0, 0, 1)] * 2, ellipsis_mask=3)


@recipe(
    "StridedSlice",
    weight=60,
    scalable=True,
    defects=[
        *(index_out_of_range, too_many_subscripts, two_ellipses),
        *(wrong_value("strides", "zero", 0), wrong_dim("end"), wrong_rank("begin")),
    ],
)
def strided_slice(b: Builder, op: str) -> None:
    x = b.operand(ranks=ranks_from(0, 2) if b.one_in(3) else ranks_from(0))
    entries, trailing = _subscripts(b, x.shape)
    dtype = b.index_dtype()
    bounds = [b.parameter(values, dtype) for values in zip(*(entry.bounds for entry in entries), strict=True)]
    masks = {mask: sum(1 << at for at, entry in enumerate(entries) if mask in entry.masks) for mask in MASKS}
    b.add(op, [x, *bounds], [*(size for entry in entries for size in entry.dims), *trailing], **masks)


@recipe(
    "Slice",
    weight=8,
    defects=[wrong_value("size", "negative", -2), wrong_dim("begin"), wrong_dim("size"), wrong_rank("begin")],
)
def slice_(b: Builder, op: str) -> None:
    x = b.operand()
    begin, sizes, shape = [], [], []
    for size in x.shape:
        least = 0 if b.use_feature("zero-size") else min(size, 1)
        begin.append(b.between(0, size - least))
        is_open = b.one_in(3)
        shape.append(size - begin[-1] if is_open else b.between(least, size - begin[-1]))
        sizes.append(-1 if is_open else shape[-1])
    dtype = b.index_dtype()
    b.add(op, [x, b.parameter(begin, dtype), b.parameter(sizes, dtype)], shape)
