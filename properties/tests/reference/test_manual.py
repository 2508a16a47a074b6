"""What docs/ops.md says is what the rules do, and what TensorFlow does."""

import ast
from contextlib import suppress
from pathlib import Path

import pytest

from shapesmith import reference
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.targets.in_process import InProcessReference
from shapesmith.properties.tools.manual.calls import case_of, example_of
from shapesmith.properties.tools.manual.changes import (
    at_other_ranks,
    calls_around,
    changes,
    with_operand_hidden,
)
from shapesmith.properties.tools.manual.page import PAGE, entries, page, varied_ops
from shapesmith.properties.tools.manual.refusals import refusals
from shapesmith.properties.verdicts.trial import Trial, fails
from shapesmith.reference import GraphError, import_graph, infer
from shapesmith.reference.ops import RULES

# These ops can be executed only as parts of a whole loop.
LOOP_PARTS = {"Enter", "Exit", "NextIteration", "RefEnter", "RefExit", "RefNextIteration"}
# Static inference refuses some graphs of these ops that their kernels execute.
WRONGLY_REFUSED_BY_STATIC_INFERENCE = {
    "MatrixDiagV3",
    "MatrixSetDiagV3",
    "MaxPool",
    "MaxPoolV2",
    "QuantizedMaxPool",
}


def trials(oracle, calls):
    cases = list(map(case_of, calls))
    answers = [InProcessReference().ask(case) for case in cases]
    truths = oracle.submit(map(Question, cases, (answer.tensors for answer in answers))).result()
    return zip(calls, map(Trial, cases, truths, answers), strict=True)


def test_every_op_has_an_example_that_tensorflow_runs_to_the_same_shapes(oracle):
    judged = trials(oracle, [example_of(op) for op in RULES if op not in LOOP_PARTS])
    right = ("agree", "sharper", "unconfirmed")
    assert {call.op: t.reason() for call, t in judged if t.verdict not in right or not t.truth.runs} == {}


@pytest.mark.slow
def test_tensorflow_refuses_each_refused_call(oracle):
    judged = trials(oracle, [refusal.call for ops in entries() for refusal in refusals(*ops)])
    assert [call for call, t in judged if not (t.truth.static_error or t.truth.run_error)] == []


@pytest.mark.slow
def test_each_check_in_the_rules_has_a_refused_call():
    shown = {refusal.error.demand for ops in entries() for refusal in refusals(*ops)}
    written = {
        call.args[{"must": 3, "Violation": 2}[call.func.id]].value
        for folder in ("ops", "domain")
        for path in Path(reference.__file__).with_name(folder).glob("*.py")
        if path.stem != "labels"
        for call in ast.walk(ast.parse(path.read_text()))
        if isinstance(call, ast.Call) and getattr(call.func, "id", "") in ("must", "Violation")
    }
    assert written - shown == set()


@pytest.mark.slow
@pytest.mark.skipif(not PAGE.exists(), reason="an installed copy has no docs")
def test_the_page_is_up_to_date():
    assert PAGE.read_text(encoding="utf-8") == page()


@pytest.mark.slow
def test_a_faulty_operand_that_is_partly_known_is_answered_or_refused():
    """An example is a `strides` operand that holds a 0 beside an unknown element."""
    count = 0
    for op in varied_ops():
        for position, changed in changes(example_of(op)):
            if isinstance(position, int) and isinstance(changed.operands[position], list):
                for call in with_operand_hidden(changed, position):
                    count += 1
                    with suppress(GraphError):
                        infer(import_graph(case_of(call).graph_def))
    assert count > 5000


@pytest.mark.slow
def test_no_rank_is_taken_for_granted(oracle):
    """A case in which static inference guesses a rank is disputed, so the executions are compared as well."""
    judged = list(trials(oracle, [call for op in varied_ops() for call in at_other_ranks(example_of(op))]))
    assert {repr(call): t.reason() for call, t in judged if fails(t.verdict, strict=True)} == {}
    refuted = {
        call.op
        for call, t in judged
        for run in t.truth.runs
        if not all(claim.admits(run.shapes.get(name)) for name, claim in t.answer.tensors.items())
    }
    assert refuted == {"PlaceholderWithDefault", "Reverse"}  # see docs/contradictions.md


@pytest.mark.exhaustive
@pytest.mark.parametrize("op", varied_ops())
def test_the_calls_around_an_example_get_tensorflows_answer(oracle, op):
    judged = list(trials(oracle, list(calls_around(example_of(op)))))
    taken = [call for call, t in judged if t.answer.tensors and t.truth.runs and not t.truth.static]
    assert op in WRONGLY_REFUSED_BY_STATIC_INFERENCE or taken == []
    assert {repr(call): t.reason() for call, t in judged if fails(t.verdict, strict=True)} == {}
