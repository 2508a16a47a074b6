"""Version 1 conditionals and loops"""

from functools import reduce

from shapesmith.reference.domain.joins import either
from shapesmith.reference.domain.shapes import SCALAR, Shape
from shapesmith.reference.domain.tensor import Tensor, scalars
from shapesmith.reference.ops.rule import rule


@rule("Switch RefSwitch")
def switch(data: Tensor, predicate: Tensor) -> Tensor:
    """The input, on both ports. The predicate is a scalar."""
    scalars(predicate)
    return data


@rule("Merge RefMerge")
def merge_(*inputs: Tensor) -> list[Tensor | Shape]:
    """What all inputs have in common, at the head of a loop over all its turns, and a scalar index."""
    return [reduce(either, inputs), SCALAR]


@rule("Enter RefEnter Exit RefExit NextIteration RefNextIteration")
def forward(data: Tensor) -> Tensor:
    """The input itself."""
    return data


@rule("LoopCond")
def loop_condition(predicate: Tensor) -> Shape:
    """A scalar."""
    scalars(predicate)
    return SCALAR
