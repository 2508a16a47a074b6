"""A finding names the conditions of its fault, and no others."""

import numpy as np
import pytest

from shapesmith.properties.findings.triage import Triage
from shapesmith.properties.graph import editing, graphdef, registry
from shapesmith.properties.graph.features import values_of
from shapesmith.properties.reduction import simplify, slices
from shapesmith.properties.reduction.diagnosis import diagnosis, of_axes, of_shapes
from shapesmith.properties.reduction.diagnosis.conditions import phrases
from shapesmith.properties.reduction.engine import Engine
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.tests.support.diagnosed import (
    Miscounting,
    Refusing,
    conditions_of,
    finding_of,
    one_too_long_if,
)
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.verdicts.corners import corners
from shapesmith.properties.verdicts.jobs import Jobs
from shapesmith.properties.verdicts.judge import Judge

pytestmark = pytest.mark.slow


def has_two_axes(ops, sources):
    return "Sum" in ops and any(source.roles and source.size > 1 for source in sources)


def has_a_square(ops, sources):
    return "Transpose" in ops and any(source.rank == 2 and len({*source.shape}) == 1 for source in sources)


@pytest.mark.parametrize(
    ("term", "is_refused", "irrelevant_kind"),
    [
        (op("Sum", x([2, 3, 4]), c([0, 2])), has_two_axes, "listed-values"),
        (op("Transpose", x([3, 3]), c([1, 0])), has_a_square, "dim of 1"),
    ],
    ids=["two axes", "a square"],
)
def test_a_trait_that_only_goes_along_with_the_cause_is_not_named(oracle, term, is_refused, irrelevant_kind):
    judge = Judge(Refusing(is_refused), oracle)
    bucket = Triage(Jobs(judge), frozenset([term.node.op])).file(judge.trial(case_of(term)))
    assert bucket.finding.verdict == "rejects-valid"
    assert irrelevant_kind not in {trait.kind for trait in bucket.finding.required_traits()}


def ignores_a_stride_across_the_channels(case, node, shape):
    strides = graphdef.attr(node, "strides", [1])
    return (*shape[:-1], shape[-1] * strides[-1])


def reads_input_sizes_as_if_they_were_four(case, node, shape):
    is_short = node.op == "Conv2DBackpropInput" and len(values_of(case, node.input[0])) == 2
    return (*shape[:-1], shape[-1] + 1) if is_short else shape


@pytest.mark.parametrize(
    ("term", "distort", "named"),
    [
        (
            op("MaxPool", x([2, 5, 5, 4]), ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="VALID"),
            ignores_a_stride_across_the_channels,
            "a window across the batch or the channels",
        ),
        (
            op(
                "Conv2DBackpropInput",
                c([3, 3]),
                c([[[[1.0]]]], "float32"),
                x([2, 3, 3, 1]),
                strides=[1, 1, 1, 1],
                padding="VALID",
            ),
            reads_input_sizes_as_if_they_were_four,
            "input_sizes without the batch and the channels",
        ),
    ],
    ids=["a window", "input_sizes"],
)
def test_a_failure_that_requires_odd_arguments_names_them_and_stays_a_corner(oracle, term, distort, named):
    finding = finding_of(oracle, term, distort)
    assert [one.having for one in finding.conditions] == [named]
    assert finding.requires_a_corner()


def repeats_an_index(node, operands):
    rows = operands["indices"].elements().reshape(-1, operands["indices"].shape[-1] or 1).tolist()
    return any(rows.count(row) > 1 for row in rows)


def channels_of(*values):
    return [c([value] * 2, "float32") for value in values]


@pytest.mark.parametrize(
    ("term", "is_triggered", "named"),
    [
        (
            op("MaxPool", x([2, 7, 7, 3]), ksize=[1, 3, 3, 1], strides=[1, 1, 1, 1], padding="VALID"),
            lambda node, _: max(graphdef.attr(node, "ksize", [1])) > max(graphdef.attr(node, "strides", [1])),
            {"window unlike stride"},
        ),
        (
            op("ScatterNd", c([[0], [0]]), x([2]), c([1])),
            lambda node, operands: node.op == "ScatterNd" and repeats_an_index(node, operands),
            {"repeated index"},
        ),
        (
            op("UnsortedSegmentMax", x([3, 2]), c([[0, 0]] * 3), c(1)),
            lambda node, operands: node.op == "UnsortedSegmentMax" and operands["segment_ids"].rank > 1,
            {"rank at least"},
        ),
        (
            op("FusedBatchNormV3", x([2, 3, 3, 3, 2]), *channels_of(1, 0, 0, 1), data_format="NDHWC"),
            lambda node, _: (
                graphdef.attr(node, "data_format") == "NDHWC" and registry.setting(node, "is_training")
            ),
            {"attribute", "setting"},
        ),
        (
            op("LRN", x([1, 1, 1, 2]), depth_radius=0),
            lambda node, operands: (
                node.op == "LRN" and registry.setting(node, "depth_radius") < operands["input"].shape[-1] - 1
            ),
            set(),
        ),
    ],
    ids=["window and stride", "repeated index", "rank of a parameter", "batch norm", "few channels"],
)
def test_a_condition_that_ties_several_arguments_is_named(oracle, term, is_triggered, named):
    finding = finding_of(oracle, term, one_too_long_if(is_triggered))
    assert {trait.kind for trait in finding.required_traits()} == named


