"""Quantization"""

from collections.abc import Callable
from functools import wraps
from inspect import getdoc
from typing import Any

from shapesmith.reference.domain.dims import same
from shapesmith.reference.domain.labels import must
from shapesmith.reference.domain.shapes import SCALAR, UNKNOWN, Shape, axis_in, min_rank, splice
from shapesmith.reference.domain.tensor import Tensor, length_of, scalars
from shapesmith.reference.errors import Undetermined
from shapesmith.reference.ops.convolution import convolution
from shapesmith.reference.ops.elementwise import binary, unary
from shapesmith.reference.ops.linear_algebra import matmul
from shapesmith.reference.ops.pooling import average_pool, pool
from shapesmith.reference.ops.reshaping import reshape
from shapesmith.reference.ops.rule import Output, rule


@rule("FakeQuantWithMinMaxArgs", "x[2, 3]")
@rule("FakeQuantWithMinMaxVars", "x[2, 3], 0, 6")
def fake_quant(x: Tensor, *bounds: Tensor, num_bits: int) -> Shape:
    """`inputs.shape`. The bounds are scalars."""
    must(2 <= num_bits <= 16, "attr.valid", num_bits, "be from 2 to 16")
    scalars(*bounds)
    return x.shape


@rule("FakeQuantWithMinMaxVarsPerChannel", "x[3, 2], [0, 0], [6, 6]")
def fake_quant_per_channel(x: Tensor, low: Tensor, high: Tensor, *, num_bits: int) -> Shape:
    """`[*a, C], [C], [C] -> [*a, C]`"""
    return _per_channel(min_rank(fake_quant(x, num_bits=num_bits), 1), -1, low, high)[0]


@rule("QuantizeV2", "x[3, 2], [0, 0], [6, 6], axis=1")
def quantize(x: Tensor, low: Tensor, high: Tensor, *, axis: int) -> list[Shape]:
    """`input.shape, bounds, bounds`, where `bounds` is the shape of `min_range` and of `max_range`.

    That shape is `[]` if `axis` is -1, and else `[input[axis]]`.
    """
    must(axis >= -1, "axis.in-range", axis, "be at least -1")
    if axis == -1:
        scalars(low, high)
        return [x.shape, SCALAR, SCALAR]
    shape, bounds = _per_channel(x.shape, axis, low, high)
    return [shape, bounds, bounds]


@rule("Dequantize", "x[3, 2], [0, 0], [6, 6], axis=1")
def dequantize(x: Tensor, low: Tensor, high: Tensor, *, axis: int) -> Shape:
    """`input.shape`. The bounds have the shape that QuantizeV2 gives them."""
    must(axis < 0 or x.rank is not None, "axis.in-range", axis, "be -1 for an input of unknown rank")
    return quantize(x, low, high, axis=axis)[0]


@rule("QuantizeAndDequantizeV2", "x[3, 2], [0, 0], [6, 6], axis=1")
def quantize_and_dequantize(x: Tensor, low: Tensor, high: Tensor, *, axis: int) -> Shape:
    """`input.shape`. The bounds have the shape that QuantizeV2 takes."""
    quantize(x, low, high, axis=axis)
    return x.shape  # the kernel may ignore the bounds, so the input's shape does not follow from theirs


def _per_channel(shape: Shape, axis: int, low: Tensor, high: Tensor) -> tuple[Shape, Shape]:
    """Require the bounds `low` and `high` to have one element for each entry along `axis` of `shape`.

    Return `shape`, refined by that, and the shape of the bounds.
    """
    channels = same(length_of(low), length_of(high))
    if shape.known is not None:
        channels = same(shape.dims[axis_in(axis, len(shape.dims))], channels)
        shape = Shape(splice(shape.dims, axis, channels))
    return shape, Shape((channels,))


@rule("RequantizationRange", "x[2, 3], 0, 1, Tinput='qint32'")
def requantization_range(x: Tensor, low: Tensor, high: Tensor) -> Shape:
    """`[], []`"""
    scalars(low, high)
    return SCALAR


def _quantized(plain: Callable[..., Output], operands: int) -> Callable[..., list[Output]]:
    """Return the shape rule of a quantized op, made from the rule of the `plain` op.

    The first `operands` inputs go to the plain rule. The other inputs, and two more outputs, are scalar
    bounds.
    """

    @wraps(plain)
    def quantized(*inputs: Tensor, **attributes: Any) -> list[Output]:
        scalars(*inputs[operands:])
        try:
            return [plain(*inputs[:operands], **attributes), SCALAR, SCALAR]
        except Undetermined:
            return [UNKNOWN, SCALAR, SCALAR]

    quantized.__module__, quantized.__name__ = __name__, f"quantized_{plain.__name__}"
    bounds = "The inputs end with two scalar bounds for each quantized operand. The outputs end with two."
    quantized.__doc__ = f"{getdoc(plain)}\n\n{bounds}"
    return quantized


_WINDOW = "strides=[1, 2, 2, 1], padding='VALID'"
_POOLED = f"x[1, 4, 6, 2], 0, 1, ksize=[1, 2, 2, 1], {_WINDOW}"
rule("QuantizedConv2D", f"x[1, 5, 5, 2], x[3, 3, 2, 4], 0, 1, 0, 1, {_WINDOW}")(_quantized(convolution, 2))
rule("QuantizedMatMul", "x[2, 3], x[3, 4], 0, 1, 0, 1")(_quantized(matmul, 2))
rule("QuantizedAdd QuantizedMul", "x[2, 3], x[3], 0, 1, 0, 1")(_quantized(binary, 2))
_unary = rule("QuantizedRelu QuantizedRelu6", "x[2, 3], 0, 1")(_quantized(unary, 1))
rule("Requantize", "x[2, 3], 0, 1, 0, 1, Tinput='qint32'")(_unary)
rule("QuantizedMaxPool", _POOLED)(_quantized(pool, 1))
rule("QuantizedAvgPool", _POOLED)(_quantized(average_pool, 1))
rule("QuantizedReshape", "x[2, 6], [3, -1], 0, 1, T='quint8'")(_quantized(reshape, 2))
