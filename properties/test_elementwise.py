from hypothesis import given

from shapesmith.properties.suite.examples import every_form_of, examples, family, single_ops
from shapesmith.properties.suite.formulas import nodes_of

BINARY = "Add", "AddV2", "Maximum", "Mul", "RealDiv", "SquaredDifference", "Sub"


@examples(400)
@given(every_form_of(*BINARY, often=["zero-size"]))
def test_broadcasting_agrees_with_tensorflow(conforms, case):
    """Two shapes are aligned at their ends, and a dim that is 1 or missing takes the other's size."""
    for node in nodes_of(conforms(case), *BINARY):
        rank = max(map(len, node.operands))
        x, y = ((1,) * (rank - len(shape)) + shape for shape in node.operands)
        node.assert_shape([theirs if ours == 1 else ours for ours, theirs in zip(x, y, strict=True)])


@examples(60)
@given(single_ops("AddV2", "Mul", having="unknown-dim"))
def test_unknown_dims_broadcast_as_in_tensorflow(conforms, case):
    conforms(case)


@examples()
@given(single_ops(*family("elementwise")))
def test_elementwise_ops_agree_with_tensorflow(conforms, case):
    conforms(case)


@examples(200)
@given(single_ops(*family("reductions")))
def test_reductions_agree_with_tensorflow(conforms, case):
    conforms(case)
