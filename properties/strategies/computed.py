"""Shape computations: subgraphs that compute an integer operand, in place of a Const that states it.

Each computation takes a builder and the `wanted` values. It adds its ops and returns their result, or returns
None if it cannot produce those values with the ops in scope.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.strategies.choices import Unfit, require
from shapesmith.properties.strategies.sources import Array, Sources

# The most ops that one computation adds before it asks for operands of its own.
ROOM_NEEDED = 4
TRIES_PER_COMPUTATION = 12


def compute(b: Sources, wanted: Array) -> Value | None:
    """Add random ops that compute the integers `wanted`, and return their result.

    Return None if the graph has no room, or if the drawn kind of computation cannot give these values.
    """
    if b.op_count + ROOM_NEEDED >= b.room:
        return None
    b.room -= 2  # This is reserved for the ops that will consume the operands. It also bounds the recursion.
    try:
        return b.pick(COMPUTATIONS)(b, wanted)
    finally:
        b.room += 2


def computed_by(b: Sources, op: str, wanted: Array) -> Value | None:
    """Add ops that compute the integers `wanted` and end in `op`. Return the result, or None on failure.

    `op` is a key of `COMPUTATION_BY_OP`.
    """
    for _ in range(TRIES_PER_COMPUTATION):
        with suppress(Unfit), b.attempt():
            result = COMPUTATION_BY_OP[op](b, wanted)
            require(result and b.nodes[-1].op == op)
            return result
    return None


def _operand(b: Sources, values: Array) -> Value:
    """Return an operand that holds `values`. It may be computed in turn."""
    b.room -= 1
    try:
        return b.parameter(values, values.dtype.name)
    finally:
        b.room += 1


def _literal(b: Sources, values: Any, dtype: str = "int32") -> Value:
    """Add a Const that holds `values`."""
    array = np.array(values, dtype)
    return b.const(array.shape, dtype, tuple(array.ravel().tolist()))


def passed_through(b: Sources, wanted: Array) -> Value | None:
    op = b.pick(["Identity", "StopGradient"])
    return b.add(op, [_operand(b, wanted)], wanted.shape) if b.has(op) else None


def arithmetic(b: Sources, wanted: Array) -> Value | None:
    op = b.pick([*["AddV2", "Add", "Sub", "Mul"] * 3, "Maximum", "Minimum", "FloorDiv"])
    if not b.has(op):
        return None
    varied = 1 + np.arange(wanted.size).reshape(wanted.shape) % 3
    other = (np.array(2) if b.one_in(3) else varied).astype(wanted.dtype)
    if op == "Mul":
        other = np.gcd(wanted, other) if other.ndim else np.gcd.reduce([2, *wanted.flat], dtype=wanted.dtype)
    left, right = {
        "Sub": (wanted + other, other),
        "Mul": (other, wanted // other),
        "Maximum": (wanted - other, wanted),
        "Minimum": (wanted, wanted + other),
        "FloorDiv": (wanted * other + other - 1, other),
    }.get(op, (wanted - other, other))
    # Before NumPy 2, arithmetic on a scalar widens its dtype.
    return b.add(op, [_operand(b, np.asarray(side, wanted.dtype)) for side in (left, right)], wanted.shape)


def signed(b: Sources, wanted: Array) -> Value | None:
    """Add a Neg, Abs or Relu that computes `wanted`. Return its result, or None if the drawn op cannot."""
    op = b.pick(["Neg", "Abs", "Relu"])
    if not b.has(op) or (op != "Neg" and (wanted < 0).any()):
        return None
    return b.add(op, [_operand(b, np.asarray(wanted if op == "Relu" else -wanted))], wanted.shape)


def cast(b: Sources, wanted: Array) -> Value | None:
    if not b.has("Cast"):
        return None
    dtype, other = wanted.dtype.name, "float32"
    if "int64-index" in b.features:
        other = "int64" if dtype == "int32" else "int32"
    return b.add("Cast", [_operand(b, wanted.astype(other))], wanted.shape, DstT=dtype)


def scaled_as_floats(b: Sources, wanted: Array) -> Value | None:
    """Add ops that compute `wanted` as in `Cast(Cast(x) * 1.5)`. Return the result, or None on failure."""
    if not b.has("Cast", "Mul", "Cast"):
        return None
    factor = b.pick([1.5, 0.5])
    base = np.asarray(np.ceil(wanted / factor)).astype(wanted.dtype)
    if not np.array_equal(np.trunc(base * factor), wanted):
        return None
    floats = b.add("Cast", [_operand(b, base)], wanted.shape, DstT="float32")
    product = b.add("Mul", [floats, _literal(b, factor, "float32")], wanted.shape)
    return b.add("Cast", [product], wanted.shape, DstT=wanted.dtype.name)


def packed(b: Sources, wanted: Array) -> Value | None:
    if not (wanted.ndim and len(wanted) and b.has("Pack")):
        return None
    rows = [np.asarray(row) for row in wanted]
    parts = []
    for row in rows:
        from_a_shape = read_off_a_shape(b, row) if b.one_in(2) else None
        parts.append(from_a_shape or _operand(b, row))
    return b.add("Pack", parts, wanted.shape)


def concatenated(b: Sources, wanted: Array) -> Value | None:
    if not (wanted.ndim and b.has("ConcatV2")):
        return None
    cut = b.between(0, len(wanted))
    parts = [read_off_a_shape(b, part) or _operand(b, part) for part in (wanted[:cut], wanted[cut:])]
    return b.add("ConcatV2", [*parts, _literal(b, 0)], wanted.shape)


def sliced(b: Sources, wanted: Array) -> Value | None:
    if wanted.ndim > 1 or not (ops := _slicing_ops(b, wanted)):
        return None
    longer = np.array([7, *wanted.flat, 9], wanted.dtype)
    return _add_slice(b, b.pick(ops), _operand(b, longer), 1, wanted)


def read_off_a_shape(b: Sources, wanted: Array) -> Value | None:
    """Add ops that compute `wanted` as `Shape(x)` or a slice of it. Return the result, or None if none can.

    `x` is the newest data tensor that has those dims.
    """
    sizes = tuple(wanted.ravel().tolist())
    # Shape is named three times to ask for room for three ops.
    if wanted.ndim > 1 or not sizes or not b.has("Shape", "Shape", "Shape"):
        return None
    if not (ops := _slicing_ops(b, wanted)):
        return None
    for value in _data_tensors(b):
        for start in range(value.rank):
            if value.shape[start : start + len(sizes)] == sizes:
                op = "ShapeN" if b.has("ShapeN") and b.one_in(6) else "Shape"
                shape = b.add(op, [value], [value.rank], out_type=wanted.dtype.name)
                if shape.shape == wanted.shape:
                    return shape
                return _add_slice(b, b.pick(ops), shape, start, wanted)
    return None


def shape_of_a_new_input(b: Sources, wanted: Array) -> Value | None:
    if wanted.ndim != 1 or min(wanted, default=0) < 0 or wanted.prod() > 5000 or not b.has("Shape"):
        return None
    like = b.placeholder(wanted.tolist(), "float32")
    return b.add("Shape", [like], wanted.shape, out_type=wanted.dtype.name)


def counted(b: Sources, wanted: Array) -> Value | None:
    """Add ops that compute the scalar `wanted` from a data tensor's rank or number of elements.

    Return their result, or None if no tensor and no ops in scope give that value.
    """
    if wanted.ndim:
        return None
    dtype = wanted.dtype.name
    for value in _data_tensors(b):
        if wanted == value.size and b.has("Shape", "Prod") and b.one_in(2):
            shape = b.add("Shape", [value], [value.rank], out_type=dtype)
            return b.add("Prod", [shape, _literal(b, [0])], [])
        if wanted == value.size and b.has("Size"):
            return b.add("Size", [value], [], out_type=dtype)
        if dtype == "int32" and wanted == value.rank and b.has("Rank"):
            return b.add("Rank", [value], [])
        if dtype == "int32" and wanted == value.rank - 1 and b.has("Rank", "Sub"):
            return b.add("Sub", [b.add("Rank", [value], []), _literal(b, 1)], [])
    return None


def ranged(b: Sources, wanted: Array) -> Value | None:
    if wanted.ndim != 1 or not wanted.size or not b.has("Range"):
        return None
    delta, *others = set(np.diff(wanted).tolist()) or {1}
    if others or not delta:
        return None
    bounds = np.array([wanted[0], wanted[-1] + delta, delta], wanted.dtype)
    parts = [counted(b, np.asarray(bound)) or _operand(b, np.asarray(bound)) for bound in bounds[:2]]
    return b.add("Range", [*parts, _literal(b, delta, wanted.dtype.name)], wanted.shape)


def repeated(b: Sources, wanted: Array) -> Value | None:
    """Add an op that repeats one value to give `wanted`, such as Fill. Return its result, or None.

    The result is None if the elements of `wanted` differ, or if the drawn op is not available.
    """
    op, values = b.pick(["Fill", "Tile", "BroadcastTo", "Like"]), np.unique(wanted)
    if op == "Like" and values.tolist() in ([0], [1]):
        op = "OnesLike" if values[0] else "ZerosLike"
        if not b.has(op):
            return None
        return b.add(op, [_operand(b, np.asarray(wanted + 2, wanted.dtype))], wanted.shape)
    if values.size != 1 or not b.has(op):
        return None
    one = _operand(b, values.reshape((1,) * wanted.ndim if op == "Tile" else ()))
    sizes = _literal(b, wanted.shape)
    return b.add(op, [sizes, one] if op == "Fill" else [one, sizes], wanted.shape)


def selected(b: Sources, wanted: Array) -> Value | None:
    """Add a Select between `wanted` and wrong values. Return its result, or None if an op is unavailable."""
    op, (test, holds) = b.pick(["SelectV2", "Select"]), b.pick([("Less", True), ("Equal", False)])
    if not b.has(test, op):
        return None
    right, wrong = _operand(b, wanted), _literal(b, wanted + 1, wanted.dtype.name)
    condition = b.add(test, [right, wrong], wanted.shape)
    return b.add(op, [condition, *((right, wrong) if holds else (wrong, right))], wanted.shape)


def rearranged(b: Sources, wanted: Array) -> Value | None:
    """Add an op that reshapes, reorders or reduces its operand to give `wanted`, and return its result.

    Return None if the drawn op is not available.
    """
    ops = ["Reshape", "Squeeze", "Sum", "Prod", "Max", "Mean", "Transpose"]
    if wanted.ndim:
        ops.append("ReverseV2")
    if wanted.shape[:1] == (1,):
        ops.append("ExpandDims")
    op = b.pick(ops)
    if not b.has(op):
        return None
    if op == "Squeeze":
        return b.add(op, [_operand(b, wanted[None])], wanted.shape, squeeze_dims=[0])
    if op == "ExpandDims":
        return b.add(op, [_operand(b, np.asarray(wanted[0])), _literal(b, 0)], wanted.shape)
    source, argument = {
        "Reshape": (wanted.ravel(), wanted.shape),
        "Sum": (np.stack([wanted - 1, np.ones_like(wanted)]), 0),
        "Prod": (np.stack([wanted, np.ones_like(wanted)]), 0),
        "Mean": (np.stack([wanted - 1, wanted + 1]), 0),
        "Max": (np.stack([wanted - 1, wanted]), 0),
        "Transpose": (wanted.T, range(wanted.ndim)[::-1]),
    }.get(op) or (wanted[::-1], [0])
    return b.add(op, [_operand(b, source.astype(wanted.dtype)), _literal(b, argument)], wanted.shape)


def _data_tensors(b: Sources) -> list[Value]:
    """Return the graph's data inputs and results whose shapes are known, with the newest result first."""
    fed = [value for value in b.values if value.name[:-2] in b.feeds and value.values is None]
    return [value for value in reversed(fed + b.results) if value.known]


