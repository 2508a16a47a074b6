"""Faults that change only numbers. The module `running` executes graphs with them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Fault(NamedTuple):
    """A fault that needs the space-separated `ops` in the graph, and occurs at the last of them.

    `mistake` takes a `running.Site`, and returns a wrong first output, or None to leave the node right.
    """

    ops: str
    mistake: Callable


def in_float32(formula):
    """Return a mistake that computes a float32 node as `formula` of its first input."""
    return lambda n: formula(n.inputs[0]) if n["T"] == "float32" else None


def spatial(n):
    """Return the axes of the height and the width in the node's layout."""
    return (2, 3) if n["data_format"] == "NCHW" else (1, 2)


def padded_on_the_wrong_side(n):
    """Put the odd row and column of SAME padding first, by mirroring the operands and the result."""
    x, *kernel = n.inputs
    if n["padding"] == "SAME":
        mirrored = n.right(np.flip(x, spatial(n)), *(np.flip(k, (0, 1)) for k in kernel))
        return np.flip(mirrored, spatial(n))
    return None


def counting_the_padding(n):
    if n["padding"] != "SAME":
        return None
    x, pads = n.inputs[0], []
    for size, window, stride in zip(x.shape, n["ksize"], n["strides"], strict=True):
        total = max((-(-size // stride) - 1) * stride + window - size, 0)
        pads.append((total // 2, total - total // 2))
    return n.right(np.pad(x, pads), padding="VALID")


def multiplier_first(n):
    x, kernel = n.inputs
    return n.right(x, kernel.reshape(*kernel.shape[:2], *kernel.shape[:1:-1]).swapaxes(2, 3))


def columns_before_depth(n):
    """Compute DepthToSpace in the order of ONNX's CRD mode."""
    (x,), block = n.inputs, n["block_size"]
    if n["data_format"] != "NHWC":
        return None
    return n.right(x.reshape(*x.shape[:3], -1, block * block).swapaxes(3, 4).reshape(x.shape))


def bias_along_the_width(n):
    x, bias = n.inputs
    return x + bias if n["data_format"] == "NCHW" and x.shape[-1] == len(bias) else None


def reshaped_channels_first(n):
    x, shape = n.inputs
    return n.right(x.transpose(0, 3, 1, 2), shape) if x.ndim == 4 and len(shape) == 2 else None


def negative_stride_not_reversed(n):
    right, strides = n.right(), n.inputs[3]
    is_simple = not (n["ellipsis_mask"] or n["new_axis_mask"] or n["shrink_axis_mask"])
    return np.flip(right, tuple(np.flatnonzero(strides < 0))) if is_simple else None


def after(op, mistake):
    """Return a mistake that calls `mistake(site, earlier_site)` if the first operand comes from `op`."""
    return lambda n: (earlier := n.after(op)) and mistake(n, earlier)


def pad_fused_as_lowest(n, pad):
    """Treat a Pad as the MaxPool's own padding, which never wins the maximum, though the Pad's zeros can."""
    return n.right(np.pad(*pad.inputs, constant_values=-100))


FAULTS = {
    # Windows
    "convolution_pads_in_front": Fault("Conv2D", padded_on_the_wrong_side),
    "max_pool_pads_in_front": Fault("MaxPool", padded_on_the_wrong_side),
    "average_counts_the_padding": Fault("AvgPool", counting_the_padding),
    "filter_flipped": Fault("Conv2D", lambda n: n.right(n.inputs[0], np.flip(n.inputs[1], (0, 1)))),
    "dilation_ignored_under_same": Fault("Conv2D", lambda n: n.right(dilations=[1] * 4)),
    "transposed_filter_flipped": Fault(
        "Conv2DBackpropInput", lambda n: n.right(n.inputs[0], np.flip(n.inputs[1], (0, 1)), n.inputs[2])
    ),
    # Layouts
    "square_filter_transposed": Fault("Conv2D", lambda n: n.right(n.inputs[0], n.inputs[1].swapaxes(0, 1))),
    "depth_multiplier_first": Fault("DepthwiseConv2dNative", multiplier_first),
    "depth_to_space_order": Fault("DepthToSpace", columns_before_depth),
    "bias_along_the_width": Fault("BiasAdd", bias_along_the_width),
    "flattened_channels_first": Fault("Reshape", reshaped_channels_first),
    "square_transpose_b_ignored": Fault("MatMul", lambda n: n.right(transpose_b=False)),
    "permutation_inverted": Fault("Transpose", lambda n: n.right(n.inputs[0], np.argsort(n.inputs[1]))),
    # Slices and padding
    "negative_stride_not_reversed": Fault("StridedSlice", negative_stride_not_reversed),
    "slice_from_the_start": Fault("Slice", lambda n: n.right(n.inputs[0], 0 * n.inputs[1], n.inputs[2])),
    "pads_swapped": Fault("Pad", lambda n: n.right(n.inputs[0], n.inputs[1][:, ::-1])),
    "symmetric_as_reflect": Fault("MirrorPad", lambda n: n.right(mode="REFLECT")),
    "pad_value_ignored": Fault("PadV2", lambda n: n.right(*n.inputs[:2], 0 * n.inputs[2])),
    "exclusive_ignored": Fault("Cumsum", lambda n: n.right(exclusive=False)),
    # Resizing
    "half_pixel_ignored": Fault("ResizeBilinear", lambda n: n.right(half_pixel_centers=False)),
    "nearest_corners_ignored": Fault("ResizeNearestNeighbor", lambda n: n.right(align_corners=False)),
    # Rounding and branches
    "halves_away_from_zero": Fault("Round", lambda n: np.trunc(n.inputs[0] + np.sign(n.inputs[0]) / 2)),
    "cast_floors": Fault(
        "Cast", lambda n: np.floor(n.inputs[0]) if (n["SrcT"], n["DstT"]) == ("float32", "int32") else None
    ),
    "floor_div_truncates": Fault("FloorDiv", lambda n: np.trunc(n.inputs[0] / n.inputs[1])),
    "floor_mod_takes_the_dividends_sign": Fault("FloorMod", lambda n: np.fmod(*n.inputs)),
    "greater_or_equal": Fault("Greater", lambda n: n.right(op="GreaterEqual")),
    "relu6_unbounded": Fault("Relu6", lambda n: n.right(op="Relu")),
    "alpha_ignored": Fault("LeakyRelu", lambda n: n.right(alpha=0.2)),
    # These faults show only on very small or very large numbers.
    "expm1_as_a_difference": Fault("Expm1", in_float32(lambda x: np.exp(x) - np.float32(1))),
    "log1p_of_a_sum": Fault("Log1p", in_float32(lambda x: np.log(np.float32(1) + x))),
    "softplus_by_its_formula": Fault("Softplus", in_float32(lambda x: np.log(np.float32(1) + np.exp(x)))),
    "softmax_without_its_maximum": Fault(
        "Softmax", in_float32(lambda x: np.exp(x) / np.exp(x).sum(-1)[..., None])
    ),
    # Normalisation
    "epsilon_ignored": Fault("FusedBatchNormV3", lambda n: n.right(epsilon=1e-4)),
    "lrn_alpha_per_window": Fault("LRN", lambda n: n.right(alpha=n["alpha"] / (2 * n["depth_radius"] + 1))),
    "softmax_over_axis_one": Fault(
        "Softmax",
        lambda n: n.right(n.inputs[0].swapaxes(1, -1)).swapaxes(1, -1) if n.inputs[0].ndim > 2 else None,
    ),
    # Fusions
    "fused_relu6_as_relu": Fault("BiasAdd Relu6", after("BiasAdd", lambda n, bias: n.right(op="Relu"))),
    "fused_bias_dropped": Fault("MatMul BiasAdd", after("MatMul", lambda n, product: n.inputs[0])),
    "pad_fused_into_max_pool": Fault("Pad MaxPool", after("Pad", pad_fused_as_lowest)),
    "folded_batch_norm_loses_its_mean": Fault(
        "Conv2D FusedBatchNormV3",
        after("Conv2D", lambda n, conv: n.right(*n.inputs[:3], 0 * n.inputs[3], n.inputs[4])),
    ),
    "fused_transpose_dropped": Fault(
        "Transpose MatMul", after("Transpose", lambda n, transpose: n.right(transpose.inputs[0], n.inputs[1]))
    ),
}
