"""Ops that put tensors together, or take them apart."""

from shapesmith.properties.strategies.builder import REAL_COUNTS, Builder, ranks_from
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.defects import (
    Site,
    defect,
    wrong_axis,
    wrong_dim,
    wrong_rank,
    wrong_value,
)
from shapesmith.properties.strategies.recipe import RecipeFamily

recipe = RecipeFamily("joining")

# The lengths of real sequences over which a recurrent layer is unrolled.
REAL_STEPS = (10, 20, 28, 32, 49, 100)
# The longest axis that is unpacked.
MOST_STEPS = 128


def _another_axis(site: Site) -> int:
    (axis,), rank = site["axis"].values or (0,), site.data.rank
    return site.b.pick([other for other in range(rank) if other != axis % rank])


@defect("scalar-values")
def scalar_values(site: Site) -> None:
    for position in range(len(site.operands) - 1):
        site.node.input[position] = site.b.placeholder([], site.data.dtype).name.removesuffix(":0")
    site.set_operand("axis", site.b.const([], site["axis"].dtype, (0,)))


@defect("one-value")
def one_value(site: Site) -> None:
    del site.node.input[1 : len(site.operands) - 1]
    site.set_attr("N", 1)


@defect("different-counts")
def different_counts(site: Site) -> None:
    """Make the attribute `N` differ from the number of inputs."""
    require(len(site.operands) > 1)
    site.set_attr("N", site.attr("N") + 1)


@recipe("Concat", weight=2, scalable=True, defects=[wrong_rank("values"), wrong_axis("concat_dim")])
@recipe(
    "ConcatV2",
    weight=40,
    scalable=True,
    defects=[
        *(wrong_dim("values", _another_axis), wrong_rank("values"), wrong_axis("axis")),
        *(scalar_values, one_value, different_counts),
    ],
)
def concat(b: Builder, op: str) -> None:
    x = b.operand(ranks=ranks_from(1))
    axis = b.below(x.rank)
    before, after = x.shape[:axis], x.shape[axis + 1 :]
    sizes = [
        b.dim() if b.one_in(2) else x.shape[axis]
        for _ in range(b.enlarged(b.pick([1, 1, 2, 3]), REAL_COUNTS))
    ]
    values = b.shuffled([x, *(b.like([*before, size, *after], x.dtype) for size in sizes)])
    spelled = b.parameter(b.axis(axis, x.rank), "int32" if op == "Concat" else b.index_dtype())
    operands = [spelled, *values] if op == "Concat" else [*values, spelled]
    b.add(op, operands, [*before, x.shape[axis] + sum(sizes), *after])


@recipe(
    "Pack",
    weight=20,
    scalable=True,
    defects=[wrong_dim("values"), wrong_rank("values"), wrong_axis("axis", extra=1)],
)
def pack(b: Builder, op: str) -> None:
    x = b.operand()
    more = b.enlarged(b.pick([0, 1, 1, 2, 3]), REAL_COUNTS)
    values = b.shuffled([x, *(b.like(x.shape, x.dtype) for _ in range(more))])
    axis = b.between(0, x.rank)
    b.add(op, values, [*x.shape[:axis], len(values), *x.shape[axis:]], axis=b.axis(axis, x.rank + 1))


def _split_axis(site: Site) -> int:
    return int(site.attr("axis") if site.node.op == "Unpack" else (site["split_dim"].values or (0,))[0])


@recipe("Unpack", weight=10, defects=[wrong_dim("value", _split_axis), wrong_axis("axis")])
def unpack(b: Builder, op: str) -> None:
    if steps := b.enlarged(0, REAL_STEPS):
        x = b.operand(ranks=[3], fresh=lambda: (b.dim(), steps, b.dim()), where=lambda s: s[1] == steps)
        axis = 1
    else:
        x = b.operand(ranks=ranks_from(1))
        axis = b.pick([axis for axis, size in enumerate(x.shape) if 0 < size <= MOST_STEPS])
    shape, count = x.shape[:axis] + x.shape[axis + 1 :], x.shape[axis]
    b.add_many(op, [x], [shape] * count, num=count, axis=b.axis(axis, x.rank))


@defect("uneven-split")
def uneven_split(site: Site) -> None:
    size = site.data.shape[_split_axis(site)]
    site.set_attr("num_split", site.b.pick([n for n in range(site.attr("num_split"), 8) if size % n]))


SPLIT_DEFECTS = [wrong_axis("split_dim"), wrong_rank("value", 0)]


@recipe("Split", weight=8, defects=[*SPLIT_DEFECTS, uneven_split, wrong_rank("split_dim")])
def split(b: Builder, op: str) -> None:
    x = b.operand(ranks=ranks_from(1))
    axis = b.below(x.rank)
    most = b.enlarged(4, REAL_COUNTS)
    count = max(b.divisor(x.shape[axis], most), b.divisor(x.shape[axis], most))
    shape = [*x.shape[:axis], x.shape[axis] // count, *x.shape[axis + 1 :]]
    b.add_many(op, [b.parameter(b.axis(axis, x.rank)), x], [shape] * count, num_split=count)


@recipe(
    "SplitV",
    weight=8,
    defects=[
        *SPLIT_DEFECTS,
        wrong_value("size_splits", "too-large", lambda site: max(site.data.shape) + 2),
        wrong_value("size_splits", "negative", -2),
    ],
)
def split_v(b: Builder, op: str) -> None:
    x = b.operand(ranks=ranks_from(1))
    axis = b.below(x.rank)
    sizes, least = [x.shape[axis]], 0 if "zero-size" in b.features else 1
    for _ in range(b.pick([1, 2, 1, 3, 0])):
        if sizes[-1] >= 2 * least:
            cut = b.between(least, sizes[-1] - least)
            sizes[-1:] = [cut, sizes[-1] - cut]
    written = list(sizes)
    if len(sizes) > 1 and b.one_in(2):
        written[b.below(len(sizes))] = -1
    operands = [x, b.parameter(written, b.index_dtype()), b.parameter(b.axis(axis, x.rank))]
    shapes = [[*x.shape[:axis], size, *x.shape[axis + 1 :]] for size in sizes]
    b.add_many(op, operands, shapes, num_split=len(sizes))
