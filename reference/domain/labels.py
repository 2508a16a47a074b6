"""Values that remember which operand they came from, so that an error can name the operand at fault.

A rule gets labelled values only after it has failed on plain ones: see `inference.blame`. This module also
has `must` and `Violation`, with which the rules state their requirements.
"""

import operator
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from shapesmith.reference.errors import GraphError

_LONGEST_TEXT = 120
_ITEM = re.compile(r"(\S+)\[(\d+)\]")


class Label(NamedTuple):
    """The origin of a value: an operand of the op, and the expression that computes the value from it."""

    operand: str  # an input or an attribute, by its name in the op's signature
    text: str  # such as `filter.shape[2]`, or `input.shape[1] + paddings[0, 1]`


def _labelled_operator(symbol: str, compute: Callable[[int, int], int], neutral: int, reflected: bool) -> Any:
    """Return LabelledInt's method for the operator `symbol`, which labels its result with the expression.

    `compute` does the arithmetic. An unlabelled `neutral` operand, such as the 0 of `+ 0`, leaves the label
    as it is. A `reflected` method, such as `__rsub__`, swaps its operands.
    """

    def method(self: "LabelledInt", other: object) -> Any:
        if not isinstance(other, int):
            return NotImplemented
        if other == neutral and not label_of(other) and not (reflected and symbol in "-/"):
            return self
        a, b = (other, self) if reflected else (self, other)
        left, right = (label.text if (label := label_of(each)) else str(each) for each in (a, b))
        if symbol in "*/" and (" + " in left or " - " in left):
            left = f"({left})"
        if symbol != "+" and " " in right.replace(", ", ""):
            right = f"({right})"
        operand, text = (label_of(a) or self.label).operand, f"{left} {symbol} {right}"
        if len(text) >= _LONGEST_TEXT:
            text = f"a size computed from {operand}"
        return labelled(compute(int(a), int(b)), Label(operand, text))

    return method


class LabelledInt(int):
    label: Label
    __add__, __radd__ = (_labelled_operator("+", operator.add, 0, reflected) for reflected in (False, True))
    __sub__, __rsub__ = (_labelled_operator("-", operator.sub, 0, reflected) for reflected in (False, True))
    __mul__, __rmul__ = (_labelled_operator("*", operator.mul, 1, reflected) for reflected in (False, True))
    __floordiv__ = _labelled_operator("/", operator.floordiv, 1, reflected=False)


class LabelledFloat(float):
    label: Label


class LabelledTuple(tuple[Any, ...]):
    label: Label


class LabelledStr(str):
    label: Label


_LABELLED: dict[type, Any] = {int: LabelledInt, float: LabelledFloat, tuple: LabelledTuple, str: LabelledStr}


def labelled(value: Any, label: Label) -> Any:
    """Return an equal value that carries `label`. Each item of a tuple gets a label with its index.

    Only an int, a float, a tuple or a str can be labelled. Any other value is returned as it is.
    """
    if type(value) not in _LABELLED:
        return value
    if isinstance(value, tuple):
        value = tuple(
            labelled(item, Label(label.operand, f"{label.text}[{at}]")) for at, item in enumerate(value)
        )
    result = _LABELLED[type(value)](value)
    result.label = label
    return result


def label_of(value: object) -> Label | None:
    """Return the Label that names the operand a value or a Shape came from, or None if it has no such origin.

    A tuple that a rule has built from labelled dims is named after their origin, such as `input.shape[1:3]`.
    """
    dims = getattr(value, "known", value)
    if (label := getattr(dims, "label", None)) or not isinstance(dims, tuple):
        return label
    labels = {at: label for at, label in enumerate(map(label_of, dims)) if label}
    if not labels:
        return None
    operand = labels[min(labels)].operand
    items = {at: _ITEM.fullmatch(label.text) for at, label in labels.items()}
    # Each origin is the text of a tuple, and the index in that tuple at which these dims would begin.
    origins = {item and (item[1], int(item[2]) - at) for at, item in items.items()}
    if len(origins) == 1 and (origin := origins.pop()) and origin[1] >= 0:
        return Label(operand, f"{origin[0]}[{origin[1]}:{origin[1] + len(dims)}]")
    return Label(operand, f"a shape computed from {operand}")


class Violation(GraphError):
    """The error for a failed requirement of a shape rule: "<subject> is <value>, and must <demand>".

    Each `{}` in `demand` is filled with one of `others`. Values are named by their labels if they have any.
    """

    def __init__(self, constraint: str, subject: object, demand: str, *others: object):
        label = label_of(subject)
        cited = [f"{its.text} ({_to_text(o)})" if (its := label_of(o)) else _to_text(o) for o in others]
        fallback = "a size" if isinstance(subject, int) else "the shape"
        name = label.text if label else fallback
        super().__init__(constraint, f"{name} is {_to_text(subject)}, and must {demand.format(*cited)}")
        self.operand = label.operand if label else None
        self.demand = demand

    def __reduce__(self) -> tuple[Any, ...]:
        return GraphError, self.args, self.__dict__


def _to_text(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join('?' if item is None else str(item) for item in value)}]"
    return repr(value[:_LONGEST_TEXT]) if isinstance(value, str) else str(value)


def unequal(constraint: str, a: object, b: object, demand: str = "equal {}") -> Violation:
    """Return the Violation of `constraint` for two values that should be equal.

    Its message blames `b`, unless `b` is not labelled with an operand, as a constant in the rule's own code
    is not. `demand` says what the blamed value must do, with `{}` for the other value.
    """
    return Violation(constraint, b, demand, a) if label_of(b) else Violation(constraint, a, demand, b)


def must(condition: object, constraint: str, subject: object, demand: str, *others: object) -> None:
    """Raise a Violation of `constraint` unless `condition` is true.

    The message is "<subject> is <value>, and must <demand>". Each `{}` in `demand` is filled with one of
    `others`.
    """
    if not condition:
        raise Violation(constraint, subject, demand, *others)
