"""The stages of reduction are functions of their arguments, so any worker can run any of them."""

import pickle
from math import isqrt

import numpy as np

from shapesmith.properties.graph.graphdef import LONGEST_READ_CONSTANT
from shapesmith.properties.reduction.engine import MOST_TRIED, Engine
from shapesmith.properties.reduction.readable import make_readable
from shapesmith.properties.reduction.shrink import toward_zero
from shapesmith.properties.reduction.stages import Limits, Reduction, classify, minimise
from shapesmith.properties.targets.target import Target
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.verdicts.judge import Judge

TARGET = "py:shapesmith.properties.tests.fake_targets.simple:wrong_on_tanh"


def test_each_stage_can_run_with_a_target_of_its_own_on_pickled_arguments(oracle):
    with Target(TARGET) as target:
        reduction = Reduction(Judge(target, oracle).trial(case_of(op("Relu", op("Tanh", x([None, 6]))))))
    for stage in (classify, minimise):
        sent = pickle.dumps((stage, reduction, Limits(frozenset({"Relu", "Tanh"}))))
        function, *arguments = pickle.loads(sent)
        with Target(TARGET) as target:
            reduction = pickle.loads(pickle.dumps(function(Judge(target, oracle), *arguments)))
    case = reduction.trial.case
    assert (case.ops, [tensor.shape for tensor in case.inputs.values()]) == (["Tanh"], [(1,)])


def test_a_trait_is_not_called_required_because_the_graph_without_it_has_lost_an_axis(oracle):
    """The target is wrong on every Mean of a matrix, whatever the axis."""
    with Target("py:shapesmith.properties.tests.fake_targets.planted:first") as target:
        judge = Judge(target, oracle)
        failure = Reduction(judge.trial(case_of(op("Mean", x([3, 5]), c([-1]), keep_dims=True))))
        assert classify(judge, failure, Limits(frozenset({"Mean"}))).required.traits == frozenset()


def test_a_failure_whose_graph_now_hangs_is_not_waited_for_on_every_repeat(oracle):
    with Target(TARGET) as target:
        failure = Judge(target, oracle).trial(case_of(op("Tanh", x([6]))))
    with Target("py:shapesmith.properties.tests.fake_targets.simple:hangs_on_tanh", timeout=0.1) as target:
        assert list(Judge(target, oracle).repeats(failure, 30)) == []
        assert target.requests <= 3


def test_a_number_at_the_limit_of_its_type_shrinks_to_a_threshold_in_few_steps():
    number, threshold, tries = 2**31 - 1, 1_000_003, 0
    while failing := [smaller for smaller in toward_zero(number) if smaller >= threshold]:
        tries += toward_zero(number).index(failing[0]) + 1
        number = failing[0]
    assert number == threshold
    assert tries < MOST_TRIED / 4


def test_a_refusal_is_not_put_down_to_the_wrong_numbers_of_an_earlier_op(oracle):
    with Target("py:shapesmith.properties.tests.fake_targets.numpy_importer:inexact_and_unfused") as target:
        judge = Judge(target, oracle)
        failure = Reduction(judge.trial(case_of(op("Relu", op("Tanh", x([2]))))))
        assert classify(judge, failure, Limits(frozenset({"Relu", "Tanh"}))).trial.verdict == "rejects-valid"


def test_a_readable_example_may_shrink_a_long_const_of_indices_to_one_that_is_read(oracle):
    """The dims of indices are no longer free to change once their values are known."""
    side = isqrt(LONGEST_READ_CONSTANT) + 1
    term = op("Tanh", op("GatherV2", x([3]), c(np.zeros((side, side))), c(0)))
    with Target(TARGET) as target:
        judge = Judge(target, oracle)
        example = make_readable(Engine(judge, judge.trial(case_of(term))))
    assert example.verdict == "wrong"
