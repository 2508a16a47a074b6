"""Findings are grouped by probable cause, the most urgent first, and each has a readable example."""

from collections import defaultdict

import pytest

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.findings.groups import ranked
from shapesmith.properties.findings.triage import Bucket
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.targets.in_process import InProcessReference
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.tests.fake_targets import planted
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.verdicts.error_messages import main_message, wording
from shapesmith.properties.verdicts.trial import Trial

CAUSES = "py:shapesmith.properties.tests.fake_targets.planted:answer"
TARGETS = "py:shapesmith.properties.tests.fake_targets.simple"
EVERY_OP = ",".join(sorted({op for ops, _ in planted.CAUSES.values() for op in ops.split()}))


def causes_of(folder):
    """Return the planted causes that each, alone, change the answer on the finding's graph."""
    case = Finding.read(folder).trial().case
    request = {"graph": str(folder / "graph.pb"), "outputs": list(case.outputs)}
    return {
        cause for cause in planted.CAUSES if planted.answer(request, [cause]) != planted.answer(request, [])
    }


@pytest.mark.slow
def test_eight_causes_give_few_groups_and_none_is_mixed(shapesmith):
    outcome = shapesmith(f"check {CAUSES} --ops {EVERY_OP} --examples 40")
    findings, groups = outcome.report["findings"], defaultdict(set)
    for finding in findings:
        (cause,) = causes_of(outcome.out / finding["path"])
        groups[finding["group"]].add(cause)
    for finding in findings:
        (cause,) = groups[finding["group"]]
        assert finding["ordinary"] == planted.CAUSES[cause][1], finding
    assert set().union(*groups.values()) == set(planted.CAUSES)
    assert len(groups) <= 10 < len(findings)
    priority = [(not finding["ordinary"], finding["verdict"] != "wrong") for finding in findings]
    assert priority == sorted(priority)
    assert len(outcome.text.splitlines()) <= 40


@pytest.mark.slow
def test_the_readable_example_has_distinct_dims_and_names_its_workarounds(shapesmith):
    outcome = shapesmith(f"check {CAUSES} --ops MaxPool --examples 12 --without invalid,dynamic,nchw")
    finding, listing = Finding.read(outcome.finding()), outcome.report["findings"][0]
    (smallest,), (readable,) = (t.case.inputs.values() for t in (finding.trial(), finding.example_trial()))
    assert len(set(smallest.shape)) < 4
    assert len(set(readable.shape)) == 4
    assert finding.example_trial().verdict == "wrong"
    assert listing["ordinary"]
    assert "with padding=VALID" in listing["needs"]
    assert "strides=[1,1,1,1]" in listing["needs"]


@pytest.mark.slow
def test_a_failure_that_needs_listed_values_says_so(shapesmith):
    outcome = shapesmith(
        f"check {TARGETS}:needs_weights_as_bytes --ops Conv2D --examples 6 --without invalid"
    )
    assert "with the values of a Const in `tensor_content`" in outcome.report["findings"][0]["needs"]


@pytest.mark.slow
def test_one_spelling_with_one_short_error_message_is_one_group(shapesmith):
    outcome = shapesmith(
        f"check {TARGETS}:needs_every_attr --ops AvgPool,BiasAdd --examples 60 --without invalid"
    )
    findings = outcome.report["findings"]
    assert {finding["op"] for finding in findings} == {"AvgPool", "BiasAdd"}
    assert len({finding["group"] for finding in findings}) == 1


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("killed by SIGSEGV", "killed by SIGSEGV"),
        (
            "Check 'false' failed at src/frontend.cpp:475:\nFrontEnd API failed:\nChannel count is zero.\n"
            "Summary:\n-- Conversion is failed for: AvgPool",
            "Channel count is zero.",
        ),
        (
            "OpenCV(4.14.0) /io/tf.cpp:12: error: (-215:Assertion failed) dims == 4 in function 'parse'\n",
            "Assertion failed: dims == 4",
        ),
        (
            "error: (-2:Unspecified error) in function 'f'\n> Bad node (expected: 'n == 3'), where\n"
            ">     'n' is 4\n> must be equal to\n>     '3' is 3\n",
            "Bad node: expected n == 3, but 'n' is 4",
        ),
        (
            "Exception from src/core.cpp:117:\nException from src/plugin.cpp:54:\nstd::bad_alloc",
            "std::bad_alloc",
        ),
        (
            "ValueError: Cannot add const n\nConsider feeding it through a placeholder.",
            "ValueError: Cannot add const n",
        ),
        (
            "[ShapeInferenceError] Inference error(s): (op_type:Conv, node name: y): [ShapeInferenceError] "
            "Negative pads\n(op_type:Reshape, node name: z): [TypeInferenceError] Input 0 has no type\n",
            "Negative pads",
        ),
        (
            "[ONNXRuntimeError] : 1 : FAIL : Error in Clip node. Name:'y' Status Message: clip.cc:9 "
            "void ort::Clip<T>::operator()(const Tensor*) const [with T = float] min should be a scalar.",
            "min should be a scalar.",
        ),
        (
            "Cubic takes only:\n * 2-D inputs or\n * 4-D\nin the op",
            "Cubic takes only: * 2-D inputs or * 4-D in the op",
        ),
        ("kernels/pad.cc:66 a != b (2 != 1)Node number 0 (PAD) failed to prepare.", "a != b (2 != 1)"),
        ('<unknown>:0: error: loc(fused["Abs:", "y"]): the ranks differ', "the ranks differ"),
        (
            f"All of the tensors in this list must have one data type. Got {'int, ' * 50}",
            "All of the tensors in this list must have one data type",
        ),
        (
            "Model has undeclared parameters: p_1 ()\nopset1::Parameter p_2 () -> (f32[])",
            "Model has undeclared parameters: p_1 ()",
        ),
    ],
)
def test_the_main_message_is_extracted_from_a_long_error(message, expected):
    assert main_message(message) == expected