def _slicing_ops(b: Sources, wanted: Array) -> list[str]:
    """Return the available ops that can cut `wanted`, a scalar or a vector, out of a longer vector."""
    ops = ["StridedSlice", "StridedSlice", "GatherV2"]
    if wanted.ndim:
        ops.append("Slice")
    if "multi-output" in b.features:
        ops.append("SplitV" if wanted.ndim else "Unpack")
        if wanted.ndim and wanted.size == 1:
            ops.append("Split")
    return [op for op in ops if b.has(op)]


def _add_slice(b: Sources, op: str, vector: Value, start: int, wanted: Array) -> Value:
    """Add a node of `op` that cuts `wanted` out of `vector` from `start` on, and return the cut."""
    stop = start + wanted.size
    if op == "Unpack":
        return b.add_many(op, [vector], [[]] * vector.size, num=vector.size)[start]
    if op == "Split":
        return b.add_many(op, [_literal(b, 0), vector], [[1]] * vector.size, num_split=vector.size)[start]
    if op == "SplitV":
        sizes = [start, wanted.size, vector.size - stop]
        operands = [vector, _literal(b, sizes), _literal(b, 0)]
        return b.add_many(op, operands, [[size] for size in sizes], num_split=3)[1]
    if op == "StridedSlice":
        begin = start - vector.size if b.one_in(4) else start
        bounds = [_literal(b, [bound]) for bound in (begin, stop, 1)]
        return b.add(op, [vector, *bounds], wanted.shape, shrink_axis_mask=int(wanted.ndim == 0))
    arguments = (
        ([start], [wanted.size]) if op == "Slice" else (np.arange(start, stop).reshape(wanted.shape), 0)
    )
    return b.add(op, [vector, *(_literal(b, argument) for argument in arguments)], wanted.shape)


COMPUTATIONS: list[Callable[[Sources, Array], Value | None]] = [
    passed_through,
    *(arithmetic, arithmetic, packed, read_off_a_shape) * 3,
    concatenated,
    concatenated,
    shape_of_a_new_input,
    cast,
    scaled_as_floats,
    sliced,
    *(counted, ranged, repeated, selected, rearranged, signed),
]
COMPUTATION_BY_OP = {
    op: computation
    for ops, computation in {
        "Identity StopGradient": passed_through,
        "Add AddV2 Sub Mul Maximum Minimum FloorDiv": arithmetic,
        "Neg Abs Relu": signed,
        "Cast": cast,
        "Pack": packed,
        "ConcatV2": concatenated,
        "StridedSlice Slice GatherV2 Split Unpack": sliced,
        "Shape": shape_of_a_new_input,
        "Range": ranged,
        "Fill Tile": repeated,
        "Reshape Squeeze ExpandDims Transpose Sum Prod Max Mean": rearranged,
    }.items()
    for op in ops.split()
}
