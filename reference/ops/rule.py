"""A rule is a pure function from an op's inputs, and its attributes as keywords, to its outputs.

Besides attributes, a rule may ask for the keywords `producer` (the graph's version), `dtypes` (of its
outputs) and `call` (which infers a function of the library).
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from inspect import Parameter, signature
from typing import Any, NamedTuple, TypeAlias, TypeVar

from shapesmith.reference.domain.layout import Windowed
from shapesmith.reference.domain.shapes import Dims, Shape
from shapesmith.reference.domain.tensor import Tensor

# A list has one entry for each output; anything else stands for all outputs. A Tensor passes its elements on.
Output: TypeAlias = Dims | Shape | Windowed | Tensor
AnyRule = TypeVar("AnyRule", bound=Callable[..., Any])


class Callee(NamedTuple):
    """A function of the library, with serialized values for its own attributes."""

    name: str
    attributes: tuple[tuple[str, bytes], ...] = ()


@dataclass(slots=True)
class Rule:
    shape: Callable[..., Any]
    shape_keywords: tuple[str, ...]
    calls: bool
    value: Callable[..., Any] | None = None
    value_keywords: tuple[str, ...] = ()
    example: str = ""


RULES: dict[str, Rule] = {}


def make_rule(function: Callable[..., Any]) -> Rule:
    names = _keywords(function)
    return Rule(function, tuple(name for name in names if name != "call"), "call" in names)


def rule(ops: str, example: str) -> Callable[[AnyRule], AnyRule]:
    """Make a function the shape rule of the ops, which spaces separate.

    `example` holds the arguments of a call of each op, for the manual; `x[2, 3]` is an input of that shape.
    """

    def register(function: AnyRule) -> AnyRule:
        made = make_rule(function)
        RULES.update({op: replace(made, example=example) for op in ops.split()})
        return function

    return register


def folds(ops: str) -> Callable[[AnyRule], AnyRule]:
    """Make a function the value rule of the ops. It runs after the shape rule, and only for small results.

    It returns the elements in row-major order; the shape rule has already arranged them.
    """

    def register(function: AnyRule) -> AnyRule:
        for op in ops.split():
            RULES[op].value, RULES[op].value_keywords = function, _keywords(function)
        return function

    return register


def _keywords(function: Callable[..., Any]) -> tuple[str, ...]:
    parameters = signature(function).parameters.values()
    return tuple(parameter.name for parameter in parameters if parameter.kind is Parameter.KEYWORD_ONLY)
