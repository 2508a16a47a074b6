"""Shape computations: ways in which a graph arrives at a given integer operand without stating it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from shapesmith.properties.strategies.draft import Value

if TYPE_CHECKING:
    from shapesmith.properties.strategies.builder import Builder

Array = NDArray[Any]
# The most ops that one way adds before it asks for parameters of its own.
ROOM_NEEDED = 4


def compute(b: Builder, wanted: Array) -> Value | None:
    """None if the way that was chosen does not lead to these values."""
    if b.op_count + ROOM_NEEDED >= b.room:
        return None
    b.room -= 2  # Kept for the ops that will take the parts. It also bounds the recursion.
    try:
        return b.pick(WAYS)(b, wanted)
    finally:
        b.room += 2


def _part(b: Builder, values: Array) -> Value:
    b.room -= 1
    try:
        return b.parameter(values, values.dtype.name)
    finally:
        b.room += 1


def _literal(b: Builder, values: Any, dtype: str = "int32") -> Value:
    array = np.array(values, dtype)
    return b.const(array.shape, dtype, tuple(array.ravel().tolist()))


def passed_through(b: Builder, wanted: Array) -> Value | None:
    op = b.pick(["Identity", "StopGradient"])
    return b.add(op, [_part(b, wanted)], wanted.shape) if b.has(op) else None


def arithmetic(b: Builder, wanted: Array) -> Value | None:
    op = b.pick(["AddV2", "Add", "Sub", "Mul", "Maximum", "Minimum", "FloorDiv"])
    if not b.has(op):
        return None
    varied = 1 + np.arange(wanted.size).reshape(wanted.shape) % 3
    other = (varied if b.one_in(2) else np.array(2)).astype(wanted.dtype)
    if op == "Mul":
        other = np.gcd(wanted, other) if other.ndim else np.gcd.reduce([2, *wanted.flat], dtype=wanted.dtype)
    left, right = {
        "Sub": (wanted + other, other),
        "Mul": (other, wanted // other),
        "Maximum": (wanted - other, wanted),
        "Minimum": (wanted, wanted + other),
        "FloorDiv": (wanted * other + other - 1, other),
    }.get(op, (wanted - other, other))
    return b.add(op, [_part(b, np.asarray(left)), _part(b, np.asarray(right))], wanted.shape)


def cast(b: Builder, wanted: Array) -> Value | None:
    dtype = wanted.dtype.name
    other = "float32" if "int64-index" not in b.corners else "int64" if dtype == "int32" else "int32"
    return (
        b.add("Cast", [_part(b, wanted.astype(other))], wanted.shape, DstT=dtype) if b.has("Cast") else None
    )


def scaled_as_floats(b: Builder, wanted: Array) -> Value | None:
    """As in `Cast(Cast(Shape(x)) * 1.5)`."""
    if not b.has("Cast", "Mul", "Cast"):
        return None
    factor = b.pick([1.5, 0.5])
    base = np.asarray(np.ceil(wanted / factor)).astype(wanted.dtype)
    if not np.array_equal(np.trunc(base * factor), wanted):
        return None
    floats = b.add("Cast", [_part(b, base)], wanted.shape, DstT="float32")
    product = b.add("Mul", [floats, _literal(b, factor, "float32")], wanted.shape)
    return b.add("Cast", [product], wanted.shape, DstT=wanted.dtype.name)


def packed(b: Builder, wanted: Array) -> Value | None:
    if not (wanted.ndim and len(wanted) and b.has("Pack")):
        return None
    rows = [np.asarray(row) for row in wanted]
    parts = [(b.one_in(2) and read_off_a_shape(b, row)) or _part(b, row) for row in rows]
    return b.add("Pack", parts, wanted.shape)


def concatenated(b: Builder, wanted: Array) -> Value | None:
    if not (wanted.ndim and b.has("ConcatV2")):
        return None
    cut = b.between(0, len(wanted))
    parts = [read_off_a_shape(b, part) or _part(b, part) for part in (wanted[:cut], wanted[cut:])]
    return b.add("ConcatV2", [*parts, _literal(b, 0)], wanted.shape)


def sliced(b: Builder, wanted: Array) -> Value | None:
    if wanted.ndim > 1 or not b.has("StridedSlice"):
        return None
    longer = np.array([7, *wanted.flat, 9], wanted.dtype)
    return _slice(b, _part(b, longer), 1, wanted)


def read_off_a_shape(b: Builder, wanted: Array) -> Value | None:
    """`Shape(x)` or a slice of it, for the newest data tensor whose dims hold the values."""
    sizes = tuple(wanted.ravel().tolist())
    if wanted.ndim > 1 or not sizes or not b.has("Shape", "StridedSlice", "Shape"):
        return None
    fed = [value for value in b.values if value.name[:-2] in b.feeds and value.values is None]
    for value in reversed(fed + b.results):
        for start in range(value.rank):
            if value.shape[start : start + len(sizes)] == sizes:
                shape = b.add("Shape", [value], [value.rank], out_type=wanted.dtype.name)
                return shape if shape.shape == wanted.shape else _slice(b, shape, start, wanted)
    return None


def shape_of_a_new_input(b: Builder, wanted: Array) -> Value | None:
    if wanted.ndim != 1 or min(wanted, default=0) < 0 or wanted.prod() > 5000 or not b.has("Shape"):
        return None
    like = b.placeholder(wanted.tolist(), "float32")
    return b.add("Shape", [like], wanted.shape, out_type=wanted.dtype.name)


def _slice(b: Builder, vector: Value, start: int, wanted: Array) -> Value:
    begin = start - vector.size if b.one_in(4) else start
    bounds = [_literal(b, [bound]) for bound in (begin, start + wanted.size, 1)]
    return b.add("StridedSlice", [vector, *bounds], wanted.shape, shrink_axis_mask=int(wanted.ndim == 0))


WAYS: list[Callable[[Builder, Array], Value | None]] = [
    passed_through,
    *(arithmetic, packed, read_off_a_shape) * 3,
    concatenated,
    concatenated,
    shape_of_a_new_input,
    cast,
    scaled_as_floats,
    sliced,
]
