import math

import pytest
from hypothesis import given

from shapesmith.properties.running.check import generated
from shapesmith.properties.suite.examples import (
    any_options,
    examples,
    invalid_graphs,
    mutated_ops,
    ops_with_a_defect,
    ops_with_helpers,
    realistic_graphs,
    single_ops,
    whole_graphs,
)


@examples(1000)
@given(single_ops())
def test_any_op_agrees_with_tensorflow(conforms, case):
    conforms(case)


@examples(500)
@given(any_options())
def test_any_pair_of_options_agrees_with_tensorflow(conforms, case):
    """An op's dtypes, its attributes and which of its operands are constant are drawn independently."""
    conforms(case)


@examples(1000)
@given(ops_with_helpers())
def test_values_agree_with_tensorflow(runs_graphs, conforms, case):
    """Each result differs from TensorFlow's only by rounding. The other properties check that too."""
    conforms(case)


@examples(200)
@given(whole_graphs())
def test_whole_graphs_agree_with_tensorflow(conforms, case):
    conforms(case)


@examples(30)
@given(whole_graphs(min_ops=20, max_ops=30))
def test_large_graphs_agree_with_tensorflow(conforms, case):
    conforms(case)


@examples(500)
@given(realistic_graphs())
def test_graphs_as_the_front_ends_write_them_agree_with_tensorflow(conforms, case):
    conforms(case)


@examples(400)
@given(realistic_graphs(mutations=1))
def test_mutated_idioms_agree_with_tensorflow(conforms, case):
    """A rewrite that fuses a pattern must not fire on a graph that misses one of its conditions."""
    conforms(case)


@examples(300)
@given(mutated_ops())
def test_mutated_ops_agree_with_tensorflow(conforms, case):
    conforms(case)


@examples(300)
@given(invalid_graphs())
def test_invalid_graphs_cause_no_crash_and_no_hang(conforms, case):
    conforms(case)


@examples(800)
@given(ops_with_a_defect())
def test_invalid_graphs_are_rejected(suite, conforms, case):
    if not suite.strict:
        pytest.skip("This is checked only with --shapesmith-strict.")
    conforms(case)


def test_every_op_conforms_and_earns_evidence(suite, judge):
    """The target states a right rank for each op that it declares.

    Cases are generated for each op that has no such evidence from the other properties.
    """
    for _, trial in generated(suite, [], math.inf):
        if failure := suite.failure_of(trial):
            pytest.fail(failure, pytrace=False)
    assert not list(suite.plan.missing_evidence(suite.tally))
