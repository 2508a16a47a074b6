"""A finding is ordinary if a front end writes its graph, and its text names the cause and who reported it."""

from dataclasses import replace
from importlib.resources import files

import numpy as np
import pytest
from google.protobuf import text_format
from markdown_it import MarkdownIt

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import GraphDef
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.reduction import remove_nodes
from shapesmith.properties.reduction.diagnosis.conditions import condition
from shapesmith.properties.reduction.diagnosis.experiments import all_traits
from shapesmith.properties.reduction.engine import Engine
from shapesmith.properties.reduction.readable import make_readable
from shapesmith.properties.reports import answers, markdown, sentences
from shapesmith.properties.reports.folder import texts
from shapesmith.properties.running import recorded
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.targets.target import Target
from shapesmith.properties.tests.support.reported import finding, guess
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.verdicts.corners import corners
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.trial import Trial

IMAGE, PLAIN = x([1, 4, 4, 2]), {"strides": [1, 1, 1, 1], "padding": "VALID"}
REFUSAL = Answer("rejected", message="no such *thing* as [1, 2]")


def weights(*shape):
    return c(np.ones(shape), "float32")


def batch_norm(**attrs):
    return op("FusedBatchNormV3", IMAGE, *(weights(2) for _ in range(4)), **attrs)


def dilated(**attrs):
    blocks = op("SpaceToBatchND", IMAGE, c([2, 2]), c([[0, 0], [0, 0]]))
    inner = op("Conv2D", blocks, weights(1, 1, 2, 2), **PLAIN | attrs)
    return case_of(op("BatchToSpaceND", inner, c([2, 2]), c([[0, 0], [0, 0]])))


def with_extra_output(case, name):
    """Return the case with the result of its only node of the op `name` as a further output."""
    (node,) = (node for node in case.graph_def.node if node.op == name)
    return replace(case, outputs=(f"{node.name}:0", *case.outputs))


def sliced(data, begin, end, stride, **masks):
    return op("StridedSlice", data, c([begin]), c([end]), c([stride]), **masks)


def refused(oracle, graph, answer=REFUSAL):
    """Return the trial in which a target gives `answer` on a valid graph, which is a case or a term."""
    case = graph if hasattr(graph, "graph_def") else case_of(graph)
    trial = Trial(case, oracle.examine(case, {}), answer)
    assert trial.truth.status == "valid"
    return trial


# Each corner, with a graph that has it and its ordinary neighbour.
NEIGHBOURS = {
    "batch_mean": (batch_norm(is_training=False).at(1), op("TopKV2", x([2, 3]), c(2)).at(1, "int32")),
    "named twice": [op("Squeeze", x([2, 1]), squeeze_dims=axes) for axes in ([1, -1], [1])],
    "unknown rank": [
        op("BiasAdd", x(shape, fed=[1, 2, 3, 3]), weights(2), data_format="NCHW")
        for shape in (None, [None, 2, 3, 3])
    ],
    "number of channels": [
        op("Conv2D", x(shape), weights(1, 1, 2, 2), **PLAIN)
        for shape in ([1, 2, 2, None], [None, None, None, 2])
    ],
    "inside of a dilated": (with_extra_output(dilated(), "Conv2D"), dilated()),
    "a stride and a dilation": (dilated(strides=[1, 2, 2, 1]), dilated()),
    "filter taken from an input": [
        op("Conv2D", IMAGE, w, **PLAIN) for w in (x([1, 1, 2, 2]), weights(1, 1, 2, 2))
    ],
    "data of int64": (op("Relu6", x([2], "int64")), op("Maximum", x([2], "int64"), x([2], "int64"))),
    "data of complex64": (op("Neg", x([2], "complex64")), op("ComplexAbs", x([2], "complex64"))),
    "control input": (op("Relu", IMAGE).after(IMAGE), op("Identity", IMAGE).after(IMAGE)),
    "no input": [op("MatMul", a, weights(2, 2), transpose_b=True) for a in (weights(2, 2), x([2, 2]))],
    "as Python writes": [sliced(x([3, 2]), 1, end, 1, shrink_axis_mask=1) for end in (0, 2)],
    "beyond its dim": (sliced(x([3]), 2, -9, -1), sliced(x([3]), 0, 0, -1, begin_mask=1, end_mask=1)),
    "an empty list": [op("Mean", x([2, 3]), c(axes)) for axes in ([], [1])],
    "no product": [op("Einsum", x([2, 2]), x([2, 2]), equation=e) for e in ("ii,jk->k", "ij,jk->ik")],
    "window of one": [op("AvgPool", IMAGE, ksize=[1, n, n, 1], **PLAIN) for n in (1, 2)],
    "sum of one": [op("AddN", *[x([2]) for _ in range(n)]) for n in (1, 2)],
    "no scalar": [op("ClipByValue", x([2]), c(0, "float32"), weights(*shape)) for shape in ([2], [])],
    "higher rank": [op("AddV2", x([2, 3]), weights(*shape)) for shape in ([1, 1, 3], [3])],
    "without elements": [op("SegmentMax", x([2]), c(ids)) for ids in ([1, 1], [0, 1])],
    "both layouts": [
        op("BiasAdd", op("Conv2D", IMAGE, weights(1, 1, 2, 4), **PLAIN), weights(4), data_format=layout)
        for layout in ("NCHW", "NHWC")
    ],
    "once more": (dilated(padding="SAME"), dilated()),
    "single numbers": [op("Relu", x(shape)) for shape in ([1, 1], [1, 2])],
    "BiasAddV1": [op(name, IMAGE, weights(2)) for name in ("BiasAddV1", "BiasAdd")],
    "one class": [op("OneHot", x([2], "int32"), c(n), weights(), c(0, "float32")) for n in (1, 3)],
    "backprop": [op("SoftmaxCrossEntropyWithLogits", x([2, 3]), x([2, 3])).at(port) for port in (1, 0)],
    "without its start": (
        op(
            "BatchToSpaceND",
            op("Conv2D", x([4, 2, 2, 2]), weights(1, 1, 2, 2), **PLAIN),
            c([2, 2]),
            c([[0, 0]] * 2),
        ),
        dilated(),
    ),
    "without its end": (
        op("Conv2D", op("SpaceToBatchND", IMAGE, c([2, 2]), c([[0, 0]] * 2)), weights(1, 1, 2, 2), **PLAIN),
        dilated(),
    ),
    "no public function": (op("Reverse", x([2]), c([True], "bool")), op("ReverseV2", x([2]), c([0]))),
    "do not broadcast": [op("Equal", x([2]), x([n]), incompatible_shape_error=False) for n in (3, 1)],
}


