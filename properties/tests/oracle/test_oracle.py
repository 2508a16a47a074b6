"""The oracle's process: what it survives, and what it must not present as TensorFlow's answer."""

import os
import signal
from dataclasses import replace
from pathlib import Path

import pytest

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.oracle.client import NoTruth, Oracle
from shapesmith.properties.oracle.feed_variations import other_sizes, variations
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.oracle.truth import ABORTED, Run, Truth
from shapesmith.properties.running import recorded
from shapesmith.properties.running.plan import plan
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.seeds import CaseSeed
from shapesmith.properties.targets.in_process import InProcessReference
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.tools.benchmarks.inference import import_tensorflow
from shapesmith.properties.tools.manual import calls
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.oracle_health import OracleHealth
from shapesmith.properties.verdicts.trial import UNASKED, Trial

RELU, INVALID = case_of(op("Relu", x([2]))), case_of(op("AddV2", x([2]), x([3])))
PLAN = plan(InProcessReference.handshake, ["Relu", "While", "Tanh"])


class Calls:
    """A fake case that makes the worker call a function when it unpickles the question."""

    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


def test_the_oracle_survives_an_abort(oracle):
    truths = oracle.submit(map(Question, [RELU, Calls(os.abort, ()), INVALID])).result()
    assert [truth.status for truth in truths] == ["valid", "disputed", "invalid"]


def test_replies_stay_with_their_questions_after_a_crash_while_idle(oracle):
    oracle.examine(RELU)
    pid = oracle._process.pid
    for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
        os.kill(int(child), signal.SIGKILL)
    assert [oracle.examine(case).status for case in (RELU, INVALID, RELU)] == ["valid", "invalid", "valid"]


def test_a_bug_in_shapesmith_is_not_reported_as_a_failed_execution(oracle):
    broken = RELU.with_nodes(RELU.graph_def.node, {"x1": Value(("2",))})
    with pytest.raises(NoTruth, match="TypeError"):
        oracle.examine(broken)


@pytest.mark.slow
def test_a_tensorflow_that_cannot_run_is_a_wrong_setup(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def crash():\n"
        "    eager = sys.modules['tensorflow.python.eager.execute']\n"
        "    eager.quick_execute = lambda *_: os.kill(os.getpid(), 11)\n"
        "os.register_at_fork(after_in_child=crash)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with Oracle() as oracle, pytest.raises(UsageError, match=r"Segmentation fault.*numpy"):
        oracle.examine(RELU)


@pytest.mark.parametrize(
    ("failure", "ops", "every"),
    [
        (f"{ABORTED} (Aborted)", ["Relu"], 20),
        ("no kernel", ["Relu"], 1),
        ("no kernel", ["Relu", "Tanh", "Tanh"], 3),
    ],
)
def test_an_oracle_that_fails_too_often_is_a_wrong_setup(failure, ops, every):
    def check(count, every):
        health = OracleHealth()
        for number in range(count):
            truth = Truth("valid", runs=[Run({})]) if number % every else Truth("disputed", run_error=failure)
            health.check(Trial(replace(RELU, built_for=ops[number % len(ops)]), truth, UNASKED))

    check(2000, 100)
    with pytest.raises(UsageError, match="that should be valid"):
        check(200, every)


def test_an_endless_loop_is_no_step_of_reduction(oracle):
    case = CaseSeed(PLAN.scope, CaseSpec(("While",), plain=True), "0").case()
    judge, endless = Judge(InProcessReference(), oracle), case.with_nodes(case.graph_def.node)
    (body,) = (
        function
        for function in endless.graph_def.library.function
        if function.signature.name.startswith("body")
    )
    body.node_def[0].CopyFrom(graphdef.const(body.node_def[0].name, "int32", [], [0]))
    assert judge.variant(case)
    assert judge.variant(endless) is None


@pytest.mark.slow
def test_static_inference_is_that_of_import_graph_def():
    import_tensorflow()
    from shapesmith.properties.oracle import static

    def outcome(case, wrapped):
        try:
            return static.infer(case.graph_def, wrapped=wrapped)
        except static.Refused as error:
            return str(error)[:40]

    for trial in recorded.unasked():
        assert outcome(trial.case, False) == outcome(trial.case, True), trial.case


@pytest.mark.parametrize(("shape", "status"), [("x[...]", "disputed"), ("x[1, 2, 2, 1]", "valid")])
def test_unsound_inference_inside_a_call_is_disputed(oracle, shape, status):
    body = "lambda a: FusedBatchNorm(a, [1.0], [1.0], [1.0], [1.0])"
    case = calls.case_of(calls.parse(f"PartitionedCall({shape}, f={body})"))
    truth = oracle.examine(replace(case, feeds=dict.fromkeys(case.feeds, Value((1, 2, 2, 1)))))
    assert truth.status == status
    assert ("guesses" in truth.static_error) == (status == "disputed")


def test_unsound_inference_of_the_diagonals_is_disputed(oracle):
    k = replace(x([1], "int32"), feed=Value((1,), (0,)))
    truth = oracle.examine(case_of(op("MatrixSetDiagV3", x([None, 2]), x([2]), k)))
    assert truth.status == "disputed"
    assert "names one diagonal" in truth.static_error


def test_an_axis_that_the_kernel_reads_past_is_disputed(oracle):
    assert oracle.examine(case_of(op("ArgMax", x([3]), c(0, "int16")))).status == "disputed"


def test_a_list_is_not_fed_items_of_another_shape_than_it_declares():
    reserved = op("TensorListReserve", c([3]), c(2), element_dtype="float32")
    filled = op("TensorListScatterIntoExistingList", reserved, x([2, None], fed=[2, 3]), c([0, 1]))
    assert other_sizes(case_of(op("TensorListStack", filled, c(-1), element_dtype="float32"))) == []


def test_a_result_of_another_width_than_its_complex_operand_has_no_truth(oracle):
    angle = op("Angle", x([5], "complex64"), Tout="float64")
    number = op("Complex", x([5], "float64"), x([5], "float64"), Tout="complex64")
    assert [oracle.examine(case_of(term)).status for term in (angle, number)] == ["disputed", "disputed"]


@pytest.mark.parametrize(("steps", "left_out"), [(2, "left open"), (3, None)])
def test_the_steps_that_an_lstm_does_not_take_are_not_judged(oracle, steps, left_out):
    operands = map(x, ([3, 1, 2], [1, 1], [1, 1], [3, 4], [1], [1], [1], [4]))
    case = case_of(op("BlockLSTM", c(steps, "int64"), *operands))
    assert oracle.remembered(Question(case, {}, numbers="quick")).numbers.left_out == left_out


def test_a_loop_that_runs_until_a_size_is_not_tried_on_empty_tensors():
    def tries_zeros(measured):
        nodes = [
            graphdef.placeholder("x", "float32", [None]),
            graphdef.NodeDef(name="merge", op="Merge", input=["x", "next"]),
            graphdef.NodeDef(name="size", op="Size", input=[measured]),
            graphdef.NodeDef(name="condition", op="LoopCond", input=["size"]),
            graphdef.NodeDef(name="next", op="NextIteration", input=["merge"]),
        ]
        case = Case(graphdef.GraphDef(node=nodes), {"x": Value((3,))}, ("merge:0",))
        return {"x": Value((0,))} in variations(case)

    assert tries_zeros("x")
    assert not tries_zeros("merge")
