"""Ops that read a shape, or assert one."""

from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.defects import wrong_attr
from shapesmith.properties.strategies.recipe import RecipeFamily

recipe = RecipeFamily("measures")

SHAPE_DEFECTS = [
    wrong_attr("shape", "rank", lambda site: [*site.data.shape, 1]),
    wrong_attr("shape", "dim", lambda site: [size + 1 for size in site.data.shape or [0]]),
]


def _out_type(b: Builder) -> str:
    return "int64" if "huge" in b.features else b.index_dtype()


@recipe("Size", weight=2, scalable=True)
@recipe("Shape", weight=15, scalable=True)
def shape(b: Builder, op: str) -> None:
    x = b.operand()
    b.add(op, [x], [x.rank] if op == "Shape" else [], out_type=_out_type(b))


@recipe("ShapeN", scalable=True)
def shape_n(b: Builder, op: str) -> None:
    x = b.operand()
    values = [x, *(b.like(b.dims(), x.dtype) for _ in range(b.pick([1, 2, 0])))]
    b.add_many(op, values, [[value.rank] for value in values], out_type=_out_type(b))


@recipe("Rank", weight=2, scalable=True)
def rank(b: Builder, op: str) -> None:
    b.add(op, [b.operand()], [])


@recipe("EnsureShape", weight=2, defects=SHAPE_DEFECTS)
@recipe("PlaceholderWithDefault", weight=2)
def declared_shape(b: Builder, op: str) -> None:
    x = b.operand()
    b.add(op, [x], x.shape, shape=b.declared(x.shape, unknown_rank_in=6))
