"""Gathering, scattering and searching."""

import numpy as np

from shapesmith.properties.graph.tensor import Shape, Value
from shapesmith.properties.strategies.builder import NUMBERS, WIDE_FLOATS, Builder, ranks_from
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.defects import (
    Site,
    defect,
    wrong_attr,
    wrong_axis,
    wrong_dim,
    wrong_rank,
    wrong_value,
)
from shapesmith.properties.strategies.recipe import RecipeFamily
from shapesmith.properties.strategies.sources import INTEGERS

recipe = RecipeFamily("indexing")

INDEX_RANKS = (1, 0, 2, 1, 3)


def gathering(b: Builder, shape: Shape, axis: int, batch_dims: int) -> tuple[Value, Shape]:
    """Add indices into one `axis` of a tensor of `shape`. Return them with the shape of the gather's result.

    The indices share the first `batch_dims` dims of `shape`.
    """
    require(shape[axis] and np.prod(shape[:batch_dims]) <= 50)
    picks = b.small_dims(INDEX_RANKS)
    indices = b.indices(shape[:batch_dims] + picks, shape[axis], b.index_dtype())
    return indices, shape[:axis] + picks + shape[axis + 1 :]


@recipe("Gather", defects=[wrong_rank("params", 0)])
def gather(b: Builder, op: str) -> None:
    x = b.operand(ranks=ranks_from(1, 4))
    indices, shape = gathering(b, x.shape, 0, 0)
    b.add(op, [x, indices], shape)


@recipe(
    "GatherV2",
    weight=8,
    defects=[
        *(wrong_axis("axis"), wrong_rank("params", 0)),
        wrong_attr("batch_dims", "too-large", lambda site: site["indices"].rank + 1),
    ],
)
def gather_v2(b: Builder, op: str) -> None:
    x = b.operand(ranks=ranks_from(1, 5))
    axis = b.below(x.rank)
    batch_dims = b.between(0, axis) if b.one_in(2) else 0
    indices, shape = gathering(b, x.shape, axis, batch_dims)
    if 0 < batch_dims < indices.rank:
        batch_dims = b.axis(batch_dims, indices.rank)
    b.add(op, [x, indices, b.parameter(b.axis(axis, x.rank), b.index_dtype())], shape, batch_dims=batch_dims)


def _coordinates(b: Builder, shape: Shape, dtype: str, ranks: tuple[int, ...]) -> tuple[Value, Shape]:
    """Add indices into the leading dims of `shape`, as GatherNd takes them.

    Return them with the shape that they gather. Without their last dim, the indices have one of `ranks`.
    """
    depth, rows = b.between(1, len(shape)), b.small_dims(ranks)
    return b.indices([*rows, depth], shape[:depth], dtype), rows + shape[depth:]


@defect("indices-too-deep")
def indices_too_deep(site: Site) -> None:
    site.reshape("indices", [*site["indices"].shape[:-1], site.data.rank + 1])


@recipe("GatherNd", weight=5, defects=[indices_too_deep, wrong_rank("indices", 0)])
def gather_nd(b: Builder, op: str) -> None:
    x = b.operand(ranks=ranks_from(1, 5), where=all)
    indices, shape = _coordinates(b, x.shape, b.index_dtype(), (1, 0, 2))
    b.add(op, [x, indices], shape)


@recipe(
    "ScatterNd", weight=4, defects=[wrong_dim("updates"), wrong_rank("indices", 0), wrong_rank("shape", 2)]
)
def scatter_nd(b: Builder, op: str) -> None:
    updates, dtype = b.operand(NUMBERS, ranks_from(1, 4), where=all), b.index_dtype()
    rows = updates.shape[: b.between(1, min(2, updates.rank))]
    indexed = [b.between(1, 4) for _ in range(b.between(1, 2))]
    shape = [*indexed, *updates.shape[len(rows) :]]
    b.add(op, [b.indices([*rows, len(indexed)], indexed, dtype), updates, b.parameter(shape, dtype)], shape)


SCATTER_DEFECTS = [wrong_dim("updates"), wrong_rank("indices", 0)]


@recipe("TensorScatterMax TensorScatterMin TensorScatterSub", weight=2, defects=SCATTER_DEFECTS)
@recipe("TensorScatterAdd TensorScatterUpdate", defects=SCATTER_DEFECTS)
def tensor_scatter(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, ranks_from(1, 5), where=all)
    indices, shape = _coordinates(b, x.shape, b.index_dtype(), (1, 1, 2))
    b.add(op, [x, indices, b.like(shape, x.dtype)], x.shape)


@recipe("SparseToDense", defects=[wrong_rank("output_shape", 2)])
def sparse_to_dense(b: Builder, op: str) -> None:
    values, dtype = b.operand(ranks=(0, 1)), b.index_dtype()
    count = values.size if values.rank else b.between(1, 3)
    shape = [count + b.between(1, 2), *(b.between(1, 3) for _ in range(b.below(3)))]
    rows = np.transpose(np.unravel_index(np.arange(count), shape))
    indices = b.parameter(rows[:, 0] if len(shape) == 1 and b.one_in(2) else rows, dtype)
    b.add(op, [indices, b.parameter(shape, dtype), values, b.weights([], values.dtype)], shape)


@recipe(
    "OneHot",
    weight=4,
    defects=[
        *(wrong_value("depth", "negative", -1), wrong_rank("depth"), wrong_attr("axis", "negative", -2)),
    ],
)
def one_hot(b: Builder, op: str) -> None:
    indices, depth, dtype = b.operand((*INTEGERS, "uint8"), ranks_from(0, 5)), b.enlarged(b.dim()), b.dtype()
    axis = indices.rank - b.between(0, indices.rank)
    shape = [*indices.shape[:axis], depth, *indices.shape[axis:]]
    operands = [indices, b.parameter(depth), b.weights([], dtype), b.weights([], dtype)]
    b.add(op, operands, shape, axis=-1 if axis == indices.rank and not b.one_in(3) else axis)


@recipe("Where", weight=4)
def where(b: Builder, op: str) -> None:
    x = b.operand((*WIDE_FLOATS, *INTEGERS, "bool"), ranks_from(1, 5))
    found = b.add(op, [x], None)
    if x.size and b.has("GatherNd") and b.use_feature("computed-operand"):
        b.add("GatherNd", [x, found], None)


@recipe("Unique", defects=[wrong_rank("x", 2)])
def unique(b: Builder, op: str) -> None:
    x = b.operand(ranks=[1])
    distinct, places = b.add_many(op, [x], [None, x.shape], out_idx=b.index_dtype())
    if b.has("Gather") and b.use_feature("computed-operand"):
        b.add("Gather", [distinct, places], x.shape)


@recipe("InvertPermutation", weight=1, defects=[wrong_rank("x")])
def invert_permutation(b: Builder, op: str) -> None:
    count = b.dim()
    b.add(op, [b.parameter(b.shuffled(range(count)), b.index_dtype())], [count])
