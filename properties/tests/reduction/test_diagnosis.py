"""A finding names the conditions of its fault and no others, and its workarounds do work."""

from collections import defaultdict
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.findings.groups import corners_of
from shapesmith.properties.findings.triage import Triage
from shapesmith.properties.graph import editing, graphdef, registry
from shapesmith.properties.graph.features import values_of
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.reduction import simplify
from shapesmith.properties.reduction.diagnosis import diagnosis, of_numbers, of_shapes
from shapesmith.properties.reduction.engine import Engine
from shapesmith.properties.targets.protocol import Answer, Handshake
from shapesmith.properties.targets.target import Target
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.verdicts.jobs import Jobs
from shapesmith.properties.verdicts.judge import Judge

pytestmark = pytest.mark.slow

FAULTY = "shapesmith.properties.tests.faulty"
# For each kind of planted condition, the kinds of trait that state it.
STATED_BY = {
    "rank": {"rank at least", "rank at most", "scalar"},
    "unit_dim": {"dim of 1"},
    "zero_constant": {"only zeros"},
    "negative_constant": {"negative", "negative-axis", "negative numbers"},
    "position": {"position"},
    "index_type": {"int32-index", "int64-index"},
    "fed_sign": {"negative numbers", "positive numbers"},
    "fed_size": {"large numbers", "small numbers"},
    "attribute": {"attribute", "setting"},
}
OF_A_CONST = {"zero_constant", "negative_constant", "position"}


def names_exactly(finding, conditions):
    """True if the finding's required traits state each of the planted conditions, and nothing else."""
    named = {trait.kind for trait in finding.required_traits()}
    if OF_A_CONST.intersection(conditions):
        named.discard("constant-data")
    stating = [STATED_BY[kind] for kind in conditions]
    return all(named & kinds for kinds in stating) and named <= set().union(*stating)


def test_findings_name_the_conditions_of_twenty_faults(shapesmith, monkeypatch):
    from shapesmith.properties.tests.faulty.conditional import Conditional, Refusal, Refused
    from shapesmith.properties.tests.faulty.in_handlers import FAULTS

    monkeypatch.setenv("CONDITIONAL_FAULTS", f"{FAULTY}.in_handlers")
    ops = ",".join(sorted({op for fault in FAULTS.values() for op in fault.ops}))
    outcome = shapesmith(f"check py:{FAULTY}.conditional:answer --ops {ops} --workers 1")
    first, groups = {}, defaultdict(set)
    for listing in outcome.report["findings"]:
        finding = Finding.read(outcome.out / listing["path"])
        shown = finding.example_trial()
        run = Conditional(
            shown.case, {name: x.numpy() for name, x in shown.truth.numbers.feeds.items()}, FAULTS
        )
        with suppress(Refusal, Refused):
            run.run()
        groups[listing["group"]] |= run.triggered
        first = dict.fromkeys(run.triggered, finding) | first
    assert sum(names_exactly(finding, FAULTS[name].conditions) for name, finding in first.items()) >= 18
    assert len(groups) <= 24
    assert {len(faults) for faults in groups.values()} == {1}
    assert first["pieces_joined_backwards"].conditions[0].workaround.startswith("with the axis counted")


class Refusing:
    """A target that refuses the graphs whose ops and sources satisfy a predicate."""

    spec, requests, handshake = "refusing", 0, Handshake("refusing", "1")

    def __init__(self, is_refused):
        self._is_refused = is_refused

    def restart(self, *, cold=False):
        pass

    def ask(self, case, feeds=None, *, context=None, pace="full"):
        if self._is_refused(case.ops, editing.sources(case)):
            return Answer("rejected", message="no")
        return Answer("tensors", dict.fromkeys(case.outputs, Tensor(None)))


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


class Miscounting(Refusing):
    """A target that gives TensorFlow's shape for each output, after `distort` has changed that shape."""

    def __init__(self, oracle, distort):
        self._oracle, self._distort = oracle, distort

    def ask(self, case, feeds=None, *, context=None, pace="full"):
        static = self._oracle.examine(case, {}).static
        tensors = {}
        for name in static.keys() & case.outputs:
            node = case.nodes[graphdef.producer(name)]
            tensors[name] = Tensor(self._distort(case, node, static[name].shape))
        return Answer("tensors", tensors)


def finding_of(oracle, term, distort):
    judge = Judge(Miscounting(oracle, distort), oracle)
    return Triage(Jobs(judge), frozenset([term.node.op])).file(judge.trial(case_of(term))).finding


