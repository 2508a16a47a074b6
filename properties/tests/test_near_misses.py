"""One step away from a valid graph, and every pair of an op's options."""

import random
from contextlib import suppress

import pytest

from shapesmith.properties.graph import graphdef
from shapesmith.properties.running.plan import plan
from shapesmith.properties.strategies import rows
from shapesmith.properties.strategies.choices import Unfit
from shapesmith.properties.strategies.near_misses import STEPS, Turn, near_miss
from shapesmith.properties.strategies.pairs.options import options_of
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.targets.protocol import Handshake
from shapesmith.properties.tests.sketch import c, case_of, op, x
from shapesmith.properties.tools.pairs import has_pairs

EVERYTHING = plan(Handshake("everything", ""))
DATA = x([2, 3, 4])
SWISH = op("Mul", DATA, op("Sigmoid", DATA))
MOVED = op("Transpose", op("AddV2", op("Mul", SWISH, c(6, "float32")), c(6, "float32")), c([0, 2, 1]))
START = case_of(op("Mean", MOVED, c([1])))


def variants(oracle, step, start=START, most=25):
    tensors, found = oracle.examine(start).executed(), []
    for number in range(most):
        with suppress(Unfit):
            below = random.Random(number).randrange
            found.append(near_miss(start, tensors, below, EVERYTHING.scope, (Turn(step, number),)))
    return found


@pytest.mark.parametrize("step", STEPS)
def test_each_step_leads_to_another_valid_graph(oracle, step):
    found = variants(oracle, step, most=6)
    assert START.identity not in {case.identity for case in found}
    assert any(oracle.examine(case).status == "valid" for case in found)


def test_a_constant_takes_each_way_of_broadcasting_and_keeps_its_number_where_it_can(oracle):
    found = variants(oracle, "other_broadcast", case_of(op("AddV2", DATA, c(6, "float32"))))
    constants = [node for case in found for node in case.graph_def.node if node.op == "Const"]
    assert set(map(graphdef.source_shape, constants)) == {
        *[(), (1,), (1, 1, 1), (4,), (3, 1), (2, 3, 4), (1, 1, 1, 4), (2, 1, 1, 1)]
    }
    assert [6] * 4 in map(graphdef.const_values, constants)


def test_a_reduction_gets_every_set_of_axes(oracle):
    found = variants(oracle, "other_axes", case_of(op("Sum", DATA, c([2]))))
    axes = {
        frozenset(a % 3 for a in graphdef.const_values(n))
        for f in found
        for n in f.graph_def.node
        if n.op == "Const"
    }
    assert len(axes - {frozenset([2])}) == 6


@pytest.mark.parametrize("every", [12, pytest.param(1, marks=pytest.mark.slow)])
def test_the_recorded_rows_are_what_the_recipes_draw(every):
    """If not, record them again: python -m shapesmith.properties.tools.pairs OP..."""
    stale = {
        name
        for name, recorded in rows.rows().items()
        for row in recorded[::every]
        if not (case := rows.slot(name, row.draw).case()) or options_of(case, name) != row.options
    }
    assert stale == set()


def test_the_ops_of_models_have_rows():
    lacking = {name for name in RECIPES if has_pairs(name) and RECIPES[name].weight > 1} - rows.rows().keys()
    assert lacking == set()


@pytest.mark.slow
def test_the_first_layer_of_resnet_is_drawn_however_few_ops_are_declared():
    drawn = (slot.case() for slot in plan(Handshake("one op", "", ["Conv2D"])).slots(0, 200))
    options = (options_of(case, "Conv2D") for case in drawn if case and not case.defect)
    assert any((has.get("padding"), has.get("window/stride")) == ("SAME", "more/to2") for has in options)


@pytest.mark.slow
def test_the_first_fifth_of_a_check_has_every_op_and_every_line():
    slots = EVERYTHING.slots(0, None)

    def kinds(some):
        return {slot.spec.chain[:1] or slot.spec.excerpt.idiom.name for slot in some}

    assert kinds(slots[: len(slots) // 5]) == kinds(slots)


@pytest.mark.slow
def test_a_report_counts_the_pairs_that_were_compared(shapesmith):
    few, every = (shapesmith(f"check --ops Softmax --examples {number}").report for number in (2, 80))
    assert few["pairs_covered"] < every["pairs_covered"] == every["pairs"] == len(rows.feasible("Softmax"))