def has_two_bugs(case, node, shape):
    shape = list(shape)
    if node.op == "Cumsum" and graphdef.attr(node, "exclusive"):
        shape[0] += 1
    if node.op == "Cumsum" and graphdef.attr(node, "reverse"):
        shape[-1] += 2
    return tuple(shape)


def test_two_bugs_on_one_graph_are_both_named(oracle):
    term = op("Cumsum", x([2, 3]), c(0), exclusive=True, reverse=True)
    finding = finding_of(oracle, term, has_two_bugs)
    assert {one.having for one in finding.conditions} == {"exclusive=True", "reverse=True"}


def test_a_trait_without_which_the_target_refuses_the_graph_is_named(oracle):
    class RefusingTheRest(Miscounting):
        def ask(self, case, feeds=None, *, context=None, pace="full"):
            if any(graphdef.attr(node, "reverse") for node in case.graph_def.node):
                return super().ask(case)
            return Answer("rejected", message="no")

    judge = Judge(RefusingTheRest(oracle, has_two_bugs), oracle)
    failure = judge.trial(case_of(op("Cumsum", x([2, 3]), c(0), reverse=True)))
    finding = Triage(Jobs(judge), frozenset(["Cumsum"])).file(failure).finding
    assert [(one.having, one.workaround) for one in finding.conditions] == [("reverse=True", "")]


def test_a_position_is_named_if_the_target_refuses_every_other(oracle):
    class RefusingTheRest(Miscounting):
        def ask(self, case, feeds=None, *, context=None, pace="full"):
            subtractions = (node for node in case.graph_def.node if node.op == "Sub")
            if all(case.nodes[graphdef.producer(node.input[0])].op == "Const" for node in subtractions):
                return super().ask(case)
            return Answer("rejected", message="no")

    judge = Judge(RefusingTheRest(oracle, one_too_long_if(lambda node, _: node.op == "Sub")), oracle)
    failure = judge.trial(case_of(op("Sub", c([1.0, 2.0], "float32"), x([2]))))
    conditions = diagnosis(Engine(judge, failure), failure, [])
    assert phrases(conditions) == ["a Const as the first operand"]
    assert not any(one.workaround for one in conditions)


def test_an_empty_list_of_axes_is_named(oracle):
    def has_no_axes(node, operands):
        return node.op == "Max" and not operands["reduction_indices"].size

    conditions = conditions_of(oracle, op("Max", x([2, 3]), c([])), one_too_long_if(has_no_axes))
    assert [one.having for one in conditions] == ["an empty list as c2"]


def ignores_the_condition(condition, *branches):
    shape = np.broadcast_shapes(*(branch.shape for branch in branches))
    return shape != np.broadcast_shapes(shape, condition.shape)


def has_the_last_axis(data, axis):
    return axis.values == (data.rank - 1,)


def has_an_unknown_axis(data, axis):
    return data.declared[axis.values[0]] is None


def pads_unevenly(node, operands):
    is_padded = graphdef.attr(node, "padding") == "SAME"
    return is_padded and graphdef.attr(node, "ksize")[1] % 2 == 0


