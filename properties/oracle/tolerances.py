"""How far an importer's numbers may be from TensorFlow's: as far as noise moved them, times a margin."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from shapesmith.properties.graph.array import Elements
from shapesmith.properties.oracle import special_values


class Margin(NamedTuple):
    """The constants that turn the effect of noise on an element into its tolerance.

    The tolerance is `factor` times the furthest that any noise sample has moved the element. It is at least
    `least_share` of the element, because even a copy may pass through another dtype. For precisions that
    round all elements alike, it is at least `of_the_tensor` times the furthest that any element has moved.
    """

    factor: float
    least_share: float
    of_the_tensor: float = 0


SINGLE, HALF, INT8 = Margin(4, 2**-18), Margin(4, 2**-9), Margin(3, 2**-9, 1.25)
# An element is not judged if its tolerance exceeds this share of both its own and the typical magnitude.
LARGEST_SHARE = 0.25


def tolerance(result: Elements, noisy: list[Elements], margin: Margin) -> Elements:
    """Return the tolerance of each element of `result`, given the same tensor from `noisy` executions.

    `margin` holds the factors by which the effect of the noise is widened. The tolerance is infinite for an
    element that the noise moves too far for a useful comparison.
    """
    if result.dtype.kind not in "fc":
        return np.where(reduce(np.logical_or, (other != result for other in noisy)), np.inf, 0)
    exact, furthest = _widened(result), _furthest(result, noisy)
    size, typical = _sizes(result), special_values.typical(result)
    ordinary = furthest[~special_values.special(result)]
    middle = (ordinary.size - 1) // 2
    median = np.partition(ordinary, middle)[middle] if ordinary.size else 0
    found = margin.factor * np.maximum(furthest, median) + margin.least_share * (size + typical)
    if margin.of_the_tensor:
        found = np.maximum(found, margin.of_the_tensor * ordinary[np.isfinite(ordinary)].max(initial=0))
    is_same_special = ~np.isfinite(exact) & (furthest == 0)
    return np.where(is_same_special, 0, np.where(_is_small(found, size, typical), found, np.inf))


def is_close(result: Elements, allowed: Elements) -> Elements:
    """Return a mask of the elements of `result` whose tolerance, `allowed`, is small enough to be useful."""
    if result.dtype.kind not in "fc":
        return np.broadcast_to(np.isfinite(allowed), result.shape)
    return _is_small(allowed, _sizes(result), special_values.typical(result))


def _is_small(allowed: Elements, sizes: Elements, typical: float) -> Elements:
    return np.asarray(allowed <= LARGEST_SHARE * np.maximum(sizes, typical))


def is_mostly_close(result: Elements, allowed: Elements) -> bool:
    """True if the elements whose tolerance, `allowed`, is small hold at least half the result's magnitude.

    If only its many small elements had a small tolerance, a result of zeros might pass.
    """
    sizes = np.where(special_values.special(result), 0, _sizes(result))
    return bool(2 * sizes.sum(dtype=float, where=is_close(result, allowed)) >= sizes.sum(dtype=float))


def _sizes(result: Elements) -> Elements:
    return np.where(np.isfinite(exact := _widened(result)), abs(exact), 0)


def wide_bound(result: Elements, noisy: list[Elements], is_unbounded: bool) -> float:
    """Return one wide tolerance for all elements of `result`, or infinity if none can be given.

    It is for elements that rounding moves too far for a close comparison. `noisy` holds the same tensor from
    executions with noise. `is_unbounded` says that the result follows a discontinuous op, such as a
    threshold, where the noise may have missed the worst jump. Then only the result's order of magnitude
    holds. The same is true where noise has led out of an op's domain.
    """
    if result.dtype.kind not in "fc":
        return np.inf
    moved = _furthest(result, noisy)
    furthest = float(moved[np.isfinite(moved)].max(initial=0))
    if is_unbounded or np.isinf(moved).any():
        furthest = max(furthest, float(np.abs(result).max()))
    found = SINGLE.factor * furthest
    return found if found > 0 else np.inf


def _widened(result: Elements) -> Elements:
    return result.astype(np.result_type(result, np.float32), copy=False)


def _furthest(result: Elements, noisy: list[Elements]) -> Elements:
    """Return how far any noisy sample is from each element. A NaN on only one side is infinitely far."""
    exact = _widened(result)
    furthest = np.asarray(reduce(np.maximum, (abs(other - exact) for other in noisy)))
    if np.isnan(furthest).any():
        is_same = ((other == result) | (np.isnan(other) & np.isnan(result)) for other in noisy)
        furthest = np.where(
            np.isnan(furthest), np.where(reduce(np.logical_and, is_same), 0, np.inf), furthest
        )
    return furthest