def conditions_of(oracle, term, distort):
    """Return the conditions that diagnosis finds on this very graph, which is not reduced first."""
    judge = Judge(Miscounting(oracle, distort), oracle)
    failure = judge.trial(case_of(term))
    return diagnosis(Engine(judge, failure), failure, [])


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


def one_too_long_if(is_triggered):
    def spoil(case, node, shape):
        operands = editing.sources_of(case, node)
        return (shape[0] + 1, *shape[1:]) if shape and operands and is_triggered(node, operands) else shape

    return spoil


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


def test_a_long_const_keeps_the_traits_of_its_numbers():
    short, long = (
        case_of(op("AddV2", x([size]), c([-2.0, 3.0] * (size // 2), "float32"))) for size in (4, 400)
    )
    assert {*of_numbers.traits(long)} == {*of_numbers.traits(short)} != set()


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


def test_the_numbers_of_a_compact_const_can_be_made_distinct():
    constant = c([1.0, 1.0], "float32")
    del constant.node.attr["value"].tensor.float_val[1:]
    case = of_numbers.with_distinct_constants(case_of(op("AddV2", x([2]), constant)))
    assert len({*values_of(case, case.graph_def.node[-1].input[1])}) == 2


def test_a_variant_with_the_right_shape_and_wrong_numbers_is_no_workaround(oracle):
    with Target("py:shapesmith.properties.tests.fake_targets.numpy_importer:broadcasts_wrongly") as target:
        judge = Judge(target, oracle)
        failure = judge.trial(case_of(op("Sub", x([2, 1]), c([1.5, 1.5], "float32"))))
        conditions = diagnosis(Engine(judge, failure), failure, [])
    assert failure.verdict == "wrong"
    assert [one.having for one in conditions] == ["operands of different shapes"]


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
    assert [(one.having, one.workaround) for one in conditions] == [("a Const as the first operand", "")]


def test_an_empty_list_of_axes_is_named(oracle):
    def has_no_axes(node, operands):
        return node.op == "Max" and not operands["reduction_indices"].size

    conditions = conditions_of(oracle, op("Max", x([2, 3]), c([])), one_too_long_if(has_no_axes))
    assert [one.having for one in conditions] == ["an empty list as c2"]


def ignores_the_condition(condition, *branches):
    shape = np.broadcast_shapes(*(branch.shape for branch in branches))
    return shape != np.broadcast_shapes(shape, condition.shape)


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


def test_the_workaround_for_a_negative_axis_names_the_same_axis(oracle):
    def is_negative(node, operands):
        return node.op == "Sum" and min(operands["reduction_indices"].values) < 0

    (found,) = conditions_of(oracle, op("Sum", x([2, 3, 4, 5]), c(-1)), one_too_long_if(is_negative))
    assert found.workaround == "with the axis counted from the front (c2=3)"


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


def test_operands_can_be_given_one_range():
    case = case_of(op("Maximum", c([-2.0, 1.0, 3.0], "float32"), c([0.5, 1.0, 6.0], "float32")))
    (evened,) = of_numbers.with_one_range(SimpleNamespace(case=case))
    assert [source.values for source in editing.sources(evened)] == [(-2, 1, 6), (-2, 1, 6)]
    assert of_numbers.DIFFERENT_RANGES in {*of_numbers.traits(case)} - {*of_numbers.traits(evened)}


def test_a_failure_that_needs_an_infinite_const_is_a_corner(oracle):
    def divides_by_infinity(node, operands):
        return "y" in operands and np.isinf(operands["y"].values or ()).any()

    term = op("RealDiv", x([2]), c([np.inf], "float32"))
    finding = finding_of(oracle, term, one_too_long_if(divides_by_infinity))
    assert [corner.split(" in ")[0] for corner in corners_of(finding, finding.example_trial())] == [
        "an infinity"
    ]


def test_a_workaround_tells_apart_the_parameters_that_shared_a_const(oracle):
    def has_both_masks(node, operands):
        return graphdef.attr(node, "ellipsis_mask") and graphdef.attr(node, "new_axis_mask")

    zeros = c([0, 0, 0])
    term = op("StridedSlice", x([3, 2]), zeros, zeros, c([1, 1, 1]), ellipsis_mask=1, new_axis_mask=6)
    workarounds = [one.workaround for one in conditions_of(oracle, term, one_too_long_if(has_both_masks))]
    assert [("begin=" in one, "end=" in one) for one in workarounds] == [(True, True)] * 2
