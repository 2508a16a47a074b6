"""Checks the reference's symbolic dims against executions. A verdict sees only that such a dim is unknown."""

from collections.abc import Iterator
from math import prod

from shapesmith.properties.oracle.truth import Truth
from shapesmith.reference import Inference


def refuted_symbols(tensors: Inference, truth: Truth) -> Iterator[int | str]:
    """Yield each dim in `tensors.symbols` that an execution contradicts.

    Within one execution, equal symbols must have equal sizes, and a product must equal that of its factors.
    """
    symbols = tensors.symbols
    for run in truth.runs:
        names = symbols.keys() & run.shapes.keys() & truth.static.keys()
        claims = [pair for name in names for pair in zip(symbols[name], run.shapes[name], strict=True)]
        sizes = {str(claim): size for claim, size in claims}
        for claim, size in claims:
            factors = [int(part) if part.isdecimal() else sizes.get(part) for part in str(claim).split("*")]
            expected = sizes[str(claim)] if None in factors else prod(each or 0 for each in factors)
            if size != expected:
                yield claim
