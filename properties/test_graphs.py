import pytest
from hypothesis import given, settings

from shapesmith.properties.suite import invalid_graphs, realistic_graphs, single_ops, whole_graphs


@given(single_ops())
def test_any_op_agrees_with_tensorflow(conforms, case):
    conforms(case)


@given(whole_graphs())
def test_whole_graphs_agree_with_tensorflow(conforms, case):
    conforms(case)


@settings(max_examples=settings().max_examples // 4)
@given(whole_graphs(min_ops=20, max_ops=30))
def test_large_graphs_agree_with_tensorflow(conforms, case):
    conforms(case)


@given(realistic_graphs())
def test_graphs_as_the_front_ends_write_them_agree_with_tensorflow(conforms, case):
    conforms(case)


@given(invalid_graphs())
def test_invalid_graphs_cause_no_crash_and_no_hang(conforms, case):
    conforms(case)


@given(invalid_graphs())
def test_invalid_graphs_are_rejected(suite, conforms, case):
    if not suite.strict:
        pytest.skip("only --shapesmith-strict holds a target to this")
    conforms(case)
