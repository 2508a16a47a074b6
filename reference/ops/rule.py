"""The decorators that register an op's shape rule and its value rule.

A rule is a pure function. It takes the op's inputs by position and its attributes as keywords. A shape rule
returns the shapes of the outputs, and a value rule folds their elements.

Besides attributes, a rule may ask for the keywords `producer` (the graph's version), `dtypes` (those of the
op's outputs) and `call` (a function that infers a function of the library).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from inspect import Parameter, signature
from typing import Any, NamedTuple, TypeAlias, TypeVar

from shapesmith.reference.domain.layout import Windowed
from shapesmith.reference.domain.shapes import Dims, Shape
from shapesmith.reference.domain.tensor import Tensor

# A shape rule returns a list with one Output for each output of the op, or one Output that holds for all of
# them. Returning a Tensor also passes on its elements and contents.
Output: TypeAlias = Dims | Shape | Windowed | Tensor
AnyRule = TypeVar("AnyRule", bound=Callable[..., Any])


class Callee(NamedTuple):
    """The name of a called function, and the serialized values that the call gives to its attributes."""

    name: str
    attributes: tuple[tuple[str, bytes], ...] = ()


@dataclass(slots=True)
class Rule:
    """An op's shape rule and optional value rule, with the names of the keywords that each takes.

    `calls` is true if the shape rule takes the keyword `call`.
    """

    shape: Callable[..., Any]
    shape_keywords: tuple[str, ...]
    calls: bool
    value: Callable[..., Any] | None = None
    value_keywords: tuple[str, ...] = ()
    example: str = ""


RULES: dict[str, Rule] = {}


def make_rule(function: Callable[..., Any]) -> Rule:
    """Return the Rule for a shape function, without registering it."""
    names = _keywords(function)
    return Rule(function, tuple(name for name in names if name != "call"), "call" in names)


def rule(ops: str, example: str) -> Callable[[AnyRule], AnyRule]:
    """Return a decorator that registers a function as the shape rule of `ops`, a space-separated list.

    `example` holds the arguments of a valid call, for docs/ops.md. In it, `x[2, 3]` is an input of that
    shape.
    """

    def register(function: AnyRule) -> AnyRule:
        made = make_rule(function)
        RULES.update({op: replace(made, example=example) for op in ops.split()})
        return function

    return register


def folds(ops: str) -> Callable[[AnyRule], AnyRule]:
    """Return a decorator that registers a function as the value rule of `ops`, which folds constants.

    A value rule runs after the shape rule, and only if the result is small. It returns the elements in
    row-major order, and they are reshaped to what the shape rule gave.
    """

    def register(function: AnyRule) -> AnyRule:
        for op in ops.split():
            RULES[op].value, RULES[op].value_keywords = function, _keywords(function)
        return function

    return register


def _keywords(function: Callable[..., Any]) -> tuple[str, ...]:
    parameters = signature(function).parameters.values()
    return tuple(parameter.name for parameter in parameters if parameter.kind is Parameter.KEYWORD_ONLY)
