from hypothesis import given

from shapesmith.properties.suite import family, single_ops


@given(single_ops("Conv2D", "DepthwiseConv2dNative"))
def test_convolution_strides_and_padding_agree_with_tensorflow(conforms, case):
    conforms(case)


@given(single_ops("Conv2DBackpropInput", "Conv3DBackpropInputV2"))
def test_transposed_convolution_agrees_with_tensorflow(conforms, case):
    conforms(case)


@given(single_ops(*family("pooling")))
def test_pooling_agrees_with_tensorflow(conforms, case):
    conforms(case)


@given(single_ops("BiasAdd", "FusedBatchNorm", "FusedBatchNormV3", "Conv3D", "SpaceToDepth", "DepthToSpace"))
def test_channels_are_found_in_either_layout(conforms, case):
    conforms(case)
