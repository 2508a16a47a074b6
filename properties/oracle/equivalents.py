"""Rewrites op calls that have no CPU kernel as equivalent calls that have one. XLA would be far slower."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from shapesmith.properties.graph import layout
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.oracle.internals import eager, shape_of
from shapesmith.properties.oracle.static import Refused


class Call(NamedTuple):
    """An op with its operands and attributes, ready for eager execution."""

    op: str
    inputs: list[tf.Tensor]
    attrs: dict[str, Any]


IMAGE_OPERANDS = {"input", "value", "out_backprop"}


def has_channels_first(call: Call) -> bool:
    """True if the op call has a channels-first layout that the op's CPU kernel does not take."""
    return call.attrs.get("data_format") in (b"NCHW", b"NCDHW") and not facts(call.op).any_layout


def with_channels_last(call: Call, arg_names: Sequence[str]) -> Call:
    """Return the channels-last equivalent of a channels-first op call. Raises Refused for a wrong rank.

    `arg_names` has the op's name for each input. The new call's outputs have their channels last, so the
    caller must move them back.
    """
    data_format = call.attrs["data_format"].decode()
    order = layout.channels_last(range(len(data_format)), len(data_format))
    inputs = list(call.inputs)
    for index, (name, tensor) in enumerate(zip(arg_names, call.inputs, strict=True)):
        if name in IMAGE_OPERANDS:
            if len(shape_of(tensor)) != len(order):
                raise Refused(f"{name} has the shape {tensor.shape}, which does not fit {data_format}")
            inputs[index] = eager(tensor.numpy().transpose(order), tensor.dtype)
        elif name in layout.PER_AXIS and tensor.shape == [len(order)]:
            inputs[index] = tf.constant(tensor.numpy()[order])
    return Call(call.op, inputs, call.attrs | layout.channels_last_attrs(data_format, call.attrs))


def channels_to_front(tensor: tf.Tensor) -> tf.Tensor:
    return eager(np.moveaxis(tensor.numpy(), -1, 1), tensor.dtype)


def equivalent_convolution(call: Call) -> Call | None:
    """Return an equivalent of a channels-last convolution whose kernel refuses its strides or dilations.

    The result is None if the call is not such a convolution, or is malformed.
    """
    if "Conv" not in call.op or call.op.startswith("Quantized"):
        return None
    image, weights, *others = call.inputs
    dilations, sizes = call.attrs["dilations"], tuple(weights.shape)
    if (
        not 3 < len(dilations) == len(sizes)
        or min(*dilations, *sizes) < 1
        or dilations[0] * dilations[-1] != 1
    ):
        return None
    if call.op == "DepthwiseConv2dNative":
        # A depthwise convolution is a grouped convolution with one group for each channel.
        grouped = tf.constant(weights.numpy().reshape(*sizes[:2], 1, -1))
        fits = image.shape[3:] == [sizes[2]]
        return Call("Conv2D", [image, grouped], {**call.attrs, "use_cudnn_on_gpu": True}) if fits else None
    # A dilated filter equals a larger filter with zeros in the gaps.
    steps = [*dilations[1:-1], 1, 1]
    dilated = np.zeros(
        [(size - 1) * step + 1 for size, step in zip(sizes, steps, strict=True)], weights.numpy().dtype
    )
    dilated[tuple(slice(None, None, step) for step in steps)] = weights.numpy()
    return Call(
        call.op, [image, tf.constant(dilated), *others], {**call.attrs, "dilations": [1] * len(dilations)}
    )
