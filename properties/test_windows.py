from math import ceil

from hypothesis import given

from shapesmith.properties.suite.examples import every_form_of, examples, family, single_ops
from shapesmith.properties.suite.formulas import nodes_of

CONVOLUTIONS = "Conv2D", "DepthwiseConv2dNative"
WINDOWED = (*CONVOLUTIONS, "Conv3D", "MaxPool", "AvgPool")
WITH_A_LAYOUT = (*WINDOWED, "BiasAdd", "FusedBatchNormV3", "SpaceToDepth", "DepthToSpace")


@examples(600)
@given(every_form_of(*CONVOLUTIONS, often=["dilation", "explicit-padding"]))
def test_convolution_strides_and_padding_agree_with_tensorflow(conforms, case):
    """A dim of n becomes ceil(n / stride) under SAME, and else (n + padding - window) // stride + 1.

    A filter of k taps makes a window of (k - 1) * dilation + 1.
    """
    for node in nodes_of(conforms(case), *CONVOLUTIONS):
        node.assert_shape([size_along(node, letter) for letter in node["data_format"]])


@examples(600)
@given(every_form_of(*WITH_A_LAYOUT, often=["nchw"]))
def test_channels_first_agrees_with_tensorflow(conforms, case):
    """The letters of `data_format` name the axes of the data, of the result and of every list attribute.

    So under NCHW the channels are the second axis, and under NHWC the last.
    """
    for node in nodes_of(conforms(case), *WITH_A_LAYOUT):
        layout, data = node["data_format"], node.operands[0]
        if node.op in WINDOWED:
            node.assert_shape([size_along(node, letter) for letter in layout])
        elif node.op in ("SpaceToDepth", "DepthToSpace"):
            block = node["block_size"] ** (1 if node.op == "DepthToSpace" else -1)
            factors = {"N": 1, "H": block, "W": block, "C": block**-2}
            node.assert_shape(
                [round(size * factors[letter]) for size, letter in zip(data, layout, strict=True)]
            )
        else:
            assert node.operands[1] == (data[1 if layout.startswith("NC") else -1],)
            node.assert_shape(data)


def size_along(node, letter):
    """Return the size of a convolution's or a pool's result along one axis of its `data_format`."""
    axis, is_pool = node["data_format"].index(letter), node.op.endswith("Pool")
    size, stride = node.operands[0][axis], node["strides"][axis]
    if is_pool:
        window = node["ksize"][axis]
    elif letter == "N":
        return size
    elif letter == "C":
        return node.operands[1][-1] * (size if node.op == "DepthwiseConv2dNative" else 1)
    else:
        *taps, _, _ = node.operands[1]
        window = (taps["DHW".index(letter) - 3] - 1) * node["dilations"][axis] + 1
    if node["padding"] == "SAME":
        return ceil(size / stride)
    padding = sum(node["explicit_paddings"][2 * axis :][:2]) if node["padding"] == "EXPLICIT" else 0
    return (size + padding - window) // stride + 1


@examples()
@given(single_ops("Conv2DBackpropInput", "Conv3DBackpropInputV2"))
def test_transposed_convolution_agrees_with_tensorflow(conforms, case):
    conforms(case)


@examples(200)
@given(single_ops(*family("pooling")))
def test_pooling_agrees_with_tensorflow(conforms, case):
    conforms(case)


@examples(60)
@given(single_ops("BiasAdd", "FusedBatchNorm", "FusedBatchNormV3", "Conv3D", "SpaceToDepth", "DepthToSpace"))
def test_channels_are_found_in_either_layout(conforms, case):
    conforms(case)
