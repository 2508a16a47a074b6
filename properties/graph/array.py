"""A tensor with its elements, in the form that the protocol and the stored files use."""

from math import prod
from typing import Any, Literal, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

Elements = NDArray[Any]
Dtype = Literal[
    "bool",
    "int8",
    "int16",
    "int32",
    "int64",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "bfloat16",
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]
# A target is not asked for an execution whose feeds or expected results have more elements than this.
# A reply therefore stays within the protocol's longest line, even in float64.
MOST_ELEMENTS, MOST_ELEMENTS_OF_A_MODEL = 1 << 21, 1 << 25
# NumPy has no bfloat16, so a result may have that dtype but a feed never does.
NUMPY_DTYPES = frozenset(get_args(Dtype)) - {"bfloat16"}
_NAMES = {np.dtype(name): name for name in NUMPY_DTYPES}
_STORED_AS = {name: dtype.newbyteorder("<") for dtype, name in _NAMES.items()}
_STORED_AS |= {"bfloat16": np.dtype("<u2"), "bool": np.dtype("u1")}


class Array(msgspec.Struct, frozen=True):
    """A tensor with its elements. `data` holds them little-endian and row-major, with a byte for a bool."""

    dtype: Dtype
    shape: tuple[int, ...]
    data: bytes

    def __post_init__(self) -> None:
        if not self.is_complete and needs_data(self.shape):
            tensor = f"{self.dtype}{list(self.shape)}"
            raise ValueError(
                f"Expected {self._expected_bytes} bytes of `data` for {tensor}, got {len(self.data)}"
            )

    @property
    def _expected_bytes(self) -> int:
        return prod(self.shape) * element_bytes(self.dtype)

    @property
    def is_complete(self) -> bool:
        """True if `data` has as many bytes as the shape and the dtype call for."""
        return len(self.data) == self._expected_bytes

    @classmethod
    def of(cls, elements: Elements) -> "Array":
        """Return an Array with the dtype, shape and elements of a NumPy array."""
        dtype = _NAMES[elements.dtype]
        return cls(dtype, elements.shape, elements.astype(_STORED_AS[dtype], copy=False).tobytes())

    def numpy(self) -> Elements:
        """Return the elements as a NumPy array. bfloat16 is widened to float32."""
        stored = np.frombuffer(self.data, _STORED_AS[self.dtype])
        if self.dtype == "bfloat16":  # A bfloat16 is the upper half of a float32.
            stored = (stored.astype(np.uint32) << 16).view(np.float32)
        return (stored != 0 if self.dtype == "bool" else stored).reshape(self.shape)


def element_bytes(dtype: Dtype) -> int:
    return int(_STORED_AS[dtype].itemsize)


def needs_data(shape: tuple[int, ...]) -> bool:
    """True if an Array of this shape must come with all its elements.

    A negative or huge shape may be an importer's wrong answer, which is judged without the elements.
    """
    return min(shape, default=0) >= 0 and prod(shape) <= MOST_ELEMENTS


def is_within(result: Elements, expected: Elements, allowed: Elements) -> bool:
    """True if `result` has the shape of `expected`, and each element differs by at most its `allowed` error.

    NaN equals NaN, and an infinite tolerance admits anything. `np.allclose` takes a tolerance for each
    element only since NumPy 2.
    """
    if result.shape != expected.shape:
        return False
    with np.errstate(all="ignore"):
        errors = abs(result - expected.astype(np.result_type(expected, float)))
    is_same = (result == expected) | (np.isnan(result) & np.isnan(expected))
    return bool(np.all(is_same | (errors <= allowed) | np.isinf(allowed)))
