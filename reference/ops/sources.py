"""Sources, and ops that read a shape"""

from math import ceil, isfinite

import numpy as np

from shapesmith.reference.domain.dims import Dim, Unknown, product, unknown
from shapesmith.reference.domain.shapes import SCALAR, UNKNOWN, Dims, Pattern, Shape, instance, merge
from shapesmith.reference.domain.tensor import Tensor, Value, constants, rank_of, scalars, vector
from shapesmith.reference.errors import require
from shapesmith.reference.ops.arithmetic import compute, convert
from shapesmith.reference.ops.rule import folds, rule

_LAST_PRODUCER_WITHOUT_SCALAR_PLACEHOLDERS = 21


@rule("Const")
def const(*, value: Tensor) -> Tensor:
    """The tensor in `value`."""
    return value


@rule("Placeholder")
def placeholder(*, shape: Pattern, producer: int) -> Shape:
    """The `shape` attribute. Up to producer 21, no dims mean an unknown rank."""
    return (
        UNKNOWN if not shape and producer <= _LAST_PRODUCER_WITHOUT_SCALAR_PLACEHOLDERS else instance(shape)
    )


@rule("PlaceholderV2")
def placeholder_v2(*, shape: Pattern) -> Shape:
    """The `shape` attribute."""
    return instance(shape)


@rule("PlaceholderWithDefault")
def placeholder_with_default(default: Tensor, *, shape: Pattern) -> Shape:
    """The `shape` attribute. The default must fit it, but says no more, because it can be fed over."""
    merge(default.shape, instance(shape))
    return instance(shape)


@rule("EnsureShape")
def ensure_shape(x: Tensor, *, shape: Pattern) -> Tensor:
    """The input, which must fit the `shape` attribute."""
    return Tensor(x.dtype, merge(x.shape, instance(shape)), x.value)


@rule("NoOp Assert")
def no_outputs(*inputs: Tensor) -> list[Shape]:
    """No outputs."""
    return []


@rule("RandomUniform RandomStandardNormal TruncatedNormal")
def random(shape: Tensor) -> Dims:
    """The elements of `shape`."""
    return vector(shape)


@rule("Fill")
def fill(dims: Tensor, value: Tensor) -> Dims:
    """The elements of `dims`. The value is a scalar."""
    scalars(value)
    return vector(dims)


@rule("Range")
def range_(start: Tensor, limit: Tensor, delta: Tensor, *, dtypes: tuple[str]) -> Dims:
    """`ceil((limit - start) / delta)` elements, where `delta` leads from `start` toward `limit`."""
    scalars(start, limit, delta)
    first, last, step = (None if x.value is None else x.value.item() for x in (start, limit, delta))
    require(step != 0, "size.in-range", "delta is 0")
    if isinstance(last, Unknown) and (first, step) == (0, 1):
        return (last,)
    if not all(isinstance(item, int | float) for item in (first, last, step)):
        return (unknown(),)
    return (_steps(first, last, step, *dtypes),)  # type: ignore[arg-type]


def _steps(first: float, last: float, step: float, dtype: str) -> int:
    require(first <= last if step > 0 else first >= last, "size.in-range", "delta leads away from the limit")
    if isinstance(step, int):
        return int(-((first - last) // step))
    steps = compute("RealDiv", dtype, compute("Sub", dtype, last, first), step)
    require(isfinite(steps), "limit.size")
    return int(ceil(steps))  # noqa: RUF046


@rule("Shape")
def shape_(x: Tensor) -> Dims:
    """One element for each dim."""
    return (rank_of(x),)


@rule("ShapeN")
def shape_n(*inputs: Tensor) -> list[Dims]:
    """For each input, one element for each dim."""
    return [shape_(x) for x in inputs]


@rule("Size Rank")
def count(x: Tensor) -> Shape:
    """A scalar."""
    return SCALAR


@folds("Fill")
def fill_values(dims: Tensor, value: Tensor) -> Value:
    return np.full(constants(dims), value.array.item(), object)


@folds("Range")
def range_values(start: Tensor, limit: Tensor, delta: Tensor, *, dtypes: tuple[str]) -> Value:
    (first,), (last,), (step,) = map(constants, (start, limit, delta))
    return np.array(
        [convert(first + i * step, *dtypes) for i in range(_steps(first, last, step, *dtypes))], object
    )


@folds("Shape ShapeN")
def shape_values(*inputs: Tensor) -> list[Dims]:
    return [x.shape.known or () for x in inputs]


@folds("Size")
def size_values(x: Tensor) -> Dim:
    return product(x.dims)


@folds("Rank")
def rank_values(x: Tensor) -> int:
    return len(x.dims)
