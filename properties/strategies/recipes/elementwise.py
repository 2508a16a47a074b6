"""Ops that keep their operand's shape, or broadcast their operands together."""

from collections.abc import Sequence

import numpy as np

from shapesmith.properties.graphdef import Shape
from shapesmith.properties.strategies.builder import ANY_DTYPE, FLOATS, NUMBERS, Builder, ranks_from
from shapesmith.properties.strategies.defects import Site, defect, wrong_rank
from shapesmith.properties.strategies.recipe import recipe


def unary(ops: str, dtypes: Sequence[str], weight: int = 1) -> None:
    @recipe(ops, weight=weight, scalable=True)
    def build(b: Builder, op: str) -> None:
        x = b.operand(dtypes)
        b.add(op, [x], x.shape)


def broadcastable(b: Builder, shape: Shape) -> Shape:
    """A shape that broadcasts with `shape`: each dim is the same, or one of the two is 1."""
    if b.one_in(4):
        return shape
    rank = b.pick([len(shape), *_ranks_near(b, len(shape))])
    padded = ((1,) * rank + shape)[len(shape) :]
    return tuple((b.dim() if size == 1 else 1) if b.one_in(2) else size for size in padded)


def _ranks_near(b: Builder, rank: int) -> range:
    return range(0 if "scalar" in b.corners else 1, min(rank + 2, 6 if "high-rank" in b.corners else 5) + 1)


@defect
def no_broadcast(site: Site) -> None:
    first, second = (arg.name for arg in site.signature.inputs[-2:])
    shape = list(site[first].shape)
    place = site.b.pick([place for place, size in enumerate(shape) if size != 1])
    shape[place] = max(shape[place], 1) + 1
    site.reshape(second, shape[site.b.between(0, place) :])


def binary(ops: str, dtypes: Sequence[str], weight: int = 2) -> None:
    @recipe(ops, weight=weight, scalable=True, defects=[no_broadcast])
    def build(b: Builder, op: str) -> None:
        x = b.operand(dtypes)
        y = b.like(broadcastable(b, x.shape), x.dtype)
        b.add(op, b.shuffled([x, y]), np.broadcast_shapes(x.shape, y.shape))


unary("Identity StopGradient", ANY_DTYPE, weight=10)
unary("Relu Relu6", NUMBERS, weight=10)
unary("Rsqrt Sigmoid Sqrt Tanh", FLOATS, weight=8)

binary("Add AddV2 Mul", NUMBERS, weight=30)
binary("Maximum SquaredDifference Sub", NUMBERS, weight=12)
binary("RealDiv", FLOATS, weight=12)


@recipe("Cast", weight=10, scalable=True)
def cast(b: Builder, op: str) -> None:
    x = b.operand()
    dtype = "float32" if "non-float32" in b.scope.without else b.pick(ANY_DTYPE)
    b.add(op, [x], x.shape, DstT=dtype)


@recipe("Softmax", weight=10, scalable=True, defects=[wrong_rank("logits", 0)])
def softmax(b: Builder, op: str) -> None:
    x = b.operand(FLOATS, ranks_from(1))
    b.add(op, [x], x.shape)


@recipe("FakeQuantWithMinMaxVars", weight=10, defects=[wrong_rank("min"), wrong_rank("max")])
def fake_quant(b: Builder, op: str) -> None:
    x = b.operand(["float32"])
    bounds = [b.parameter(bound, "float32") for bound in (-1, 6)]
    b.add(op, [x, *bounds], x.shape, num_bits=b.pick([8, 8, 2, 16]), narrow_range=b.one_in(4))
