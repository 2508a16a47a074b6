"""Faults that show only at the sizes of real models, or on the chains of ops that front ends write."""

from shapesmith.properties.graph.graphdef import producer
from shapesmith.properties.tests.faulty.examples import ONES, concat, convolution, depthwise, sliced
from shapesmith.properties.tests.faulty.fault import Fault
from shapesmith.properties.tests.faulty.harder import one_dim_too_many
from shapesmith.properties.tests.support.sketch import c, op, x


def at_least(least, sizes):
    """True if any of the `sizes` is known and at least `least`."""
    return any(isinstance(size, int) and size >= least for size in sizes)


def sources(n, node):
    return [n.node_defs[producer(name)] for name in node.input if not name.startswith("^")]


def comes_from(n, *path, node=None):
    """True if some input of the node comes from `path[0]`, some input of that from `path[1]`, and so on.

    Each item of `path` is one op, or several space-separated alternatives.
    """
    return not path or any(
        source.op in path[0].split() and comes_from(n, *path[1:], node=source)
        for source in sources(n, node or n.node_def)
    )


def is_shared(n, node):
    """True if more than one node takes `node` as an input."""
    return sum(node.name in map(producer, other.input) for other in n.node_defs.values()) > 1


def last_of_many_is_lost(n):
    count = n.attrs["num"]
    return [*[n.right()] * (count - 1), (1, *n.dims())] if count > 16 else None


def f(value):
    return c(value, "float32")


IMAGE, ROW = x(ONES), x([1, 4])
CONVOLVED = convolution(IMAGE, ONES)
DENSE = op("BiasAdd", op("MatMul", ROW, x([4, 4])), x([4]))
BATCH = sliced(op("Shape", IMAGE), [0], [1], shrink_axis_mask=1)
SCALE = op("Mul", op("Rsqrt", op("AddV2", f([1]), f(0.001))), f([1]))
SWITCH = op("Switch", IMAGE, x([], "bool"))
NORMALIZED = op("FusedBatchNormV3", SWITCH.at(1), *[f([1])] * 4, is_training=False)

SIZES = {
    "strided_window_of_seven": one_dim_too_many(
        convolution([1, 7, 7, 1], [7, 7, 1, 1], strides=[1, 2, 2, 1]),
        lambda n: at_least(7, n.dims(1)[:2]) and max(n.attrs["strides"]) > 1,
    ),
    "stride_of_a_patch": one_dim_too_many(
        convolution(IMAGE, ONES, strides=[1, 8, 8, 1]), lambda n: at_least(8, n.attrs["strides"])
    ),
    "depthwise_rate_of_six": one_dim_too_many(
        depthwise([*ONES], ONES, dilations=[1, 6, 6, 1]), lambda n: at_least(6, n.attrs["dilations"])
    ),
    "pool_over_a_whole_map": one_dim_too_many(
        op("AvgPool", x([1, 7, 7, 1]), ksize=[1, 7, 7, 1], strides=ONES, padding="VALID"),
        lambda n: at_least(7, n.attrs["ksize"]) and n.attrs["padding"] == "VALID",
    ),
    "thirty_two_groups": one_dim_too_many(
        convolution([1, 1, 1, 32], [1, 1, 1, 32]),
        lambda n: (
            at_least(1, n.dims(1)[2:3])
            and at_least(32 * n.dims(1)[2], [n.dims()[n.attrs["data_format"].index("C")]])
        ),
    ),
    "concat_of_six": one_dim_too_many(concat(*[[1]] * 6), lambda n: n.attrs["N"] >= 6),
    "many_time_steps": Fault("wrong", "Unpack", op("Unpack", x([17]), num=17).at(16), last_of_many_is_lost),
    "size_beyond_a_byte": one_dim_too_many(
        op("Reshape", x([256, 1]), c([256])), lambda n: at_least(256, n.values(1))
    ),
    "deep_product": one_dim_too_many(
        op("MatMul", x([1, 1024]), x([1024, 1])), lambda n: at_least(1024, n.dims())
    ),
    "resize_to_a_photo": one_dim_too_many(
        op("ResizeBilinear", IMAGE, c([224, 1])), lambda n: at_least(224, n.values(1))
    ),
}
IDIOMS = {
    "dense_relu": one_dim_too_many(op("Relu", DENSE), lambda n: n.follows("MatMul", "BiasAdd")),
    "transposed_convolution_sized_by_shape": one_dim_too_many(
        op(
            "Conv2DBackpropInput",
            op("Pack", BATCH, op("Mul", BATCH, c(1)), c(1), c(1)),
            *(x(ONES), IMAGE),
            strides=ONES,
            padding="VALID",
        ),
        lambda n: comes_from(n, "Pack", "Mul", "StridedSlice", "Shape"),
    ),
    "unfused_batch_norm_after_depthwise": one_dim_too_many(
        op("Mul", depthwise(IMAGE, ONES), SCALE),
        lambda n: comes_from(n, "DepthwiseConv2dNative") and comes_from(n, "Mul", "Rsqrt", "Add AddV2"),
    ),
    "tanh_gelu_with_operands_swapped": one_dim_too_many(
        op("Tanh", op("Mul", op("AddV2", ROW, op("Pow", ROW, f(3))), f(0.8))),
        lambda n: (
            comes_from(n, "Mul", "AddV2")
            and n.source(0).op == "Mul"
            and sources(n, n.source(0))[0].op == "AddV2"
            and (comes_from(n, "Mul", "AddV2", "Pow") or comes_from(n, "Mul", "AddV2", "Mul", "Pow"))
        ),
    ),
    "hard_swish": one_dim_too_many(
        op("Mul", ROW, op("RealDiv", op("Relu6", op("AddV2", ROW, f(3))), f(6))),
        lambda n: comes_from(n, "RealDiv Mul", "Relu6", "Add AddV2"),
    ),
    "lstm_gate": one_dim_too_many(
        op("Sigmoid", op("Split", c(1), DENSE, num_split=4)),
        lambda n: comes_from(n, "Split", "BiasAdd AddV2") and n.source().attr["num_split"].i == 4,
    ),
    "identity_before_the_bias": one_dim_too_many(
        op("BiasAdd", op("Identity", CONVOLVED), x([1])), lambda n: n.follows("Conv2D", "Identity")
    ),
    "fused_though_used_twice": one_dim_too_many(
        op("Relu", op("BiasAdd", CONVOLVED, op("Reshape", CONVOLVED, c([1])))),
        lambda n: n.follows("Conv2D", "BiasAdd") and is_shared(n, sources(n, n.source())[0]),
    ),
    "squeeze_and_excite": one_dim_too_many(
        op("Mul", IMAGE, op("Sigmoid", op("BiasAdd", convolution(op("Relu", IMAGE), ONES), x([1])))),
        lambda n: comes_from(n, "Sigmoid", "BiasAdd AddV2", "Conv2D", "Relu Mul"),
    ),
    "batch_norm_behind_a_switch": Fault(
        "wrong",
        "Merge",
        op("Merge", SWITCH, NORMALIZED),
        lambda n: (
            [(1, *n.dims()), ()] if comes_from(n, "FusedBatchNorm FusedBatchNormV3", "Switch") else None
        ),
    ),
}
FAULTS = SIZES | IDIOMS
