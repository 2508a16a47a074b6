from hypothesis import given

from shapesmith.properties.suite import family, single_ops

CONVOLUTIONS = "Conv2D", "DepthwiseConv2dNative"
STRIDED_OR_PADDED = single_ops(
    *CONVOLUTIONS, where=lambda op: op["padding"] != "VALID" or not op["window/stride"].endswith("/to1")
)
CHANNELS_FIRST = single_ops(
    *(
        *CONVOLUTIONS,
        "MaxPool",
        "AvgPool",
        "BiasAdd",
        "FusedBatchNormV3",
        "Conv3D",
        "SpaceToDepth",
        "DepthToSpace",
    ),
    having="nchw",
)


@given(STRIDED_OR_PADDED)
def test_convolution_strides_and_padding_agree_with_tensorflow(conforms, case):
    """A side of n has ceil(n / stride) places under SAME, and else (n + padding - window) // stride + 1."""
    conforms(case)


@given(single_ops("Conv2DBackpropInput", "Conv3DBackpropInputV2"))
def test_transposed_convolution_agrees_with_tensorflow(conforms, case):
    conforms(case)


@given(single_ops(*family("pooling")))
def test_pooling_agrees_with_tensorflow(conforms, case):
    conforms(case)


@given(CHANNELS_FIRST)
def test_channels_first_agrees_with_tensorflow(conforms, case):
    """Under NCHW the channels are the second axis: in the data, in the result, and in every attribute."""
    conforms(case)


@given(single_ops("BiasAdd", "FusedBatchNorm", "FusedBatchNormV3", "Conv3D", "SpaceToDepth", "DepthToSpace"))
def test_channels_are_found_in_either_layout(conforms, case):
    conforms(case)
