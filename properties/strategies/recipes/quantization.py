"""Fake quantization, and ops on quantized tensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.strategies.builder import ANY_RANK, Builder, ranks_from
from shapesmith.properties.strategies.defects import wrong_attr, wrong_dim, wrong_rank
from shapesmith.properties.strategies.recipe import RecipeFamily
from shapesmith.properties.strategies.recipes.convolutions import filter_channels
from shapesmith.properties.strategies.recipes.elementwise import no_broadcast
from shapesmith.properties.strategies.recipes.linear_algebra import MATRIX_DEFECTS
from shapesmith.properties.strategies.recipes.pooling import image_rank
from shapesmith.properties.strategies.recipes.reshaping import element_count, factorization
from shapesmith.properties.strategies.window import too_short, window

recipe = RecipeFamily("quantization")

QUANTIZED = ("quint8", "qint8", "qint32", "quint16")
MODES = ("MIN_COMBINED", "MIN_FIRST", "SCALED")
Range = tuple[int, int]
USUAL_RANGE, NARROW_RANGE = (-1, 6), (-1, 1)


def _bounds(b: Builder, shape: Sequence[int] = (), limits: Range = USUAL_RANGE) -> list[Value]:
    """Return two operands of `shape`: the minimum and the maximum of a quantized range."""
    return [b.parameter(np.full(shape, bound), "float32") for bound in limits]


def _bounds_of(b: Builder, x: Value) -> list[Value]:
    """Return a minimum and a maximum for the quantized `x`: the ones that its op outputs, or new ones."""
    name = graphdef.producer(x.name)
    own = [value for value in b.values if value.name in (f"{name}:1", f"{name}:2")]
    is_range = [(value.dtype, value.shape) for value in own] == [("float32", ())] * 2
    return own if is_range and (b.wants_scaffolding or b.use_feature("computed-operand", 1)) else _bounds(b)


def _quantized(b: Builder, x: Value, dtype: str, limits: Range) -> Value:
    with b.auxiliary():
        operands = [x, *_bounds(b, limits=limits)]
        return b.add_many("QuantizeV2", operands, [x.shape, [], []], T=dtype, mode="MIN_FIRST")[0]


def _operand(
    b: Builder,
    dtypes: Sequence[str],
    ranks: Sequence[int] = ANY_RANK,
    limits: Range = USUAL_RANGE,
    **more: Any,
) -> Value:
    """Return an op's main quantized operand. If `b.wants_scaffolding`, a QuantizeV2 makes it from floats."""
    if b.wants_scaffolding:
        return _quantized(b, b.operand(["float32"], ranks, **more), dtypes[0], limits)
    return b.operand(dtypes, ranks, **more)


def _like(b: Builder, shape: Sequence[int], dtype: str, limits: Range = USUAL_RANGE) -> Value:
    """Return a quantized operand of `shape`. If `b.wants_scaffolding`, a QuantizeV2 makes it from floats."""
    if b.wants_scaffolding:
        return _quantized(b, b.source(shape, "float32"), dtype, limits)
    return b.like(shape, dtype)


def _dequantized(b: Builder, result: list[Value], mode: str = "MIN_FIRST", axis: int = -1) -> None:
    """If `b.wants_scaffolding`, add a Dequantize of `result`: a quantized tensor, its minimum and maximum."""
    if b.wants_scaffolding:
        b.add("Dequantize", result, result[0].shape, mode=mode, axis=axis)


def _add_quantized(b: Builder, op: str, operands: list[Value], shape: Sequence[int], **attrs: Any) -> None:
    """Add a quantized `op` whose result has `shape`, and a Dequantize of that if `b.wants_scaffolding`.

    The minimum and the maximum of each quantized operand are appended to `operands`. The op also outputs
    those of its result.
    """
    bounds = [bound for x in operands if x.dtype in QUANTIZED for bound in _bounds_of(b, x)]
    _dequantized(b, b.add_many(op, [*operands, *bounds], [shape, [], []], **attrs))


@recipe("FakeQuantWithMinMaxArgs", weight=1, scalable=True)
@recipe("FakeQuantWithMinMaxVars", weight=10, defects=[wrong_rank("min"), wrong_rank("max")])
def fake_quant(b: Builder, op: str) -> None:
    x = b.operand(["float32"])
    bounds = _bounds(b) if op.endswith("Vars") else []
    b.add(op, [x, *bounds], x.shape, num_bits=b.pick([8, 8, 2, 16]), narrow_range=b.one_in(4))


@recipe("FakeQuantWithMinMaxVarsPerChannel", defects=[wrong_dim("min"), wrong_dim("max"), wrong_rank("min")])
def fake_quant_per_channel(b: Builder, op: str) -> None:
    x = b.operand(["float32"], ranks_from(1), where=lambda shape: shape[-1])
    b.add(op, [x, *_bounds(b, x.shape[-1:])], x.shape, narrow_range=b.one_in(4))


def _axis(b: Builder, x: Value) -> tuple[int, tuple[int, ...]]:
    """Draw the axis on which to quantize `x`, or -1 for none. Return it with the shape of min and max."""
    axis = b.below(x.rank) if x.rank and x.size and b.one_in(3) else -1
    return axis, () if axis == -1 else (x.shape[axis],)


RANGE_DEFECTS = [wrong_dim("max_range"), wrong_attr("axis", "out-of-range", lambda site: site.data.rank)]


