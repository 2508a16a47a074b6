"""Ops that grow a tensor at its edges."""

from shapesmith.properties.strategies.builder import Builder, ranks_from
from shapesmith.properties.strategies.defects import wrong_dim, wrong_rank, wrong_value
from shapesmith.properties.strategies.recipe import RecipeFamily

recipe = RecipeFamily("padding")

PADDING_DEFECTS = [
    wrong_value("paddings", "negative", -1),
    wrong_dim("paddings", 0),
    wrong_dim("paddings", 1),
    wrong_rank("paddings"),
]


@recipe("PadV2", scalable=True, defects=PADDING_DEFECTS)
@recipe("Pad", weight=25, scalable=True, defects=PADDING_DEFECTS)
def pad(b: Builder, op: str) -> None:
    x = b.operand()
    paddings = [[b.pick([0, 1, 0, 2, 3]), b.pick([0, 1, 0, 2])] for _ in x.shape]
    if paddings:
        sides = b.pick(paddings)
        sides[b.below(2)] += b.enlarged(0, (4, 7, 16, 40))
    shape = [size + sum(sides) for size, sides in zip(x.shape, paddings, strict=True)]
    constant = [b.weights([], x.dtype)] if op == "PadV2" else []
    b.add(op, [x, b.parameter(paddings, b.index_dtype(), [x.rank, 2]), *constant], shape)


@recipe("MirrorPad", weight=4, defects=PADDING_DEFECTS)
def mirror_pad(b: Builder, op: str) -> None:
    x, mode = b.operand(ranks=ranks_from(0, 5), where=all), b.pick(["REFLECT", "SYMMETRIC"])
    limits = [size - 1 if mode == "REFLECT" else size for size in x.shape]
    paddings = [[b.between(0, min(3, limit)) for _ in range(2)] for limit in limits]
    shape = [size + sum(sides) for size, sides in zip(x.shape, paddings, strict=True)]
    b.add(op, [x, b.parameter(paddings, b.index_dtype(), [x.rank, 2])], shape, mode=mode)
