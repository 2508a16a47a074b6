"""Gathering, scattering and searching"""

from typing import Any

from shapesmith.reference.domain.dims import (
    Dim,
    Unknown,
    at_least,
    may_be_at_least,
    may_be_less,
    product,
    unknown,
)
from shapesmith.reference.domain.labels import must
from shapesmith.reference.domain.shapes import (
    UNKNOWN,
    Dims,
    Shape,
    axis_in,
    checked,
    insert,
    max_rank,
    merge,
    min_rank,
    unknowns,
    with_rank,
)
from shapesmith.reference.domain.tensor import (
    Tensor,
    constants,
    known_integers,
    length_of,
    rank_of,
    scalar,
    scalars,
    vector,
)
from shapesmith.reference.errors import Undetermined
from shapesmith.reference.ops.rule import folds, rule


@rule("GatherV2", "x[2, 5, 3], [[0], [4]], 1, batch_dims=1")
@rule("Gather", "x[5, 3], [[0, 4]]")
def gather(params: Tensor, indices: Tensor, *axis: Tensor, batch_dims: int = 0) -> Dims:
    """`[*batch, *a, n, *b], [*batch, *picks] -> [*batch, *a, *picks, *b]`, with `n` at the axis."""
    return _gather_dims(params.shape, indices.shape, scalar(*axis) if axis else 0, batch_dims)


def _gather_dims(params: Shape, indices: Shape, axis: Dim, batch_dims: int) -> Dims:
    min_rank(indices, abs(batch_dims))
    dims = min_rank(params, 1).dims
    if isinstance(axis, int):
        axis = axis_in(axis, len(dims))
    picks = indices.dims
    shared = batch_dims + len(picks) if batch_dims < 0 else batch_dims
    fits = may_be_at_least(axis, shared) and shared < len(dims)
    must(fits, "axis.in-range", shared, "not reach past the axis, {}", axis)
    batch = merge(Shape(dims[:shared]), Shape(picks[:shared])).dims
    if isinstance(axis, Unknown):
        return batch + unknowns(len(dims) + len(picks) - 2 * shared - 1)
    return batch + dims[shared:axis] + picks[shared:] + dims[axis + 1 :]


@rule("GatherNd", "x[4, 5, 3], [[0, 1], [3, 4]]")
def gather_nd(params: Tensor, indices: Tensor) -> Dims:
    """`params, [*a, depth] -> [*a, *params[depth:]]`"""
    *outer, depth = min_rank(indices.shape, 1).dims
    if isinstance(depth, Unknown):
        raise Undetermined
    return (*outer, *min_rank(params.shape, depth).dims[depth:])


@rule("ScatterNd", "[[0], [3]], x[2, 3], [4, 3]")
def scatter_nd(indices: Tensor, updates: Tensor, shape: Tensor) -> Shape:
    """`[*shape]`. For indices `[*a, depth]`, the updates are `[*a, *shape[depth:]]`."""
    min_rank(updates.shape, 1)
    rank = length_of(shape)
    must(rank != 0, "shape.rank", shape.shape, "not be empty")
    return _scatter_shape(checked(vector(shape)) if isinstance(rank, int) else UNKNOWN, indices, updates)


@rule(
    "TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin",
    "x[4, 3], [[0], [3]], x[2, 3]",
)
def tensor_scatter(x: Tensor, indices: Tensor, updates: Tensor) -> Shape:
    """`tensor.shape`. For indices `[*a, depth]`, the updates are `[*a, *tensor[depth:]]`."""
    return _scatter_shape(x.shape, indices, updates)


def _scatter_shape(shape: Shape, indices: Tensor, updates: Tensor) -> Shape:
    """Check the indices and updates of a scatter into `shape`, and return the shape of the result."""
    min_rank(shape, 1)
    min_rank(indices.shape, 1)
    if shape.known and 0 in shape.known:
        counts = [product(x.dims) for x in (indices, updates) if x.rank is not None]
        must(
            all(may_be_less(count, 1) for count in counts), "index.in-range", shape, "have elements to update"
        )
    if indices.rank is None or not updates.rank:
        return shape
    *outer, depth = indices.dims
    if isinstance(depth, int):
        merge(Shape(tuple(outer)), Shape(updates.dims[: len(outer)]))
        inner = updates.dims[len(outer) :]
        if shape.known is None:
            return Shape((*unknowns(depth), *inner))
        merge(Shape(shape.known[depth:]), Shape(inner))
    return shape


@rule("SparseToDense", "[[0, 1], [1, 2]], [2, 3], x[2], 0")
def sparse_to_dense(indices: Tensor, output_shape: Tensor, values: Tensor, default: Tensor) -> Dims:
    """`[*output_shape]`"""
    max_rank(indices.shape, 2)
    max_rank(values.shape, 1)
    scalars(default)
    return vector(output_shape)


@rule("OneHot", "[0, 2], 4, 1, 0, axis=0")
def one_hot(indices: Tensor, depth: Tensor, on: Tensor, off: Tensor, *, axis: int) -> Dims:
    """`[*a, *b] -> [*a, depth, *b]`, with `depth` at the axis; -1 is the last."""
    must(axis >= -1, "axis.in-range", axis, "be at least -1")
    scalars(on, off)
    at_least(0, size := scalar(depth))
    return insert(indices.dims, axis, size)


@rule("Where", "x[2, 3]")
def where(condition: Tensor) -> Dims:
    """`[?, rank]`: one row of coordinates for each true element."""
    items = known_integers(condition)
    return unknown() if items is None else sum(map(bool, items)), rank_of(condition)


@rule("Unique", "x[5]")
def unique(x: Tensor) -> list[Dims]:
    """`[n] -> [?], [n]`: the distinct elements, and an index for each element."""
    return [(_count_distinct(x),), with_rank(x.shape, 1)]


@rule("UniqueWithCounts", "x[5]")
def unique_with_counts(x: Tensor) -> list[Dims | Shape]:
    """`[n] -> [?], [n], [?]`: the outputs of Unique, and how often each distinct element occurs."""
    distinct = (_count_distinct(x),)
    return [distinct, x.shape, distinct]


def _count_distinct(x: Tensor) -> Dim:
    items = known_integers(x)
    return unknown() if items is None else len(set(items))


@rule("InvertPermutation", "[2, 0, 1]")
def invert_permutation(x: Tensor) -> Dims:
    """`[n] -> [n]`"""
    return with_rank(x.shape, 1)


@folds("Gather GatherV2")
def gather_values(params: Tensor, indices: Tensor, *axis: Tensor, batch_dims: int = 0) -> Any:
    (along,) = constants(*axis) if axis else (0,)
    picks = constants(indices)
    if batch_dims or not all(0 <= pick < params.array.shape[along] for pick in picks):
        raise Undetermined
    return params.array.take(indices.array.astype(int), along)


@folds("InvertPermutation")
def invert_permutation_values(x: Tensor) -> Dims:
    order = constants(x)
    return tuple(sorted(range(len(order)), key=order.__getitem__))
