"""Reshaping, repeating and padding"""

import numpy as np

from shapesmith.reference.domain.dims import Dim, Unknown, at_least, may_equal, product, same, unknown
from shapesmith.reference.domain.labels import Violation, must
from shapesmith.reference.domain.shapes import (
    UNKNOWN,
    Dims,
    Ints,
    Shape,
    axis_in,
    distinct_axes,
    insert,
    max_rank,
    merge,
    min_rank,
    splice,
    with_rank,
)
from shapesmith.reference.domain.tensor import (
    Tensor,
    Value,
    constants,
    elements,
    length_of,
    pairs,
    rank_of,
    scalars,
    vector,
)
from shapesmith.reference.errors import Undetermined
from shapesmith.reference.ops.rule import folds, rule

_BYTES = {"bfloat16": 2, "qint8": 1, "quint8": 1, "qint16": 2, "quint16": 2, "qint32": 4}


@rule("Reshape", "x[2, 6], [3, -1]")
def reshape(x: Tensor, shape: Tensor) -> Dims:
    """`[*shape]`. One element may be -1, for `size(tensor) / product(the others)`."""
    target = vector(shape)
    at_least(-1, *target)
    must(target.count(-1) <= 1, "reshape.element-count", target, "hold -1 at most once")
    if x.rank is None:
        return tuple(unknown() if size == -1 else size for size in target)
    open_axes = [axis for axis, size in enumerate(target) if size == -1 or isinstance(size, Unknown)]
    if -1 in target:
        axis = target.index(-1)
        return splice(target, axis, _missing_dim(x.dims, splice(target, axis)))
    if len(open_axes) == 1 and 0 not in target:
        (axis,) = open_axes
        return splice(target, axis, same(target[axis], _missing_dim(x.dims, splice(target, axis))))
    if not open_axes:
        _check_count(x.dims, product(target))
    return target


def _missing_dim(dims: Dims, others: Dims) -> Dim:
    """Return the size that the -1 stands for in a Reshape of `dims`, given the `others` in the new shape."""
    if 0 in others:  # the kernel then leaves out the zeros on both sides
        _check_count(dims, 0)
        sizes = [size for size in (*dims, *others) if isinstance(size, int)]
        if len(sizes) < len(dims) + len(others):
            return unknown()
        return product(tuple(filter(None, dims))) // product(tuple(filter(None, others)))
    total, divisor = product(dims), product(others)
    if isinstance(total, int) and isinstance(divisor, int) and total % divisor:
        raise Violation("reshape.element-count", dims, "hold a multiple of {} elements", divisor)
    return total // divisor


def _check_count(dims: Dims, count: Dim) -> None:
    """Require that a tensor of these dims may have `count` elements."""
    total = product(dims)
    fits = total == count or (
        isinstance(total, Unknown) and isinstance(count, int) and count % total.factor == 0
    )
    if not fits:
        raise Violation("reshape.element-count", dims, "hold as many elements as the target, {}", count)


@rule("Squeeze", "x[1, 2, 1], squeeze_dims=[-1]")
def squeeze(x: Tensor, *, squeeze_dims: Ints) -> Dims | Shape:
    """`[a, 1, b] -> [a, b]`. The dims in `squeeze_dims` must be 1, and are dropped.

    If `squeeze_dims` is empty, every dim that is 1 is dropped.
    """
    if not squeeze_dims:
        if any(isinstance(dim, Unknown) for dim in x.dims):
            return UNKNOWN  # an unknown dim may turn out to be 1
        return tuple(dim for dim in x.dims if dim != 1)
    axes = {axis_in(axis, len(x.dims)) for axis in squeeze_dims}
    for axis in axes:
        same(x.dims[axis], 1)
    return tuple(dim for axis, dim in enumerate(x.dims) if axis not in axes)


@rule("ExpandDims", "x[2, 3], -1")
def expand_dims(x: Tensor, axis: Tensor) -> Dims:
    """`[*a, *b] -> [*a, 1, *b]`, where the new dim is at `dim`, a tensor of one element."""
    must(may_equal(product(axis.shape.known or ()), 1), "shape.dims-equal", axis.shape, "hold one element")
    return insert(x.dims, unknown() if axis.value is None else elements(axis)[0], 1)


@rule("Transpose", "x[2, 3, 4], [2, 0, 1]")
def transpose(x: Tensor, perm: Tensor) -> Dims:
    """`y[i] = x[perm[i]]`, where `perm` names each axis once."""
    axes = vector(perm, x.rank)
    dims = with_rank(x.shape, len(axes))
    distinct_axes(axes, len(axes))
    if len(dims) == 1:
        return dims
    return tuple(dims[axis] if isinstance(axis, int) else unknown() for axis in axes)


