"""Reductions"""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

import numpy as np

from shapesmith.reference.domain.dims import Unknown, at_least, same, unknown
from shapesmith.reference.domain.dtypes import INTEGERS
from shapesmith.reference.domain.shapes import (
    Dims,
    Shape,
    distinct_axes,
    max_rank,
    min_rank,
    splice,
    unknowns,
    with_rank,
)
from shapesmith.reference.domain.tensor import Tensor, constants, elements, length_of, scalar, scalars
from shapesmith.reference.errors import Undetermined
from shapesmith.reference.ops.arithmetic import compute
from shapesmith.reference.ops.rule import folds, rule

# Version 20 let the axes have any rank, and TensorFlow still reads such graphs.
_LAST_PRODUCER_WITH_ANY_AXES = 20


@rule("Sum Mean Prod Max Min All Any EuclideanNorm", "x[2, 3, 4], [0, -1]")
def reduce_(x: Tensor, axes: Tensor, *, keep_dims: bool, producer: int) -> Dims:
    """`[*a, n, *b] -> [*a, *b]` for each axis named, or `[*a, 1, *b]` with `keep_dims`."""
    if producer > _LAST_PRODUCER_WITH_ANY_AXES:
        max_rank(axes.shape, 1)
    dims = x.dims
    named = (unknown(),) if keep_dims and axes.value is None else elements(axes)
    reduced = distinct_axes(named, len(dims))
    if len(reduced) < len(named):
        if not keep_dims:
            raise Undetermined
        return tuple(1 if dim == 1 or axis in reduced else unknown() for axis, dim in enumerate(dims))
    if keep_dims:
        return tuple(1 if axis in reduced else dim for axis, dim in enumerate(dims))
    return tuple(dim for axis, dim in enumerate(dims) if axis not in reduced)


@rule("ArgMax ArgMin", "x[2, 3], 1")
def arg_max(x: Tensor, dimension: Tensor) -> Dims:
    """`[*a, n, *b] -> [*a, *b]`, with `n` at the axis."""
    axis = scalar(dimension)
    rank = len(min_rank(x.shape, 1).dims)
    return unknowns(rank - 1) if isinstance(axis, Unknown) else splice(x.dims, axis)


@rule("Cumsum Cumprod", "x[2, 3], 1")
def cumulative(x: Tensor, axis: Tensor) -> Shape:
    """`x.shape`"""
    distinct_axes([scalar(axis)], len(x.dims))
    return x.shape


@rule("TopKV2", "x[2, 5], 3")
def top_k(x: Tensor, k: Tensor) -> Dims:
    """`[*a, n] -> [*a, k]` for both outputs, where `0 <= k <= n`."""
    at_least(0, count := scalar(k))
    *outer, last = min_rank(x.shape, 1).dims
    at_least(count, last)
    return (*outer, count)


@rule("InTopKV2", "x[2, 5], [0, 4], 3")
def in_top_k(predictions: Tensor, targets: Tensor, k: Tensor) -> Dims:
    """`[batch, classes], [batch] -> [batch]`"""
    scalars(k)
    return (same(with_rank(predictions.shape, 2)[0], length_of(targets)),)


def _neutral_element(op: str, dtype: str) -> float:
    """Return the result of reducing no elements with the binary `op`."""
    lowest, highest = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype in INTEGERS else (-inf, inf)
    neutral = {"Add": 0, "Mul": 1, "Maximum": lowest, "Minimum": highest}
    return neutral.get(op, op == "LogicalAnd")


def _reduction_value_rule(op: str) -> Callable[..., Any]:
    """Return the value rule of the reduction that combines elements with the binary `op`."""

    def values(x: Tensor, axes: Tensor, *, dtypes: tuple[str]) -> Any:
        if x.value is None:
            raise Undetermined
        combine = np.frompyfunc(partial(compute, op, *dtypes), 2, 1, identity=_neutral_element(op, *dtypes))
        return combine.reduce(x.value, constants(axes))

    return values


@folds("Mean")
def mean_values(x: Tensor, axes: Tensor, *, dtypes: tuple[str]) -> Any:
    """Fold a Mean as the kernel computes it: integers are summed in a wider type, and divided toward zero."""
    if x.value is None:
        raise Undetermined
    wide = "int64" if dtypes[0] in INTEGERS else dtypes[0]
    sums = _reduction_value_rule("Add")(x, axes, dtypes=(wide,))
    count = x.value.size // (np.size(sums) or 1)
    return np.frompyfunc(lambda total: compute("Div", wide, total, count), 1, 1)(sums)


folds("Sum")(_reduction_value_rule("Add"))
folds("Prod")(_reduction_value_rule("Mul"))
folds("Max")(_reduction_value_rule("Maximum"))
folds("Min")(_reduction_value_rule("Minimum"))
folds("All")(_reduction_value_rule("LogicalAnd"))
folds("Any")(_reduction_value_rule("LogicalOr"))
