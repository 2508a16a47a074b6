"""Reductions"""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any

import numpy as np

from shapesmith.reference.domain.dims import Unknown, at_least, unknown
from shapesmith.reference.domain.dtypes import INTEGERS
from shapesmith.reference.domain.shapes import (
    Dims,
    Shape,
    distinct_axes,
    max_rank,
    merge,
    min_rank,
    splice,
    unknowns,
)
from shapesmith.reference.domain.tensor import Tensor, constants, elements, scalar
from shapesmith.reference.errors import Undetermined
from shapesmith.reference.ops.arithmetic import compute
from shapesmith.reference.ops.rule import folds, rule

# Version 20 let the axes have any rank, and TensorFlow still reads such graphs.
_LAST_PRODUCER_WITH_ANY_AXES = 20


@rule("Sum Mean Prod Max Min All Any")
def reduce_(x: Tensor, axes: Tensor, *, keep_dims: bool, producer: int) -> Dims:
    """Drops the axes, or with `keep_dims` makes them 1."""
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


@rule("ArgMax ArgMin")
def arg_max(x: Tensor, dimension: Tensor) -> Dims:
    """Drops the axis."""
    axis = scalar(dimension)
    rank = len(min_rank(x.shape, 1).dims)
    return unknowns(rank - 1) if isinstance(axis, Unknown) else splice(x.dims, axis)


@rule("Cumsum Cumprod")
def cumulative(x: Tensor, axis: Tensor) -> Shape:
    """The shape of the input."""
    distinct_axes([scalar(axis)], len(x.dims))
    return x.shape


@rule("TopKV2")
def top_k(x: Tensor, k: Tensor) -> Dims:
    """The last dim becomes `k`, which it must not fall short of."""
    at_least(0, count := scalar(k))
    *outer, last = min_rank(x.shape, 1).dims
    at_least(0, last - count)
    return (*outer, count)


@rule("UnsortedSegmentSum")
def unsorted_segment_sum(data: Tensor, segment_ids: Tensor, num_segments: Tensor) -> Dims:
    """`num_segments` takes the place of the leading dims, which are those of the ids."""
    at_least(0, count := scalar(num_segments))
    rank = len(segment_ids.dims)
    merge(Shape(min_rank(data.shape, rank).dims[:rank]), segment_ids.shape)
    return (count, *data.dims[rank:])


def _of_nothing(op: str, dtype: str) -> float:
    lowest, highest = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype in INTEGERS else (-inf, inf)
    neutral = {"Add": 0, "Mul": 1, "Maximum": lowest, "Minimum": highest}
    return neutral.get(op, op == "LogicalAnd")


def _reduced(op: str) -> Callable[..., Any]:
    def values(x: Tensor, axes: Tensor, *, dtypes: tuple[str]) -> Any:
        if x.value is None:
            raise Undetermined
        combine = np.frompyfunc(partial(compute, op, *dtypes), 2, 1, identity=_of_nothing(op, *dtypes))
        return combine.reduce(x.value, constants(axes))

    return values


folds("Sum")(_reduced("Add"))
folds("Prod")(_reduced("Mul"))
folds("Max")(_reduced("Maximum"))
folds("Min")(_reduced("Minimum"))
folds("All")(_reduced("LogicalAnd"))
folds("Any")(_reduced("LogicalOr"))
