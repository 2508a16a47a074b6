"""Ops that fold some axes away."""

from collections.abc import Sequence

from shapesmith.properties.strategies.builder import NUMBERS, Builder
from shapesmith.properties.strategies.defects import wrong_axis
from shapesmith.properties.strategies.recipe import recipe


def reduction(ops: str, dtypes: Sequence[str], weight: int = 3) -> None:
    @recipe(ops, weight=weight, scalable=True, defects=[wrong_axis("reduction_indices")])
    def build(b: Builder, op: str) -> None:
        x = b.operand(dtypes)
        axes, keep_dims = b.shuffled(b.subset(range(x.rank))), b.one_in(2)
        spelled = [b.axis(axis, x.rank) for axis in axes]
        indices = b.parameter(spelled[0] if len(axes) == 1 and b.one_in(3) else spelled, b.index_dtype())
        shape = [
            1 if axis in axes else size for axis, size in enumerate(x.shape) if keep_dims or axis not in axes
        ]
        b.add(op, [x, indices], shape, keep_dims=keep_dims)


reduction("Mean", NUMBERS, weight=25)