@pytest.mark.parametrize(
    ("term", "is_triggered", "named"),
    [
        (
            op("MaxPool", x([1, 4, 4, 1]), ksize=[1, 2, 2, 1], strides=[1, 1, 1, 1], padding="SAME"),
            pads_unevenly,
            "SAME padding that is larger on one side",
        ),
        (
            op(
                "Conv2DBackpropInput",
                c([1, 4, 4, 1]),
                c([[[[1.0]]] * 3] * 3, "float32"),
                x([1, 4, 4, 1]),
                strides=[1, 1, 1, 1],
                padding="SAME",
            ),
            lambda node, _: graphdef.attr(node, "padding") == "SAME",
            "padding=SAME",
        ),
        (
            op("Tanh", x([2, None], fed=[2, 3])),
            lambda _, operands: None in operands["x"].declared[1:],
            "an unknown dim after the first",
        ),
        (
            op("Sum", x([2, 3, 4]), c([0, 2])),
            lambda node, operands: node.op == "Sum" and operands["reduction_indices"].size > 1,
            "more than one number in c2",
        ),
        (
            op("MatrixSetDiagV3", x([3, 3]), x([2, 3]), c([0, 1])),
            lambda node, operands: node.op == "MatrixSetDiagV3" and len({*operands["k"].values}) > 1,
            "more than one number in c3",
        ),
        (
            op("Neg", x([2])),
            lambda node, _: node.op == "Neg" and graphdef.attr(node, "T") == "float32",
            "float data",
        ),
        (
            op("SelectV2", x([3, 2], "bool"), x([2]), x([2])),
            lambda node, operands: node.op == "SelectV2" and ignores_the_condition(*operands.values()),
            "a shape in x1 to which the other operands are broadcast",
        ),
        (
            op("SpaceToBatchND", x([1, 5, 2]), c([2]), c([[0, 1]])),
            lambda node, operands: node.op == "SpaceToBatchND" and any(operands["paddings"].values),
            "a number other than 0 in c3",
        ),
        (
            op("Roll", x([3]), c(5), c(0)),
            lambda node, operands: "shift" in operands and max(operands["shift"].values) > 3,
            "c2 above the length of the data",
        ),
        (
            op("Cumsum", x([2, 3, 4]), c(2)),
            lambda node, operands: node.op == "Cumsum" and has_the_last_axis(*operands.values()),
            "the last axis as axis",
        ),
        (
            op("Cumsum", x([2, None, 4], fed=[2, 3, 4]), c(1)),
            lambda node, operands: node.op == "Cumsum" and has_an_unknown_axis(*operands.values()),
            "an unknown dim along axis",
        ),
        (
            op("MaxPool", x([1, 2, 2, 1]), ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="VALID"),
            lambda node, operands: [*operands["input"].shape[1:3]] == graphdef.attr(node, "ksize")[1:3],
            "a window as large as the image",
        ),
    ],
    ids=[
        "uneven padding",
        "transposed padding",
        "inner dim",
        "two axes",
        "a band",
        "floats",
        "select",
        "blocks",
        "count",
        "last axis",
        "unknown axis",
        "whole window",
    ],
)
def test_the_one_condition_of_a_fault_is_named_with_a_workaround(oracle, term, is_triggered, named):
    conditions = conditions_of(oracle, term, one_too_long_if(is_triggered))
    assert [(one.having, bool(one.workaround)) for one in conditions] == [(named, True)]


def test_an_unused_output_is_named(oracle):
    def drops_the_second(case, node, shape):
        is_dropped = node.op == "Split" and f"{node.name}:1" not in case.outputs
        return (shape[0] + 1, *shape[1:]) if is_dropped else shape

    conditions = conditions_of(oracle, op("Split", c(0), x([4]), num_split=2), drops_the_second)
    assert [one.having for one in conditions] == ["an unused output"]


def test_two_conditions_are_named_although_each_takes_a_spelling_with_it(oracle):
    def has_a_half_const(ops, sources):
        return any(source.is_const and source.dtype == "float16" for source in sources)

    constant = c([1.0, 2.0], "float32")
    case = simplify.with_dtype(case_of(op("Mul", x([2]), constant)), "float32", "float16", of_indices=False)
    judge = Judge(Refusing(has_a_half_const), oracle)
    failure = judge.trial(case)
    conditions = diagnosis(Engine(judge, failure), failure, [])
    assert [one.having for one in conditions] == ["a Const as an operand", "data of float16"]


def test_operands_that_an_op_does_not_broadcast_have_no_traits_of_broadcasting():
    suppression = op("NonMaxSuppressionV2", x([1, 4]), x([1]), c(2), c(0.5, "float32"))
    kinds = [
        {trait.kind for trait in of_shapes.traits(case_of(term))}
        for term in (suppression, op("Mul", x([1, 4]), x([1])))
    ]
    assert ["different ranks" in each for each in kinds] == [False, True]


def test_two_changes_that_both_make_the_result_known_are_one_condition(oracle):
    def takes_unknown_for_zero(case, node, shape):
        return tuple(size or 0 for size in shape) if node.op == "Mul" else shape

    conditions = conditions_of(oracle, op("Mul", x([None]), c([3.0], "float32")), takes_unknown_for_zero)
    assert [one.having for one in conditions] == ["an unknown dim in its result"]


