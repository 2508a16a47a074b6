"""Loops over one tensor, whose shape stays or grows."""

from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.strategies.bodies import add_chain
from shapesmith.properties.strategies.builder import Builder, ranks_from
from shapesmith.properties.strategies.loops import Loop, as_dataflow, as_while
from shapesmith.properties.strategies.recipe import RecipeFamily
from shapesmith.properties.strategies.recipes.variables import variable

recipe = RecipeFamily("loops")


def _invariant(b: Builder, iterations: int) -> Loop:
    """Return a loop whose variable keeps its shape."""
    x = b.operand()
    return Loop([x], iterations, lambda inner, y, _: [add_chain(inner, y, keeps_shape=True)], [x.shape])


def _lengthening(b: Builder, iterations: int) -> Loop:
    """Return a loop whose variable grows along one axis in each iteration."""
    x = b.operand(ranks=ranks_from(1, 4))
    axis, step = b.below(x.rank), b.between(1, 2)

    def sized(size: int) -> tuple[int, ...]:
        return (*x.shape[:axis], size, *x.shape[axis + 1 :])

    def body(inner: Builder, y: Value, _: Value) -> list[Value]:
        operands = [y, inner.source(sized(step), x.dtype), inner.parameter(axis)]
        return [inner.add("ConcatV2", operands, sized(x.shape[axis] + step))]

    return Loop([x], iterations, body, [sized(x.shape[axis] + iterations * step)])


def _deepening(b: Builder, iterations: int) -> Loop:
    """Return a loop whose variable gains an axis in each iteration."""
    x = b.operand(ranks=ranks_from(0, 2))

    def body(inner: Builder, y: Value, _: Value) -> list[Value]:
        return [inner.add("ExpandDims", [y, inner.parameter(0)], [1, *x.shape])]

    return Loop([x], iterations, body, [(1,) * iterations + x.shape])


def _any_loop(b: Builder) -> Loop:
    kind = b.pick([_lengthening, _lengthening, _deepening]) if b.use_feature("data-dependent") else _invariant
    return kind(b, b.between(1, 3))


@recipe("StatelessWhile While", weight=4)
def while_loop(b: Builder, op: str) -> None:
    b.results += as_while(b, _any_loop(b), op)


@recipe("Enter LoopCond NextIteration", weight=1, observable=False, nestable=False)
@recipe("Exit", weight=3, nestable=False)
def dataflow_loop(b: Builder, op: str) -> None:
    b.results += as_dataflow(b, _any_loop(b))


@recipe("RefEnter RefNextIteration", needs_scaffolding=True, weight=1, observable=False, nestable=False)
@recipe("RefExit", needs_scaffolding=True, weight=1, nestable=False)
def loop_over_a_reference(b: Builder, op: str) -> None:
    reference = variable(b, b.dims(), b.dtype())
    loop = Loop([reference], b.between(1, 3), lambda inner, y, _: [y], [reference.shape])
    b.results += as_dataflow(b, loop, by_reference=True)
