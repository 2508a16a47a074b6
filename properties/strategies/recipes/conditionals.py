"""Conditionals, written as one op with functions, or as the Switch and Merge nodes of TensorFlow 1."""

from shapesmith.properties.graph.tensor import Shape, Value
from shapesmith.properties.strategies.bodies import Body, add_chain, define, distinct, inline, trace
from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.defects import wrong_rank
from shapesmith.properties.strategies.loops import common_shape
from shapesmith.properties.strategies.recipe import RecipeFamily
from shapesmith.properties.strategies.recipes.variables import variable

recipe = RecipeFamily("conditionals")


def _predicate(b: Builder) -> Value:
    if b.has("Greater") and b.use_feature("computed-operand"):
        with b.auxiliary():
            return b.add("Greater", [b.parameter(b.between(1, 2)), b.const([], "int32", (1,))], [])
    return b.parameter(b.one_in(2), "bool")


def _branches(b: Builder, x: Value, count: int, stateless: bool = False) -> tuple[list[Body], list[Value]]:
    """Build `count` random branches on `x`, and return them with all the outer tensors that they consume."""
    keeps_shape = not b.use_feature("data-dependent")

    def build(inner: Builder) -> list[Value]:
        return [add_chain(inner, x, keeps_shape=keeps_shape)]

    branches = [trace(b, f"branch{index}", build, stateless=stateless) for index in range(count)]
    return branches, distinct([x, *(value for branch in branches for value in branch.captured)])


def _agreed_shape(branches: list[Body]) -> Shape | None:
    """Return the shape of the branches' results if they all agree, or else None.

    Later ops must be valid on every branch, so they may consume the result only if it has one shape.
    """
    first, *others = {branch.results[0].shape for branch in branches}
    return None if others else first


@recipe("Case If StatelessCase StatelessIf", weight=3)
def conditional(b: Builder, op: str) -> None:
    x, is_if = b.operand(), op.endswith("If")
    branches, operands = _branches(b, x, 2 if is_if else b.pick([2, 3, 1]), op.startswith("Stateless"))
    names = [define(b, branch, operands) for branch in branches]
    attrs = {"then_branch": names[0], "else_branch": names[1]} if is_if else {"branches": names}
    # An index that is out of range takes the last branch.
    choice = _predicate(b) if is_if else b.parameter(b.pick([*range(len(names)), len(names), -1]))
    declared = [common_shape(*(branch.results[0].shape for branch in branches))] if b.one_in(2) else []
    b.add(op, [choice, *operands], _agreed_shape(branches), Tout=[x.dtype], output_shapes=declared, **attrs)


@recipe("Switch", weight=2, defects=[wrong_rank("pred")], observable=False, nestable=False)
@recipe("Merge", weight=4, nestable=False)
def switch_and_merge(b: Builder, op: str) -> None:
    branches, operands = _branches(b, b.operand(), 2)
    predicate, results = _predicate(b), []
    with b.auxiliary(takes_defects=True):
        switched = {x.name: b.add_many("Switch", [x, predicate], [None, None]) for x in operands}
    for port, branch in enumerate(branches):
        substitutes, pivot = {name: ports[port] for name, ports in switched.items()}, None
        if b.use_feature("control-input", 1) and b.has("Identity"):
            with b.auxiliary():
                pivot = substitutes[operands[0].name] = b.add(
                    "Identity", [substitutes[operands[0].name]], None
                )
        results += inline(b, branch, substitutes, pivot)
    b.add_many("Merge", b.shuffled(results), [_agreed_shape(branches), []])


@recipe(
    "RefSwitch",
    needs_scaffolding=True,
    weight=1,
    defects=[wrong_rank("pred")],
    observable=False,
    nestable=False,
)
@recipe("RefMerge", needs_scaffolding=True, weight=1, nestable=False)
def switch_a_reference(b: Builder, op: str) -> None:
    reference = variable(b, b.dims(), b.dtype())
    with b.auxiliary(takes_defects=True):
        ports = b.add_many("RefSwitch", [reference, _predicate(b)], [None, None])
    b.add_many("RefMerge", ports, [reference.shape, []])
