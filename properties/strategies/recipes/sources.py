"""Ops that take no data."""

from shapesmith.properties.graph import graphdef
from shapesmith.properties.strategies.builder import FLOATS, WIDE_FLOATS, Builder
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.defects import Site, defect, wrong_rank, wrong_value
from shapesmith.properties.strategies.draft import AddedNode
from shapesmith.properties.strategies.recipe import RecipeFamily
from shapesmith.properties.strategies.sources import INTEGERS

recipe = RecipeFamily("sources")


@defect("negative-dim")
def negative_dim(site: Site) -> None:
    site.node.attr["value"].tensor.tensor_shape.dim.add(size=-2)


@recipe("Placeholder", weight=10, scalable=True, nestable=False)
def placeholder(b: Builder, op: str) -> None:
    b.results.append(b.placeholder(b.dims(), b.dtype()))
    b.defect_candidates.append(AddedNode(b.nodes[-1], ()))


@recipe("Const", weight=20, defects=[negative_dim], nestable=False)
def const(b: Builder, op: str) -> None:
    b.results.append(b.filled(b.dims([7]) if b.use_feature("high-rank", 8) else b.dims(), b.dtype()))
    b.defect_candidates.append(AddedNode(b.nodes[-1], ()))


@recipe("PlaceholderV2", weight=1, nestable=False)
def placeholder_v2(b: Builder, op: str) -> None:
    shape = list(b.dims())
    declared = b.declared(shape)
    b.add(op, [], shape if declared == shape else None, dtype=b.dtype(), shape=declared)


@recipe("RandomStandardNormal RandomUniform TruncatedNormal", weight=2, defects=[wrong_rank("shape", 2)])
def random(b: Builder, op: str) -> None:
    shape = b.dims()
    b.add(op, [b.parameter(shape, b.index_dtype())], shape, dtype=b.dtype(FLOATS))


@recipe(
    "RandomUniformInt", weight=2, defects=[wrong_rank("shape", 2), wrong_rank("minval"), wrong_rank("maxval")]
)
def random_integers(b: Builder, op: str) -> None:
    shape, dtype = b.dims(), b.pick(INTEGERS)
    b.add(op, [b.parameter(shape, b.index_dtype()), b.parameter(1, dtype), b.parameter(9, dtype)], shape)


@recipe("LinSpace", weight=2, defects=[wrong_value("num", "zero", 0), wrong_rank("num"), wrong_rank("start")])
def linear_space(b: Builder, op: str) -> None:
    dtype, count = b.dtype(WIDE_FLOATS), b.between(1, 7)
    ends = [b.parameter(b.pick(choices), dtype) for choices in ([0, -1.5, 4], [1, 0, 2.5])]
    b.add(op, [*ends, b.parameter(count, b.index_dtype())], [count])


@recipe(
    "Fill",
    weight=4,
    defects=[wrong_value("dims", "negative", -2), wrong_rank("dims", 2), wrong_rank("value", 2)],
)
def fill(b: Builder, op: str) -> None:
    shape = b.dims()
    b.add(op, [b.parameter(shape, b.index_dtype()), b.weights([], b.dtype())], shape)


@defect("leads-away")
def delta_points_away(site: Site) -> None:
    for arg, value in (("start", 0), ("limit", 3), ("delta", -1)):
        site.set_operand(arg, site.b.const([], site[arg].dtype, (value,)))


@recipe(
    "Range", weight=6, defects=[delta_points_away, wrong_value("delta", "zero", 0), wrong_rank("limit", 2)]
)
def range_(b: Builder, op: str) -> None:
    dtype = b.pick([b.index_dtype(), b.dtype(WIDE_FLOATS)])
    unit = 1 if dtype in INTEGERS else b.pick([1, 0.5, 0.25])
    start, delta, count = b.pick([0, 1, -2, 5]), b.pick([1, 2, -1, 3, -2]), b.enlarged(b.dim())
    # The limit may fall short of a whole last step.
    limit = start + count * delta - (b.below(abs(delta)) * delta // abs(delta) if count else 0)
    b.add(op, [b.parameter(value * unit, dtype) for value in (start, limit, delta)], [count])


@recipe("NoOp", observable=False, nestable=False)
def no_op(b: Builder, op: str) -> None:
    """Add a NoOp that may have control inputs, and a result that has a control input from the NoOp."""
    awaited = b.subset(b.results[-2:])
    with b.auxiliary():
        b.add_many(op, [], [])
    b.nodes[-1].input.extend(f"^{graphdef.producer(value.name)}" for value in awaited)
    depend_on_newest_node(b)


@recipe("Assert", weight=1, observable=False, nestable=False)
def assert_(b: Builder, op: str) -> None:
    operands = [b.parameter(True, "bool"), b.like(b.dims(), b.dtype())]
    with b.auxiliary():
        b.add_many(op, operands, [])
    depend_on_newest_node(b)


def depend_on_newest_node(b: Builder) -> None:
    """Add a Placeholder or a Const as a result of the graph, with a control input from the newest node.

    A node without outputs is executed only if a result depends on it.
    """
    require("control-input" not in b.scope.without)
    awaited = b.nodes[-1].name
    b.results.append(b.source(b.dims(), b.dtype()))
    b.nodes[-1].input.append(f"^{awaited}")
