"""Counted loops, written as a While op or as the dataflow nodes of TensorFlow 1 (Enter, Merge, Switch)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from shapesmith.properties.graph.tensor import PartialShape, Shape, Value
from shapesmith.properties.strategies.bodies import INPUTS, Body, define, distinct, inline, trace
from shapesmith.properties.strategies.builder import Builder


@dataclass(frozen=True)
class Loop:
    """A loop with a fixed number of `iterations` over variables that start as `initial`.

    `body(inner, *variables, counter)` adds the body's ops to the builder `inner`, and returns the next
    variables. `final` has the shape of each variable after the loop, or None for a handle or a flow.
    """

    initial: list[Value]
    iterations: int
    body: Callable[..., Sequence[Value]]
    final: list[Shape | None]


def common_shape(*shapes: Shape) -> PartialShape:
    """Return the most specific partial shape that fits all `shapes`."""
    if len({len(shape) for shape in shapes}) > 1:
        return None
    return tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes, strict=True))


def _traced(
    b: Builder, loop: Loop, stateless: bool = False, outside: Sequence[str] = INPUTS
) -> tuple[list[Value], Body, Body]:
    """Build a loop's parts, and return its initial variables, its condition and its body.

    A counter is added as the last variable. A `stateless` body has no stateful ops. Nodes whose op is in
    `outside` go to the outer graph.
    """

    def condition(inner: Builder, *variables: Value) -> list[Value]:
        return [inner.add("Less", [variables[-1], inner.parameter(loop.iterations)], [])]

    def body(inner: Builder, *variables: Value) -> list[Value]:
        with inner.auxiliary():
            counted = inner.add("AddV2", [variables[-1], inner.const([], "int32", (1,))], [])
        return [*loop.body(inner, *variables), counted]

    variables = [*loop.initial, b.const([], "int32", (0,))]
    cond = trace(b, "cond", condition, variables, outside=outside)
    return variables, cond, trace(b, "body", body, variables, stateless=stateless, outside=outside)


def as_while(b: Builder, loop: Loop, op: str) -> list[Value]:
    """Add `loop` as a While or StatelessWhile node, and return the final variables.

    The caller decides which of the variables to add to `b.results`.
    """
    variables, cond, body = _traced(b, loop, op.startswith("Stateless"))
    invariants = distinct([*cond.captured, *body.captured])
    operands = [*variables, *invariants]
    shapes = [value.shape for value in operands]
    final = [*(shape or () for shape in loop.final), *shapes[len(loop.final) :]]
    # Without `output_shapes`, TensorFlow takes every shape to be invariant.
    declared = [] if shapes == final and b.one_in(2) else list(map(common_shape, shapes, final))
    functions = {
        "cond": define(b, cond, invariants),
        "body": define(b, body, invariants, returns_extras=True),
    }
    with b.auxiliary(takes_defects=True):
        return b.add_many(op, operands, loop.final, output_shapes=declared, **functions)


def as_dataflow(b: Builder, loop: Loop, *, by_reference: bool = False) -> list[Value]:
    """Add `loop` as the dataflow nodes of TensorFlow 1, and return the final variables.

    With `by_reference` the variables pass through RefEnter, RefMerge and so on. The caller decides which of
    the variables to add to `b.results`.
    """
    has_pivots = b.use_feature("control-input", 1)
    prefixes = ["Ref" if by_reference else ""] * len(loop.initial) + [""]  # The last is the counter's.
    # The loop's control flow nodes need room too.
    reserved = 6 * len(prefixes) + 4
    b.room -= reserved
    try:
        variables, cond, body = _traced(b, loop, outside=INPUTS if has_pivots else (*INPUTS, "Const"))
    finally:
        b.room += reserved

    def per_variable(op: str, operands: Sequence[Sequence[Value]], **attrs: str) -> list[list[Value]]:
        """Add one node of `op` for each loop variable, and return the outputs of each node."""
        ports = [None] * (2 if op == "Switch" else 1)
        return [
            b.add_many(prefix + op, inputs, ports, **attrs)
            for prefix, inputs in zip(prefixes, operands, strict=True)
        ]

    def inlined(part: Body, arguments: Sequence[Value]) -> list[Value]:
        substitutes = invariants | {
            formal.name: value for formal, value in zip(part.parameters, arguments, strict=True)
        }
        return inline(b, part, substitutes, arguments[-1] if has_pivots else None)

    with b.auxiliary(takes_defects=True):
        invariants = {
            value.name: b.add("Enter", [value], None, frame_name=body.name, is_constant=True)
            for value in distinct([*cond.captured, *body.captured])
        }
        entered = per_variable("Enter", [[value] for value in variables], frame_name=body.name)
        merged = [ports[0] for ports in per_variable("Merge", [ports * 2 for ports in entered])]
        merges = b.nodes[-len(merged) :]
        condition = b.add("LoopCond", inlined(cond, merged), None)
        exiting, continuing = zip(
            *per_variable("Switch", [[value, condition] for value in merged]), strict=True
        )
        with b.auxiliary():
            counter = b.add("Identity", continuing[-1:], None)
        advanced = per_variable(
            "NextIteration", [[value] for value in inlined(body, [*continuing[:-1], counter])]
        )
        for merge, (value,) in zip(merges, advanced, strict=True):
            merge.input[1] = value.name.removesuffix(":0")
        return [
            b.add(prefixes[0] + "Exit", [value], shape)
            for value, shape in zip(exiting, loop.final, strict=False)
        ]
