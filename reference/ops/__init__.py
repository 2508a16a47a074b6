"""The shape rules and value rules, with one module for each family of ops.

Importing a module registers its rules. In docs/ops.md, a module's docstring is the heading of its family, and
a shape rule's docstring is its formula. That page explains the notation.
"""

from shapesmith.reference.ops import (
    audio,
    blocks,
    convolution,
    dataflow,
    diagonals,
    elementwise,
    functions,
    images,
    indexing,
    joining,
    linear_algebra,
    lists,
    normalization,
    pooling,
    quantization,
    recurrent,
    reduction,
    reshaping,
    segments,
    slicing,
    sources,
    variables,
)
from shapesmith.reference.ops.rule import RULES

FAMILIES = (
    sources,
    elementwise,
    reshaping,
    joining,
    slicing,
    indexing,
    reduction,
    segments,
    linear_algebra,
    diagonals,
    convolution,
    pooling,
    normalization,
    recurrent,
    blocks,
    images,
    audio,
    quantization,
    variables,
    functions,
    dataflow,
    lists,
)

__all__ = ["FAMILIES", "RULES"]
