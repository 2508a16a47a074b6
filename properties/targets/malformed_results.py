"""Results that are no tensors, although the adapter has passed on faithfully what its importer gave."""

from math import prod

import msgspec

from shapesmith.properties.graph.array import Dtype, element_bytes, needs_data
from shapesmith.properties.graph.tensor import Tensor

# Negative sizes and unsigned ones that have wrapped around are merely wrong. No file can store any others.
STORABLE_SIZES = range(-(2**63), 2**64)


class UncheckedArray(msgspec.Struct, frozen=True):
    """An Array whose parts need not fit together. JavaScript writes a dim of NaN as null."""

    dtype: Dtype
    shape: tuple[int | float | None, ...]
    data: bytes


def describe_malformed_result(results: object) -> str:
    """What the importer has got wrong about one of a reply's `results`. Empty if that is nothing.

    A mistake of encoding can only be the adapter's, and is left to the check against the schema.
    """
    try:
        given = msgspec.convert(results, dict[str, UncheckedArray | None])
    except (msgspec.ValidationError, UnicodeError):
        return ""
    return next(
        (f"the result {name} {flaw}" for name, result in given.items() if (flaw := _flaw(result))), ""
    )


def _flaw(result: UncheckedArray | None) -> str:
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
