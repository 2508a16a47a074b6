"""Reads the value of a Const: always its shape, and its elements only if they are few enough to fold."""

from functools import lru_cache
from math import prod
from operator import attrgetter
from typing import Any

import numpy as np

from shapesmith.reference.domain.dtypes import DTYPES
from shapesmith.reference.domain.shapes import Ints, Shape, checked
from shapesmith.reference.domain.tensor import Tensor, Value, is_small
from shapesmith.reference.errors import GraphError

_FIELDS = {
    "bool": "bool_val",
    "float16": "half_val",
    "float32": "float_val",
    "float64": "double_val",
    "int64": "int64_val",
    "uint32": "uint32_val",
    "uint64": "uint64_val",
}
_NARROW = ("int8", "uint8", "int16", "uint16")  # stored in 32 bits, and truncated when read
_SIZE = attrgetter("size")


def read_constant(attributes: Any, dtype: str) -> Tensor:
    """Check the `value` among a Const node's attributes, and return it as a Tensor."""
    if "value" not in attributes:
        raise GraphError("attribute.present", "attribute value is missing")
    proto = attributes["value"].tensor
    if (stored := DTYPES.get(proto.dtype)) != dtype:
        raise GraphError("const.dtype", f"value is of dtype {stored}, and must be a tensor of {dtype}")
    dims = tuple(map(_SIZE, proto.tensor_shape.dim[:]))  # slicing is faster than iterating
    shape, is_folded = _shape(dims, dtype)
    return Tensor(dtype, shape, _decode(proto, dtype, dims) if is_folded else None)


@lru_cache(maxsize=1024)
def _shape(dims: Ints, dtype: str) -> tuple[Shape, bool]:
    """Return the checked shape of a Const, and whether constant folding tracks its elements.

    The result is cached, since many weights have the same shape.
    """
    if dims and min(dims) < 0:
        raise GraphError("const.shape", f"value has the shape {list(dims)}, and must have no negative dim")
    return (shape := checked(dims)), is_small(dtype, shape)


def _decode(proto: Any, dtype: str, dims: Ints) -> Value:
    """Return the elements of a TensorProto, from its `tensor_content` or else from its list of values."""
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
