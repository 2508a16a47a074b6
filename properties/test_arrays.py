from hypothesis import given

from shapesmith.properties.suite import single_ops

CONCATS = single_ops("ConcatV2", where=lambda op: op.get("rank") in ("to3", "more"))


@given(CONCATS)
def test_concat_agrees_with_tensorflow_on_any_axis(conforms, case):
    """The sizes at the axis add up, whether it counts from the front or the end. All others stay."""
    conforms(case)


@given(single_ops("ConcatV2", "Pack"))
def test_joining_agrees_with_tensorflow_at_any_rank(conforms, case):
    conforms(case)


@given(single_ops("Reshape"))
def test_reshape_agrees_with_tensorflow(conforms, case):
    conforms(case)


@given(single_ops("Reshape", "Fill", "Tile", "BroadcastTo", having="computed-operand"))
def test_computed_shapes_agree_with_tensorflow(conforms, case):
    """Sizes that other ops work out count as much as constant ones."""
    conforms(case)


@given(single_ops("Squeeze", "ExpandDims", "Transpose"))
def test_squeeze_and_other_moves_of_axes_agree_with_tensorflow(conforms, case):
    conforms(case)


@given(single_ops("StridedSlice"))
def test_slicing_with_strides_and_masks_agrees_with_tensorflow(conforms, case):
    conforms(case)


@given(single_ops("Slice"))
def test_a_slice_by_size_agrees_with_tensorflow(conforms, case):
    conforms(case)