@recipe("QuantizeV2", needs_scaffolding=True, defects=RANGE_DEFECTS)
def quantize(b: Builder, op: str) -> None:
    x = b.operand(["float32"])
    axis, shape = _axis(b, x)
    attrs = {"T": b.pick(["quint8", *QUANTIZED]), "mode": b.pick(MODES if axis == -1 else MODES[::2])}
    result = b.add_many(op, [x, *_bounds(b, shape)], [x.shape, shape, shape], axis=axis, **attrs)
    _dequantized(b, result, attrs["mode"], axis)


@recipe("Dequantize", needs_scaffolding=True, defects=RANGE_DEFECTS)
def dequantize(b: Builder, op: str) -> None:
    x = _operand(b, QUANTIZED)
    axis, shape = _axis(b, x)
    bounds = _bounds(b, shape) if shape else _bounds_of(b, x)
    b.add(op, [x, *bounds], x.shape, axis=axis, mode=b.pick(MODES if axis == -1 else MODES[::2]))


@recipe(
    "QuantizeAndDequantizeV2", weight=2, defects=[wrong_rank("input_min"), wrong_attr("axis", "negative", -2)]
)
def quantize_and_dequantize(b: Builder, op: str) -> None:
    x = b.operand(["float32"])
    axis, shape = _axis(b, x)
    # Along an axis the kernel only works with a range that it finds itself.
    attrs = {"axis": axis, "range_given": axis == -1 and b.one_in(2), "narrow_range": b.one_in(3)}
    b.add(
        op, [x, *_bounds(b, shape)], x.shape, num_bits=b.pick([8, 4]), signed_input=not b.one_in(3), **attrs
    )


@recipe(
    "Requantize",
    needs_scaffolding=True,
    weight=2,
    defects=[wrong_rank("input_min"), wrong_rank("requested_output_max")],
)
def requantize(b: Builder, op: str) -> None:
    x = _operand(b, ["qint32"])
    _requantize(b, x, _bounds(b))


def _requantize(b: Builder, x: Value, wanted: list[Value]) -> None:
    operands = [x, *_bounds_of(b, x), *wanted]
    _dequantized(b, b.add_many("Requantize", operands, [x.shape, [], []], out_type="quint8"))


@recipe("RequantizationRange", needs_scaffolding=True, weight=1)
def requantization_range(b: Builder, op: str) -> None:
    x = _operand(b, ["qint32"])
    found = b.add_many(op, [x, *_bounds_of(b, x)], [[], []])
    if b.wants_scaffolding:
        _requantize(b, x, found)


@recipe(
    "QuantizedRelu QuantizedRelu6", needs_scaffolding=True, weight=1, defects=[wrong_rank("min_features")]
)
def quantized_activation(b: Builder, op: str) -> None:
    x = _operand(b, ["quint8"])
    _add_quantized(b, op, [x], x.shape)


@recipe("QuantizedAdd QuantizedMul", needs_scaffolding=True, weight=2, defects=[no_broadcast])
def quantized_arithmetic(b: Builder, op: str) -> None:
    # Dequantize loses the low bits of a 32-bit product. Only operands that fill their range keep enough bits.
    limits = NARROW_RANGE if op == "QuantizedMul" else USUAL_RANGE
    x = _operand(b, ["quint8"], ranks_from(1, 5), limits, where=all)
    # The kernels broadcast only a single element, or the trailing dims of the other operand.
    shape = b.pick([x.shape, x.shape[b.below(x.rank) :], (1,)])
    _add_quantized(b, op, b.shuffled([x, _like(b, shape, x.dtype, limits)]), x.shape)


@recipe("QuantizedMatMul", needs_scaffolding=True, weight=2, defects=MATRIX_DEFECTS)
def quantized_mat_mul(b: Builder, op: str) -> None:
    left = _operand(b, ["quint8"], [2], where=all)
    transpose_a, transpose_b, columns = b.one_in(3), b.one_in(3), b.between(1, 4)
    rows, inner = left.shape[::-1] if transpose_a else left.shape
    right = _like(b, (columns, inner) if transpose_b else (inner, columns), left.dtype)
    _add_quantized(b, op, [left, right], [rows, columns], transpose_a=transpose_a, transpose_b=transpose_b)


@recipe(
    "QuantizedConv2D",
    needs_scaffolding=True,
    defects=[filter_channels, too_short("strides"), wrong_rank("filter"), image_rank],
)
def quantized_convolution(b: Builder, op: str) -> None:
    x = _operand(b, ["quint8"], [4], where=all)
    w, outputs = window(b, x.shape[1:3], even=True), b.between(1, 4)
    shape = [*w.sizes, x.shape[3], outputs]
    kernel = _like(b, shape, x.dtype) if b.wants_scaffolding else b.weights(shape, x.dtype)
    _add_quantized(b, op, [x, kernel], [x.shape[0], *w.output, outputs], **w.attrs())


@recipe(
    "QuantizedAvgPool QuantizedMaxPool",
    needs_scaffolding=True,
    weight=2,
    defects=[too_short("ksize"), image_rank],
)
def quantized_pool(b: Builder, op: str) -> None:
    x = _operand(b, ["quint8"], [4], where=all)
    w = window(b, x.shape[1:3])
    _add_quantized(b, op, [x], [x.shape[0], *w.output, x.shape[3]], ksize=[1, *w.sizes, 1], **w.attrs())


@recipe("QuantizedReshape", needs_scaffolding=True, weight=2, defects=[element_count])
def quantized_reshape(b: Builder, op: str) -> None:
    x = _operand(b, ["quint8", "qint32"])
    shape = factorization(b, x.size, b.between(1, 3))
    target = [-1, *shape[1:]] if x.size and b.one_in(2) else shape
    _add_quantized(b, op, [x, b.parameter(target, b.index_dtype())], shape)
