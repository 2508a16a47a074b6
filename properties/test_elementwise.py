from hypothesis import given

from shapesmith.properties.suite import family, single_ops

BINARY = "Add", "AddV2", "Maximum", "Mul", "RealDiv", "SquaredDifference", "Sub"
BROADCASTS = single_ops(*BINARY, where=lambda op: op.get("shapes") in ("differ", "one-element"))


@given(BROADCASTS)
def test_broadcasting_agrees_with_tensorflow(conforms, case):
    """Two shapes are aligned at their ends, and a dim that is 1 or missing takes the other's size."""
    conforms(case)


@given(single_ops("AddV2", "Mul", having="unknown-dim"))
def test_unknown_dims_broadcast_as_in_tensorflow(conforms, case):
    """An unknown dim beside a size above 1 has that size. Beside a 1 it stays unknown."""
    conforms(case)


@given(single_ops(*family("elementwise")))
def test_elementwise_ops_agree_with_tensorflow(conforms, case):
    conforms(case)


@given(single_ops(*family("reductions")))
def test_reductions_agree_with_tensorflow(conforms, case):
    conforms(case)
