"""Finds how an idiom's shapes and constants depend on its input's dims, from two traces of unlike size."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import prod
from typing import Any

from msgspec.structs import replace

from shapesmith.properties.graph.tensor import Shape
from shapesmith.properties.strategies.idioms.recording import Formula, Idiom

# Each axis grows by a prime of its own. No stride turns one prime into a multiple of another.
GROWTH = (13, 17, 19, 23, 29)
FACTORS = (1, 2, 3, 4, 6, 8, -1)


def grown(shape: Shape, axes: Sequence[int]) -> Shape:
    """Return `shape` with each of `axes` made larger by a different prime."""
    growth = dict(zip(axes, GROWTH, strict=False))
    return tuple(size + growth.get(axis, 0) for axis, size in enumerate(shape))


def generalised(small: Idiom, large: Idiom) -> Idiom:
    """Return `small`, with a formula of the input's dims in place of each size that differs in `large`.

    Raises ValueError if the two traces differ in more than sizes, or in a size that no formula explains.

    `small` and `large` are traces of the same code on inputs of different sizes.
    """
    free = tuple(axis for axis, size in enumerate(small.shape) if size != large.shape[axis])

    def candidates(size: int) -> Iterator[Formula]:
        for axis in free:
            yield from (Formula(factor, (axis,), size - factor * small.shape[axis]) for factor in FACTORS)
        for count in range(1, len(free) + 1):
            for axes in combinations(free, count):
                yield Formula(size // prod(small.shape[axis] for axis in axes), axes, 0)

    def explained(first: Any, second: Any) -> Any:
        """Return the constant or formula that is `first` in the small trace and `second` in the large."""
        if first == second:
            return first
        if isinstance(first, tuple) and isinstance(second, tuple):
            return tuple(explained(*pair) for pair in zip(first, second, strict=True))
        if type(first) is int:
            for formula in candidates(first):
                if (formula.at(small.shape), formula.at(large.shape)) == (first, second):
                    return formula
        raise ValueError(f"no formula gives both {first} and {second}")

    nodes = []
    for ours, theirs in zip(small.nodes, large.nodes, strict=True):
        if replace(ours, shapes=theirs.shapes, values=theirs.values) != theirs:
            raise ValueError("the nodes differ")
        shapes, values = explained(ours.shapes, theirs.shapes), explained(ours.values, theirs.values)
        nodes.append(replace(ours, shapes=shapes, values=values))
    return replace(small, nodes=tuple(nodes), free=free)
