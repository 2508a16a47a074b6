"""Runs of ops that importers match and fuse, and that chance alone would seldom line up."""

from collections.abc import Callable

from shapesmith.properties.strategies.builder import FLOATS, Builder, ranks_from
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.recipe import follow

CONVOLUTIONS = ["Conv2D", "DepthwiseConv2dNative"]
WINDOWED = [*CONVOLUTIONS, "MaxPool", "AvgPool"]
ACTIVATIONS = ["Relu", "Relu6", "Sigmoid", "Tanh"]


def padded_window(b: Builder) -> None:
    require(b.has("Pad"))
    x = b.operand(FLOATS, [4])
    padded_axes = b.pick([(1, 2), (2, 3), (1, 2), (0, 1, 2, 3)])
    pads = [[b.between(0, 2), b.between(0, 2)] if axis in padded_axes else [0, 0] for axis in range(4)]
    shape = [size + sum(sides) for size, sides in zip(x.shape, pads, strict=True)]
    b.add("Pad", [x, b.parameter(pads, b.index_dtype())], shape)
    follow(b, WINDOWED)


def transposed_window(b: Builder) -> None:
    require(b.has("Transpose", "Transpose"))
    there, back = b.shuffled([(0, 2, 3, 1), (0, 3, 1, 2)])
    x = b.operand(FLOATS, [4])
    b.add("Transpose", [x, b.parameter(there)], [x.shape[axis] for axis in there])
    follow(b, [*WINDOWED, "BiasAdd", "FusedBatchNormV3", "Pad", "ConcatV2", "Mean"])
    y = b.results[-1]
    require(y.rank == 4)
    b.add("Transpose", [y, b.parameter(back)], [y.shape[axis] for axis in back])


def layer(b: Builder) -> None:
    follow(b, [*CONVOLUTIONS, "MatMul", "Conv2DBackpropInput"])
    follow(b, ["BiasAdd", "AddV2", "Add", "Mul", "FusedBatchNorm", "FusedBatchNormV3"])
    follow(b, ACTIVATIONS)


def siblings(b: Builder) -> None:
    """One Const configures two ops, and means something else to each."""
    require("shared-const" not in b.scope.without)
    op = b.pick([op for op in ("Reshape", "Reshape", "ExpandDims", "Mean") if b.has(op, op)])
    first = b.operand(FLOATS, ranks_from(1, 4), where=all)
    second = b.source(b.dims(ranks_from(1, 4)), first.dtype)
    shared = b.const([1], "int32", (-1,))
    for x in (first, second):
        shapes = {"Reshape": [x.size], "ExpandDims": [*x.shape, 1], "Mean": list(x.shape[:-1])}
        b.add(op, [x, shared], shapes[op])
    if op == "Reshape" and b.has("ConcatV2") and b.one_in(2):
        b.add("ConcatV2", [*b.results[-2:], b.parameter(0)], [first.size + second.size])


def shape_chain(b: Builder) -> None:
    """A Reshape that keeps leading dims by reading them, as in `Reshape(x, [Shape(x)[0], -1])`."""
    require(b.has("Shape", "StridedSlice", "Pack", "Reshape") and "computed-operand" not in b.scope.without)
    x = b.operand(ranks=ranks_from(2, 5), where=all)
    axis = b.pick([0, 0, *range(x.rank)])
    rest = x.size // x.shape[axis]
    with b.aside():
        shape = b.add("Shape", [x], [x.rank])
        bounds = [b.const([1], "int32", (bound,)) for bound in (axis, axis + 1, 1)]
        size = b.add("StridedSlice", [shape, *bounds], [], shrink_axis_mask=1)
        target = b.add("Pack", [size, b.const([], "int32", (b.pick([-1, rest]),))], [2])
    b.add("Reshape", [x, target], [x.shape[axis], rest])


MOTIFS: list[Callable[[Builder], None]] = [padded_window, transposed_window, layer, siblings, shape_chain]
