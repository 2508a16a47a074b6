"""Moving blocks between space, depth and batch"""

from shapesmith.reference.domain.dims import Dim, at_least, divide, product
from shapesmith.reference.domain.layout import channels_last, in_layout
from shapesmith.reference.domain.shapes import Dims, min_rank, with_rank
from shapesmith.reference.domain.tensor import Tensor, length_of, pairs, vector
from shapesmith.reference.errors import require
from shapesmith.reference.ops.rule import rule


@rule("SpaceToDepth")
def space_to_depth(x: Tensor, *, block_size: int, data_format: str) -> Dims:
    """Height and width shrink by the block size, and the channels grow by its square."""
    (batch, height, width, channels), lanes = _image(x, data_format)
    dims = batch, divide(height, block_size), divide(width, block_size), channels * block_size**2
    return in_layout(dims, data_format) + lanes


@rule("DepthToSpace")
def depth_to_space(x: Tensor, *, block_size: int, data_format: str) -> Dims:
    """The reverse of SpaceToDepth."""
    (batch, height, width, channels), lanes = _image(x, data_format)
    dims = batch, height * block_size, width * block_size, divide(channels, block_size**2)
    return in_layout(dims, data_format) + lanes


def _image(x: Tensor, layout: str) -> tuple[Dims, Dims]:
    """The four dims, channels last, and the fifth that NCHW_VECT_C has."""
    dims = with_rank(x.shape, 5 if layout == "NCHW_VECT_C" else 4)
    return channels_last(dims[:4], layout), dims[4:]


@rule("SpaceToBatchND")
def space_to_batch(x: Tensor, block_shape: Tensor, paddings: Tensor) -> Dims:
    """The dims after the batch are padded and divided by their blocks, and the batch grows by all blocks."""
    blocks, margins = _blocks(x, block_shape, paddings)
    spatial = [
        divide(dim + margin, block) for dim, margin, block in zip(x.dims[1:], margins, blocks, strict=False)
    ]
    return (x.dims[0] * product(blocks), *spatial, *x.dims[1 + len(blocks) :])


@rule("BatchToSpaceND")
def batch_to_space(x: Tensor, block_shape: Tensor, crops: Tensor) -> Dims:
    """The reverse of SpaceToBatchND."""
    blocks, margins = _blocks(x, block_shape, crops)
    spatial = [dim * block - margin for dim, margin, block in zip(x.dims[1:], margins, blocks, strict=False)]
    return (divide(x.dims[0], product(blocks)), *spatial, *x.dims[1 + len(blocks) :])


def _blocks(x: Tensor, block_shape: Tensor, margins: Tensor) -> tuple[Dims, list[Dim]]:
    """The block on each spatial axis, and the sum of its two margins."""
    require(isinstance(length_of(block_shape), int), "shape.rank", "the length of block_shape must be known")
    blocks = vector(block_shape)
    rows = pairs(margins, len(blocks))
    at_least(1, *blocks)
    at_least(0, *(size for row in rows for size in row))
    min_rank(x.shape, 1 + len(blocks))
    return blocks, [before + after for before, after in rows]
