"""Joining and splitting"""

import numpy as np

from shapesmith.reference.domain.dims import Dim, Unknown, at_least, divide, same
from shapesmith.reference.domain.labels import must
from shapesmith.reference.domain.shapes import (
    UNKNOWN,
    Dims,
    Shape,
    axis_in,
    insert,
    merge,
    min_rank,
    splice,
    unknowns,
)
from shapesmith.reference.domain.tensor import (
    Tensor,
    Value,
    common_rank,
    constants,
    dims_of,
    length_of,
    scalar,
    vector,
)
from shapesmith.reference.ops.rule import folds, rule


@rule("ConcatV2", "x[2, 3], x[2, 4], -1")
def concat(*operands: Tensor) -> Dims | Tensor:
    """`[*a, m, *b], [*a, n, *b] -> [*a, m + n, *b]`, with `m` and `n` at the axis (the last input)."""
    *values, axis_operand = operands
    axis = scalar(axis_operand)
    if all(value.rank is None for value in values):
        return Tensor(values[0].dtype, UNKNOWN, length_if_vector=sum(map(length_of, values)))
    rank = common_rank(values, at_least=1)
    columns = list(zip(*[dims_of(value, rank) for value in values], strict=True))
    if isinstance(axis, Unknown) and rank > 1:
        return unknowns(rank)
    axis = 0 if isinstance(axis, Unknown) else axis_in(axis, rank)  # A vector has only axis 0.
    return tuple(sum(column) if i == axis else _shared_dim(column) for i, column in enumerate(columns))


def _shared_dim(dims: Dims) -> Dim:
    """Require a concat's operands to agree on one dim, and return the most informative of their `dims`."""
    result = dims[0]
    for dim in dims:
        result = same(result, dim, "concat.other-dims-equal")
    return result


@rule("Concat", "1, x[2, 3], x[2, 4]")
def concat_v1(axis: Tensor, *values: Tensor) -> Dims | Tensor:
    """As ConcatV2, with the axis first."""
    return concat(*values, axis)


@rule("Pack", "x[3, 4], x[3, 4], axis=-1")
def pack(*values: Tensor, axis: int) -> Dims | Tensor:
    """`N` times `[*a, *b] -> [*a, N, *b]`, with `N` at the axis of the result."""
    shape = merge(*[value.shape for value in values])
    if shape.rank is None:
        return Tensor(values[0].dtype, UNKNOWN, length_if_vector=len(values))
    return insert(shape.dims, axis, len(values))


@rule("Unpack", "x[3, 2, 1], num=2, axis=1")
def unpack(x: Tensor, *, num: int, axis: int) -> Dims:
    """`[*a, num, *b] -> [*a, *b]` for each of `num` outputs, with `num` at the axis."""
    same(x.dims[axis_in(axis, len(x.dims))], num)
    return splice(x.dims, axis)


@rule("Split", "1, x[3, 4], num_split=2")
def split(axis_operand: Tensor, x: Tensor, *, num_split: int) -> Dims:
    """`[*a, n, *b] -> [*a, n / num_split, *b]` for each output. The division must leave no remainder."""
    axis = scalar(axis_operand)
    rank = len(min_rank(x.shape, 1).dims)
    if isinstance(axis, Unknown):
        return unknowns(rank)
    return splice(x.dims, axis, divide(x.dims[axis_in(axis, rank)], num_split))


@rule("SplitV", "x[2, 5], [1, -1], 1, num_split=2")
def split_v(x: Tensor, size_splits: Tensor, axis_operand: Tensor, *, num_split: int) -> list[Dims]:
    """`[*a, n, *b] -> [*a, size_splits[i], *b]`. The sizes add up to `n`; one may be -1, for the rest."""
    axis = scalar(axis_operand)
    rank = len(min_rank(x.shape, 1).dims)
    sizes = vector(size_splits, num_split)
    at_least(-1, *sizes)
    must(sizes.count(-1) <= 1, "size.in-range", sizes, "hold -1 at most once")
    explicit_total = sum(size for size in sizes if size != -1)
    if isinstance(axis, Unknown):
        if rank > 1 and any(_may_split(dim, explicit_total, has_rest=-1 in sizes) for dim in x.dims):
            return [unknowns(rank) for _ in sizes]
        axis = 0  # Either this is the only axis, or the split fails on every axis.
    whole = x.dims[axis_in(axis, rank)]
    if -1 not in sizes:
        same(whole, explicit_total)
    return [splice(x.dims, axis, whole - explicit_total if size == -1 else size) for size in sizes]


def _may_split(whole: Dim, explicit_total: Dim, has_rest: bool) -> bool:
    """True if a dim of size `whole` may be split into sizes that add up to `explicit_total`.

    With `has_rest`, one more size takes whatever is left.
    """
    if not (isinstance(whole, int) and isinstance(explicit_total, int)):
        return True
    return whole >= explicit_total if has_rest else whole == explicit_total


@folds("ConcatV2")
def concat_values(*operands: Tensor) -> Value:
    *values, axis = operands
    rank = common_rank(values, at_least=1)  # A value of unknown rank has this one too.
    arrays = [Tensor(value.dtype, Shape(dims_of(value, rank)), value.value).array for value in values]
    return np.concatenate(arrays, constants(axis)[0] if rank > 1 else 0)


@folds("Concat")
def concat_v1_values(axis: Tensor, *values: Tensor) -> Value:
    return concat_values(*values, axis)


@folds("Pack")
def pack_values(*values: Tensor, axis: int) -> Value:
    shape = merge(*[value.shape for value in values])  # A value of unknown shape has this one too.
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
