"""Joins what is known of two tensors: the results of two branches, or of two iterations of a loop."""

from dataclasses import replace

from shapesmith.reference.domain.dims import Dim, Unknown, unknown
from shapesmith.reference.domain.shapes import UNKNOWN, Pattern, Shape, common, instance
from shapesmith.reference.domain.tensor import Contents, Tensor


def either(a: Tensor, b: Tensor) -> Tensor:
    """Return what is known of a tensor that may be `a` or `b`: whatever is known alike of both."""
    if a is b:
        return a
    shape = instance(common(a.shape.known, b.shape.known))
    value = a.value if _same_value(a, b) else None
    return Tensor(a.dtype, shape, value, _either_contents(a.contents, b.contents))


def widen(before: Tensor, after: Tensor, start: int) -> Tensor:
    """Return a loop variable that covers both its state `before` an iteration and its state `after` it.

    If `before` already covers `after`, return `before` itself, which tells the caller that nothing changed.
    `start` is the `next_serial()` from when the loop was entered. An unknown that was created since then
    stands for a size that varies between iterations, and so covers any size.
    """

    def varies(dim: Dim | None) -> bool:
        return isinstance(dim, Unknown) and dim.newer_than(start)

    def without_varying_dims(pattern: Pattern) -> Pattern:
        if pattern is None:
            return None
        return tuple(None if varies(dim) else dim for dim in pattern)

    shape = UNKNOWN
    if before.rank is not None and before.rank == after.rank:
        dim_pairs = zip(before.dims, after.dims, strict=True)
        shape = Shape(tuple(old if old == new or varies(old) else unknown() for old, new in dim_pairs))
    if contents := _either_contents(before.contents, after.contents):
        contents = replace(contents, written=without_varying_dims(contents.written))
    value = before.value if _same_value(before, after) else None
    is_unchanged = shape == before.shape and contents == before.contents and value is before.value
    if is_unchanged and before.length_if_vector is None:
        return before
    return Tensor(before.dtype, shape, value, contents)


def _same_value(a: Tensor, b: Tensor) -> bool:
    if a.value is None or b.value is None:
        return False
    return a.value is b.value or (a.shape == b.shape and a.value.tolist() == b.value.tolist())


def _either_contents(a: Contents | None, b: Contents | None) -> Contents | None:
    if a is None or b is None or a.dtype != b.dtype:
        return None
    if a.empty:
        written = b.written
    elif b.empty:
        written = a.written
    else:
        written = common(a.written, b.written)
    length = a.length if a.length == b.length else None
    return Contents(a.dtype, common(a.declared, b.declared), written, a.empty and b.empty, length)
