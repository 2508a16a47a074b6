"""A tensor with its elements, as the protocol and the stored files hold it."""

from math import prod
from typing import Annotated, Any, Literal, get_args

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
# NumPy has no bfloat16, so a result may be one but a feed never is.
NUMPY_DTYPES = frozenset(get_args(Dtype)) - {"bfloat16"}


class Array(msgspec.Struct, frozen=True):
    """`data` holds the elements, little-endian and row-major. A bool is a byte."""

    dtype: Dtype
    shape: tuple[Annotated[int, msgspec.Meta(ge=0)], ...]
    data: bytes

    def __post_init__(self) -> None:
        needed = prod(self.shape) * self._stored_as().itemsize
        if len(self.data) != needed:
            raise ValueError(
                f"Expected {needed} bytes of `data` for {self.dtype}{list(self.shape)}, got {len(self.data)}"
            )

    @classmethod
    def of(cls, elements: Elements) -> "Array":
        dtype: Any = elements.dtype.name
        return cls(dtype, elements.shape, elements.astype(elements.dtype.newbyteorder("<")).tobytes())

    def numpy(self) -> Elements:
        stored = np.frombuffer(self.data, self._stored_as())
        if self.dtype == "bfloat16":  # The upper half of a float32.
            stored = (stored.astype(np.uint32) << 16).view(np.float32)
        return (stored != 0 if self.dtype == "bool" else stored).reshape(self.shape)

    def _stored_as(self) -> np.dtype[Any]:
        return np.dtype({"bfloat16": "uint16", "bool": "uint8"}.get(self.dtype, self.dtype)).newbyteorder("<")