@pytest.mark.slow
@pytest.mark.parametrize("corner", NEIGHBOURS)
def test_a_corner_is_named_and_its_neighbour_is_ordinary(oracle, corner):
    odd, usual = (corners(refused(oracle, graph)) for graph in NEIGHBOURS[corner])
    assert corner in " ".join(odd)
    assert usual == frozenset()


@pytest.mark.slow
@pytest.mark.parametrize(
    "term",
    [
        op("AvgPool", IMAGE, ksize=[1, 1, 1, 1], **PLAIN),
        op("MirrorPad", x([1, 1]), c([[0, 0], [0, 0]]), mode="REFLECT"),
        op("ClipByValue", IMAGE, weights(), weights()),
        op("ResizeBilinear", IMAGE, c([1, 1])),
        op("SpaceToBatchND", x([1, 1, 1]), c([1]), c([[0, 1]])),
        op("BatchToSpaceND", IMAGE, c([1, 1]), c([[0, 0], [0, 0]])),
        sliced(op("Shape", IMAGE), 1, 0, 1, shrink_axis_mask=1),
    ],
    ids=lambda term: term.node.op,
)
def test_a_failure_that_does_not_need_its_corner_is_shown_without_it(oracle, term):
    with Target("py:shapesmith.properties.tests.fake_targets.simple:rejects_all") as target:
        judge = Judge(target, oracle)
        smallest = judge.trial(case_of(term))
        assert corners(smallest)
        assert not corners(make_readable(Engine(judge, smallest, float("inf"))))


RELU = op("Relu", x([2]))
SUBJECTS = {
    "Mul after Relu and Neg with a second consumer of Relu": op("Mul", RELU, op("Neg", RELU)),
    "Neg after Relu with the result of Relu also as an output": with_extra_output(
        case_of(op("Neg", RELU)), "Relu"
    ),
    "Mean": op("Mean", x([2, 3], "int32"), c([1]), keep_dims=True),
}


@pytest.mark.slow
@pytest.mark.parametrize("subject", SUBJECTS)
def test_the_headline_names_the_wiring_but_no_trait_that_was_not_shown_to_be_required(oracle, subject):
    headline = sentences.headline(finding(refused(oracle, SUBJECTS[subject])))
    assert headline == f'mytool refuses a valid {subject}: "{REFUSAL.message}".'


@pytest.mark.parametrize(
    ("message", "blamed"),
    [("Invalid operator: Shape", "Shape"), ("Shape mismatch", "Neg"), ("no Neg after a Shape", "Neg")],
)
def test_a_refusal_is_blamed_on_the_one_op_that_it_names(oracle, message, blamed):
    assert (
        refused(oracle, op("Neg", op("Shape", IMAGE).at(0, "int32")), REFUSAL.but(message=message)).op
        == blamed
    )


