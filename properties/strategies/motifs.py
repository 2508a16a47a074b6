"""Runs of ops that importers match and fuse, and that chance alone would seldom line up."""

from collections.abc import Callable

from shapesmith.properties.strategies.builder import FLOATS, Builder, ranks_from
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.recipe import follow
from shapesmith.properties.strategies.recipes.blocks import batch_to_space, space_to_batch

CONVOLUTIONS = ["Conv2D", "DepthwiseConv2dNative"]
WINDOWED = [*CONVOLUTIONS, "MaxPool", "AvgPool"]
# The commonest in real models are named more than once.
LINEAR = [*["Conv2D"] * 3, *CONVOLUTIONS, "MatMul", "Conv2DBackpropInput"]
SHIFTS = [*["BiasAdd"] * 4, "AddV2", "Add", "Mul", "FusedBatchNorm", "FusedBatchNormV3"]
ACTIVATIONS = [*["Relu"] * 3, "Relu6", "Sigmoid", "Tanh"]


def padded_window(b: Builder) -> None:
    require(b.has("Pad"))
    x = b.operand(FLOATS, [4])
    padded_axes = b.pick([(1, 2), (2, 3), (1, 2), (0, 1, 2, 3)])
    pads = [[b.between(0, 2), b.between(0, 2)] if axis in padded_axes else [0, 0] for axis in range(4)]
    shape = [size + sum(sides) for size, sides in zip(x.shape, pads, strict=True)]
    b.add("Pad", [x, b.parameter(pads, b.index_dtype())], shape)
    if b.one_in(2):
        layer(b)
    else:
        follow(b, WINDOWED)


def transposed_window(b: Builder) -> None:
    require(b.has("Transpose", "Transpose"))
    there, back = b.shuffled([(0, 2, 3, 1), (0, 3, 1, 2)])
    x = b.operand(FLOATS, [4])
    b.add("Transpose", [x, b.parameter(there)], [x.shape[axis] for axis in there])
    if b.one_in(4):
        follow(b, [*WINDOWED, "BiasAdd", "FusedBatchNormV3", "Pad", "ConcatV2", "Mean"])
    else:
        b.pick([layer, padded_window, padded_window])(b)
    y = b.results[-1]
    require(y.rank == 4)
    b.add("Transpose", [y, b.parameter(back)], [y.shape[axis] for axis in back])


def layer(b: Builder) -> None:
    for ops in LINEAR, SHIFTS, ACTIVATIONS:
        follow(b, ops)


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


def atrous_convolution(b: Builder) -> None:
    """How TensorFlow writes a dilated convolution."""
    require(b.has("SpaceToBatchND", "BatchToSpaceND"))
    x, blocks = b.operand(FLOATS, [4], where=all), [b.pick([2, 3, 1]), b.pick([2, 3, 1])]
    space_to_batch(b, x, blocks)
    follow(b, CONVOLUTIONS)
    if b.has("BiasAdd") and b.one_in(4):
        follow(b, ["BiasAdd"])
    batch_to_space(b, b.results[-1], blocks)


def window_in_one_dimension(b: Builder) -> None:
    """An axis is added for the window's sake, and taken away again."""
    require(b.has("ExpandDims", "Squeeze"))
    x, axis = b.operand(FLOATS, [3]), b.pick([1, 2])
    b.add("ExpandDims", [x, b.parameter(b.axis(axis, 4))], [*x.shape[:axis], 1, *x.shape[axis:]])
    follow(b, WINDOWED)
    y = b.results[-1]
    require(y.shape[axis] == 1)
    b.add("Squeeze", [y], y.shape[:axis] + y.shape[axis + 1 :], squeeze_dims=[b.axis(axis, 4)])


def normalization(b: Builder) -> None:
    """Of a layer or an instance, written out."""
    require(b.has("Mean", "SquaredDifference", "Mean", "AddV2", "Rsqrt", "Sub", "Mul"))
    x = b.operand(FLOATS, ranks_from(2, 4))
    axes = [1, 2] if x.rank == 4 and b.one_in(2) else [x.rank - 1]
    kept = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    spelled = [b.axis(axis, x.rank) for axis in axes]
    mean = b.add("Mean", [x, b.parameter(spelled)], kept, keep_dims=True)
    squares = b.add("SquaredDifference", [x, mean], x.shape)
    variance = b.add("Mean", [squares, b.parameter(spelled)], kept, keep_dims=True)
    scale = b.add("Rsqrt", [b.add("AddV2", [variance, b.filled([], x.dtype)], kept)], kept)
    b.add("Mul", [b.add("Sub", [x, mean], x.shape), scale], x.shape)


def gate(b: Builder) -> None:
    """A tensor times a function of itself, as in swish, mish and GELU."""
    require(b.has("Mul"))
    follow(b, [*CONVOLUTIONS, "BiasAdd", "MatMul"])
    x = b.results[-1]
    for _ in range(b.between(1, 2)):
        follow(b, ["Sigmoid", "Softplus", "Tanh", "Erf", "Relu6"])
    b.add("Mul", b.shuffled([x, b.results[-1]]), x.shape)


def channel_shuffle(b: Builder) -> None:
    require(b.has("Reshape", "Transpose", "Reshape"))
    x = b.operand(ranks=[3, 4], where=all)
    *outer, channels = x.shape
    groups = b.divisor(channels)
    split = [*outer, groups, channels // groups]
    y = b.add("Reshape", [x, b.parameter([-1, *split[1:]])], split)
    perm = [*range(len(outer)), x.rank, x.rank - 1]
    y = b.add("Transpose", [y, b.parameter(perm)], [split[axis] for axis in perm])
    b.add("Reshape", [y, b.parameter([-1, *x.shape[1:]])], x.shape)


def upsampling(b: Builder) -> None:
    """A resize to a multiple of the image's own size."""
    op = b.pick(["ResizeNearestNeighbor", "ResizeBilinear"])
    require(b.has("Shape", "StridedSlice", "Mul", op) and "computed-operand" not in b.scope.without)
    x, factors = b.operand(FLOATS, [4], where=all), (b.between(1, 3), b.between(1, 3))
    with b.aside():
        bounds = [b.const([1], "int32", (bound,)) for bound in (1, 3, 1)]
        size = b.add("StridedSlice", [b.add("Shape", [x], [4]), *bounds], [2])
        size = b.add("Mul", [size, b.const([2], "int32", factors)], [2])
    batch, height, width, channels = x.shape
    b.add(op, [x, size], [batch, height * factors[0], width * factors[1], channels])


def attention(b: Builder) -> None:
    require(b.has("BatchMatMulV2", "Softmax", "BatchMatMulV2"))
    queries, count = b.operand(["float32"], [3, 4]), b.dim()
    *batch, rows, depth = queries.shape
    memory = b.like([*batch, count, depth], queries.dtype)
    scores = b.add("BatchMatMulV2", [queries, memory], [*batch, rows, count], adj_y=True)
    b.add("BatchMatMulV2", [b.add("Softmax", [scores], scores.shape), memory], queries.shape)


def quantized_layer(b: Builder) -> None:
    follow(b, ["QuantizeV2"])
    follow(b, ["QuantizedConv2D", "QuantizedMatMul", "QuantizedAdd", "QuantizedMul"])
    follow(b, ["Requantize"])
    follow(b, ["Dequantize"])


MOTIFS: list[Callable[[Builder], None]] = [
    *(layer, padded_window, transposed_window) * 4,
    *(siblings, shape_chain, atrous_convolution) * 2,
    *(window_in_one_dimension, normalization, gate, channel_shuffle, upsampling, attention, quantized_layer),
]
