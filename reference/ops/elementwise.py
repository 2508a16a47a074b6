"""Elementwise ops"""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from shapesmith.reference.domain.dims import may_equal, same
from shapesmith.reference.domain.shapes import (
    SCALAR,
    UNKNOWN,
    Dims,
    Shape,
    broadcast,
    merge,
    min_rank,
    splice,
)
from shapesmith.reference.domain.tensor import Tensor, Value
from shapesmith.reference.errors import Undetermined
from shapesmith.reference.ops.arithmetic import ON_NUMBERS, compute, convert
from shapesmith.reference.ops.rule import folds, rule


@rule("Identity StopGradient PreventGradient Snapshot", "x[2, 3]")
@rule("CheckNumerics", "x[2, 3], message=''")
def identity(x: Tensor) -> Tensor:
    """`input.shape`. The elements pass through."""
    return x


@rule("IdentityN", "x[2, 3], x[4]")
def identity_n(*inputs: Tensor) -> list[Tensor]:
    """`input[i].shape` for each input. The elements pass through."""
    return list(inputs)


@rule("Abs Neg Sign Ceil Floor Rint Round Square Sqrt Rsqrt Reciprocal Inv Exp Expm1 Log Log1p", "x[2, 3]")
@rule("Invert Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Erf Erfc Erfinv Lgamma", "x[2, 3]")
@rule("Digamma Relu Relu6 LeakyRelu Elu Selu Sigmoid Softplus Softsign IsFinite IsInf IsNan", "x[2, 3]")
@rule("LogicalNot ZerosLike OnesLike ComplexAbs Angle Real Imag Conj", "x[2, 3]")
def unary(x: Tensor) -> Shape:
    """`x.shape`"""
    return x.shape


@rule("Cast", "x[2, 3]")
def cast(x: Tensor, *, dtypes: tuple[str]) -> Tensor:
    """`x.shape`"""
    return Tensor(dtypes[0], x.shape, length_if_vector=x.length_if_vector)


@rule("Add AddV2 Sub Mul MulNoNan Div DivNoNan RealDiv FloorDiv TruncateDiv Mod", "x[2, 1, 3], x[4, 3]")
@rule("FloorMod TruncateMod Pow Maximum Minimum SquaredDifference Atan2 Xdivy Xlogy", "x[2, 1, 3], x[4, 3]")
@rule("Xlog1py Complex Less LessEqual Greater GreaterEqual LogicalAnd LogicalOr", "x[2, 1, 3], x[4, 3]")
@rule("BitwiseAnd BitwiseOr BitwiseXor LeftShift RightShift", "x[2, 1, 3], x[4, 3]")
def binary(x: Tensor, y: Tensor) -> Dims:
    """`broadcast(x, y)`. Aligned from the right, two dims are equal, or one is 1 and the other is taken."""
    return broadcast(x.dims, y.dims)


@rule("Equal NotEqual", "x[2, 1, 3], x[4, 3]")
def equal(x: Tensor, y: Tensor, *, incompatible_shape_error: bool) -> Dims | Shape:
    """`broadcast(x, y)`. If `incompatible_shape_error` is false, shapes that do not broadcast give `[]`."""
    if not incompatible_shape_error:
        aligned = [pair for pair in zip(x.dims[::-1], y.dims[::-1], strict=False) if 1 not in pair]
        if not all(may_equal(a, b) for a, b in aligned):
            return SCALAR
        if any(a != b for a, b in aligned):
            return UNKNOWN
    return broadcast(x.dims, y.dims)


@rule("AddN", "x[2, None], x[None, 2]")
def add_n(*terms: Tensor) -> Shape:
    """`inputs[0].shape`, which all inputs must share. They are not broadcast."""
    return merge(*(term.shape for term in terms))


@rule("ClipByValue", "x[2, 3], 0, 6")
def clip_by_value(x: Tensor, low: Tensor, high: Tensor) -> Shape:
    """`t.shape`"""
    return x.shape


@rule("Select", "x[2], x[2, 3], x[2, 3]")
def select(condition: Tensor, then: Tensor, otherwise: Tensor) -> Dims | Shape:
    """`t.shape`, which `e` must share. The condition is `[]`, `[t.shape[0]]`, or has that shape too."""
    shape = merge(then.shape, otherwise.shape)
    if condition.rank == 1:
        dims = min_rank(shape, 1).dims
        return splice(dims, 0, same(dims[0], condition.dims[0]))
    return merge(shape, condition.shape) if condition.rank else shape


@rule("SelectV2", "x[3], x[2, 1], x[2, 3]")
def select_v2(condition: Tensor, then: Tensor, otherwise: Tensor) -> Dims:
    """`broadcast(condition, t, e)`"""
    return broadcast(broadcast(then.dims, otherwise.dims), condition.dims)


def _map_elements(function: Callable[..., object], *operands: Tensor) -> Value:
    """Apply `function` elementwise, with broadcasting. Raises Undetermined if no operand has a value."""
    if all(operand.value is None for operand in operands):
        raise Undetermined
    arrays = [operand.array for operand in operands]
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), object)


def _arithmetic_value_rule(op: str) -> Callable[..., Value]:
    """Return the value rule of an elementwise op that `compute` knows."""

    def values(*operands: Tensor, T: str = "bool", incompatible_shape_error: bool = True) -> Value:
        if not incompatible_shape_error and operands[0].shape != operands[1].shape:
            raise Undetermined
        return _map_elements(partial(compute, op, T), *operands)

    return values


for _op in ON_NUMBERS:
    folds(_op)(_arithmetic_value_rule(_op))


@folds("Cast")
def cast_values(x: Tensor, *, dtypes: tuple[str]) -> Value:
    return _map_elements(partial(convert, dtype=dtypes[0]), x)


@folds("AddN")
def add_n_values(*terms: Tensor, dtypes: tuple[str]) -> Value:
    return _map_elements(lambda *items: reduce(partial(compute, "Add", dtypes[0]), items), *terms)


@folds("ClipByValue")
def clip_values(x: Tensor, low: Tensor, high: Tensor, *, dtypes: tuple[str]) -> Value:
    if not {low.shape, high.shape} <= {SCALAR, x.shape}:
        raise Undetermined
    return _map_elements(
        lambda v, a, b: compute("Maximum", *dtypes, compute("Minimum", *dtypes, v, b), a), x, low, high
    )


def _select(pick: object, then: object, otherwise: object) -> object:
    if pick is None:
        return None
    return then if pick else otherwise


@folds("Select SelectV2")
def select_values(condition: Tensor, then: Tensor, otherwise: Tensor) -> Value:
    if condition.rank == 1 and len(then.dims) > 1:
        raise Undetermined  # the two ops align such a condition differently
    return _map_elements(_select, condition, then, otherwise)


@folds("ZerosLike")
def zeros_values(x: Tensor, *, dtypes: tuple[str]) -> Value:
    return np.full(x.array.shape, convert(0, *dtypes), object)


@folds("OnesLike")
def ones_values(x: Tensor, *, dtypes: tuple[str]) -> Value:
    return np.full(x.array.shape, convert(1, *dtypes), object)
