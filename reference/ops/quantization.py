"""Quantization"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from shapesmith.reference.domain.dims import same
from shapesmith.reference.domain.shapes import SCALAR, UNKNOWN, Shape, axis_in, min_rank, splice
from shapesmith.reference.domain.tensor import Tensor, length_of, scalars
from shapesmith.reference.errors import Undetermined, require
from shapesmith.reference.ops.convolution import convolution
from shapesmith.reference.ops.elementwise import binary, unary
from shapesmith.reference.ops.linear_algebra import matmul
from shapesmith.reference.ops.pooling import average_pool, pool
from shapesmith.reference.ops.reshaping import reshape
from shapesmith.reference.ops.rule import Output, rule


@rule("FakeQuantWithMinMaxArgs FakeQuantWithMinMaxVars")
def fake_quant(x: Tensor, *bounds: Tensor, num_bits: int) -> Shape:
    """The shape of the input. The bounds are scalars."""
    require(2 <= num_bits <= 16, "attr.valid", "num_bits must be from 2 to 16")
    scalars(*bounds)
    return x.shape


@rule("FakeQuantWithMinMaxVarsPerChannel")
def fake_quant_per_channel(x: Tensor, low: Tensor, high: Tensor, *, num_bits: int) -> Shape:
    """The shape of the input, with bounds for each entry of its last dim."""
    return _per_channel(min_rank(fake_quant(x, num_bits=num_bits), 1), -1, low, high)[0]


@rule("QuantizeV2")
def quantize(x: Tensor, low: Tensor, high: Tensor, *, axis: int) -> list[Shape]:
    """The shape of the input, and of its two bounds: scalars, or with an axis one for each of its entries."""
    require(axis >= -1, "axis.in-range", f"axis {axis} is below -1")
    if axis == -1:
        scalars(low, high)
        return [x.shape, SCALAR, SCALAR]
    shape, bounds = _per_channel(x.shape, axis, low, high)
    return [shape, bounds, bounds]


@rule("Dequantize")
def dequantize(x: Tensor, low: Tensor, high: Tensor, *, axis: int) -> Shape:
    """The shape of the input, with bounds as QuantizeV2 gives them."""
    require(axis < 0 or x.rank is not None, "axis.in-range", "an axis needs an input of known rank")
    return quantize(x, low, high, axis=axis)[0]


def _per_channel(shape: Shape, axis: int, low: Tensor, high: Tensor) -> tuple[Shape, Shape]:
    channels = same(length_of(low), length_of(high))
    if shape.known is not None:
        channels = same(shape.dims[axis_in(axis, len(shape.dims))], channels)
        shape = Shape(splice(shape.dims, axis, channels))
    return shape, Shape((channels,))


@rule("RequantizationRange")
def requantization_range(x: Tensor, low: Tensor, high: Tensor) -> Shape:
    """Two scalars."""
    scalars(low, high)
    return SCALAR


def _quantized(plain: Callable[..., Output], operands: int) -> Callable[..., list[Output]]:
    @wraps(plain)
    def quantized(*inputs: Tensor, **attributes: Any) -> list[Output]:
        scalars(*inputs[operands:])
        try:
            return [plain(*inputs[:operands], **attributes), SCALAR, SCALAR]
        except Undetermined:
            return [UNKNOWN, SCALAR, SCALAR]

    quantized.__module__ = __name__
    quantized.__doc__ = f"{plain.__doc__} Scalar bounds follow the operands, and the result."
    return quantized


rule("QuantizedConv2D")(_quantized(convolution, 2))
rule("QuantizedMatMul")(_quantized(matmul, 2))
rule("QuantizedAdd QuantizedMul")(_quantized(binary, 2))
rule("QuantizedRelu QuantizedRelu6 Requantize")(_quantized(unary, 1))
rule("QuantizedMaxPool")(_quantized(pool, 1))
rule("QuantizedAvgPool")(_quantized(average_pool, 1))
rule("QuantizedReshape")(_quantized(reshape, 2))
