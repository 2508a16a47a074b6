"""The vocabulary of shape rules. It handles what is unknown, so that rules read as if all were known."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

from shapesmith.reference import limits
from shapesmith.reference.domain.dims import Dim, Unknown, same, unknown
from shapesmith.reference.domain.labels import Violation, must, unequal
from shapesmith.reference.errors import GraphError, Undetermined, require

Dims: TypeAlias = tuple[Dim, ...]
Ints: TypeAlias = tuple[int, ...]
# What many tensors have in common. A None is a size, or a rank, that may differ among them.
Pattern: TypeAlias = tuple[Dim | None, ...] | None


@dataclass(slots=True, unsafe_hash=True)
class Shape:
    """The dims of a tensor, or None where even its rank is unknown."""

    known: Dims | None

    @property
    def rank(self) -> int | None:
        return None if self.known is None else len(self.known)

    @property
    def dims(self) -> Dims:
        if self.known is None:
            raise Undetermined("the rank is unknown")
        return self.known

    def as_list(self, /, **sizes: int) -> list[int | None] | None:
        """The dims as plain data. Keywords give sizes to named symbols: `as_list(batch=8)`."""
        if self.known is None:
            return None
        return [dim if isinstance(dim, int) else dim.evaluate(sizes) for dim in self.known]

    def __str__(self) -> str:
        return "unknown" if self.known is None else f"[{', '.join(map(str, self.known))}]"


UNKNOWN = Shape(None)
SCALAR = Shape(())


def checked(dims: Dims) -> Shape:
    """A shape that a tensor can have."""
    elements = 1
    for dim in dims:
        if isinstance(dim, int):
            if dim < 0:
                raise Violation("size.in-range", dim, "not be negative, as a dim of the result")
            elements *= dim
            if elements > limits.SIZE or dim > limits.SIZE:
                raise GraphError("limit.size", f"{Shape(dims)} overflows 64 bits")
    if len(dims) > limits.RANK:
        raise GraphError("limit.rank")
    return Shape(dims)


def unknowns(rank: int) -> Dims:
    require(rank <= limits.RANK, "limit.rank")
    return tuple(unknown() for _ in range(rank))


def read_pattern(shape: Any) -> Pattern:
    sizes = [dim.size for dim in shape.dim]
    valid = not sizes or (not shape.unknown_rank and min(sizes) >= -1)
    require(valid, "attribute.shape")
    return None if shape.unknown_rank else tuple(None if size == -1 else size for size in sizes)


def instance(pattern: Pattern) -> Shape:
    """The shape of one tensor that fits the pattern."""
    if pattern is None:
        return UNKNOWN
    if None not in pattern:
        return checked(cast(Dims, pattern))
    return checked(tuple(unknown() if dim is None else dim for dim in pattern))


def common(a: Pattern, b: Pattern) -> Pattern:
    """What holds of a tensor that fits either pattern."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else None for x, y in zip(a, b, strict=True))


def with_rank(shape: Shape, rank: int) -> Dims:
    if shape.known is None:
        return unknowns(rank)
    if len(shape.known) != rank:
        raise Violation("shape.rank", shape, "have rank {}", rank)
    return shape.known


def min_rank(shape: Shape, rank: int) -> Shape:
    if shape.known is not None and len(shape.known) < rank:
        raise Violation("shape.rank", shape, "have rank {} or more", rank)
    return shape


def max_rank(shape: Shape, rank: int) -> Shape:
    if shape.known is not None and len(shape.known) > rank:
        raise Violation("shape.rank", shape, "have rank {} or less", rank)
    return shape


def merge(first: Shape, *others: Shape) -> Shape:
    """All that is known of shapes that must be equal."""
    for other in others:
        if first.known is None:
            first = other
        elif other.known is not None and other.known != first.known:
            if len(first.known) != len(other.known):
                raise unequal("shape.rank", first, other, "have the rank of {}")
            first = Shape(tuple(map(same, first.known, other.known)))
    return first


def refine(shape: Shape, hint: Shape) -> Shape:
    """`shape`, with its gaps filled from `hint` unless the two contradict each other."""
    try:
        return merge(shape, hint)
    except GraphError:
        return shape


def broadcast(a: Dims, b: Dims) -> Dims:
    """NumPy's broadcasting: align at the right, and stretch every 1."""
    if a == b or not b:
        return a
    rank = max(len(a), len(b))
    return tuple(map(_broadcast_dim, (1,) * (rank - len(a)) + a, (1,) * (rank - len(b)) + b))


def _broadcast_dim(a: Dim, b: Dim) -> Dim:
    if a == 1:
        return b
    if b == 1 or a == b:
        return a
    if isinstance(a, Unknown) and isinstance(b, Unknown):
        return unknown()  # either may turn out to be 1
    if isinstance(a, int) and isinstance(b, int):
        raise Violation("broadcast.compatible", b, "be 1 or equal {}", a)
    return same(a, b)


def axis_in(axis: int, rank: int) -> int:
    """An axis counted from the front."""
    if not -rank <= axis < rank:
        raise Violation("axis.in-range", axis, "name one of {} axes, from the front or the back", rank)
    return axis % rank


def distinct_axes(axes: Iterable[Dim], rank: int) -> list[int]:
    """Those of the axes that are known, counted from the front."""
    known: list[int] = []
    for axis in axes:
        if isinstance(axis, int):
            must(axis_in(axis, rank) not in known, "axis.in-range", axis, "not name an axis a second time")
            known.append(axis % rank)
    return known


def splice(dims: Dims, axis: int, *new: Dim) -> Dims:
    """`dims`, with the one at `axis` replaced by any number of others."""
    axis = axis_in(axis, len(dims))
    return (*dims[:axis], *new, *dims[axis + 1 :])


def insert(dims: Dims, axis: Dim, new: Dim) -> Dims:
    """`dims`, with `new` at `axis` of the result."""
    if isinstance(axis, Unknown):
        return unknowns(len(dims) + 1)
    axis = axis_in(axis, len(dims) + 1)
    return (*dims[:axis], new, *dims[axis:])
