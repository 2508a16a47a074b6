from hypothesis import given

from shapesmith.properties.suite.examples import every_form_of, examples, single_ops
from shapesmith.properties.suite.formulas import nodes_of


@examples(300)
@given(every_form_of("ConcatV2", often=["negative-axis"]))
def test_concat_agrees_with_tensorflow_on_any_axis(conforms, case):
    """The sizes along the axis add up, and all other sizes stay. The axis may be negative."""
    for node in nodes_of(conforms(case), "ConcatV2"):
        *values, _ = node.operands
        shape, axis = list(values[0]), node.integer(operand=-1)
        shape[axis] = sum(value[axis] for value in values)
        node.assert_shape(shape)


@examples()
@given(single_ops("Concat", "Pack", "Split", "SplitV", "Unpack"))
def test_joining_agrees_with_tensorflow_at_any_rank(conforms, case):
    conforms(case)


@examples(200)
@given(single_ops("Reshape"))
def test_reshape_agrees_with_tensorflow(conforms, case):
    conforms(case)


@examples(200)
@given(single_ops("Reshape", "Fill", "Tile", "BroadcastTo", having="computed-operand"))
def test_computed_shapes_agree_with_tensorflow(conforms, case):
    """A shape operand that other ops compute must give the same result as a constant one."""
    conforms(case)


@examples(200)
@given(single_ops("Squeeze", "ExpandDims", "Transpose"))
def test_squeeze_and_other_moves_of_axes_agree_with_tensorflow(conforms, case):
    conforms(case)


@examples(300)
@given(every_form_of("StridedSlice"))
def test_slicing_with_strides_and_masks_agrees_with_tensorflow(conforms, case):
    conforms(case)


@examples(60)
@given(single_ops("Slice"))
def test_a_slice_by_size_agrees_with_tensorflow(conforms, case):
    conforms(case)
