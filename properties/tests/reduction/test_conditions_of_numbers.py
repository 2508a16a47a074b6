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
from shapesmith.properties.tests.support.diagnosed import conditions_of_executing, finding_of, one_too_long_if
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


def test_an_example_that_cannot_grow_still_gets_numbers_that_differ(oracle):
    with Target("py:shapesmith.properties.tests.fake_targets.numpy_importer:leaks_only_roughly") as target:
        judge = Judge(target, oracle)
        failure = judge.trial(case_of(op("LeakyRelu", x([6]))))
        finding = Triage(Jobs(judge), frozenset(["LeakyRelu"])).file(failure).finding
    (fed,) = finding.example_trial().truth.numbers.feeds.values()
    assert np.unique(fed.numpy()).size > 1