@rule("Bitcast", "x[2, 4], T='uint8', type='float32'")
def bitcast(x: Tensor, *, T: str, type: str) -> Dims:
    """`[*a] -> [*a, n]` if the new dtype is `n` times narrower, and `[*a, n] -> [*a]` if `n` times wider."""
    old, new = (_BYTES.get(dtype) or np.dtype(dtype).itemsize for dtype in (T, type))
    if old < new:
        same(min_rank(x.shape, 1).dims[-1], new // old)
        return x.dims[:-1]
    return x.dims if old == new else (*x.dims, old // new)


@rule("Tile", "x[2, 3], [2, 1]")
def tile(x: Tensor, multiples: Tensor) -> Dims:
    """`output[i] = input[i] * multiples[i]`"""
    factors = vector(multiples, x.rank)
    at_least(0, *factors)
    return tuple(dim * factor for dim, factor in zip(with_rank(x.shape, len(factors)), factors, strict=True))


@rule("BroadcastTo", "x[1, 3], [2, 4, 3]")
def broadcast_to(x: Tensor, shape: Tensor) -> Dims:
    """`[*shape]`. Aligned from the right, each dim of the input is 1 or equals that of `shape`."""
    target = vector(shape)
    dims = max_rank(x.shape, len(target)).known or ()
    aligned = zip((1,) * (len(target) - len(dims)) + dims, target, strict=True)
    return tuple(
        size if dim == 1 or isinstance(dim, Unknown) else same(size, dim, "broadcast.compatible")
        for dim, size in aligned
    )


@rule("Pad", "x[2, 3], [[0, 1], [2, 2]]")
@rule("PadV2", "x[2, 3], [[0, 1], [2, 2]], 0")
def pad(x: Tensor, paddings: Tensor, *constant: Tensor) -> Dims:
    """`output[i] = paddings[i, 0] + input[i] + paddings[i, 1]`. No padding is negative."""
    scalars(*constant)
    rows = pairs(paddings, rank_of(x))
    for row in rows:
        at_least(0, *row)
    return tuple(dim + (a + b) for dim, (a, b) in zip(with_rank(x.shape, len(rows)), rows, strict=True))


@rule("MirrorPad", "x[2, 3], [[0, 1], [2, 2]], mode='REFLECT'")
def mirror_pad(x: Tensor, paddings: Tensor, *, mode: str) -> Dims:
    """As Pad, with each padding at most `input[i]`, or `input[i] - 1` for REFLECT."""
    for dim, row in zip(x.shape.known or (), pairs(paddings, rank_of(x)), strict=False):
        for size in filter(None, row):
            at_least(size + int(mode == "REFLECT"), dim)
    return pad(x, paddings)


@rule("ReverseV2", "x[2, 3], [0, -1]")
def reverse(x: Tensor, axes: Tensor) -> Shape:
    """`tensor.shape`, of rank 8 or less. No axis is named twice."""
    with_rank(axes.shape, 1)
    if axes.value is not None:
        distinct_axes(elements(axes), len(x.dims))
    return max_rank(x.shape, 8)


@rule("Reverse", "x[2, 3], [True, False]")
def reverse_v1(x: Tensor, flags: Tensor) -> Shape:
    """`tensor.shape`, of rank 8 or less. `dims` has one flag for each axis."""
    rank = same(rank_of(x), length_of(flags))
    return max_rank(Shape(with_rank(x.shape, rank)) if isinstance(rank, int) else x.shape, 8)


@rule("Roll", "x[2, 3], [1, 2], [0, -1]")
def roll(x: Tensor, shift: Tensor, axes: Tensor) -> Shape:
    """`input.shape`, of rank 1 or more. `shift` and `axis` are two scalars, or two vectors of one length."""
    merge(max_rank(shift.shape, 1), max_rank(axes.shape, 1))
    rank = len(min_rank(x.shape, 1).dims)
    if axes.value is not None:
        for axis in elements(axes):
            distinct_axes([axis], rank)  # one at a time, since an axis may be named twice
    return x.shape


@rule("ReverseSequence", "x[2, 3], [1, 3], seq_dim=1, batch_dim=0")
def reverse_sequence(x: Tensor, lengths: Tensor, *, seq_dim: int, batch_dim: int) -> Dims:
    """`input.shape`. `seq_lengths` has the shape `[input[batch_dim]]`."""
    batch = length_of(lengths)
    for axis in seq_dim, batch_dim:
        must(axis >= 0, "axis.in-range", axis, "not be negative")
    distinct_axes((seq_dim, batch_dim), len(x.dims))
    return splice(x.dims, batch_dim, same(x.dims[batch_dim], batch))


@folds("Reshape Squeeze ExpandDims")
def same_values(x: Tensor, *others: Tensor) -> Value:
    return x.array


@folds("Transpose")
def transpose_values(x: Tensor, perm: Tensor) -> Value:
    return x.array.transpose(constants(perm))


@folds("Tile")
def tile_values(x: Tensor, multiples: Tensor) -> Value:
    return np.tile(_nonempty_array(x), constants(multiples))


@folds("BroadcastTo")
def broadcast_values(x: Tensor, shape: Tensor) -> Value:
    return np.broadcast_to(x.array, constants(shape))


@folds("Pad PadV2")
def pad_values(x: Tensor, paddings: Tensor, *constant: Tensor) -> Value:
    widths = np.array(constants(paddings), int).reshape(-1, 2)
    padded_shape = tuple(widths.sum(1) + x.array.shape)
    result = np.full(padded_shape, constant[0].array.item() if constant else 0, object)
    inside = tuple(slice(a, a + size) for (a, _), size in zip(widths, x.array.shape, strict=True))
    result[inside] = x.array[()]
    return result


@folds("ReverseV2")
def reverse_values(x: Tensor, axes: Tensor) -> Value:
    return np.flip(x.array, constants(axes))


def _nonempty_array(x: Tensor) -> Value:
    """Return the elements of `x`. Raises Undetermined if `x` is empty."""
    if 0 in x.dims:
        raise Undetermined  # An empty input with huge multiples would keep NumPy busy.
    return x.array
