"""Calls that the CPU has no kernel for, restated as calls that it has. XLA takes far longer."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf


class Call(NamedTuple):
    op: str
    inputs: list[tf.Tensor]
    attrs: dict[str, Any]


# These take channels first on the CPU as well.
ANY_LAYOUT = ("BiasAdd", "FusedBatchNorm")
IMAGE_OPERANDS = {"input", "value", "out_backprop"}
PER_AXIS = {"strides", "ksize", "dilations", "input_sizes"}


def has_channels_first(call: Call) -> bool:
    return call.attrs.get("data_format") in (b"NCHW", b"NCDHW") and not call.op.startswith(ANY_LAYOUT)


def with_channels_last(call: Call, arg_names: Sequence[str]) -> Call:
    """Its outputs must go through `channels_to_front`."""
    rank = len(call.attrs["data_format"])
    order = [0, *range(2, rank), 1]
    attrs = {**call.attrs, "data_format": b"NHWC" if rank == 4 else b"NDHWC"}
    for name in PER_AXIS & set(attrs):
        if len(attrs[name]) == rank:
            attrs[name] = [attrs[name][axis] for axis in order]
    if len(pads := attrs.get("explicit_paddings", ())) == 2 * rank:
        attrs["explicit_paddings"] = [pads[2 * axis + side] for axis in order for side in (0, 1)]
    inputs = list(call.inputs)
    for place, (name, tensor) in enumerate(zip(arg_names, call.inputs, strict=True)):
        if name in IMAGE_OPERANDS:
            inputs[place] = tf.constant(tensor.numpy().transpose(order), tensor.dtype)
        elif name in PER_AXIS and tensor.shape == [rank]:
            inputs[place] = tf.constant(tensor.numpy()[order])
    return Call(call.op, inputs, attrs)


def channels_to_front(tensor: tf.Tensor) -> tf.Tensor:
    return tf.constant(np.moveaxis(tensor.numpy(), -1, 1), tensor.dtype)


def restated(call: Call) -> Call | None:
    """For a channels-last convolution whose own kernel refuses its strides or its dilations."""
    if "Conv" not in call.op or call.op.startswith("Quantized"):
        return None
    image, weights, *others = call.inputs
    dilations, sizes = call.attrs["dilations"], tuple(weights.shape)
    if len(dilations) != len(sizes) or min(*dilations, *sizes) < 1 or dilations[0] * dilations[-1] != 1:
        return None
    if call.op == "DepthwiseConv2dNative":
        # A convolution with one group for each channel.
        grouped = tf.constant(weights.numpy().reshape(*sizes[:2], 1, -1))
        fits = image.shape[3:] == [sizes[2]]
        return Call("Conv2D", [image, grouped], {**call.attrs, "use_cudnn_on_gpu": True}) if fits else None
    # A dilated filter is a larger one with holes.
    steps = [*dilations[1:-1], 1, 1]
    holed = np.zeros(
        [(size - 1) * step + 1 for size, step in zip(sizes, steps, strict=True)], weights.numpy().dtype
    )
    holed[tuple(slice(None, None, step) for step in steps)] = weights.numpy()
    return Call(
        call.op, [image, tf.constant(holed), *others], {**call.attrs, "dilations": [1] * len(dilations)}
    )
