"""Shapes, and the primitives of the shape rules.

The primitives handle unknown dims and ranks, so that a rule reads as if everything were known.
"""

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
# A partial shape that many tensors can fit, such as the items of a list. None is a size, or a rank, that may
# differ among them. An Unknown, in contrast, is one size that they all share.
Pattern: TypeAlias = tuple[Dim | None, ...] | None


@dataclass(slots=True, unsafe_hash=True)
class Shape:
    """The shape of a tensor. `known` holds its dims, or is None if even its rank is unknown."""

    known: Dims | None

    @property
    def rank(self) -> int | None:
        return None if self.known is None else len(self.known)

    @property
    def dims(self) -> Dims:
        """The dims. Raises Undetermined if the rank is unknown."""
        if self.known is None:
            raise Undetermined("the rank is unknown")
        return self.known

    def as_list(self, /, **sizes: int) -> list[int | None] | None:
        """Return the dims as a list, with None for an unknown dim, or return None for an unknown rank.

        Keywords give sizes to named symbols: `as_list(batch=8)`.
        """
        if self.known is None:
            return None
        return [dim if isinstance(dim, int) else dim.evaluate(sizes) for dim in self.known]

    def __str__(self) -> str:
        return "unknown" if self.known is None else f"[{', '.join(map(str, self.known))}]"


UNKNOWN = Shape(None)
SCALAR = Shape(())


def checked(dims: Dims) -> Shape:
    """Return the dims as a Shape. Require no dim to be negative, and rank and size to be within limits."""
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
    """Return `rank` new unknown dims."""
    require(rank <= limits.RANK, "limit.rank")
    return tuple(unknown() for _ in range(rank))


def read_pattern(shape: Any) -> Pattern:
    """Validate a TensorShapeProto, and return its dims. None stands for an unknown dim or an unknown rank."""
    sizes = [dim.size for dim in shape.dim]
    valid = not sizes or (not shape.unknown_rank and min(sizes) >= -1)
    require(valid, "attribute.shape")
    return None if shape.unknown_rank else tuple(None if size == -1 else size for size in sizes)


def instance(pattern: Pattern) -> Shape:
    """Return the Shape of one tensor that fits a partial shape. Each None dim becomes a new unknown."""
    if pattern is None:
        return UNKNOWN
    if None not in pattern:
        return checked(cast(Dims, pattern))
    return checked(tuple(unknown() if dim is None else dim for dim in pattern))


def common(a: Pattern, b: Pattern) -> Pattern:
    """Return what two partial shapes have in common: a dim or a rank on which they differ becomes None."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(x if x == y else None for x, y in zip(a, b, strict=True))


def with_rank(shape: Shape, rank: int) -> Dims:
    """Require the shape to have this rank, and return its dims. An unknown rank gives new unknown dims."""
    if shape.known is None:
        return unknowns(rank)
    if len(shape.known) != rank:
        raise Violation("shape.rank", shape, "have rank {}", rank)
    return shape.known


def min_rank(shape: Shape, rank: int) -> Shape:
    """Require the shape to have this rank or a higher one, and return the shape. An unknown rank passes."""
    if shape.known is not None and len(shape.known) < rank:
        raise Violation("shape.rank", shape, "have rank {} or more", rank)
    return shape


def max_rank(shape: Shape, rank: int) -> Shape:
    """Require the shape to have this rank or a lower one, and return the shape. An unknown rank passes."""
    if shape.known is not None and len(shape.known) > rank:
        raise Violation("shape.rank", shape, "have rank {} or less", rank)
    return shape


def merge(first: Shape, *others: Shape) -> Shape:
    """Require the shapes to be equal, and return one shape with all that is known of any of them."""
    for other in others:
        if first.known is None:
            first = other
        elif other.known is not None and other.known != first.known:
            if len(first.known) != len(other.known):
                raise unequal("shape.rank", first, other, "have the rank of {}")
            first = Shape(tuple(map(same, first.known, other.known)))
    return first


def refine(shape: Shape, hint: Shape) -> Shape:
    """Return `shape` with its unknown parts filled in from `hint`, or unchanged if the two contradict."""
    try:
        return merge(shape, hint)
    except GraphError:
        return shape


def broadcast(a: Dims, b: Dims) -> Dims:
    """Return the result of NumPy's broadcasting: align the dims at the right, and stretch every 1."""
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
    """Require an axis, which may be negative, to lie within `rank`. Return it counted from the front."""
    if not -rank <= axis < rank:
        raise Violation("axis.in-range", axis, "name one of {} axes, from the front or the back", rank)
    return axis % rank


def distinct_axes(axes: Iterable[Dim], rank: int) -> list[int]:
    """Return the known axes, counted from the front, and require them to be in range and distinct."""
    known: list[int] = []
    for axis in axes:
        if isinstance(axis, int):
            must(axis_in(axis, rank) not in known, "axis.in-range", axis, "not name an axis a second time")
            known.append(axis % rank)
    return known


def splice(dims: Dims, axis: int, *new: Dim) -> Dims:
    """Return `dims` with the dim at `axis` replaced by the `new` dims, or removed if there are none."""
    axis = axis_in(axis, len(dims))
    return (*dims[:axis], *new, *dims[axis + 1 :])


def insert(dims: Dims, axis: Dim, new: Dim) -> Dims:
    """Return `dims` with `new` inserted at `axis` of the result. An unknown axis makes every dim unknown."""
    if isinstance(axis, Unknown):
        return unknowns(len(dims) + 1)
    axis = axis_in(axis, len(dims) + 1)
    return (*dims[:axis], new, *dims[axis:])
