"""Function calls."""

from shapesmith.properties.model.graphdef import NodeDef
from shapesmith.properties.model.tensor import Value
from shapesmith.properties.strategies.bodies import define, distinct, trace, wander
from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.recipe import recipe


def _function_of(b: Builder, x: Value, count: int, stateless: bool) -> tuple[str, list[Value], list[Value]]:
    """The name of a new function, its operands and its `count` results."""

    def build(inner: Builder) -> list[Value]:
        return [wander(inner, x, keeps_shape=False) for _ in range(count)]

    body = trace(b, "function", build, stateless=stateless)
    operands = distinct([x, *body.captured])
    return define(b, body, operands), operands, body.results


def _call_by_name(b: Builder, x: Value, stateless: bool) -> Value:
    name, operands, (result,) = _function_of(b, x, 1, stateless)
    node = NodeDef(name=b.fresh_name("call"), op=name, input=[x.name.removesuffix(":0") for x in operands])
    b.op_count -= 1  # A function's name is no op.
    return b.add_node(node, operands, [(result.dtype, result.shape)])[0]


@recipe("PartitionedCall StatefulPartitionedCall", weight=5)
def call(b: Builder, op: str) -> None:
    x, stateless = b.operand(), op == "PartitionedCall"
    if b.corner("direct-call", 3):
        x = _call_by_name(b, x, stateless)
    name, operands, results = _function_of(b, x, 2 if b.corner("multi-output", 3) else 1, stateless)
    b.add_many(op, operands, [y.shape for y in results], f=name, Tout=[y.dtype for y in results])
