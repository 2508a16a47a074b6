"""Gathering, scattering and searching"""

from typing import Any

from shapesmith.reference.domain.dims import Dim, Unknown, at_least, product, unknown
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
from shapesmith.reference.domain.tensor import Tensor, constants, length_of, rank_of, scalar, scalars, vector
from shapesmith.reference.errors import Undetermined, require
from shapesmith.reference.ops.rule import folds, rule


@rule("Gather GatherV2")
def gather(params: Tensor, indices: Tensor, *axis: Tensor, batch_dims: int = 0) -> Dims:
    """The dims of the indices take the place of the axis. The first `batch_dims` dims are shared."""
    return _gathered(params.shape, indices.shape, scalar(*axis) if axis else 0, batch_dims)


def _gathered(params: Shape, indices: Shape, axis: Dim, batch_dims: int) -> Dims:
    min_rank(indices, abs(batch_dims))
    dims = min_rank(params, 1).dims
    if isinstance(axis, int):
        axis = axis_in(axis, len(dims))
    picks = indices.dims
    shared = batch_dims + len(picks) if batch_dims < 0 else batch_dims
    require(shared <= axis and shared < len(dims), "axis.in-range", "the axis is among the batch dims")
    batch = merge(Shape(dims[:shared]), Shape(picks[:shared])).dims
    if isinstance(axis, Unknown):
        return batch + unknowns(len(dims) + len(picks) - 2 * shared - 1)
    return batch + dims[shared:axis] + picks[shared:] + dims[axis + 1 :]


@rule("GatherNd")
def gather_nd(params: Tensor, indices: Tensor) -> Dims:
    """The last dim of the indices says how many dims each index uses up."""
    *outer, depth = min_rank(indices.shape, 1).dims
    if isinstance(depth, Unknown):
        raise Undetermined
    return (*outer, *min_rank(params.shape, depth).dims[depth:])


@rule("ScatterNd")
def scatter_nd(indices: Tensor, updates: Tensor, shape: Tensor) -> Shape:
    """The elements of `shape`. The updates are what GatherNd would take from the result."""
    min_rank(updates.shape, 1)
    return _scattered(
        checked(vector(shape)) if isinstance(length_of(shape), int) else UNKNOWN, indices, updates
    )


@rule("TensorScatterUpdate TensorScatterAdd")
def tensor_scatter(x: Tensor, indices: Tensor, updates: Tensor) -> Shape:
    """The shape of the input. The updates are what GatherNd would take from it."""
    return _scattered(x.shape, indices, updates)


def _scattered(shape: Shape, indices: Tensor, updates: Tensor) -> Shape:
    min_rank(shape, 1)
    min_rank(indices.shape, 1)
    if shape.known and 0 in shape.known:
        counts = [product(x.dims) for x in (indices, updates) if x.rank is not None]
        require(all(count <= 0 for count in counts), "index.in-range", "an empty tensor cannot be updated")
    if indices.rank is None or not updates.rank:
        return shape
    *outer, depth = indices.dims
    if isinstance(depth, int):
        merge(Shape(tuple(outer)), Shape(updates.dims[: len(outer)]))
        if shape.known is not None:
            merge(Shape(shape.known[depth:]), Shape(updates.dims[len(outer) :]))
    return shape


@rule("SparseToDense")
def sparse_to_dense(indices: Tensor, output_shape: Tensor, values: Tensor, default: Tensor) -> Dims:
    """The elements of `output_shape`."""
    max_rank(indices.shape, 2)
    max_rank(values.shape, 1)
    scalars(default)
    return vector(output_shape)


@rule("OneHot")
def one_hot(indices: Tensor, depth: Tensor, on: Tensor, off: Tensor, *, axis: int) -> Dims:
    """The shape of the indices, with `depth` inserted at the axis."""
    require(axis >= -1, "axis.in-range", f"axis {axis} is below -1")
    scalars(on, off)
    at_least(0, size := scalar(depth))
    return insert(indices.dims, axis, size)


@rule("Where")
def where(condition: Tensor) -> Dims:
    """One row of coordinates for each true element."""
    return unknown(), rank_of(condition)


@rule("Unique")
def unique(x: Tensor) -> list[Dims]:
    """The distinct elements of a vector, and an index for each element."""
    return [(unknown(),), with_rank(x.shape, 1)]


@rule("InvertPermutation")
def invert_permutation(x: Tensor) -> Dims:
    """The shape of the vector."""
    return with_rank(x.shape, 1)


@folds("Gather GatherV2")
def gather_values(params: Tensor, indices: Tensor, *axis: Tensor, batch_dims: int = 0) -> Any:
    (along,), picks = constants(*axis) if axis else (0,), constants(indices)
    if batch_dims or not all(0 <= pick < params.array.shape[along] for pick in picks):
        raise Undetermined
    return params.array.take(indices.array.astype(int), along)


@folds("InvertPermutation")
def invert_permutation_values(x: Tensor) -> Dims:
    order = constants(x)
    return tuple(sorted(range(len(order)), key=order.__getitem__))
