"""Ops that move blocks between space, depth and batch."""

from collections.abc import Sequence
from math import prod

from shapesmith.properties.graph.tensor import Shape, Value
from shapesmith.properties.strategies.builder import NUMBERS, Builder, ranks_from
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.defects import (
    Site,
    defect,
    wrong_attr,
    wrong_dim,
    wrong_rank,
    wrong_value,
)
from shapesmith.properties.strategies.recipe import RecipeFamily
from shapesmith.properties.strategies.window import REAL_RATES, layout

recipe = RecipeFamily("blocks")


@recipe(
    "DepthToSpace SpaceToDepth",
    weight=5,
    defects=[
        wrong_attr("block_size", "indivisible", 7),
        wrong_attr("block_size", "one", 1),
        wrong_rank("input"),
    ],
)
def move_depth(b: Builder, op: str) -> None:
    order, block = layout(b), b.enlarged(b.pick([2, 2, 3]), (4, 8))
    wide, deep = order.join(1, [block, block], 1), order.join(1, [1, 1], block * block)
    taken, given = (wide, deep) if op == "SpaceToDepth" else (deep, wide)

    def divides(shape: Shape) -> bool:
        return not any(size % factor for size, factor in zip(shape, taken, strict=True))

    x = b.operand(ranks=[4], where=divides, fresh=lambda: [b.dim([1, 2, 3]) * factor for factor in taken])
    shape = [size // less * more for size, less, more in zip(x.shape, taken, given, strict=True)]
    b.add(op, [x], shape, block_size=block, data_format=order.name(4))


def _move(b: Builder, op: str, x: Value, blocks: Sequence[int], margins: object, shape: list[int]) -> Value:
    """Add a SpaceToBatch or BatchToSpace `op` on `x`, and return its result, which has `shape`.

    `margins` are its paddings or crops. The ND ops take the block sizes `blocks` as an operand, and the
    others as an attribute.
    """
    if op.endswith("ND"):
        return b.add(op, [x, *(b.parameter(p, b.index_dtype()) for p in (blocks, margins))], shape)
    return b.add(op, [x, b.parameter(margins, b.index_dtype())], shape, block_size=blocks[0])


def space_to_batch(b: Builder, x: Value, blocks: Sequence[int], op: str = "SpaceToBatchND") -> Value:
    """Add a SpaceToBatch op on `x`, with random paddings that make its dims divisible by `blocks`."""
    paddings, spatial = [], []
    for size, block in zip(x.shape[1:], blocks, strict=False):
        before = b.between(0, 2)
        after = -(size + before) % block
        if b.one_in(4):
            after += block
        paddings.append([before, after])
        spatial.append((before + size + after) // block)
    shape = [x.shape[0] * prod(blocks), *spatial, *x.shape[1 + len(blocks) :]]
    return _move(b, op, x, blocks, paddings, shape)


def batch_to_space(b: Builder, x: Value, blocks: Sequence[int], op: str = "BatchToSpaceND") -> Value:
    """Add a BatchToSpace op on `x`, with the given `blocks` and random crops."""
    require(x.shape[0] % prod(blocks) == 0)
    crops, spatial = [], []
    for size, block in zip(x.shape[1:], blocks, strict=False):
        croppable = size * block if b.use_feature("zero-size") else max(size * block - 1, 0)
        before = b.between(0, min(2, croppable))
        crops.append([before, b.between(0, min(2, croppable - before))])
        spatial.append(size * block - sum(crops[-1]))
    shape = [x.shape[0] // prod(blocks), *spatial, *x.shape[1 + len(blocks) :]]
    return _move(b, op, x, blocks, crops, shape)


@defect("block-does-not-divide")
def block_does_not_divide(site: Site) -> None:
    require(all(site.data.shape))
    wrong_value("block_shape", "", 23).apply(site)


BLOCK_DEFECTS = [
    *(block_does_not_divide, wrong_value("block_shape", "zero", 0)),
    *(wrong_dim("block_shape"), wrong_rank("block_shape"), wrong_rank("input", 1)),
]


@recipe("SpaceToBatchND", weight=6, defects=[*BLOCK_DEFECTS, wrong_value("paddings", "negative", -1)])
def space_to_batch_nd(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, ranks_from(2, 5))
    count = b.between(1, min(3, x.rank - 1))
    space_to_batch(b, x, [b.enlarged(b.pick([2, 1, 3]), REAL_RATES) for _ in range(count)])


@recipe(
    "BatchToSpaceND",
    weight=6,
    defects=[*BLOCK_DEFECTS, wrong_value("crops", "negative", -1), wrong_value("crops", "too-large", 99)],
)
def batch_to_space_nd(b: Builder, op: str) -> None:
    x = b.operand(NUMBERS, ranks_from(2, 5), fresh=lambda: [b.dim([2, 4, 6, 12]), *b.dims(ranks_from(1, 4))])
    blocks: list[int] = []
    for _ in range(b.between(1, min(3, x.rank - 1))):
        blocks.append(b.divisor(x.shape[0] // prod(blocks), b.enlarged(4, REAL_RATES)))
    batch_to_space(b, x, blocks)


SQUARE_DEFECTS = [wrong_attr("block_size", "indivisible", 23), wrong_rank("input")]


@recipe("SpaceToBatch", weight=2, defects=[*SQUARE_DEFECTS, wrong_value("paddings", "negative", -1)])
def space_to_batch_2d(b: Builder, op: str) -> None:
    space_to_batch(b, b.operand(NUMBERS, [4]), [b.pick([2, 3])] * 2, op)


@recipe("BatchToSpace", weight=2, defects=[*SQUARE_DEFECTS, wrong_value("crops", "too-large", 99)])
def batch_to_space_2d(b: Builder, op: str) -> None:
    block = b.pick([2, 2, 3])
    x = b.operand(
        NUMBERS,
        [4],
        where=lambda shape: shape[0] % block**2 == 0,
        fresh=lambda: [b.dim([1, 2]) * block**2, *b.dims([3])],
    )
    batch_to_space(b, x, [block] * 2, op)
