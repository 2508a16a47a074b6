"""Fused LSTM cells."""

from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.defects import wrong_rank
from shapesmith.properties.strategies.recipe import RecipeFamily

recipe = RecipeFamily("recurrent")


@recipe("LSTMBlockCell", weight=2, defects=[wrong_rank("x"), wrong_rank("cs_prev")])
@recipe("BlockLSTM BlockLSTMV2", weight=2, defects=[wrong_rank("x"), wrong_rank("b")])
def lstm(b: Builder, op: str) -> None:
    is_cell = op == "LSTMBlockCell"
    x, cells = b.operand(["float32"], [2 if is_cell else 3], where=all), b.between(1, 4)
    *outer, features = x.shape
    states = [b.like([outer[-1], cells], x.dtype) for _ in range(2)]
    shapes = [features + cells, 4 * cells], [cells], [cells], [cells], [4 * cells]
    operands = [x, *states, *(b.weights(shape, x.dtype) for shape in shapes)]
    # All time steps are taken, because after fewer the kernel leaves most outputs uninitialized.
    steps = [] if is_cell else [b.parameter(outer[0], "int64")]
    attrs = {"use_peephole": b.one_in(2), "cell_clip": b.pick([3.0, -1.0, 0.5])}
    if op != "BlockLSTMV2":
        attrs["forget_bias"] = b.pick([1.0, 0.0, 1.5])
    b.add_many(op, [*steps, *operands], [[*outer, cells]] * 7, **attrs)
