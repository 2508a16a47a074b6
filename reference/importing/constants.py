"""Reads a Const: always its shape, and its elements only where they are few."""

from math import prod
from typing import Any

import numpy as np

from shapesmith.reference.domain.dtypes import DTYPES
from shapesmith.reference.domain.shapes import Ints, checked
from shapesmith.reference.domain.tensor import Tensor, Value, is_small
from shapesmith.reference.errors import GraphError, require

_FIELDS = {
    "bool": "bool_val",
    "float16": "half_val",
    "float32": "float_val",
    "float64": "double_val",
    "int64": "int64_val",
    "uint32": "uint32_val",
    "uint64": "uint64_val",
}
_NARROW = ("int8", "uint8", "int16", "uint16")  # stored in 32 bits, and cut to size when read


def read_constant(attributes: Any, dtype: str) -> Tensor:
    require("value" in attributes, "attribute.present", "attribute value is missing")
    proto = attributes["value"].tensor
    if (stored := DTYPES.get(proto.dtype)) != dtype:
        raise GraphError("const.dtype", f"value is of dtype {stored}, and must be a tensor of {dtype}")
    dims = tuple([dim.size for dim in proto.tensor_shape.dim])
    if dims and min(dims) < 0:
        raise GraphError("const.shape", f"value has the shape {list(dims)}, and must have no negative dim")
    shape = checked(dims)
    return Tensor(dtype, shape, _decode(proto, dtype, dims) if is_small(dtype, shape) else None)


def _decode(proto: Any, dtype: str, dims: Ints) -> Value:
    count = prod(dims)
    if count and (content := proto.tensor_content):
        if len(content) != (size := count * np.dtype(dtype).itemsize):
            raise GraphError(
                "const.content", f"tensor_content has {len(content)} bytes, and must have {size}"
            )
        return np.frombuffer(content, dtype).astype(object).reshape(dims)
    items = getattr(proto, _FIELDS.get(dtype, "int_val"))[:count]
    if dtype == "float16":
        items = np.array(items).astype(np.uint16).view(np.float16).tolist()
    elif dtype in _NARROW:
        items = np.array(items, np.int32).astype(dtype).tolist()
    # The last value repeats, and no value at all means zeros.
    filler = items[-1] if items else np.zeros((), dtype).item()
    return np.array(items + [filler] * (count - len(items)), object).reshape(dims)
