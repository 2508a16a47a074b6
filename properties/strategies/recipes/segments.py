"""Segments, partitions, counts and sparse tensors."""

from itertools import accumulate
from math import prod

import numpy as np

from shapesmith.properties.strategies.builder import NUMBERS, WIDE_FLOATS, Builder, ranks_from
from shapesmith.properties.strategies.defects import extra_axis, wrong_dim, wrong_rank, wrong_value
from shapesmith.properties.strategies.recipe import RecipeFamily

recipe = RecipeFamily("segments")


def _sorted_ids(b: Builder, count: int) -> list[int]:
    """Draw `count` segment ids in ascending order. They may skip a segment."""
    return list(accumulate(b.pick([0, 1, 1, 2]) for _ in range(count)))


@recipe(
    "SegmentMax SegmentMean SegmentMin SegmentProd SegmentSum",
    weight=2,
    defects=[wrong_rank("data", 0), wrong_rank("segment_ids")],
)
def segment(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, ranks_from(1, 5), where=lambda shape: shape[0] <= 12)
    ids = _sorted_ids(b, x.shape[0])
    b.add(op, [x, b.parameter(ids, b.index_dtype())], [max(ids, default=-1) + 1, *x.shape[1:]])


@recipe(
    "SparseSegmentMean SparseSegmentSqrtN SparseSegmentSum",
    weight=2,
    defects=[wrong_rank("data", 0), wrong_rank("indices"), wrong_dim("segment_ids")],
)
def sparse_segment(b: Builder, op: str) -> None:
    x = b.operand(WIDE_FLOATS, ranks_from(1, 5), where=all)
    ids = _sorted_ids(b, b.dim())
    operands = [x, b.indices([len(ids)], x.shape[0], b.index_dtype()), b.parameter(ids, b.index_dtype())]
    b.add(op, operands, [max(ids, default=-1) + 1, *x.shape[1:]])


@recipe("DynamicPartition", weight=2, defects=[wrong_dim("partitions"), wrong_rank("data", 0)])
def partition(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, ranks_from(1, 4), where=lambda shape: prod(shape[:2]) <= 64)
    count = b.between(1, 3)
    rank = min(b.pick([1, 1, 2, 0]), x.rank)
    ids = b.indices(x.shape[:rank], count, "int32")
    shapes = [[(ids.values or ()).count(part), *x.shape[rank:]] for part in range(count)]
    b.add_many(op, [x, ids], shapes, num_partitions=count)


@recipe("DynamicStitch", defects=[wrong_dim("data", 0), wrong_dim("indices"), extra_axis("indices")])
def stitch(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, ranks_from(1, 4), where=lambda shape: prod(shape[:2]) <= 24)
    rank = min(b.pick([1, 1, 2, 0]), x.rank)
    heads = [x.shape[:rank], *(b.small_dims([1, 0, 2]) for _ in range(b.below(3)))]
    # The indices name every row, because the kernel leaves any other row uninitialized.
    ends = list(accumulate(map(prod, heads)))
    places = np.split(np.roll(np.arange(ends[-1]), b.below(3)), ends[:-1])
    indices = [b.parameter(part.reshape(head)) for part, head in zip(places, heads, strict=True)]
    data = [x, *(b.like(head + x.shape[rank:], x.dtype) for head in heads[1:])]
    b.add(op, [*indices, *data], [ends[-1], *x.shape[rank:]], N=len(heads))


COUNT_DEFECTS = [wrong_value("size", "negative", -1), wrong_rank("size")]


@recipe("Bincount", weight=2, defects=COUNT_DEFECTS)
@recipe("DenseBincount", weight=2, defects=[*COUNT_DEFECTS, wrong_rank("input", 3)])
def bincount(b: Builder, op: str) -> None:
    is_dense, size = op == "DenseBincount", b.between(1, 5)
    weights = b.operand(WIDE_FLOATS, [1, 2], where=lambda shape: prod(shape) <= 64)
    dtype, shape = b.index_dtype() if is_dense else "int32", weights.shape
    values = b.indices(shape, size + b.below(2), dtype)
    attrs = {}
    if b.one_in(3):  # Empty weights count each value once.
        weights = b.const([0], weights.dtype, ())
        attrs = {"binary_output": b.one_in(2)} if is_dense else {}
    b.add(
        op, [values, b.parameter(size, dtype), weights], [*shape[:-1], size] if is_dense else [size], **attrs
    )


@recipe("UniqueWithCounts", weight=2)
def unique_with_counts(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, [1])
    b.add_many(op, [x], [None, x.shape, None], out_idx=b.index_dtype())


def _coordinates(b: Builder, count: int, shape: list[int]) -> list[list[int]]:
    """Draw the coordinates of `count` distinct elements of a tensor of `shape`, in row-major order."""
    step = b.between(1, max(1, prod(shape) // max(count, 1)))
    return [list(map(int, np.unravel_index(at * step, shape))) for at in range(count)]


@recipe(
    "SparseFillEmptyRows",
    weight=2,
    defects=[
        wrong_dim("values"),
        wrong_dim("dense_shape"),
        wrong_rank("indices"),
        wrong_rank("default_value"),
    ],
)
def fill_empty_rows(b: Builder, op: str) -> None:
    values = b.operand(NUMBERS, [1], where=lambda shape: shape[0] <= 12)
    shape = [values.size + b.between(1, 2), *(b.between(1, 3) for _ in range(b.pick([1, 0, 2])))]
    entries = _coordinates(b, values.size, shape)
    filled = values.size + shape[0] - len({entry[0] for entry in entries})
    indices = b.parameter(entries, "int64", [values.size, len(shape)])
    operands = [indices, values, b.parameter(shape, "int64"), b.weights([], values.dtype)]
    b.add_many(op, operands, [[filled, len(shape)], [filled], shape[:1], values.shape])


@recipe(
    "SparseReshape",
    weight=2,
    defects=[wrong_rank("input_indices"), wrong_rank("input_shape"), wrong_rank("new_shape")],
)
def sparse_reshape(b: Builder, op: str) -> None:
    shape = [b.between(1, 4) for _ in range(b.between(1, 3))]
    count, first = min(b.dim(), prod(shape)), b.divisor(prod(shape))
    target = b.pick([[first, prod(shape) // first], [-1], [first, -1, 1]])
    indices = b.parameter(_coordinates(b, count, shape), "int64", [count, len(shape)])
    operands = [indices, b.parameter(shape, "int64"), b.parameter(target, "int64")]
    b.add_many(op, operands, [[count, len(target)], [len(target)]])
