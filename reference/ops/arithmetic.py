"""Arithmetic on single elements, with TensorFlow's rounding and overflow, for the value rules."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from shapesmith.reference.domain.dims import Dim, Unknown, may_be_at_least

Operator = Callable[..., Any]


def convert(item: Any, dtype: str) -> Any:
    """Cast one element to `dtype`. An unknown size is kept for int32 and int64, and else becomes None."""
    if item is None or isinstance(item, Unknown):
        return item if dtype in ("int32", "int64") else None
    return np.array(item).astype(dtype).item()


def compute(op: str, dtype: str, *items: Any) -> Any:
    """Apply an elementwise op to one element of each operand. Return None if the result is not known."""
    if None in items:
        return None
    if any(isinstance(item, Unknown) for item in items):
        are_sizes = all(may_be_at_least(item, 0) for item in items)
        return _ON_UNKNOWN_SIZES[op](*items) if op in _ON_UNKNOWN_SIZES and are_sizes else None
    result = ON_NUMBERS[op](*(np.array(item).astype(dtype) for item in items))
    return None if result is None else result.item()


def _unless_zero(divide: Operator) -> Operator:
    """Wrap a division so that it returns None for a divisor of 0."""
    return lambda a, b: divide(a, b) if b else None


def _quotient(a: Any, b: Any) -> Any:
    """Return `a / b`. The quotient of integers is rounded toward zero."""
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _difference(a: Dim, b: Dim) -> Dim | None:
    """Return `a - b` if the sizes are equal or `b` is 0. Otherwise it may be negative, so return None."""
    if a == b:
        return 0
    return a if b == 0 else None


ON_NUMBERS: dict[str, Operator] = {
    "Abs": np.abs,
    "Add": np.add,
    "AddV2": np.add,
    "BitwiseAnd": np.bitwise_and,
    "BitwiseOr": np.bitwise_or,
    "BitwiseXor": np.bitwise_xor,
    "Ceil": np.ceil,
    "Div": _unless_zero(_quotient),
    "Equal": np.equal,
    "Floor": np.floor,
    "FloorDiv": _unless_zero(lambda a, b: np.floor(a / b) if a.dtype.kind == "f" else a // b),
    "FloorMod": _unless_zero(np.mod),
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "LogicalAnd": np.logical_and,
    "LogicalNot": np.logical_not,
    "LogicalOr": np.logical_or,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Mod": _unless_zero(np.fmod),
    "Mul": np.multiply,
    "Neg": np.negative,
    "NotEqual": np.not_equal,
    "Pow": lambda a, b: np.power(a, b) if b >= 0 or a.dtype.kind == "f" else None,
    "RealDiv": _unless_zero(_quotient),
    "Relu": lambda x: np.maximum(x, 0),
    "Relu6": lambda x: np.clip(x, 0, 6),
    "Rint": np.rint,
    "Round": np.round,
    "Sign": np.sign,
    "Sqrt": np.sqrt,
    "Square": np.square,
    "SquaredDifference": lambda a, b: np.square(a - b),
    "Sub": np.subtract,
    "TruncateDiv": _unless_zero(lambda a, b: np.trunc(a / b) if a.dtype.kind == "f" else _quotient(a, b)),
    "TruncateMod": _unless_zero(np.fmod),
}

_ON_UNKNOWN_SIZES: dict[str, Operator] = {
    **dict.fromkeys(["Add", "AddV2"], operator.add),
    **dict.fromkeys(["Div", "FloorDiv", "RealDiv"], _unless_zero(operator.floordiv)),
    "Abs": lambda size: size,
    **dict.fromkeys(["Maximum", "Minimum"], lambda a, b: a if a == b else None),
    "Mul": operator.mul,
    "Sub": _difference,
}
