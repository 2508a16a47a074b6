"""Detects results that are not valid tensors, where the importer is at fault and not its adapter."""

from math import prod

import msgspec

from shapesmith.properties.graph.array import Dtype, element_bytes, needs_data
from shapesmith.properties.graph.tensor import Tensor

# A negative size, or an unsigned size that has wrapped around, is wrong but not malformed.
# A size outside this range could not be stored in any file.
STORABLE_SIZES = range(-(2**63), 2**64)


class UncheckedArray(msgspec.Struct, frozen=True):
    """An Array whose shape and data need not agree. A dim may be None, as JavaScript writes NaN as null."""

    dtype: Dtype
    shape: tuple[int | float | None, ...]
    data: bytes


def describe_malformed_result(results: object) -> str:
    """Describe the first of a reply's `results` that the importer made an invalid tensor, or return "".

    An example is a result with too few elements for its shape. A mistake in the encoding can only be the
    adapter's, so it is left to the check against the schema.
    """
    try:
        given = msgspec.convert(results, dict[str, UncheckedArray | None])
    except (msgspec.ValidationError, UnicodeError):
        return ""
    for name, result in given.items():
        if flaw := _flaw(result):
            return f"the result {name} {flaw}"
    return ""


def _flaw(result: UncheckedArray | None) -> str:
    """Say why a result is no valid tensor, as in "has too few elements for [2, 3]: 5".

    Return "" if the result is valid, or if the fault is the adapter's and not the importer's.
    """
    if result is None:
        return "is no tensor"
    shape = tuple(dim for dim in result.shape if isinstance(dim, int) and dim in STORABLE_SIZES)
    if shape != result.shape:
        # A whole float, such as 2.0, is a right size that the adapter has spelled wrongly.
        is_misspelled = all(isinstance(dim, float) and dim.is_integer() for dim in {*result.shape} - {*shape})
        return "" if is_misspelled else f"has a dim that is no size: {list(result.shape)}"
    elements, stray_bytes = divmod(len(result.data), element_bytes(result.dtype))
    if stray_bytes or elements == prod(shape) or not needs_data(shape):
        return ""
    return f"has too {'few' if elements < prod(shape) else 'many'} elements for {Tensor(shape)}: {elements}"
