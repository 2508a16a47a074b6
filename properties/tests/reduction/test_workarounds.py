"""A workaround says what was changed, and the target passes after that change."""

import pytest

from shapesmith.properties.findings.triage import Triage
from shapesmith.properties.graph import graphdef
from shapesmith.properties.tests.support.diagnosed import (
    Refusing,
    conditions_of,
    conditions_of_executing,
    finding_of,
    one_too_long_if,
)
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.verdicts.jobs import Jobs
from shapesmith.properties.verdicts.judge import Judge

pytestmark = pytest.mark.slow


def test_a_workaround_that_changes_only_a_spelling_is_put_into_words(oracle):
    def has_a_compact_filter(ops, sources):
        return "Conv2D" in ops and any(source.roles and source.listed for source in sources)

    term = op("Conv2D", x([1, 3, 3, 1]), c([[[[1.0]]] * 2] * 2, "float32"), strides=[1] * 4, padding="VALID")
    del term.operands[1].node.attr["value"].tensor.float_val[1:]
    judge = Judge(Refusing(has_a_compact_filter), oracle)
    finding = Triage(Jobs(judge), frozenset(["Conv2D"])).file(judge.trial(case_of(term))).finding
    assert [one.workaround for one in finding.conditions] == ["with every value of a Const written out"]


def test_a_workaround_names_the_bounds_that_change_with_a_slices_masks(oracle):
    def has_both_masks(node, operands):
        return graphdef.attr(node, "ellipsis_mask") and graphdef.attr(node, "new_axis_mask")

    bounds = c([0, 0, 0]), c([0, 1, 0]), c([1, 1, 1])
    term = op("StridedSlice", x([2]), *bounds, ellipsis_mask=4, new_axis_mask=1)
    finding = finding_of(oracle, term, one_too_long_if(has_both_masks))
    assert len(finding.conditions) == 2
    assert all("begin=" in one.workaround or "of shape" in one.workaround for one in finding.conditions)


def test_a_variant_with_the_right_shape_and_wrong_numbers_is_no_workaround(oracle):
    term = op("Sub", x([2, 1]), c([1.5, 1.5], "float32"))
    conditions = conditions_of_executing(oracle, term, "broadcasts_wrongly")
    assert [one.having for one in conditions] == ["operands of different shapes"]


def test_the_workaround_for_a_negative_axis_names_the_same_axis(oracle):
    def is_negative(node, operands):
        return node.op == "Sum" and min(operands["reduction_indices"].values) < 0

    (found,) = conditions_of(oracle, op("Sum", x([2, 3, 4, 5]), c(-1)), one_too_long_if(is_negative))
    assert found.workaround == "with the axis counted from the front (c2=3)"


def test_a_workaround_tells_apart_the_parameters_that_shared_a_const(oracle):
    def has_both_masks(node, operands):
        return graphdef.attr(node, "ellipsis_mask") and graphdef.attr(node, "new_axis_mask")

    zeros = c([0, 0, 0])
    term = op("StridedSlice", x([3, 2]), zeros, zeros, c([1, 1, 1]), ellipsis_mask=1, new_axis_mask=6)
    workarounds = [one.workaround for one in conditions_of(oracle, term, one_too_long_if(has_both_masks))]
    assert [("begin=" in one, "end=" in one) for one in workarounds] == [(True, True)] * 2


def test_a_workaround_keeps_the_rank_of_the_example_where_it_can(oracle):
    def has_a_band(node, operands):
        return node.op == "MatrixSetDiagV3" and len({*operands["k"].values}) > 1

    term = op("MatrixSetDiagV3", x([5, 1]), x([2, 1]), c([-4, -3]))
    (found,) = conditions_of(oracle, term, one_too_long_if(has_a_band))
    assert found.workaround == "with x2 of shape [1] and c3=[-4]"
