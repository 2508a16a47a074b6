"""The random numbers for noise. All cases use the same few seeds, so each seed's first draws are cached."""

from functools import cache, cached_property

import numpy as np

from shapesmith.properties.graph.array import Elements

CACHED_DRAWS = 1 << 16


class Draws:
    """The numbers that `np.random.default_rng(seed)` gives, taken from a cache for as long as possible.

    Creating a generator takes longer than perturbing a small tensor.
    """

    def __init__(self, seed: int) -> None:
        self._seed, self._taken, self._uses_cache = seed, 0, True

    def fractions(self, count: int) -> Elements:
        """Return the next `count` float32s between 0 and 1. The caller must not change the array."""
        if self._uses_cache and self._taken + count <= CACHED_DRAWS:
            self._taken += count
            return _first_fractions(self._seed)[self._taken - count : self._taken]
        return self._generator.random(count, np.float32)

    def uniform(self, low: float, high: float) -> float:
        return self._generator.uniform(low, high)

    @cached_property
    def _generator(self) -> np.random.Generator:
        """The real generator, advanced to where the cached draws left off. All later draws come from it."""
        self._uses_cache, generator = False, np.random.default_rng(self._seed)
        generator.random(self._taken, np.float32)
        return generator


@cache
def _first_fractions(seed: int) -> Elements:
    return np.random.default_rng(seed).random(CACHED_DRAWS, np.float32)
