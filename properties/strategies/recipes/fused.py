"""The ops into which Grappler fuses a layer, its bias and its activation."""

from typing import Any

from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.defects import wrong_rank
from shapesmith.properties.strategies.recipe import RecipeFamily
from shapesmith.properties.strategies.recipes.convolutions import filter_channels
from shapesmith.properties.strategies.recipes.linear_algebra import MATRIX_DEFECTS
from shapesmith.properties.strategies.window import Layout, window

recipe = RecipeFamily("fused")

ACTIVATIONS: tuple[list[str], ...] = ([], ["Relu"], ["LeakyRelu"], ["Relu6"], ["Elu"], ["LeakyRelu"])


def _add(b: Builder, op: str, x: Value, weights: Value, shape: list[int], **attrs: Any) -> None:
    """Add the fused `op` on `x` and `weights`, with a bias and usually an activation."""
    bias, activation = b.weights(shape[-1:], x.dtype), b.pick(ACTIVATIONS)
    if activation == ["LeakyRelu"]:
        attrs["leakyrelu_alpha"] = b.coefficients("LeakyRelu")["alpha"]
    b.add(op, [x, weights, bias], shape, fused_ops=["BiasAdd", *activation], num_args=1, **attrs)


@recipe("_FusedMatMul", weight=12, defects=MATRIX_DEFECTS)
def fused_mat_mul(b: Builder, op: str) -> None:
    x = b.operand(["float32"], [2], where=all)
    transpose_a, transpose_b, columns = b.one_in(4), b.one_in(3), b.channels(b.between(1, 6))
    rows, inner = x.shape[::-1] if transpose_a else x.shape
    weights = b.weights((columns, inner) if transpose_b else (inner, columns), x.dtype)
    _add(b, op, x, weights, [rows, columns], transpose_a=transpose_a, transpose_b=transpose_b)


@recipe("_FusedConv2D", weight=12, defects=[filter_channels, wrong_rank("filter"), wrong_rank("input")])
def fused_convolution(b: Builder, op: str) -> None:
    """Add a _FusedConv2D with the channels last and no groups, the only kind that Grappler fuses on a CPU."""
    x, order = b.operand(["float32"], [4], where=all), Layout(channels_first=False)
    batch, spatial, channels = order.split(x.shape)
    w, outputs = window(b, spatial, dilated=True, explicit=True), b.channels(b.between(1, 4))
    weights, shape = b.weights([*w.sizes, channels, outputs], x.dtype), order.join(batch, w.output, outputs)
    _add(b, op, x, weights, shape, dilations=order.join(1, w.dilations, 1), **w.attrs(order))
