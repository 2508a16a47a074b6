"""The rules, one module for each family of ops. Importing a module registers its rules."""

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
