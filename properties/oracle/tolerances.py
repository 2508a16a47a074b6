"""How far an importer's numbers may be from TensorFlow's: further than noise has moved them, by a margin."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from shapesmith.properties.graph.array import Elements
from shapesmith.properties.oracle import special_values


class Margin(NamedTuple):
    """A tolerance is `factor` times the furthest that any turn has moved the element.

    It is at least the `least_share` of the element, since even a copy may pass through another dtype.
    Where all are rounded alike, it is at least `of_the_tensor` times the furthest that any element has moved.
    """

    factor: float
    least_share: float
    of_the_tensor: float = 0


SINGLE, HALF, INT8 = Margin(4, 2**-18), Margin(4, 2**-9), Margin(3, 2**-9, 1.25)
# An element whose tolerance is a larger share of it, or of a typical one, is not judged.
LARGEST_SHARE = 0.25


def tolerance(result: Elements, noisy: list[Elements], margin: Margin) -> Elements:
    """Infinite for an element that rounding decides."""
    if result.dtype.kind not in "fc":
        return np.where(reduce(np.logical_or, (other != result for other in noisy)), np.inf, 0)
    exact, furthest = _widened(result), _furthest(result, noisy)
    size, typical = _sizes(result), special_values.typical(result)
    ordinary = furthest[~special_values.special(result)]
    median = np.partition(ordinary, middle := (ordinary.size - 1) // 2)[middle] if ordinary.size else 0
    found = margin.factor * np.maximum(furthest, median) + margin.least_share * (size + typical)
    if margin.of_the_tensor:
        found = np.maximum(found, margin.of_the_tensor * ordinary[np.isfinite(ordinary)].max(initial=0))
    is_same_special = ~np.isfinite(exact) & (furthest == 0)
    return np.where(is_same_special, 0, np.where(_is_small(found, size, typical), found, np.inf))


def is_close(result: Elements, allowed: Elements) -> Elements:
    """For each element, whether its tolerance is so small that a wrong number would exceed it."""
    if result.dtype.kind not in "fc":
        return np.broadcast_to(np.isfinite(allowed), result.shape)
    return _is_small(allowed, _sizes(result), special_values.typical(result))


def _is_small(allowed: Elements, sizes: Elements, typical: float) -> Elements:
    return np.asarray(allowed <= LARGEST_SHARE * np.maximum(sizes, typical))


def is_mostly_close(result: Elements, allowed: Elements) -> bool:
    """Whether the elements with a close tolerance make up half of the result's magnitude.

    If only its many small elements have one, a result of zeros may pass.
    """
    sizes = np.where(special_values.special(result), 0, _sizes(result))
    return bool(2 * sizes.sum(dtype=float, where=is_close(result, allowed)) >= sizes.sum(dtype=float))


def _sizes(result: Elements) -> Elements:
    return np.where(np.isfinite(exact := _widened(result)), abs(exact), 0)


def wide_bound(result: Elements, noisy: list[Elements], is_unbounded: bool) -> float:
    """What holds of all elements, even where rounding decides. Infinite if nothing does.

    After a step, such as a threshold, noise may not have met the worst jump. The result `is_shaky`, and only
    its order of magnitude holds. So it is where noise has led out of an op's domain.
    """
    if result.dtype.kind not in "fc":
        return np.inf
    moved = _furthest(result, noisy)
    furthest, is_unbounded = (
        float(moved[np.isfinite(moved)].max(initial=0)),
        is_unbounded or bool(np.isinf(moved).any()),
    )
    found = SINGLE.factor * max(furthest, is_unbounded * float(np.abs(result).max()))
    return found if found > 0 else np.inf


def _widened(result: Elements) -> Elements:
    return result.astype(np.result_type(result, np.float32), copy=False)


def _furthest(result: Elements, noisy: list[Elements]) -> Elements:
    exact = _widened(result)
    furthest = np.asarray(reduce(np.maximum, (abs(other - exact) for other in noisy)))
    if np.isnan(furthest).any():
        is_same = ((other == result) | (np.isnan(other) & np.isnan(result)) for other in noisy)
        furthest = np.where(
            np.isnan(furthest), np.where(reduce(np.logical_and, is_same), 0, np.inf), furthest
        )
    return furthest
