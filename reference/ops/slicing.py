"""Slices"""

from types import EllipsisType
from typing import Any, TypeAlias

from shapesmith.reference.domain.dims import (
    Dim,
    Unknown,
    at_least,
    may_be_at_least,
    may_be_less,
    same,
    unknown,
)
from shapesmith.reference.domain.labels import must
from shapesmith.reference.domain.shapes import UNKNOWN, Dims, with_rank
from shapesmith.reference.domain.tensor import Tensor, constants, length_of, rank_of, vector
from shapesmith.reference.errors import Undetermined
from shapesmith.reference.ops.rule import folds, rule

# One entry of a NumPy subscript, whose numbers may be unknown.
Entry: TypeAlias = "EllipsisType | Dim | slice[Any, Any, Any] | None"


@rule("Slice", "x[4, 5], [1, 2], [2, -1]")
def slice_(x: Tensor, begin: Tensor, size: Tensor) -> Dims:
    """`output[i] = size[i]`, or `input[i] - begin[i]` if `size[i]` is -1. The slice lies within the input."""
    rank = same(same(rank_of(x), length_of(begin)), length_of(size))
    starts, sizes = vector(begin, rank), vector(size, rank)
    at_least(-1, *sizes)
    result = []
    for dim, start, length in zip(with_rank(x.shape, len(sizes)), starts, sizes, strict=True):
        length = dim - start if length == -1 else length
        must(
            may_be_at_least(start, 0) and may_be_at_least(length, 0),
            "index.in-range",
            start,
            "be from 0 to {}",
            dim,
        )
        must(may_be_at_least(dim, start + length), "index.in-range", start + length, "be at most {}", dim)
        result.append(length)
    return tuple(result)


@rule("StridedSlice", "x[4, 7], [1, -1], [2, 0], [1, -2], shrink_axis_mask=1")
def strided_slice(
    x: Tensor,
    begin: Tensor,
    end: Tensor,
    strides: Tensor,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Dims | Tensor:
    """NumPy's `input[begin[0]:end[0]:strides[0], ...]`.

    Bit `i` of a mask turns entry `i` into, by precedence: `...`, `None`, the index `begin[i]`, or a range
    with an open end. A range is clamped to its dim, and has `ceil((end - begin) / stride)` elements or none.
    """
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    entries = _subscript(begin, end, strides, masks)
    if x.rank is None and len(entries) == 1 and isinstance(entries[0], slice):  # A range keeps the rank.
        return Tensor(x.dtype, UNKNOWN, length_if_vector=_length(length_of(x), entries[0]))
    ellipsis_rank = len(x.dims) - sum(entry is not None and entry is not ... for entry in entries)
    must(
        ellipsis_rank >= 0,
        "shape.rank",
        x.shape,
        "have a dim for each of {} indices",
        len(x.dims) - ellipsis_rank,
    )
    dims = iter(x.dims)
    result: list[Dim] = []
    for entry in entries:
        if entry is None:
            result.append(1)
        elif isinstance(entry, EllipsisType):
            result += [next(dims) for _ in range(ellipsis_rank)]
        elif isinstance(entry, slice):
            result.append(_length(next(dims), entry))
        else:
            _check_index(entry, next(dims))
    return (*result, *dims)


def _subscript(begin: Tensor, end: Tensor, strides: Tensor, masks: tuple[int, ...]) -> list[Entry]:
    """Convert the operands and masks of a StridedSlice to the entries of a NumPy index, as in `x[1:, None]`.

    `masks` are the begin, end, ellipsis, new-axis and shrink-axis masks, in that order.
    """
    count = same(same(length_of(begin), length_of(end)), length_of(strides))
    open_begin, open_end, ellipsis, new_axis, shrink = masks
    must(ellipsis & (ellipsis - 1) == 0, "attr.valid", ellipsis, "have at most one bit set")
    entries: list[Entry] = []
    rows = zip(vector(begin, count), vector(end, count), vector(strides, count), strict=True)
    for position, (start, stop, step) in enumerate(rows):
        bit = 1 << position
        if (ellipsis | new_axis) & bit:
            entries.append(... if ellipsis & bit else None)
        elif shrink & bit:
            must(may_be_at_least(step, 1), "size.in-range", step, "be positive for a single index")
            entries.append(start)
        else:
            must(step != 0, "size.in-range", step, "not be 0")
            entries.append(slice(None if open_begin & bit else start, None if open_end & bit else stop, step))
    return entries


def _length(dim: Dim, entry: "slice[Any, Any, Any]") -> Dim:
    """Return the number of elements that a slice takes from an axis of size `dim`."""
    if dim == 0:
        return 0
    if entry.step == 1 and entry.start in (None, 0) and entry.stop in (None, dim):
        return dim
    if isinstance(dim, Unknown) or _has_unknown(entry):
        return dim if entry == slice(None, None, -1) else unknown()
    return len(range(dim)[entry])


def _check_index(index: Dim, dim: Dim) -> None:
    fits = may_be_less(index, dim) and may_be_at_least(index + dim, 0)
    must(fits, "index.in-range", index, "be an index into {}", dim)


def _has_unknown(entry: Entry) -> bool:
    parts = (entry.start, entry.stop, entry.step) if isinstance(entry, slice) else (entry,)
    return any(isinstance(part, Unknown) for part in parts)


@folds("Slice")
def slice_values(x: Tensor, begin: Tensor, size: Tensor) -> Any:
    ranges = zip(constants(begin), constants(size), strict=True)
    return x.array[tuple(slice(start, None if length == -1 else start + length) for start, length in ranges)]


@folds("StridedSlice")
def strided_slice_values(
    x: Tensor,
    begin: Tensor,
    end: Tensor,
    strides: Tensor,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Any:
    array = x.array
    entries: Any = _subscript(
        begin, end, strides, (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    )
    if any(map(_has_unknown, entries)):
        raise Undetermined
    return array[tuple(entries)]
