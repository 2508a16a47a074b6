"""Function calls, conditionals and loops"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import is_
from typing import TypeAlias

from shapesmith.reference.domain.dims import next_serial
from shapesmith.reference.domain.joins import either, widen
from shapesmith.reference.domain.labels import Violation
from shapesmith.reference.domain.shapes import Pattern, Shape, instance, refine
from shapesmith.reference.domain.tensor import Tensor
from shapesmith.reference.errors import GraphError, require
from shapesmith.reference.ops.rule import Callee, make_rule, rule

Call: TypeAlias = Callable[[Callee, Sequence[Tensor]], list[Tensor]]
Dtypes: TypeAlias = tuple[str, ...]
Patterns: TypeAlias = tuple[Pattern, ...]


@rule("PartitionedCall StatefulPartitionedCall", "x[2, 3], f=lambda a: Transpose(a, [1, 0])")
def call_function(*arguments: Tensor, f: Callee, dtypes: Dtypes, call: Call) -> list[Tensor]:
    """The shapes of the function's results, inferred for these arguments.

    The same holds for a node whose op is the name of a function.
    """
    return _with_count(f, call(f, arguments), len(dtypes))


def _with_count(f: Callee, results: list[Tensor], count: int) -> list[Tensor]:
    """Require the function `f` to have `count` results, and return the results."""
    if len(results) != count:
        detail = f"function {f.name!r} has {len(results)} results, and must have {count}"
        raise GraphError("call.result-count", detail)
    return results


DIRECT_CALL = make_rule(call_function)


@rule("If StatelessIf", "True, x[2, 3], then_branch=lambda a: a, else_branch=lambda a: Tile(a, [2, 1])")
def if_(
    condition: Tensor,
    *arguments: Tensor,
    then_branch: Callee,
    else_branch: Callee,
    output_shapes: Patterns,
    dtypes: Dtypes,
    call: Call,
) -> list[Tensor]:
    """The shapes that both branches' results have in common. A dim or a rank that differs is unknown."""
    branches = then_branch, else_branch
    return case(
        condition, *arguments, branches=branches, output_shapes=output_shapes, dtypes=dtypes, call=call
    )


@rule("Case StatelessCase", "0, x[2, 3], branches=[lambda a: a, lambda a: Tile(a, [2, 1])]")
def case(
    index: Tensor,
    *arguments: Tensor,
    branches: tuple[Callee, ...],
    output_shapes: Patterns,
    dtypes: Dtypes,
    call: Call,
) -> list[Tensor]:
    """The shapes that the results of all branches have in common.

    A branch that cannot run on these input shapes is assumed never to be taken.
    """
    results, errors = [], []
    for branch in branches:
        try:
            results.append(call_function(*arguments, f=branch, dtypes=dtypes, call=call))
        except GraphError as error:
            if not isinstance(error, Violation) or error.constraint.startswith("node."):
                raise
            errors.append(error)
    if not results:
        raise errors[0]
    return _as_declared([reduce(either, choices) for choices in zip(*results, strict=True)], output_shapes)


@rule(
    "While StatelessWhile",
    "x[2, 3], cond=lambda a: Less(Size(a), 9), body=lambda a: Tile(a, [2, 1]), output_shapes=[[None, 3]]",
)
def while_(
    *initial: Tensor, cond: Callee, body: Callee, output_shapes: Patterns, dtypes: Dtypes, call: Call
) -> list[Tensor]:
    """The shape that each loop variable keeps through any number of iterations.

    Without `output_shapes`, a shape counts as invariant unless the body gives a shape that contradicts it.
    """
    start = next_serial()
    variables = list(initial)
    while True:
        iterated = call_function(*variables, f=body, dtypes=dtypes, call=call)
        if not output_shapes:
            iterated = [
                _refined(after, before.shape) for before, after in zip(variables, iterated, strict=True)
            ]
        widened = [widen(before, after, start) for before, after in zip(variables, iterated, strict=True)]
        if all(map(is_, widened, variables)):
            break
        variables = widened
    _with_count(cond, call(cond, variables), 1)
    return _as_declared(variables, output_shapes)


def _as_declared(results: list[Tensor], output_shapes: Patterns) -> list[Tensor]:
    """Return the results, refined by the op's `output_shapes` attribute if it has one."""
    if not output_shapes:
        return results
    require(len(output_shapes) == len(results), "call.output-shapes")
    return [_refined(result, instance(shape)) for result, shape in zip(results, output_shapes, strict=True)]


def _refined(tensor: Tensor, hint: Shape) -> Tensor:
    return Tensor(tensor.dtype, refine(tensor.shape, hint), tensor.value, tensor.contents)
