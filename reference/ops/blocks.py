"""Moving blocks between space, depth and batch"""

import numpy as np

from shapesmith.reference.domain.dims import Dim, at_least, divide, product
from shapesmith.reference.domain.labels import must
from shapesmith.reference.domain.layout import channels_last, in_layout
from shapesmith.reference.domain.shapes import Dims, Shape, min_rank, with_rank
from shapesmith.reference.domain.tensor import Tensor, length_of, pairs, vector
from shapesmith.reference.ops.rule import rule


@rule("SpaceToDepth", "x[1, 4, 6, 3], block_size=2")
def space_to_depth(x: Tensor, *, block_size: int, data_format: str) -> Dims:
    """`[N, H, W, C] -> [N, H / b, W / b, C * b * b]`, where `b` is the block size and divides `H` and `W`."""
    (batch, height, width, channels), lanes = _image(x, data_format)
    dims = batch, divide(height, block_size), divide(width, block_size), channels * block_size**2
    return in_layout(dims, data_format) + lanes


@rule("DepthToSpace", "x[1, 2, 3, 8], block_size=2")
def depth_to_space(x: Tensor, *, block_size: int, data_format: str) -> Dims:
    """`[N, H, W, C] -> [N, H * b, W * b, C / (b * b)]`, where `b` is the block size."""
    (batch, height, width, channels), lanes = _image(x, data_format)
    dims = batch, height * block_size, width * block_size, divide(channels, block_size**2)
    return in_layout(dims, data_format) + lanes


def _image(x: Tensor, layout: str) -> tuple[Dims, Dims]:
    """Return an image's four dims, channels last, and a tuple with the fifth dim of NCHW_VECT_C, or ()."""
    dims = with_rank(x.shape, 5 if layout == "NCHW_VECT_C" else 4)
    return channels_last(dims[:4], layout), dims[4:]


@rule("SpaceToBatchND", "x[1, 5, 3], [2], [[0, 1]]")
def space_to_batch(x: Tensor, block_shape: Tensor, paddings: Tensor) -> Dims:
    """`[N, *size, *a] -> [N * product(block), *((size + paddings) / block), *a]`

    The division must leave no remainder.
    """
    blocks, margins = _blocks(x, block_shape, paddings)
    spatial = [
        divide(dim + margin, block) for dim, margin, block in zip(x.dims[1:], margins, blocks, strict=False)
    ]
    return (x.dims[0] * product(blocks), *spatial, *x.dims[1 + len(blocks) :])


@rule("BatchToSpaceND", "x[2, 3, 3], [2], [[0, 1]]")
def batch_to_space(x: Tensor, block_shape: Tensor, crops: Tensor) -> Dims:
    """`[N, *size, *a] -> [N / product(block), *(size * block - crops), *a]`

    The division must leave no remainder.
    """
    blocks, margins = _blocks(x, block_shape, crops)
    spatial = [dim * block - margin for dim, margin, block in zip(x.dims[1:], margins, blocks, strict=False)]
    return (divide(x.dims[0], product(blocks)), *spatial, *x.dims[1 + len(blocks) :])


@rule("SpaceToBatch", "x[1, 4, 5, 3], [[0, 0], [0, 1]], block_size=2")
def space_to_batch_2d(x: Tensor, paddings: Tensor, *, block_size: int) -> Dims:
    """As SpaceToBatchND on `[N, H, W, C]`, with one block size for height and width."""
    return space_to_batch(*_as_nd(x, block_size), paddings)


@rule("BatchToSpace", "x[4, 2, 3, 3], [[0, 0], [0, 1]], block_size=2")
def batch_to_space_2d(x: Tensor, crops: Tensor, *, block_size: int) -> Dims:
    """As BatchToSpaceND on `[N, H, W, C]`, with one block size for height and width."""
    return batch_to_space(*_as_nd(x, block_size), crops)


def _as_nd(x: Tensor, block_size: int) -> tuple[Tensor, Tensor]:
    """Return the input, which must have rank 4, and the `block_shape` that the ND form of the op takes."""
    block_shape = Tensor("int64", Shape((2,)), np.array([block_size, block_size], object))
    return Tensor(x.dtype, Shape(with_rank(x.shape, 4))), block_shape


def _blocks(x: Tensor, block_shape: Tensor, margins: Tensor) -> tuple[Dims, list[Dim]]:
    """Check the operands of SpaceToBatchND or BatchToSpaceND, whose paddings or crops are `margins`.

    Return the block size of each spatial axis, and the sum of that axis's two paddings or crops.
    """
    must(isinstance(length_of(block_shape), int), "shape.rank", block_shape.shape, "be known")
    blocks = vector(block_shape)
    rows = pairs(margins, len(blocks))
    at_least(1, *blocks)
    at_least(0, *(size for row in rows for size in row))
    min_rank(x.shape, 1 + len(blocks))
    return blocks, [before + after for before, after in rows]
