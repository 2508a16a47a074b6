"""Segments, partitions and sparse tensors"""

from shapesmith.reference.domain.dims import Dim, at_least, same, unknown
from shapesmith.reference.domain.shapes import UNKNOWN, Dims, Shape, max_rank, merge, min_rank, with_rank
from shapesmith.reference.domain.tensor import Tensor, elements, known_integers, length_of, scalar, scalars
from shapesmith.reference.ops.rule import rule


def _dims_after_ids(data: Tensor, ids: Tensor) -> Dims:
    """Require the data's shape to begin with the shape of the ids, and return its remaining dims."""
    rank = len(ids.dims)
    merge(Shape(min_rank(data.shape, rank).dims[:rank]), ids.shape)
    return data.dims[rank:]


def _largest_plus_one(*operands: Tensor) -> Dim:
    """Return the number of rows that the ids in `operands` need. It is unknown unless all ids are known."""
    largest = -1
    for ids in map(known_integers, operands):
        if ids is None:
            return unknown()
        largest = max([largest, *ids])
    return largest + 1


@rule("SegmentSum SegmentMean SegmentMax SegmentMin SegmentProd", "x[3, 4], [0, 0, 1]")
def segment(data: Tensor, segment_ids: Tensor) -> Dims:
    """`[n, *a], [n] -> [?, *a]`, where `?` is the last id plus 1."""
    length_of(segment_ids)
    return (_largest_plus_one(segment_ids), *min_rank(data.shape, 1).dims[1:])


@rule("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", "x[3, 4], [0, 2], [0, 0]")
def sparse_segment(data: Tensor, indices: Tensor, segment_ids: Tensor) -> Dims:
    """`[n, *a], [k], [k] -> [?, *a]`, where `?` is the last id plus 1."""
    same(length_of(indices), length_of(segment_ids))
    return segment(data, segment_ids)


@rule("UnsortedSegmentSum UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd", "x[3, 4], [1, 0, 1], 2")
def unsorted_segment(data: Tensor, segment_ids: Tensor, num_segments: Tensor) -> Dims:
    """`[*ids, *a], [*ids] -> [num_segments, *a]`"""
    at_least(0, count := scalar(num_segments))
    return (count, *_dims_after_ids(data, segment_ids))


@rule("DynamicPartition", "x[3, 4], [1, 0, 1], num_partitions=2")
def partition(data: Tensor, partitions: Tensor, *, num_partitions: int) -> list[Dims]:
    """`[*ids, *a], [*ids] -> [?, *a]` for each output, where `?` counts the ids that name that output."""
    rest = _dims_after_ids(data, partitions)
    ids = known_integers(partitions)
    return [(unknown() if ids is None else ids.count(port), *rest) for port in range(num_partitions)]


@rule("DynamicStitch", "[0, 2], [1], x[2, 4], x[1, 4]")
def stitch(*operands: Tensor, N: int) -> Dims:
    """`[*ids], [*ids, *a] -> [max(indices) + 1, *a]`, where each part has `ids` of its own."""
    parts = [(data, ids) for ids, data in zip(operands[:N], operands[N:], strict=True)]
    ranked = [(data, ids) for data, ids in parts if data.rank is not None and ids.rank is not None]
    rest = merge(UNKNOWN, *[Shape(_dims_after_ids(data, ids)) for data, ids in ranked]).dims
    return (_largest_plus_one(*operands[:N]), *rest)


@rule("Bincount", "[1, 1, 3], 5, x[3]")
def bincount(values: Tensor, size: Tensor, weights: Tensor) -> Dims:
    """`[size]`"""
    at_least(0, bins := scalar(size))
    return (bins,)


@rule("DenseBincount", "[[1, 1, 3], [0, 1, 2]], 5, x[2, 3]")
def dense_bincount(values: Tensor, size: Tensor, weights: Tensor) -> Dims:
    """`[n] -> [size]`, and `[batch, n] -> [batch, size]`."""
    bins = bincount(values, size, weights)
    return max_rank(values.shape, 2).dims[:-1] + bins


def _entries_and_rank(indices: Tensor, dense_shape: Tensor) -> Dims:
    """Return the number of entries of a sparse tensor, and its rank."""
    count, rank = with_rank(indices.shape, 2)
    return count, same(rank, length_of(dense_shape))


@rule("SparseFillEmptyRows", "[[0, 1], [2, 0]], x[2], [4, 3], 0")
def fill_empty_rows(indices: Tensor, values: Tensor, dense_shape: Tensor, default: Tensor) -> list[Dims]:
    """`[n, rank], [n], [rank] -> [?, rank], [?], [dense_shape[0]], [n]`

    `?` is `n` plus the number of rows that have no entry.
    """
    count, rank = _entries_and_rank(indices, dense_shape)
    at_least(1, rank)
    scalars(default)
    sizes = (unknown(),) if dense_shape.value is None else elements(dense_shape)
    at_least(-1, *sizes)
    filled: Dim = unknown()
    if (coordinates := known_integers(indices)) and isinstance(sizes[0], int):
        used_rows = set(coordinates[:: len(sizes)])
        filled = count + max(sizes[0] - len(used_rows), 0)
    return [(filled, rank), (filled,), sizes[:1], (same(count, length_of(values)),)]


@rule("SparseReshape", "[[0, 1], [2, 0]], [4, 3], [2, 2, 3]")
def sparse_reshape(indices: Tensor, dense_shape: Tensor, new_shape: Tensor) -> list[Dims]:
    """`[n, rank], [rank], [new] -> [n, new], [new]`"""
    count, _ = _entries_and_rank(indices, dense_shape)
    rank = length_of(new_shape)
    return [(count, rank), (rank,)]
