from hypothesis import given

from shapesmith.properties.suite import family, single_ops


@given(single_ops("Add", "AddV2", "Maximum", "Mul", "RealDiv", "SquaredDifference", "Sub"))
def test_broadcasting_agrees_with_tensorflow(conforms, case):
    conforms(case)


@given(single_ops("AddV2", "Mul", having="unknown-dim"))
def test_unknown_dims_broadcast_as_in_tensorflow(conforms, case):
    conforms(case)


@given(single_ops(*family("elementwise")))
def test_elementwise_ops_agree_with_tensorflow(conforms, case):
    conforms(case)


@given(single_ops(*family("reductions")))
def test_reductions_agree_with_tensorflow(conforms, case):
    conforms(case)