def test_a_result_that_is_padded_to_its_limit_is_put_down_to_the_missing_results(oracle):
    def pads(case, node, shape):
        limit = editing.sources_of(case, node).get("max_output_size")
        return limit.values if limit else shape

    conditions = conditions_of(
        oracle, op("NonMaxSuppressionV2", x([1, 4]), x([1]), c(5), c(0.5, "float32")), pads
    )
    assert "fewer results than c3" in [one.having for one in conditions]


def test_the_elements_that_a_scatter_leaves_unwritten_are_named(oracle):
    def leaves_a_row(node, operands):
        is_scatter = node.op == "TensorScatterAdd"
        return is_scatter and len({*operands["indices"].values}) < operands["tensor"].shape[0]

    term = op("TensorScatterAdd", x([4, 3]), c([[0], [2]]), x([2, 3]))
    conditions = conditions_of(oracle, term, one_too_long_if(leaves_a_row))
    assert [one.having for one in conditions] == ["elements that no index refers to"]


def test_a_squeeze_is_shown_with_explicit_axes_if_it_fails_with_them_too(oracle):
    def keeps_unknown_dims(case, node, shape):
        source = editing.sources_of(case, node).get("input") if node.op == "Squeeze" else None
        return source.declared if source and None in (source.declared or ()) else shape

    finding = finding_of(oracle, op("Squeeze", x([None], fed=[2])), keeps_unknown_dims)
    example = finding.example_trial()
    assert finding.trial().truth.static[example.tensor].shape is None
    assert not corners(example)
    assert example.truth.static[example.tensor].shape is not None


def test_an_inner_axis_is_named_in_one_phrase(oracle):
    def is_inner(node, operands):
        return node.op == "Cumsum" and 0 < operands["axis"].values[0] < operands["x"].rank - 1

    conditions = conditions_of(oracle, op("Cumsum", x([2, 3, 4]), c(1)), one_too_long_if(is_inner))
    assert phrases(conditions) == ["an axis other than the first or the last as axis"]


def test_crops_that_do_not_undo_the_paddings_are_named(oracle):
    def forgets_both(case, node, shape):
        margins = {source.values for source in editing.sources(case) if source.roles & {"paddings", "crops"}}
        return (*shape, 1) if node.op == "BatchToSpaceND" and len(margins) > 1 else shape

    blocks = op("SpaceToBatchND", x([1, 5, 2]), c([2]), c([[0, 1]]))
    conditions = conditions_of(oracle, op("BatchToSpaceND", blocks, c([2]), c([[0, 0]])), forgets_both)
    assert phrases(conditions) == ["crops that differ from the paddings"]


def test_a_slice_that_is_right_only_because_it_begins_at_0_shows_no_condition(oracle):
    def is_wrong(node, operands):
        return node.op == "StridedSlice" and (operands["input"].rank > 1 or any(operands["begin"].values))

    term = op("StridedSlice", x([3, 4]), c([0, 0]), c([2, 2]), c([1, 1]))
    conditions = conditions_of(oracle, term, one_too_long_if(is_wrong))
    assert "a rank of at least 2" not in phrases(conditions)


@pytest.mark.parametrize(
    "term",
    [op("Squeeze", x([1])), op("StridedSlice", x([3]), c([0]), c([2**31 - 1]), c([1]))],
    ids=["an absent list of axes", "the largest bound"],
)
def test_a_graph_at_the_edge_of_what_can_be_written_has_variants(oracle, term):
    failure = Judge(Refusing(lambda ops, sources: True), oracle).trial(case_of(term))
    assert [*slices.less_trivial(failure.case), *of_axes.variants(failure)]


def test_an_axis_that_two_ops_have_in_common_is_named(oracle):
    def fuses_the_pair(case, node, shape):
        axes = {source.values for source in editing.sources(case) if source.roles & {"axis", "dim"}}
        return (*shape, 1) if node.op == "GatherV2" and len(axes) == 1 else shape

    term = op("GatherV2", op("ExpandDims", x([5]), c(1)), c([0]), c(1))
    assert phrases(conditions_of(oracle, term, fuses_the_pair)) == ["the same axis in two ops"]


def test_a_slice_that_passes_only_if_it_takes_everything_shows_no_condition(oracle):
    def is_wrong_unless_idle(case, node, shape):
        data = editing.sources_of(case, node).get("input")
        is_wrong = graphdef.attr(node, "ellipsis_mask") and shape != data.shape
        return (*shape, 1) if is_wrong else shape

    term = op("StridedSlice", x([3, 4]), c([0, 0]), c([0, 0]), c([1, 1]), ellipsis_mask=1, new_axis_mask=2)
    assert phrases(conditions_of(oracle, term, is_wrong_unless_idle)) == ["ellipsis_mask=1"]