def test_an_op_that_the_message_blames_stands_before_the_output(oracle):
    trial = refused(oracle, op("Relu", op("Tanh", x([2]))), REFUSAL.but(message="cannot convert Tanh"))
    assert sentences.subject(trial, []) == "Tanh before Relu"


def test_the_headline_of_a_crash_has_its_file_and_line(oracle):
    crash = Answer("crash", message="killed by SIGABRT", file="pool.cpp", line=41)
    headline = sentences.headline(finding(refused(oracle, RELU, crash)))
    assert headline == "mytool crashes on Relu, at pool.cpp:41: killed by SIGABRT."


def test_a_shape_from_a_further_execution_is_given_with_its_feeds(oracle):
    case, claim = case_of(op("Relu", x([None], fed=[3]))), Tensor((3,))
    answer = Answer("tensors", {case.outputs[0]: claim})
    headline = sentences.headline(finding(Trial(case, oracle.examine(case, answer.tensors), answer)))
    assert headline == "mytool gives [3] for Relu, fed x1 of shape [6], where TensorFlow gives [6]."


@pytest.mark.slow
def test_a_loop_is_described_by_what_it_does(oracle):
    graph_def = text_format.Parse(
        files("shapesmith.fixtures").joinpath("missed/loop_until_grown.pbtxt").read_text(), GraphDef()
    )
    trial = refused(oracle, Case(graph_def, {}, ("out:0",)))
    assert "with a variable that changes its shape and " in sentences.subject(trial, [])


@pytest.mark.slow
def test_a_private_headline_gives_away_no_learned_attribute(oracle):
    trial = refused(oracle, op("FakeQuantWithMinMaxArgs", x([2]), max=4.25))
    found = finding(trial).but(cures=[["FakeQuantWithMinMaxArgs max"]])
    headlines = [sentences.headline(found.but(private=private)) for private in (False, True)]
    assert ["4.25" in headline for headline in headlines] == [True, False]


@pytest.mark.slow
def test_the_workarounds_of_an_earlier_release_become_conditions(oracle):
    found = finding(refused(oracle, op("Mul", x([2]), weights(2))))
    assert "Mul with a Const as an operand:" in sentences.headline(found.but(cures=[["constant-data"]]))


@pytest.mark.parametrize("message", ["no such *thing* as [1, 2]", 'a "b", <i>c</i>" `d` @e #1'])
def test_a_message_is_one_piece_of_code(message):
    (line,) = MarkdownIt().parseInline(markdown.prose(f'it (the converter) refuses Abs: "{message}".'))
    assert [part.content for part in line.children] == ["it (the converter) refuses Abs: ", message, "."]


@pytest.mark.parametrize(
    ("answer", "heading"),
    [
        (REFUSAL, "The importer says"),
        (REFUSAL.but(by="the converter"), "The converter says"),
        (REFUSAL.but(by="the converter", run_by="ONNX Runtime", ran=True), "ONNX Runtime says"),
        (REFUSAL.but(is_quoted=False), "What was seen of the importer"),
        (Answer("crash", message="killed by SIGSEGV"), "What was seen of the importer"),
    ],
)
def test_only_the_importers_own_words_are_quoted_as_its_message(answer, heading):
    assert answers.messages(replace(guess(), answer=answer)) == {heading: answer.message}


@pytest.mark.slow
def test_an_issue_names_the_reporting_component_and_the_options():
    trial = replace(guess(), answer=Answer("tensors", {"y:0": Tensor((2, 3))}, by="the checker"))
    text = texts(finding(trial).but(options={"opset": "18"}))["issue.md"]
    assert text.startswith("# mytool (seen in the checker) gives")
    assert "`7.7` with `opset=18`" in text


@pytest.mark.slow
@pytest.mark.parametrize("answer", [REFUSAL, REFUSAL.but(ran=True, tensors={"x1:0": Tensor((2,))})])
def test_a_refused_const_is_not_blamed_on_the_placeholder(oracle, answer):
    case = case_of(op("Mul", x([2]), weights(2)))
    trial = refused(oracle, replace(case, outputs=("c2:0", "x1:0")).pruned(), answer)
    assert (trial.op, trial.tensor) == ("Const", "c2:0")
    assert [alone.outputs for alone in remove_nodes.without_any_op(trial)] == [("c2:0",)]


@pytest.mark.slow
def test_any_recorded_graph_can_be_put_into_words():
    for trial in recorded.unasked():
        trial = replace(trial, answer=REFUSAL)
        own = all_traits(trial.case) if trial.truth.status == "valid" else ()
        assert sentences.subject(trial, [condition(frozenset([trait]), trial) for trait in own])
        assert trial.truth.status != "invalid" or "an invalid graph" in corners(trial)
