"""Ops on a batch of class scores."""

from math import prod

import numpy as np

from shapesmith.properties.strategies.builder import WIDE_FLOATS, Builder
from shapesmith.properties.strategies.defects import wrong_dim, wrong_rank, wrong_value
from shapesmith.properties.strategies.recipe import RecipeFamily

recipe = RecipeFamily("scores")


@recipe("SoftmaxCrossEntropyWithLogits", weight=2, defects=[wrong_dim("labels"), wrong_rank("features", 3)])
def cross_entropy(b: Builder, op: str) -> None:
    """Add a SoftmaxCrossEntropyWithLogits whose rows of labels each add up to 1, as the op demands."""
    x = b.operand(WIDE_FLOATS, [2], where=lambda shape: 0 < prod(shape) <= 256)
    (batch, classes), first = x.shape, b.below(x.shape[1])
    sure = np.eye(classes)[(first + np.arange(batch)) % classes]
    rows = 0.75 * sure + 0.25 * np.roll(sure, b.below(2), axis=1)
    labels = b.parameter(b.pick([rows, rows, rows[:1], rows[0]]), x.dtype)
    b.add_many(op, [x, labels], [x.shape[:1], x.shape])


@recipe(
    "SparseSoftmaxCrossEntropyWithLogits",
    weight=2,
    defects=[wrong_dim("labels"), wrong_rank("labels"), wrong_rank("features")],
)
def sparse_cross_entropy(b: Builder, op: str) -> None:
    x = b.operand(WIDE_FLOATS, [2], where=lambda shape: shape[1])
    b.add_many(op, [x, b.indices(x.shape[:1], x.shape[1], b.index_dtype())], [x.shape[:1], x.shape])


@recipe(
    "InTopKV2", weight=2, defects=[wrong_dim("targets"), wrong_rank("predictions"), wrong_rank("targets")]
)
def in_top_k(b: Builder, op: str) -> None:
    x, dtype = b.operand(["float32"], [2], where=lambda shape: shape[1]), b.index_dtype()
    operands = [x, b.indices(x.shape[:1], x.shape[1], dtype), b.parameter(b.between(1, 3), dtype)]
    b.add(op, operands, x.shape[:1])


@recipe(
    "Multinomial",
    needs_scaffolding=True,
    weight=2,
    defects=[wrong_rank("logits"), wrong_rank("num_samples"), wrong_value("num_samples", "negative", -2)],
)
def multinomial(b: Builder, op: str) -> None:
    x, count = b.operand(WIDE_FLOATS, [2], where=lambda shape: shape[1]), b.dim()
    if b.wants_scaffolding:  # Only many draws from about equal probabilities can be told from a constant.
        x, count = b.const([1, 4], x.dtype, (0.5, 0.0, 0.25, 0.0)), 64
    b.add(op, [x, b.parameter(count)], [x.shape[0], count], output_dtype=b.pick(["int64", "int32"]))
