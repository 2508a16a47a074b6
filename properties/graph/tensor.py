"""Two descriptions of a tensor: a `Value` has a concrete shape, and a `Tensor` may have unknown dims."""

from math import prod
from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import DTypeLike, NDArray

Shape = tuple[int, ...]
PartialShape = tuple[int | None, ...] | None


class Value(msgspec.Struct, frozen=True, omit_defaults=True):
    """A tensor with a concrete shape.

    - `values` are its elements where they affect shapes, as in an axis or a size.
    - `dtype` and `name` may be empty in the feed of a Placeholder.
    - `known` is false if only an execution can tell the shape.
    - `data` are the bytes of its elements for an execution whose numbers are judged. Empty means any will do.
    """

    shape: Shape
    values: tuple[Any, ...] | None = None
    dtype: str = ""
    name: str = ""
    known: bool = True
    data: bytes = b""

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    def as_array(self, dtype: DTypeLike) -> NDArray[Any]:
        """Return `values` as an array of this tensor's shape."""
        return np.array(self.values).astype(dtype).reshape(self.shape)

    def but(self, **changes: Any) -> Self:
        """Return a copy with the given fields changed."""
        return msgspec.structs.replace(self, **changes)


class Tensor(msgspec.Struct, frozen=True):
    """A tensor's shape and dtype. None stands for an unknown dim, rank (as the shape) or dtype."""

    shape: tuple[int | None, ...] | None
    dtype: str | None = None

    def __str__(self) -> str:
        if self.shape is None:
            return f"{self.dtype or ''}[...]"
        dims = ",".join("?" if dim is None else str(dim) for dim in self.shape)
        return f"{self.dtype or ''}[{dims}]"

    def admits(self, shape: tuple[int | None, ...] | None) -> bool:
        """True if some tensor could have both this shape and `shape`."""
        if self.shape is None or shape is None:
            return True
        return len(self.shape) == len(shape) and all(
            ours is None or theirs is None or ours == theirs
            for ours, theirs in zip(self.shape, shape, strict=True)
        )

    def loosened(self, shape: tuple[int, ...]) -> "Tensor":
        """Return a copy in which the dims, or the rank, that disagree with `shape` are unknown."""
        if self.shape is None or len(self.shape) != len(shape):
            return Tensor(None, self.dtype)
        dims = zip(self.shape, shape, strict=True)
        return Tensor(tuple(ours if ours == theirs else None for ours, theirs in dims), self.dtype)

    def knows_more_than(self, other: "Tensor") -> bool:
        """True if this tensor states a rank or a dim that `other` leaves unknown."""
        if self.shape is None or other.shape is None:
            return self.shape is not None
        return any(
            ours is not None and theirs is None for ours, theirs in zip(self.shape, other.shape, strict=False)
        )
