"""Version 1 conditionals and loops"""

from functools import reduce

from shapesmith.reference.domain.joins import either
from shapesmith.reference.domain.shapes import SCALAR, Shape
from shapesmith.reference.domain.tensor import Tensor, scalars
from shapesmith.reference.ops.rule import rule


@rule("Switch", "x[2, 3], False")
@rule("RefSwitch", "VariableV2(shape=[2, 3]), False")
def switch(data: Tensor, predicate: Tensor) -> Tensor:
    """`data.shape` for both outputs. The predicate is a scalar."""
    scalars(predicate)
    return data


@rule("Merge", "x[2, 3], x[4, 3]")
@rule("RefMerge", "VariableV2(shape=[2, 3])")
def merge_(*inputs: Tensor) -> list[Tensor | Shape]:
    """`common, []`: the dims that all inputs have in common, and a scalar index.

    At the head of a loop, the first output has the dims that all iterations have in common.
    """
    return [reduce(either, inputs), SCALAR]


@rule("Enter", "x[2, 3], frame_name='loop'")
@rule("RefEnter", "VariableV2(shape=[2, 3]), frame_name='loop'")
@rule("Exit NextIteration", "x[2, 3]")
@rule("RefExit RefNextIteration", "VariableV2(shape=[2, 3])")
def forward(data: Tensor) -> Tensor:
    """`data.shape`. The elements pass through."""
    return data


@rule("LoopCond", "True")
def loop_condition(predicate: Tensor) -> Shape:
    """`[] -> []`"""
    scalars(predicate)
    return SCALAR
