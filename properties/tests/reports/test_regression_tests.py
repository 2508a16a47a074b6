"""A finding's regression test builds the finding's graph, fails with the bug and passes without it."""

import ast
import sys
from dataclasses import replace
from unittest.mock import MagicMock

import numpy as np
import pytest
from google.protobuf import text_format

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.array import Array
from shapesmith.properties.graph.graphdef import GraphDef, placeholder
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.oracle.truth import Spread
from shapesmith.properties.reports import building, literals, standalone
from shapesmith.properties.reports.folder import texts
from shapesmith.properties.reports.regression import FILE, regression_test
from shapesmith.properties.running import recorded
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.targets.specs import IMPORTERS
from shapesmith.properties.tests.support.reported import (
    HOSTILE,
    crash,
    finding,
    guess,
    hostile,
    miscomputed,
)
from shapesmith.properties.tests.support.sketch import c, case_of, op, x


def answered(trial, *answer, **more):
    return replace(trial, answer=Answer(*answer, **more))


def with_numbers(trial, **changes):
    return replace(trial, truth=trial.truth.with_numbers(trial.truth.numbers.but(**changes)))


def raising(error):
    def importer(*arguments):
        raise error

    return importer


def giving(answer):
    return lambda *arguments: answer


def running(function):
    return lambda graph_def, inputs, outputs, feeds: function(feeds["x:0"])


def stale_result():
    """Return a trial with wrong values in a second execution, as if the first result were reused."""
    return with_numbers(miscomputed(), earlier_feeds={"x:0": Array.of(np.float32([[1, 2.5], [0.3, 4]]))})


def constant_random_numbers():
    """Return a trial in which every random number is the same."""
    middle = {"y:0": Array.of(np.full([2, 2], 0.5, "float32"))}
    trial = with_numbers(
        miscomputed(),
        results=middle,
        tolerances={"y:0": Array.of(np.float32(0.5))},
        spreads={"y:0": Spread(3, is_two_sided=False, is_unseeded=False)},
    )
    return replace(trial, answer=trial.answer.but(results=middle))


def refusal_of(case):
    return finding(replace(guess(), case=case, answer=Answer("rejected")))


def claiming(shape, dtype=None):
    return answered(guess(), "tensors", {"y:0": Tensor(shape, dtype)})


INVALID, REFUSES = crash(guess().case), raising(ValueError("No."))
# A failure, the function that a maintainer fills in while the bug is there, and the same after the fix.
FAILURES = {
    "a guessed size": (guess(), giving([2, 3]), giving([None, 3])),
    "a wrong rank": (claiming((None,)), giving([None]), giving([None, 3])),
    "a vague shape": (claiming((None, None)), giving([None, None]), giving([None, 3])),
    "an unknown rank": (claiming(None), giving(None), giving([None, 3])),
    "a wrong dtype": (claiming((None, 3), "int32"), giving("int32"), giving("float32")),
    "wrong values": (miscomputed(), running(abs), running(lambda fed: fed.clip(0))),
    "NaN": (miscomputed(), running(lambda fed: fed * np.nan), running(lambda fed: fed.clip(0))),
    "a result that broadcasts": (
        miscomputed(),
        running(lambda fed: fed.clip(0)[None]),
        running(lambda fed: fed.clip(0)),
    ),
    "a second run": (
        stale_result(),
        lambda *given: [given[3]["x:0"].clip(0)] * 2,
        lambda *given: [feeds["x:0"].clip(0) for feeds in given[3:]],
    ),
    "no chance": (
        constant_random_numbers(),
        giving(np.full([2, 2], 0.5)),
        giving(np.array([[0.1, 0.9], [0.4, 0.6]])),
    ),
    "a refusal": (answered(guess(), "rejected", message="No."), REFUSES, giving([None, 3])),
    "an invalid graph": (answered(INVALID, "tensors", {"y:0": Tensor((2, 3))}), giving([2, 3]), REFUSES),
    "an accident on an invalid graph": (
        answered(INVALID, "crash", message="IndexError: list index out of range"),
        raising(IndexError()),
        REFUSES,
    ),
}


