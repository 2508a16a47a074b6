"""Tests the table that classifies a node, and the idioms that say which classes are ordinary."""

from importlib.resources import files

import pytest

from shapesmith.properties.graph import registry
from shapesmith.properties.graph.classes import ASPECTS
from shapesmith.properties.graph.classes.view import NodeView
from shapesmith.properties.running import recorded
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.tests.support.recorded_release import needs_the_recorded_release
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.tools import idiom_usages
from shapesmith.properties.verdicts import idiomatic
from shapesmith.properties.verdicts.corners import corners
from shapesmith.properties.verdicts.trial import Trial


@pytest.mark.slow
def test_each_row_declares_the_forms_that_it_gives():
    given = {aspect: set() for aspect in ASPECTS}
    for record in (*recorded.records("single_ops"), *recorded.records("whole_graphs")):
        case, executed = record.case(), record.trial(Answer("rejected")).truth.executed()
        for node in case.graph_def.node:
            view = NodeView(case, node, registry.signature(node.op), executed)
            if not view.signature:
                continue
            for aspect in ASPECTS:
                given[aspect].update(map(type, aspect.read(view)))
    assert [aspect for aspect in ASPECTS if given[aspect] != set(aspect.forms)] == []


def test_odd_arguments_are_ordinary_for_an_op_whose_idioms_have_them(oracle):
    def corners_of(term):
        case = case_of(term)
        return corners(Trial(case, oracle.examine(case, {}), Answer("rejected")))

    assert corners_of(op("Mean", x([2]), c([]))) == {"an empty list as reduction_indices"}
    assert corners_of(op("Reshape", op("Mean", x([2]), c([0])), c([]))) == set()


@pytest.mark.slow
@needs_the_recorded_release
def test_the_recorded_usages_are_those_of_the_idioms(oracle):
    stored = files("shapesmith.fixtures").joinpath(idiomatic.RECORDING).read_text()
    assert idiom_usages.recording(oracle) == stored, "Run python -m shapesmith.properties.tools.idiom_usages"
