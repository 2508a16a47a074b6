"""Mutations of a valid graph, and the graphs that cover every pair of an op's options."""

import random
from contextlib import suppress

import numpy as np
import pytest

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.classes import options_of
from shapesmith.properties.graph.features import values_of
from shapesmith.properties.graph.graphdef import data_inputs
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.running.plan import plan
from shapesmith.properties.strategies import option_pairs
from shapesmith.properties.strategies.choices import Unfit
from shapesmith.properties.strategies.mutations import MUTATIONS, NoSuchVariant, Variant, mutated
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.targets.protocol import Handshake
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.tools.pairs import has_pairs

EVERYTHING = plan(Handshake("everything", ""))
DATA = x([2, 3, 4])
SWISH = op("Mul", DATA, op("Sigmoid", DATA))
MOVED = op("Transpose", op("AddV2", op("Mul", SWISH, c(6, "float32")), c(6, "float32")), c([0, 2, 1]))
START = case_of(op("Mean", MOVED, c([1])))
SLICED = case_of(op("StridedSlice", x([4, 5]), c([1, 0]), c([3, 0]), c([1, -1]), end_mask=2))
# These mutations need other ops than START has.
STARTS = dict.fromkeys(["limit_of_its_type", "on_strings", "on_complex_numbers", "other_rank"], SLICED)
STARTS["rejoined"] = case_of(op("Split", c(1), DATA, num_split=3))
STARTS["computed_scalar"] = case_of(op("ExpandDims", x([]), c(0)))


def variants(oracle, mutation, start=START, most=25):
    """Return the cases that the first `most` variants of `mutation` make of `start`."""
    tensors, found = oracle.examine(start).executed(), []
    for number in range(most):
        with suppress(Unfit, NoSuchVariant):
            below = random.Random(number).randrange
            found.append(mutated(start, tensors, below, EVERYTHING.scope, (Variant(mutation, number),)))
    return found


@pytest.mark.parametrize("mutation", MUTATIONS)
def test_each_mutation_leads_to_another_valid_graph(oracle, mutation):
    found = variants(oracle, mutation, start := STARTS.get(mutation, START), most=6)
    assert start.identity not in {case.identity for case in found}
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


def compared_results(oracle, case):
    """Return TensorFlow's results for the outputs whose numbers a target must match."""
    numbers = oracle.submit([Question(case, {}, numbers="thorough")]).result()[0].numbers
    return [numbers.results[name].numpy() for name in numbers.tolerances] if numbers else []


def test_strings_and_complex_numbers_are_judged_through_numbers_that_differ(oracle):
    for mutation, count in (("on_strings", 3), ("on_complex_numbers", 2)):
        results = [
            compared_results(oracle, case) for case in variants(oracle, mutation, SLICED) if len(case.ops) > 1
        ]
        assert {len(some) for some in results} == {count}
        assert all(len(np.unique(some)) > 1 for some in results)


def test_a_bound_at_the_limit_of_its_type_takes_the_place_of_a_mask(oracle):
    (wide,) = variants(oracle, "wider_index", SLICED)
    ends = {
        (tuple(values_of(case, node.input[2])), graphdef.attr(node, "end_mask"))
        for case in variants(oracle, "limit_of_its_type", wide)
        for node in [case.graph_def.node[-1]]
    }
    assert ((2**63 - 1, -(2**63)), 0) in ends


def test_no_mutation_puts_other_numbers_into_the_computation_of_a_size(oracle):
    filled = case_of(op("Fill", op("Maximum", op("Shape", x([2, 3])), c(1)), c(1, "float32")))
    assert variants(oracle, "limit_of_its_type", filled) == []
    (maximum,) = (node for node in filled.graph_def.node if node.op == "Maximum")
    assert all(maximum in case.graph_def.node for case in variants(oracle, "foldable_data", filled))


def test_a_constant_that_is_also_a_size_keeps_its_number(oracle):
    shared = c([2])
    found = variants(
        oracle,
        "limit_of_its_type",
        case_of(op("Tile", op("StridedSlice", x([4]), c([0]), shared, c([1])), shared)),
    )
    assert {tuple(values_of(case, case.graph_def.node[-1].input[1])) for case in found} == {(2,)}


def test_a_bound_at_its_limit_is_not_moved_beyond_it(oracle):
    start = case_of(op("StridedSlice", x([4]), c([0]), c([2**31 - 1]), c([1])))
    assert len(variants(oracle, "other_number", start)) == 5


def test_foldable_data_come_from_a_shape_and_from_no_number_that_is_fed(oracle):
    found = variants(oracle, "foldable_data", case_of(op("Asin", x([2, 3]))))
    takers = {
        node.op for case in found for node in case.graph_def.node if case.inputs.keys() & {*data_inputs(node)}
    }
    assert takers == {"Size", "Shape"}
    assert [[result.shape for result in compared_results(oracle, case)] for case in found] == [[(2, 3)]] * 2


def test_a_nested_graph_has_no_op_outside_its_body_and_is_judged(oracle):
    found = variants(oracle, "nested", case_of(op("Tanh", x([2, 3]))))
    assert len(found) == 6
    for case in found:
        assert "Tanh" in case.ops
        assert "Enter" in case.ops or "Tanh" not in {node.op for node in case.graph_def.node}
        assert len(compared_results(oracle, case)) == 1


def test_a_size_changes_in_the_weights_too_and_a_rank_both_ways(oracle):
    dense = case_of(op("MatMul", x([2, 3]), c(np.ones((3, 4)), "float32")))

    def shapes(mutation, start):
        valid = (case for case in variants(oracle, mutation, start) if oracle.examine(case).status == "valid")
        return {feed.shape for case in valid for feed in case.feeds.values()}

    assert shapes("unit_dim", dense) == {(1, 3), (2, 1)}
    assert shapes("other_rank", case_of(op("Tanh", x([5])))) == {(), (1, 5), (2, 5), (5, 3)}


def test_a_constant_restores_the_channels_that_a_layer_consumes(oracle):
    found = variants(
        oracle, "restoring_constant", case_of(op("MatMul", x([2, 3]), c(np.ones((3, 4)), "float32")))
    )
    assert {feed.shape for case in found for feed in case.feeds.values()} == {(2, 1)}
    assert [[result.shape for result in compared_results(oracle, case)] for case in found] == [[(2, 4)]] * 4


@pytest.mark.parametrize("every", [12, pytest.param(1, marks=pytest.mark.slow)])
def test_the_recorded_rows_are_what_the_recipes_draw(every):
    """If this fails, record the rows again: python -m shapesmith.properties.tools.pairs OP..."""
    stale = {
        name
        for name, recorded in option_pairs.rows().items()
        for row in recorded[::every]
        if not (case := option_pairs.slot(name, row.draw).case()) or options_of(case, name) != row.options
    }
    assert stale == set()


def test_the_ops_of_models_have_rows():
    lacking = {
        name for name in RECIPES if has_pairs(name) and RECIPES[name].weight > 1
    } - option_pairs.rows().keys()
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
        return {
            slot.spec.chain[:1] or slot.spec.excerpt.idiom.name for slot in some if not slot.spec.adjacent
        }

    assert kinds(slots[: len(slots) // 5]) == kinds(slots)


@pytest.mark.slow
def test_a_report_counts_the_pairs_that_were_compared(shapesmith):
    few, every = (shapesmith(f"check --ops Softmax --examples {number}").report for number in (2, 80))
    assert few["pairs_covered"] < every["pairs_covered"]
    assert every["pairs_covered"] == every["pairs"]
    assert every["pairs"] == len(option_pairs.feasible("Softmax"))