@pytest.mark.parametrize(("trial", "buggy", "fixed"), FAILURES.values(), ids=FAILURES)
def test_a_regression_test_fails_until_it_is_filled_in_and_the_bug_is_fixed(trial, buggy, fixed, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", MagicMock())
    module = {}
    exec(regression_test(finding(trial)), module)
    module["build_graph"] = GraphDef
    (test,) = (module[name] for name in module if name.startswith("test_"))
    (blank,) = (name for name in module if name.endswith("_in_importer"))
    with pytest.raises(NotImplementedError):
        test()
    module[blank] = buggy
    with pytest.raises((AssertionError, ValueError, IndexError)):
        test()
    module[blank] = fixed
    test()


@pytest.mark.parametrize("target", [*IMPORTERS, "cmd:./adapter"])
def test_foreign_text_stays_text(target):
    found = hostile().but(target_spec=target, options={HOSTILE: HOSTILE, "opset": HOSTILE})
    for source in filter(None, [regression_test(found), standalone.script(found)]):
        parts = list(ast.walk(ast.parse(source)))
        assert set(found.case.outputs) <= {part.value for part in parts if isinstance(part, ast.Constant)}
        assert not {"alert", "onerror"} & {part.id for part in parts if isinstance(part, ast.Name)}
        assert not {"\x00", "\x1b"} & set(source)


def test_a_long_line_is_not_broken_within_a_string():
    words = ["a, 'b', " * 9, 'c, "d", # ' * 9, "e, \\", "f, ' \" " * 9] * 2
    source = literals.wrapped(literals.literal(words))
    assert "\n" in source
    assert ast.literal_eval(source) == words


def test_there_is_no_test_that_could_not_fail():
    """MNN has shapes only by execution, so neither a vague shape nor a huge graph can be tested."""
    small = guess()
    huge = replace(
        small, case=small.case.with_nodes([placeholder("x", "float32", [2**32, 3]), small.case.nodes["y"]])
    )
    assert [regression_test(finding(trial, "mnn")) is None for trial in (small, huge, claiming(None))] == [
        False,
        True,
        True,
    ]


def test_a_folder_has_the_test_unless_it_would_hold_a_models_weights():
    found = finding(miscomputed())
    assert FILE in texts(found)
    assert FILE not in texts(found.but(private=True))


@pytest.mark.parametrize(
    ("target", "options", "call"),
    [
        ("tf2onnx", {"opset": "18"}, "opset=18)"),
        ("litert", {"converter": "concrete_functions"}, ".from_concrete_functions("),
        ("litert", {"converter": "frozen_graph"}, ".from_frozen_graph("),
    ],
)
def test_the_options_of_the_finding_are_used(target, options, call):
    assert call in regression_test(finding(guess(), target).but(options=options))


def test_an_ordinary_graph_is_written_with_ops():
    found = refusal_of(case_of(op("Mean", x([2, 3]), c([1]), keep_dims=True)))
    assert 'tf.raw_ops.Mean(input=x1, axis=c2, keep_dims=True, name="y3")' in regression_test(found)


@pytest.mark.parametrize(
    ("answer", "status", "printed", "is_shown"),
    [
        (guess().answer, 1, "\nAssertionError: Wrong shape declared: [2, 3]", True),
        (guess().answer, 1, '  File "a.py"\n    assert f(), "Wrong shape"\nKeyError: 0', False),
        (guess().answer, -11, "", False),
        (Answer("crash", message="killed by SIGSEGV"), -11, "", True),
        (Answer("crash", message="killed by SIGSEGV"), 1, "ImportError: no module", False),
        (
            Answer("crash", message="IndexError: index out of range"),
            1,
            "IndexError: index out of range",
            True,
        ),
        (Answer("rejected", message="bad strides"), 1, "ValueError: bad strides", True),
        (Answer("rejected", message="bad strides"), 0, "Warning: bad strides", False),
        (Answer("rejected", message="bad strides"), 1, '  File "a.py"\n    bad(strides)\nNameError', False),
        (Answer("rejected"), 1, "ModuleNotFoundError: No module named 'cv2'", False),
        (Answer("timeout"), 1, "Timeout (0:00:30)!", True),
    ],
)
def test_only_the_failure_of_the_finding_confirms_it(answer, status, printed, is_shown):
    assert standalone.shows(finding(replace(guess(), answer=answer)), status, printed) == is_shown


@pytest.mark.slow
def test_a_test_builds_the_very_graph_of_a_recorded_case():
    """Only the cases that bring a new op, feature or dtype of a constant are tried."""
    seen, with_ops = set(), set()
    for trial in recorded.unasked():
        case = trial.case
        is_written = trial.truth.status == "valid" and bool(building.calls(case.graph_def))
        dtypes = [graphdef.attr(node, "dtype") for node in case.graph_def.node]
        if seen >= (kinds := {(is_written, kind) for kind in (*case.ops, *trial.features, *dtypes)}):
            continue
        seen |= kinds
        if is_written:
            with_ops.update(case.ops)
        module = {}
        exec(regression_test(finding(answered(trial, "crash"))), module)
        built = GraphDef.FromString(module["build_graph"]().SerializeToString())
        for node in built.node:
            node.ClearField("experimental_type")  # TensorFlow infers it.
        assert built.node == case.graph_def.node, case
        assert built.library == case.graph_def.library, case
        if not is_written:
            assert built.versions == case.graph_def.versions
    assert len(with_ops) > 200


def test_foreign_names_come_through_the_text_format():
    graph_def = hostile().trial().case.graph_def
    text = ast.literal_eval('r"""\n' + "\n".join(building.text(graph_def)) + '\n"""')
    assert text_format.Parse(text, GraphDef()) == graph_def
