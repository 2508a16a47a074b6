"""Reads a Const: always its shape, and its elements only where they are few."""

from math import prod
from typing import Any

import numpy as np

from shapesmith.reference.domain.dtypes import DTYPES
from shapesmith.reference.domain.shapes import Ints, checked
from shapesmith.reference.domain.tensor import Tensor, Value, is_small
from shapesmith.reference.errors import require

_FIELDS = {
    "bool": "bool_val",
    "float16": "half_val",
    "float32": "float_val",
    "float64": "double_val",
    "int64": "int64_val",
    "uint32": "uint32_val",
    "uint64": "uint64_val",
}


def read_constant(proto: Any) -> Tensor:
    dtype = DTYPES.get(proto.dtype)
    dims = tuple([dim.size for dim in proto.tensor_shape.dim])
    shape = checked(dims)
    return Tensor(dtype, shape, _decode(proto, dtype, dims) if dtype and is_small(dtype, shape) else None)


def _decode(proto: Any, dtype: str, dims: Ints) -> Value:
    count = prod(dims)
    if count and (content := proto.tensor_content):
        fits = len(content) == count * np.dtype(dtype).itemsize
        require(fits, "attr.valid", "tensor_content does not have the size of the shape")
        return np.frombuffer(content, dtype).astype(object).reshape(dims)
    items = getattr(proto, _FIELDS.get(dtype, "int_val"))[:count]
    if dtype == "float16":
        items = np.array(items).astype(np.uint16).view(np.float16).tolist()
    # The last value repeats, and no value at all means zeros.
    filler = items[-1] if items else np.zeros((), dtype).item()
    return np.array(items + [filler] * (count - len(items)), object).reshape(dims)
