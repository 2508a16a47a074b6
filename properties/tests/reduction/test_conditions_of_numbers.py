"""A finding names the numbers, and the ranges of numbers, that its fault needs."""

from types import SimpleNamespace

import numpy as np
import pytest

from shapesmith.properties.findings.groups import corners_of
from shapesmith.properties.findings.triage import Triage
from shapesmith.properties.graph import editing
from shapesmith.properties.graph.array import Array
from shapesmith.properties.graph.features import values_of
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.reduction.diagnosis import of_numbers, of_ranges
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.targets.target import Target
from shapesmith.properties.tests.support.diagnosed import (
    conditions_of,
    conditions_of_executing,
    finding_of,
    one_too_long_if,
)
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.verdicts.jobs import Jobs
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.trial import Trial

pytestmark = pytest.mark.slow


def test_a_long_const_keeps_the_traits_of_its_numbers():
    short, long = (
        case_of(op("AddV2", x([size]), c([-2.0, 3.0] * (size // 2), "float32"))) for size in (4, 400)
    )
    assert {*of_numbers.traits(long)} == {*of_numbers.traits(short)} != set()


def test_the_numbers_of_a_compact_const_can_be_made_distinct():
    constant = c([1.0, 1.0], "float32")
    del constant.node.attr["value"].tensor.float_val[1:]
    case = of_numbers.with_distinct_constants(case_of(op("AddV2", x([2]), constant)))
    assert len({*values_of(case, case.graph_def.node[-1].input[1])}) == 2


def test_an_index_that_fails_only_when_it_is_huge_is_named_so(oracle):
    def overflows(node, operands):
        return node.op == "Roll" and operands["shift"].elements().min(initial=0) < -(2**31)

    term = op("Roll", x([2, 3]), c(-(2**63), "int64"), c(1))
    finding = finding_of(oracle, term, one_too_long_if(overflows))
    assert "numbers beyond ±10000 in shift" in [one.having for one in finding.conditions]


def test_indices_that_fail_only_in_their_order_are_named_so(oracle):
    def counts_up(node, operands):
        return node.op == "GatherV2" and operands["indices"].values == (0, 1)

    finding = finding_of(oracle, op("GatherV2", x([2, 3]), c([0, 1]), c(0)), one_too_long_if(counts_up))
    assert {trait.kind for trait in finding.required_traits()} == {"counting"}


def test_operands_can_be_given_one_range():
    case = case_of(op("Maximum", c([-2.0, 1.0, 3.0], "float32"), c([0.5, 1.0, 6.0], "float32")))
    (evened,) = of_ranges.variants(SimpleNamespace(case=case))
    assert [source.values for source in editing.sources(evened)] == [(-2, 1, 6), (-2, 1, 6)]
    assert [bool([*of_ranges.traits(each)]) for each in (case, evened)] == [True, False]


def test_a_failure_that_needs_an_infinite_const_is_a_corner(oracle):
    def divides_by_infinity(node, operands):
        return "y" in operands and np.isinf(operands["y"].values or ()).any()

    term = op("RealDiv", x([2]), c([np.inf], "float32"))
    finding = finding_of(oracle, term, one_too_long_if(divides_by_infinity))
    assert [corner.split(" in ")[0] for corner in corners_of(finding, finding.example_trial())] == [
        "an infinity"
    ]


@pytest.mark.parametrize(
    ("target", "term", "named"),
    [
        ("leaks_only_roughly", op("LeakyRelu", x([6]), alpha=0.5), "alpha=0.5"),
        ("reduces_only_roughly", op("Sum", x([2, 3]), c(1), keep_dims=True), "keep_dims=True"),
    ],
    ids=["far worse numbers", "a wrong shape"],
)
def test_a_milder_bug_on_every_graph_does_not_hide_a_condition(oracle, target, term, named):
    conditions = conditions_of_executing(oracle, term, target)
    assert [(one.having, one.workaround) for one in conditions] == [(named, "")]


@pytest.mark.parametrize(("got", "clipped"), [([1.5, -0.5, 0.25], ["c1"]), ([1.5, 0.5, 0.25], [])])
def test_an_operand_is_called_clipped_only_if_that_explains_the_wrong_numbers(oracle, got, clipped):
    # The result is [3, -0.5, 0.25], so the first operand is clipped to [3, -0.5, 1].
    case = case_of(op("Mul", c([6.0, -0.5, 1.0], "float32"), c([0.5, 1.0, 0.25], "float32")))
    (name,) = case.outputs
    truth = oracle.remembered(Question(case, {}, numbers="quick"))
    answer = Answer("tensors", {name: Tensor((3,))}, results={name: Array.of(np.float32(got))})
    found = of_ranges.clipped_operands(oracle, Trial(case, truth, answer))
    assert [trait.name for trait in found] == clipped


@pytest.mark.parametrize(
    ("name", "term"), [("leaks_only_roughly", op("LeakyRelu", x([6]))), ("flattens", op("Tanh", x([2, 3])))]
)
def test_the_example_of_a_failing_execution_is_fed_numbers_that_differ(oracle, name, term):
    with Target(f"py:shapesmith.properties.tests.fake_targets.numpy_importer:{name}") as target:
        judge = Judge(target, oracle)
        finding = Triage(Jobs(judge), frozenset([term.node.op])).file(judge.trial(case_of(term))).finding
    (fed,) = finding.example_trial().truth.numbers.feeds.values()
    assert np.unique(fed.numpy()).size > 1


@pytest.mark.parametrize(
    ("measure", "named"),
    [(np.positive, "numbers above 4"), (np.negative, "numbers below -4"), (np.abs, "numbers beyond ±4")],
)
def test_large_numbers_are_named_with_their_sign_if_that_matters(oracle, measure, named):
    def is_large(node, operands):
        return operands["x"].is_const and measure(operands["x"].elements()).max() > 4

    large = -6.0 if measure is np.negative else 6.0
    term = op("Tanh", c([large, 0.25, -0.25], "float32"))
    assert named in [one.having for one in conditions_of(oracle, term, one_too_long_if(is_large))]


def test_wrong_numbers_at_another_rank_do_not_excuse_a_wrong_rank(oracle):
    conditions = conditions_of_executing(oracle, op("Sub", x([2, 3]), c([1.0, 2.0, 3.0], "float32")), "nests")
    assert {one.having for one in conditions} == {"a rank of at most 2 in x1", "operands of different shapes"}


def test_an_operand_may_be_clipped_to_the_range_of_an_inner_result(oracle):
    data = c([-4.0, 1.0], "float32")
    case = case_of(op("Mul", op("Maximum", data, c([1.0, 2.0], "float32")), data))
    (name,) = case.outputs
    answer = Answer("tensors", {name: Tensor((2,))}, results={name: Array.of(np.float32([0, 2]))})
    failure = Trial(case, oracle.remembered(Question(case, {}, numbers="quick")), answer)
    assert [trait.op for trait in of_ranges.clipped_operands(oracle, failure)] == ["Maximum"]
