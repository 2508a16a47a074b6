"""Verdicts on small graphs, with TensorFlow's real answers."""

from dataclasses import replace

import pytest

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.classes import traits
from shapesmith.properties.graph.tensor import Tensor, Value
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.verdicts.trial import Trial
from shapesmith.reference.tests.graphs import (
    BOOL,
    FLOAT,
    const,
    func,
    function,
    graph,
    node,
    placeholder,
    shape_proto,
    types,
)

RELU = op("Relu", x([None, 3]))
INVALID = op("AddV2", x([2]), x([3]))
DISPUTED = op("Transpose", x([2, 3]), c([0, 0]))


def trial_of(oracle, term, answer):
    case = case_of(term)
    answer = Answer("tensors", {case.outputs[0]: answer}) if isinstance(answer, Tensor) else Answer(answer)
    return Trial(case, oracle.examine(case, answer.tensors), answer)


@pytest.mark.parametrize(
    ("term", "answer", "verdict"),
    [
        (RELU, Tensor((None, 3), "float32"), "agree"),
        (RELU, Tensor((None, 3)), "agree"),
        (RELU, Tensor((None, None)), "vaguer"),
        (RELU, Tensor(None), "vaguer"),
        (RELU, Tensor((None, 4)), "wrong"),
        (RELU, Tensor((-1, 3)), "wrong"),
        (RELU, Tensor((None, 3, 1)), "wrong"),
        (RELU, Tensor((None, 3), "int32"), "wrong"),
        (RELU, Tensor((2, 3)), "wrong"),  # A lucky guess at the hidden size.
        (op("Relu", x(None)), Tensor((None,)), "wrong"),
        (op("Where", x([3], "bool")), Tensor((2, 1)), "wrong"),  # Right for the first data alone.
        (op("AddV2", x([None], fed=[1]), x([0])), Tensor((0,)), "sharper"),
        (
            op("Reshape", x([None], fed=[6]), replace(x([1], "int32"), feed=Value((1,), (6,)))),
            Tensor((6,)),
            "unconfirmed",
        ),
        (RELU, Tensor((None, 3), "float32_ref"), "agree"),
        (RELU, "rejected", "rejects-valid"),
        (RELU, "unsupported", "unsupported"),
        (RELU, "timeout", "timeout"),
        (INVALID, "rejected", "agree"),
        (INVALID, Tensor((3,)), "accepts-invalid"),
        (INVALID, "crash", "crash"),
        (DISPUTED, "crash", "disputed"),
        (DISPUTED, Tensor((7,)), "disputed"),
    ],
)
def test_verdict(oracle, term, answer, verdict):
    assert trial_of(oracle, term, answer).verdict == verdict


@pytest.mark.parametrize(("shape", "evidence"), [((None, None), ["Relu"]), (None, []), ((None, 4), [])])
def test_evidence_is_a_correctly_stated_rank(oracle, shape, evidence):
    assert list(trial_of(oracle, RELU, Tensor(shape)).evidence()) == evidence


def test_a_huge_graph_is_judged_by_its_static_shapes(oracle):
    case = case_of(op("Reshape", x([65536, 65536], fed=[2, 2]), c([2, -1])))
    assert oracle.examine(case).runs[0].shapes[case.outputs[0]] == (2, 2**31)


def test_a_hidden_constant_is_varied(oracle):
    case = case_of(op("Reshape", x([6]), replace(x([2], "int32"), feed=Value((2,), (2, 3)))))
    assert {run.shapes[case.outputs[0]] for run in oracle.examine(case).runs} == {(2, 3), (3, 2)}


@pytest.mark.parametrize("called", ["transpose", "nested"])
def test_a_function_is_run_as_it_is_written(oracle, called):
    """Grappler would drop a Transpose with an empty permutation, which is valid only for a scalar."""

    def call(name):
        return node("y", "PartitionedCall", "x", f=func(name), Tin=types(FLOAT), Tout=types(FLOAT))

    functions = [
        function("transpose", [const("axes", []), node("y", "Transpose", "x", "axes:output:0")], "y:y:0"),
        function("nested", [call("transpose")], "y:output:0"),
    ]
    graph_def = graph(placeholder("x", None), call(called), functions=functions)
    truth = oracle.examine(Case(graph_def, {"x": Value((1,))}, ("y:0",)))
    assert "transpose expects a vector of size 1" in truth.run_error


@pytest.mark.parametrize(("ensured", "status"), [([1], "valid"), (None, "disputed")])
def test_static_inference_alone_does_not_make_a_branch_invalid(oracle, ensured, status):
    """Static inference rejects an EnsureShape of unknown rank, which the kernel accepts."""
    graph_def = graph(
        placeholder("x", [1]),
        placeholder("pred", [], BOOL),
        node("switch", "Switch", "x", "pred"),
        node("known", "EnsureShape", "switch", shape={"shape": shape_proto([1])}),
        node("y", "EnsureShape", "known", shape={"shape": shape_proto(ensured)}),
    )
    case = Case(graph_def, {"x": Value((1,)), "pred": Value((), (False,))}, ("y:0",))
    assert oracle.examine(case).status == status


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        (Tensor((None, 3)), "agree"),
        (Tensor((2, 3)), "unconfirmed"),
        (Tensor((9, 9, 9)), "wrong"),
        (Tensor((None, 3), "bool"), "wrong"),
    ],
)
def test_a_tensor_that_cannot_be_fetched_is_held_to_its_static_shape(oracle, claim, verdict):
    case = case_of(op("Merge", (switch := op("Switch", x([None, 3]), c(True, "bool"))), switch.at(1)))
    answer = Answer("tensors", {f"{case.graph_def.node[2].name}:0": claim})
    assert Trial(case, oracle.examine(case, answer.tensors), answer).verdict == verdict


def test_a_hidden_dim_is_tried_at_zero_unless_that_is_left_out(oracle):
    first_row = op("StridedSlice", x([None]), c([0]), c([1]), c([1]))
    trial = trial_of(oracle, first_row, Tensor((1,)))
    assert trial.verdict == "wrong"
    assert replace(trial, truth=trial.truth.without_empty_feeds()).verdict == "sharper"


def test_traits_depend_on_the_class_of_an_operand_and_not_on_its_value():
    def slicing(size, begin, end):
        return traits(case_of(op("StridedSlice", x([size]), c([begin]), c([end]), c([1]))))

    assert slicing(3, -1, 3) == slicing(5, -2, 4)
    assert (
        len({slicing(3, 0, 2), slicing(3, -1, 3), slicing(3, 0, 5), slicing(3, 2, 1), slicing(0, 0, 0)}) == 5
    )


def test_a_refusal_is_blamed_on_an_op_and_not_on_a_placeholder(oracle):
    case = case_of(RELU)
    case = replace(case, outputs=(*case.outputs, *case.inputs))
    assert Trial(case, oracle.examine(case, {}), Answer("rejected")).op == "Relu"
