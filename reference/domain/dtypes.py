"""TensorFlow's names for element types."""

from tensorboard.compat.proto.types_pb2 import DataType

_RENAMED = {"float": "float32", "double": "float64", "half": "float16"}


def dtype_name(spelling: str) -> str:
    """Return the NumPy-style name of a dtype: `DT_FLOAT_REF` and `TF_FLOAT` both give `float32`."""
    name = spelling.lower().removeprefix("dt_").removeprefix("tf_").removesuffix("_ref")
    return _RENAMED.get(name, name)


DTYPES: dict[int, str] = {number: dtype_name(name) for name, number in DataType.items() if number}
INTEGERS = frozenset(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
FLOATS = frozenset({"float16", "float32", "float64"})
