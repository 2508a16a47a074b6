"""Function calls."""

from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.strategies.bodies import add_chain, define, distinct, trace
from shapesmith.properties.strategies.broken_functions import FUNCTION_DEFECTS
from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.recipe import RecipeFamily

recipe = RecipeFamily("functions")


def _split_and_joined(b: Builder, x: Value) -> Value:
    """Split `x` and concatenate the parts, or return `x` if that is not possible.

    One op then consumes all outputs of another, which a function may write as a single input.
    """
    counts = [count for count in (2, 3, 5) if x.rank and x.shape[-1] % count == 0]
    if not (counts and b.has("Split", "ConcatV2")):
        return x
    count, last = b.pick(counts), x.rank - 1
    with b.auxiliary():
        shape = [*x.shape[:-1], x.shape[-1] // count]
        parts = b.add_many("Split", [b.parameter(last), x], [shape] * count, num_split=count)
        return b.add("ConcatV2", [*parts, b.parameter(0)], [shape[0] * count, *shape[1:]])


def _function_of(b: Builder, x: Value, count: int, stateless: bool) -> tuple[str, list[Value], list[Value]]:
    """Define a random function of `x`, and return its name, its operands and its `count` results."""

    def build(inner: Builder) -> list[Value]:
        start = _split_and_joined(inner, x) if inner.use_feature("function-shorthand", 3) else x
        return [add_chain(inner, start, keeps_shape=False) for _ in range(count)]

    body = trace(b, "function", build, stateless=stateless)
    operands = distinct([x, *body.captured])
    return define(b, body, operands), operands, body.results


def _call_by_name(b: Builder, x: Value, stateless: bool) -> Value:
    """Add a node whose op is the name of a new function of `x`, and return its result."""
    name, operands, (result,) = _function_of(b, x, 1, stateless)
    node = NodeDef(name=b.fresh_name("call"), op=name, input=[x.name.removesuffix(":0") for x in operands])
    b.op_count -= 1  # A function's name does not count as an op.
    return b.add_node(node, operands, [(result.dtype, result.shape)])[0]


@recipe("PartitionedCall StatefulPartitionedCall", weight=5, defects=FUNCTION_DEFECTS)
def call(b: Builder, op: str) -> None:
    x, stateless = b.operand(), op == "PartitionedCall"
    if b.use_feature("direct-call"):
        x = _call_by_name(b, x, stateless)
    name, operands, results = _function_of(b, x, 2 if b.use_feature("multi-output", 3) else 1, stateless)
    b.add_many(op, operands, [y.shape for y in results], f=name, Tout=[y.dtype for y in results])
