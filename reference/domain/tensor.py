"""What inference knows of one tensor, and the functions with which a rule reads its operands."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from shapesmith.reference import limits
from shapesmith.reference.domain.dims import Dim, Unknown, same, unknown
from shapesmith.reference.domain.dtypes import FLOATS, INTEGERS
from shapesmith.reference.domain.shapes import Dims, Ints, Pattern, Shape, min_rank, with_rank
from shapesmith.reference.errors import Undetermined

# The folded elements of a tensor, as an array of objects. Each element is a number, an Unknown (a size, so
# never negative), or None if nothing is known of it.
Value: TypeAlias = NDArray[Any]

# For each dtype that is folded, the most elements that a folded tensor may have.
_FOLDED: dict[str | None, int] = {
    **dict.fromkeys([*INTEGERS, "bool"], limits.FOLDED_INTEGERS),
    **dict.fromkeys(FLOATS, limits.FOLDED_FLOATS),
}
_ARRAY_RANK = 32  # the highest rank that NumPy can broadcast


@dataclass(frozen=True, slots=True)
class Contents:
    """What is known of the data behind a handle: a variable, a TensorList or a TensorArray."""

    dtype: str | None
    declared: Pattern  # the shape that the graph declares for the variable, or for each item
    written: Pattern = None  # what the items written so far have in common
    empty: bool = False  # nothing has been written, so `written` says nothing yet
    length: Dim | None = None
    latest: tuple[tuple[int, Pattern], ...] = ()  # the index and shape of the last writes, where known


@dataclass(slots=True, eq=False)
class Tensor:
    """What inference knows of one tensor.

    `dtype` is None if it is unknown. `value` has the elements of a small tensor, if constant folding has
    found them. `contents` describes the data behind a handle.

    `length_if_vector` is the length that a tensor of unknown rank has if its rank is 1. For example, a Pack
    of three operands of unknown rank has three elements wherever it serves as a shape. TensorFlow follows
    that length through Cast, Concat and StridedSlice.
    """

    dtype: str | None
    shape: Shape
    value: Value | None = None
    contents: Contents | None = None
    length_if_vector: Dim | None = None

    @property
    def rank(self) -> int | None:
        return self.shape.rank

    @property
    def dims(self) -> Dims:
        return self.shape.dims

    @property
    def array(self) -> Value:
        """The elements, with None for each unknown one.

        Raises Undetermined if constant folding does not track a tensor of this dtype and shape.
        """
        if self.value is not None:
            return self.value
        if not is_small(self.dtype, self.shape):
            raise Undetermined("the elements are not followed")
        return np.full(cast(Ints, self.dims), None)

    def __str__(self) -> str:
        values = "" if self.value is None or self.value.size > 8 else f" = {_to_text(self.value.tolist())}"
        return f"{self.dtype or 'unknown'} {self.shape}{values}"


def _to_text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_to_text, value))}]"
    return "?" if value is None else str(value)


def is_small(dtype: str | None, shape: Shape) -> bool:
    """True if constant folding tracks the elements of a tensor of this dtype and shape.

    The dtype must be an integer, bool or float type, and the shape must be fully known and small.
    """
    if shape.known is None or len(shape.known) > _ARRAY_RANK:
        return False
    room = _FOLDED.get(dtype, 0)
    for dim in shape.known:
        if isinstance(dim, Unknown) or dim > room:
            return False
        room //= dim or 1
    return room > 0


def elements(operand: Tensor) -> Dims:
    """Return the elements of an integer operand in row-major order, with an Unknown for each unknown one."""
    return tuple([unknown() if item is None else item for item in operand.array.ravel().tolist()])


def constants(operand: Tensor) -> Ints:
    """Return the elements of an operand in row-major order. Raises Undetermined unless all are known."""
    items = elements(operand)
    if any(isinstance(item, Unknown) for item in items):
        raise Undetermined("the operand is not constant")
    return cast(Ints, items)


def known_integers(operand: Tensor) -> Ints | None:
    """Return the elements of an operand in row-major order if all are known integers or bools, or else None.

    Floats give None, since TensorFlow's kernels differ in whether they take a subnormal number for 0.
    """
    if operand.value is None or operand.dtype in FLOATS:
        return None
    items = elements(operand)
    return None if any(isinstance(item, Unknown) for item in items) else cast(Ints, items)


def scalars(*operands: Tensor) -> None:
    """Require each operand to be a scalar."""
    for operand in operands:
        with_rank(operand.shape, 0)


def scalar(operand: Tensor) -> Dim:
    """Require an operand to be a scalar, and return its value, which may be an Unknown."""
    with_rank(operand.shape, 0)
    return unknown() if operand.value is None else elements(operand)[0]


def vector(operand: Tensor, length: Dim | None = None) -> Dims:
    """Require an operand to have rank 1, and the given `length` if there is one. Return its elements."""
    size = length_of(operand)
    if length is not None:
        size = same(length, size)
    return elements(operand if operand.value is not None else Tensor("int64", Shape((size,))))


def pairs(operand: Tensor, rows: Dim) -> list[tuple[Dim, Dim]]:
    """Require an operand such as `paddings` to have the shape `[rows, 2]`, and return its rows."""
    height, width = with_rank(operand.shape, 2)
    shape = Shape((same(rows, height), same(width, 2)))
    items = elements(Tensor("int64", shape, operand.value))
    return list(zip(items[::2], items[1::2], strict=True))


def dims_of(operand: Tensor, rank: int) -> Dims:
    """Require an operand to have this rank, and return its dims."""
    if rank == 1 and operand.length_if_vector is not None:
        return (operand.length_if_vector,)
    return with_rank(operand.shape, rank)


def length_of(operand: Tensor) -> Dim:
    """Require an operand to have rank 1, and return its length."""
    return dims_of(operand, 1)[0]


def rank_of(operand: Tensor) -> Dim:
    """Return the operand's rank, or a new unknown if the rank is not known."""
    return unknown() if operand.rank is None else operand.rank


def common_rank(operands: Sequence[Tensor], at_least: int) -> int:
    """Return the rank that the operands must share: that of the first operand whose rank is known.

    That rank must be `at_least` or more. Raises Undetermined if no operand's rank is known.
    """
    for operand in operands:
        if operand.rank is not None:
            return len(min_rank(operand.shape, at_least).dims)
    raise Undetermined("the rank is unknown")
