"""Ops that put tensors together, or take them apart."""

from shapesmith.properties.strategies.builder import Builder, ranks_from
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.defects import Site, defect, wrong_axis, wrong_dim, wrong_rank
from shapesmith.properties.strategies.recipe import recipe


def _another_axis(site: Site) -> int:
    (axis,), rank = site["axis"].values or (0,), site.data.rank
    return site.b.pick([other for other in range(rank) if other != axis % rank])


@defect
def scalar_values(site: Site) -> None:
    for place in range(len(site.step.operands) - 1):
        site.node.input[place] = site.b.placeholder([], site.data.dtype).name.removesuffix(":0")
    site.set_operand("axis", site.b.const([], site["axis"].dtype, (0,)))


@defect
def one_value(site: Site) -> None:
    del site.node.input[1 : len(site.step.operands) - 1]
    site.set_attr("N", 1)


@defect
def different_counts(site: Site) -> None:
    require(len(site.step.operands) > 1)
    site.set_attr("N", site.attr("N") + 1)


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
    sizes = [b.dim() if b.one_in(2) else x.shape[axis] for _ in range(b.pick([1, 1, 2, 3]))]
    values = b.shuffled([x, *(b.like([*before, size, *after], x.dtype) for size in sizes)])
    spelled = b.parameter(b.axis(axis, x.rank), b.index_dtype())
    b.add(op, [*values, spelled], [*before, x.shape[axis] + sum(sizes), *after])


@recipe(
    "Pack",
    weight=20,
    scalable=True,
    defects=[wrong_dim("values"), wrong_rank("values"), wrong_axis("axis", extra=1)],
)
def pack(b: Builder, op: str) -> None:
    x = b.operand()
    values = b.shuffled([x, *(b.like(x.shape, x.dtype) for _ in range(b.pick([0, 1, 1, 2, 3])))])
    axis = b.between(0, x.rank)
    b.add(op, values, [*x.shape[:axis], len(values), *x.shape[axis:]], axis=b.axis(axis, x.rank + 1))
