"""Joining and splitting"""

import numpy as np

from shapesmith.reference.domain.dims import Dim, Unknown, at_least, divide, same
from shapesmith.reference.domain.shapes import (
    Dims,
    axis_in,
    insert,
    merge,
    min_rank,
    splice,
    unknowns,
    with_rank,
)
from shapesmith.reference.domain.tensor import Tensor, Value, constants, scalar, vector
from shapesmith.reference.errors import require
from shapesmith.reference.ops.rule import folds, rule


@rule("ConcatV2")
def concat(*operands: Tensor) -> Dims:
    """The dims on the axis add up, and all others agree. The axis is the last input."""
    *values, axis_operand = operands
    axis = scalar(axis_operand)
    rank = len(min_rank(max(values, key=lambda value: value.rank is not None).shape, 1).dims)
    columns = list(zip(*[with_rank(value.shape, rank) for value in values], strict=True))
    if isinstance(axis, Unknown):
        return unknowns(rank)
    axis = axis_in(axis, rank)
    return tuple(sum(column) if i == axis else _agreed(column) for i, column in enumerate(columns))


def _agreed(dims: Dims) -> Dim:
    result = dims[0]
    for dim in dims:
        result = same(result, dim, "concat.other-dims-equal")
    return result


@rule("Concat")
def concat_v1(axis: Tensor, *values: Tensor) -> Dims:
    """As ConcatV2, with the axis first."""
    return concat(*values, axis)


@rule("Pack")
def pack(*values: Tensor, axis: int) -> Dims:
    """The one shape of all values, with their number inserted at the axis."""
    return insert(merge(*[value.shape for value in values]).dims, axis, len(values))


@rule("Unpack")
def unpack(x: Tensor, *, num: int, axis: int) -> Dims:
    """Drops the axis, whose dim is the number of outputs."""
    same(x.dims[axis_in(axis, len(x.dims))], num)
    return splice(x.dims, axis)


@rule("Split")
def split(axis_operand: Tensor, x: Tensor, *, num_split: int) -> Dims:
    """Equal parts along the axis."""
    axis = scalar(axis_operand)
    rank = len(min_rank(x.shape, 1).dims)
    if isinstance(axis, Unknown):
        return unknowns(rank)
    return splice(x.dims, axis, divide(x.dims[axis_in(axis, rank)], num_split))


@rule("SplitV")
def split_v(x: Tensor, size_splits: Tensor, axis_operand: Tensor, *, num_split: int) -> list[Dims]:
    """Parts of the given sizes along the axis. One size may be -1, for the rest."""
    axis = scalar(axis_operand)
    rank = len(min_rank(x.shape, 1).dims)
    sizes = vector(size_splits, num_split)
    at_least(-1, *sizes)
    require(sizes.count(-1) <= 1, "size.in-range", "more than one size is -1")
    if isinstance(axis, Unknown):
        if rank > 1:
            return [unknowns(rank) for _ in sizes]
        axis = 0
    rest = x.dims[axis_in(axis, rank)] - sum(size for size in sizes if size != -1)
    if -1 not in sizes:
        same(rest, 0)
    return [splice(x.dims, axis, rest if size == -1 else size) for size in sizes]


@folds("ConcatV2")
def concat_values(*operands: Tensor) -> Value:
    *values, axis = operands
    return np.concatenate([value.array for value in values], constants(axis)[0])


@folds("Concat")
def concat_v1_values(axis: Tensor, *values: Tensor) -> Value:
    return concat_values(*values, axis)


@folds("Pack")
def pack_values(*values: Tensor, axis: int) -> Value:
    shape = merge(*[value.shape for value in values])  # which one of unknown shape must have too
    return np.stack([Tensor(value.dtype, shape, value.value).array for value in values], axis)


@folds("Unpack")
def unpack_values(x: Tensor, *, axis: int) -> list[Value]:
    return list(np.moveaxis(x.array, axis, 0))


@folds("Split")
def split_values(axis: Tensor, x: Tensor, *, num_split: int) -> list[Value]:
    return np.split(x.array, num_split, *constants(axis))


@folds("SplitV")
def split_v_values(x: Tensor, size_splits: Tensor, axis_operand: Tensor) -> list[Value]:
    (axis,), sizes = constants(axis_operand), constants(size_splits)
    rest = x.array.shape[axis] - sum(sizes) - 1
    return np.split(
        x.array, np.cumsum([rest if size == -1 else size for size in sizes[:-1]], dtype=int), axis
    )
