"""Sources, and ops that read a shape"""

from math import ceil, isfinite

import numpy as np

from shapesmith.reference.domain.dims import Dim, Unknown, at_least, product, unknown
from shapesmith.reference.domain.labels import must
from shapesmith.reference.domain.shapes import (
    SCALAR,
    UNKNOWN,
    Dims,
    Pattern,
    Shape,
    broadcast,
    instance,
    merge,
    with_rank,
)
from shapesmith.reference.domain.tensor import (
    Tensor,
    Value,
    constants,
    elements,
    length_of,
    rank_of,
    scalar,
    scalars,
    vector,
)
from shapesmith.reference.errors import require
from shapesmith.reference.ops.arithmetic import compute, convert
from shapesmith.reference.ops.rule import folds, rule

_LAST_PRODUCER_WITHOUT_SCALAR_PLACEHOLDERS = 21


@rule("Const", "value=[[1, 2, 3]]")
def const(*, value: Tensor) -> Tensor:
    """`value.shape`. If too few values are listed, the last one repeats. If none is listed, all are zero."""
    return value


@rule("Placeholder", "shape=[None, 3]")
def placeholder(*, shape: Pattern, producer: int) -> Shape:
    """The `shape` attribute. Up to producer 21, a shape without dims means an unknown rank."""
    if not shape and producer <= _LAST_PRODUCER_WITHOUT_SCALAR_PLACEHOLDERS:
        return UNKNOWN
    return instance(shape)


@rule("PlaceholderV2", "shape=[None, 3]")
def placeholder_v2(*, shape: Pattern) -> Shape:
    """The `shape` attribute."""
    return instance(shape)


@rule("PlaceholderWithDefault", "x[2, 3], shape=[None, 3]")
def placeholder_with_default(default: Tensor, *, shape: Pattern) -> Shape:
    """The `shape` attribute. The default must fit it, but does not refine it, since a feed may replace it."""
    merge(default.shape, instance(shape))
    return instance(shape)


@rule("EnsureShape", "x[2, None], shape=[None, 2]")
def ensure_shape(x: Tensor, *, shape: Pattern) -> Tensor:
    """`input.shape` merged with the `shape` attribute, which it must fit."""
    return Tensor(x.dtype, merge(x.shape, instance(shape)), x.value)


@rule("NoOp", "")
@rule("Assert", "True, x[2]")
def no_outputs(*inputs: Tensor) -> list[Shape]:
    """No outputs."""
    return []


@rule("RandomUniform RandomStandardNormal TruncatedNormal", "[2, 3]")
def random(shape: Tensor) -> Dims:
    """`[*shape]`: the elements of the vector `shape`."""
    return vector(shape)


@rule("RandomUniformInt", "[2, 3], 0, 9")
def random_integers(shape: Tensor, low: Tensor, high: Tensor) -> Dims:
    """`[*shape]`: the elements of the vector `shape`. The bounds are scalars."""
    scalars(low, high)
    return vector(shape)


@rule("Multinomial", "x[2, 5], 3")
def multinomial(logits: Tensor, num_samples: Tensor) -> Dims:
    """`[batch, classes] -> [batch, num_samples]`"""
    return with_rank(logits.shape, 2)[0], scalar(num_samples)


@rule("LinSpace", "0, 1, 5")
def linear_space(start: Tensor, stop: Tensor, num: Tensor) -> Dims:
    """`[num]`, where `num` is positive. All inputs are scalars."""
    scalars(start, stop)
    at_least(1, count := scalar(num))
    return (count,)


@rule("Fill", "[2, 3], 0")
def fill(dims: Tensor, value: Tensor) -> Dims:
    """`[*dims]`: the elements of the vector `dims`. The value is a scalar."""
    scalars(value)
    return vector(dims)


@rule("Range", "1, 8, 3")
def range_(start: Tensor, limit: Tensor, delta: Tensor, *, dtypes: tuple[str]) -> Dims:
    """`[ceil((limit - start) / delta)]`, where `delta` leads from `start` toward `limit`."""
    scalars(start, limit, delta)
    first, last, step = (None if x.value is None else x.value.item() for x in (start, limit, delta))
    must(step != 0, "size.in-range", step, "not be 0")
    if isinstance(last, Unknown) and (first, step) == (0, 1):
        return (last,)
    if not all(isinstance(item, int | float) for item in (first, last, step)):
        return (unknown(),)
    return (_range_length(first, last, step, *dtypes),)  # type: ignore[arg-type]


def _range_length(first: float, last: float, step: float, dtype: str) -> int:
    """Return the number of elements of a Range, and require `step` to lead from `first` toward `last`."""
    arrives = first <= last if step > 0 else first >= last
    must(arrives, "size.in-range", step, "lead from {} toward {}", first, last)
    if isinstance(step, int):
        return int(-((first - last) // step))
    steps = compute("RealDiv", dtype, compute("Sub", dtype, last, first), step)
    require(isfinite(steps), "limit.size")
    return int(ceil(steps))  # noqa: RUF046


@rule("Shape", "x[2, 3, 4]")
def shape_(x: Tensor) -> Dims:
    """`[rank]`: one element for each dim."""
    return (rank_of(x),)


@rule("ShapeN", "x[2, 3], x[4]")
def shape_n(*inputs: Tensor) -> list[Dims]:
    """`[rank]` for each input."""
    return [shape_(x) for x in inputs]


@rule("Size Rank", "x[2, 3]")
def count(x: Tensor) -> Shape:
    """`[]`"""
    return SCALAR


@rule("BroadcastArgs", "[2, 1, 3], [4, 3]")
def broadcast_args(a: Tensor, b: Tensor) -> Dims:
    """`[a], [b] -> [max(a, b)]`. The inputs hold two shapes, which must broadcast."""
    first, second = length_of(a), length_of(b)
    if isinstance(first, Unknown) or isinstance(second, Unknown):
        return (unknown(),)
    if a.value is not None and b.value is not None:
        broadcast_args_values(a, b)
    return (max(first, second),)


@folds("BroadcastArgs")
def broadcast_args_values(a: Tensor, b: Tensor) -> Dims:
    return broadcast(elements(a), elements(b))


@folds("Fill")
def fill_values(dims: Tensor, value: Tensor) -> Value:
    return np.full(constants(dims), value.array.item(), object)


@folds("Range")
def range_values(start: Tensor, limit: Tensor, delta: Tensor, *, dtypes: tuple[str]) -> Value:
    (first,), (last,), (step,) = map(constants, (start, limit, delta))
    return np.array(
        [convert(first + i * step, *dtypes) for i in range(_range_length(first, last, step, *dtypes))], object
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
