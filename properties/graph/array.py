"""A tensor with its elements, as the protocol and the stored files hold it."""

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
# No run is asked for whose feeds, or whose right results, have more elements. So a reply stays within the
# protocol's longest line, even in float64.
MOST_ELEMENTS, MOST_ELEMENTS_OF_A_MODEL = 1 << 21, 1 << 25
# NumPy has no bfloat16, so a result may be one but a feed never is.
NUMPY_DTYPES = frozenset(get_args(Dtype)) - {"bfloat16"}
_NAMES = {np.dtype(name): name for name in NUMPY_DTYPES}
_STORED_AS = {name: dtype.newbyteorder("<") for dtype, name in _NAMES.items()}
_STORED_AS |= {"bfloat16": np.dtype("<u2"), "bool": np.dtype("u1")}


class Array(msgspec.Struct, frozen=True):
    """`data` holds the elements, little-endian and row-major. A bool is a byte."""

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
        return len(self.data) == self._expected_bytes

    @classmethod
    def of(cls, elements: Elements) -> "Array":
        dtype = _NAMES[elements.dtype]
        return cls(dtype, elements.shape, elements.astype(_STORED_AS[dtype], copy=False).tobytes())

    def numpy(self) -> Elements:
        stored = np.frombuffer(self.data, _STORED_AS[self.dtype])
        if self.dtype == "bfloat16":  # The upper half of a float32.
            stored = (stored.astype(np.uint32) << 16).view(np.float32)
        return (stored != 0 if self.dtype == "bool" else stored).reshape(self.shape)


def element_bytes(dtype: Dtype) -> int:
    return int(_STORED_AS[dtype].itemsize)


def needs_data(shape: tuple[int, ...]) -> bool:
    """A negative or a huge shape may be the importer's wrong one, which is judged without its elements."""
    return min(shape, default=0) >= 0 and prod(shape) <= MOST_ELEMENTS


def is_within(result: Elements, expected: Elements, allowed: Elements) -> bool:
    """Unlike `np.allclose` before NumPy 2, this takes a tolerance for each element."""
    if result.shape != expected.shape:
        return False
    with np.errstate(all="ignore"):
        errors = abs(result - expected.astype(np.result_type(expected, float)))
    is_same = (result == expected) | (np.isnan(result) & np.isnan(expected))
    return bool(np.all(is_same | (errors <= allowed) | np.isinf(allowed)))
