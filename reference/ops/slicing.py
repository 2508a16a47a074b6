"""Slices"""

from types import EllipsisType
from typing import Any, TypeAlias

from shapesmith.reference.domain.dims import Dim, Unknown, at_least, same, unknown
from shapesmith.reference.domain.shapes import Dims, with_rank
from shapesmith.reference.domain.tensor import Tensor, constants, length_of, rank_of, vector
from shapesmith.reference.errors import GraphError, Undetermined, require
from shapesmith.reference.ops.rule import folds, rule

# One entry of a NumPy subscript, whose numbers may be unknown.
Entry: TypeAlias = "EllipsisType | Dim | slice[Any, Any, Any] | None"


@rule("Slice")
def slice_(x: Tensor, begin: Tensor, size: Tensor) -> Dims:
    """The elements of `size`, where -1 means up to the end."""
    rank = same(same(rank_of(x), length_of(begin)), length_of(size))
    starts, sizes = vector(begin, rank), vector(size, rank)
    at_least(-1, *sizes)
    result = []
    for dim, start, length in zip(with_rank(x.shape, len(sizes)), starts, sizes, strict=True):
        length = dim - start if length == -1 else length
        require(start >= 0 and length >= 0 and start + length <= dim, "index.in-range")
        result.append(length)
    return tuple(result)


@rule("StridedSlice")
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
) -> Dims:
    """NumPy's basic indexing. The masks turn entries into open ends, `...`, `None` and single indices."""
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    entries = _subscript(begin, end, strides, masks)
    spare = len(x.dims) - sum(entry is not None and entry is not ... for entry in entries)
    require(spare >= 0, "shape.rank", "there are more indices than dims")
    dims = iter(x.dims)
    result: list[Dim] = []
    for entry in entries:
        if entry is None:
            result.append(1)
        elif isinstance(entry, EllipsisType):
            result += [next(dims) for _ in range(spare)]
        elif isinstance(entry, slice):
            result.append(_length(next(dims), entry))
        else:
            _check_index(entry, next(dims))
    return (*result, *dims)


def _subscript(begin: Tensor, end: Tensor, strides: Tensor, masks: tuple[int, ...]) -> list[Entry]:
    count = same(same(length_of(begin), length_of(end)), length_of(strides))
    open_begin, open_end, ellipsis, new_axis, shrink = masks
    require(ellipsis & (ellipsis - 1) == 0, "attr.valid", "ellipsis_mask has more than one bit")
    entries: list[Entry] = []
    rows = zip(vector(begin, count), vector(end, count), vector(strides, count), strict=True)
    for position, (start, stop, step) in enumerate(rows):
        bit = 1 << position
        if (ellipsis | new_axis) & bit:
            entries.append(... if ellipsis & bit else None)
        elif shrink & bit:
            require(step > 0, "size.in-range", "a single index needs a positive stride")
            entries.append(start)
        else:
            require(step != 0, "size.in-range", "a stride is 0")
            entries.append(slice(None if open_begin & bit else start, None if open_end & bit else stop, step))
    return entries


def _length(dim: Dim, entry: "slice[Any, Any, Any]") -> Dim:
    if dim == 0:
        return 0
    if entry.step == 1 and entry.start in (None, 0) and entry.stop in (None, dim):
        return dim
    if isinstance(dim, Unknown) or _is_open(entry):
        return dim if entry == slice(None, None, -1) else unknown()
    return len(range(dim)[entry])


def _check_index(index: Dim, dim: Dim) -> None:
    if not (index < dim and index + dim >= 0):
        raise GraphError("index.in-range", f"index {index} is outside a dim of {dim}")


def _is_open(entry: Entry) -> bool:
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
    if any(map(_is_open, entries)):
        raise Undetermined
    return array[tuple(entries)]
