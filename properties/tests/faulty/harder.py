"""Faults that need three things at once: three attributes of one node, or a chain of three ops."""

from shapesmith.properties.tests.faulty.examples import ONES, convolution, depthwise, max_pool, sliced
from shapesmith.properties.tests.faulty.fault import Fault
from shapesmith.properties.tests.support.sketch import c, op, x


def one_dim_too_many(example, where):
    """Return a fault that gives the example's last op an extra dim wherever `where(site)` is true."""

    def mistake(n):
        right = n.right()
        return (1, *getattr(right, "dims", right)) if where(n) else None

    return Fault("wrong", example.node.op, example, mistake)


def in_a_row(example):
    """Return a fault that occurs wherever the last three ops of `example` form a chain."""
    (second,) = example.operands[:1]
    return one_dim_too_many(example, lambda n: n.follows(second.operands[0].node.op, second.node.op))


def is_nchw(n, padding):
    return (n.attrs["data_format"], n.attrs["padding"]) == ("NCHW", padding)


IMAGE, NO_PADS = x(ONES), c([[0, 0]] * 4)

FAULTS = {
    "nchw_dilated_explicit_convolution": one_dim_too_many(
        convolution(
            [*ONES],
            ONES,
            data_format="NCHW",
            dilations=[1, 1, 2, 1],
            padding="EXPLICIT",
            explicit_paddings=[0] * 8,
        ),
        lambda n: is_nchw(n, "EXPLICIT") and max(n.attrs["dilations"]) > 1,
    ),
    "same_strided_dilated_depthwise": one_dim_too_many(
        depthwise([*ONES], ONES, padding="SAME", strides=[1, 2, 2, 1], dilations=[1, 2, 2, 1]),
        lambda n: n.attrs["padding"] == "SAME" and max(n.attrs["strides"]) > 1 < max(n.attrs["dilations"]),
    ),
    "nchw_same_unevenly_strided_pool": one_dim_too_many(
        max_pool(ONES, ONES, [1, 1, 1, 2], data_format="NCHW", padding="SAME"),
        lambda n: is_nchw(n, "SAME") and len(set(n.attrs["strides"][2:])) == 2,
    ),
    "ellipsis_new_axis_and_shrink": one_dim_too_many(
        sliced(x([1]), [0, 0, 0], [0, 0, 1], ellipsis_mask=1, new_axis_mask=2, shrink_axis_mask=4),
        lambda n: all(n.attrs[f"{mask}_mask"] for mask in ("ellipsis", "new_axis", "shrink_axis")),
    ),
    "kept_negative_int64_axis": one_dim_too_many(
        op("Mean", x([1]), c([-1], "int64"), keep_dims=True),
        lambda n: n.attrs["keep_dims"] and n.attrs["Tidx"] == "int64" and min(n.values(1), default=0) < 0,
    ),
    "conv_bias_relu": in_a_row(op("Relu", op("BiasAdd", convolution(IMAGE, ONES), x([1])))),
    "pad_conv_bias": in_a_row(op("BiasAdd", convolution(op("Pad", IMAGE, NO_PADS), ONES), x([1]))),
    "transpose_pad_conv": in_a_row(
        convolution(op("Pad", op("Transpose", IMAGE, c([0, 2, 3, 1])), NO_PADS), ONES)
    ),
}
# No model has these chains, so only a random graph can hold them, and a default check draws too few of those.
UNLIKELY = {
    "concat_reshape_slice": in_a_row(
        sliced(op("Reshape", op("ConcatV2", IMAGE, IMAGE, c(0)), c([2])), [0], [1])
    ),
    "mean_squeeze_softmax": in_a_row(op("Softmax", op("Squeeze", op("Mean", x([2, 1, 1]), c([1]))))),
}