def test_messages_are_the_same_but_for_names_and_numbers():
    one = wording("node pool_1 has 3 channels in [1,2,3]", [])
    assert one == wording("node y has 12 channels in [4,12]", ["y"])
    assert one != wording("node y has 12 rows in [4,12]", ["y"])


def test_long_names_do_not_change_the_wording():
    message = "Cannot prepare an input of the op '{0}'. Expected a port of the node with this name: '{0}'"
    assert wording(message.format("a" * 60 + "_1"), []) == wording(message.format("a_1"), [])


def ranked_failures(oracle, *failures):
    """Return the ranked places of findings. Each failure is a term and a wrong shape for its output."""
    target, findings = InProcessReference(), []
    for term, shape in failures:
        case = case_of(term)
        answer = Answer("tensors", {case.outputs[0]: Tensor(shape)})
        finding = Finding.of(Trial(case, oracle.examine(case, answer.tensors), answer), target, "")
        findings.append(Bucket(finding, [finding.cause()]))
    return list(ranked(findings).values())


def test_a_corner_is_not_grouped_with_an_ordinary_wrong_shape(oracle):
    image, ones = x([1, 2, 2, 2]), [1, 1, 1, 1]
    first, second = ranked_failures(
        oracle,
        (op("AvgPool", image, ksize=ones, strides=[1, 1, 2, 1], padding="VALID"), (1, 2, 2, 2)),
        (op("MaxPool", image, ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="VALID"), (1, 2, 2, 2)),
    )
    assert (first.ordinary, second.ordinary) == (True, False)
    assert first.group != second.group


def test_no_model_puts_out_the_flow_of_a_tensor_array(oracle):
    flow = op("TensorArrayV3", c(2), dtype="float32").at(1, "float32")
    assert not ranked_failures(oracle, (flow, (2, 1)))[0].ordinary


def bucket_of(oracle, term, answer):
    case = case_of(term)
    finding = Finding.of(Trial(case, oracle.examine(case, answer.tensors), answer), InProcessReference(), "")
    return Bucket(finding, [finding.cause()])


def test_two_assertions_with_the_same_words_are_two_groups(oracle):
    crash = Answer("crash", message="killed by SIGABRT: Assertion `false' failed", file="ops.cpp")
    places = ranked(
        [
            bucket_of(oracle, op(name, x([2])), crash.but(line=line))
            for name, line in (("Abs", 10), ("Neg", 10), ("Tanh", 20))
        ]
    )
    group = {bucket.finding.op: place.group for bucket, place in places.items()}
    assert group["Abs"] == group["Neg"] != group["Tanh"]


def test_among_corners_a_segfault_ranks_above_a_wrong_answer(oracle):
    empty = op("Relu", x([0]))
    wrong = bucket_of(oracle, empty, Answer("tensors", {case_of(empty).outputs[0]: Tensor((1,))}))
    segfault = bucket_of(oracle, empty, Answer("crash", message="killed by SIGSEGV"))
    assert list(ranked([wrong, segfault])) == [segfault, wrong]


def test_a_finding_is_ordinary_if_one_of_its_cases_is(oracle):
    refusal = Answer("rejected", message="no")
    bucket, ordinary = (bucket_of(oracle, op("Relu", x(shape)), refusal) for shape in ([1], [2, 3]))
    bucket.count(bucket.finding.trial())
    assert not ranked([bucket])[bucket].ordinary
    bucket.count(ordinary.finding.trial())
    assert ranked([bucket])[bucket].ordinary
