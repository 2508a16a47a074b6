"""A TensorFlow other than the recorded release blames no importer falsely, and still finds what it can."""

import ast
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from cachetools import LRUCache
from msgspec import json, structs

from shapesmith import properties
from shapesmith.properties.graph import registry
from shapesmith.properties.graph.array import Array, is_within
from shapesmith.properties.graph.graphdef import DTYPE_NUMBERS
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.oracle import release_drift, releases
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.oracle.truth import Run, Truth
from shapesmith.properties.running import recorded
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.tests.support.recorded_release import needs_the_recorded_release
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.tools import record
from shapesmith.properties.verdicts.oracle_health import OracleHealth
from shapesmith.properties.verdicts.tally import Tally
from shapesmith.properties.verdicts.trial import UNASKED, Trial

PROPERTIES = Path(properties.__file__).parent
# These names are public in Python's standard library, despite the underscore.
PUBLIC = {"_asdict", "_exit", "_replace"}
SUM, MISFIT = case_of(op("AddV2", x([None]), x([None]))), case_of(op("AddV2", x([2]), x([3])))
RANGE_OF_UINT64 = case_of(op("Range", *(op("Cast", c(bound), DstT="uint64") for bound in (0, 3, 1))))


def is_private_attribute(node):
    return isinstance(node, ast.Attribute) and re.match("_[^_]", node.attr) and node.attr not in PUBLIC


def private_uses(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            if re.search(r"\btensorflow(\.| import )(python|core|compiler)\b", line := ast.unparse(node)):
                yield line
        elif is_private_attribute(node) and ast.unparse(node.value) != "self":
            yield ast.unparse(node)


def test_only_one_module_uses_what_tensorflow_keeps_private():
    # An adapter runs in its importer's environment, where shapesmith need not be installed.
    paths = (path.relative_to(PROPERTIES) for path in PROPERTIES.rglob("*.py"))
    ours = (path for path in paths if not re.search(r"\b(adapters/|tests/|test_)", str(path)))
    sources = {str(path): (PROPERTIES / path).read_text() for path in ours}
    uses = {
        path: list(private_uses(source))
        for path, source in sources.items()
        if path.startswith("oracle/") or re.search(r"(import|from)[ _]tensorflow\b", source)
    }
    assert uses.pop("oracle/internals.py")
    assert {path: found for path, found in uses.items() if found} == {}


def test_the_corpus_is_of_the_recorded_release():
    assert releases.is_recorded(recorded.tensorflow_version())


def test_nothing_is_recorded_from_another_release(monkeypatch):
    monkeypatch.setattr(releases, "RECORDED", "1.15")
    monkeypatch.setattr(record, "record_signatures", lambda: pytest.fail("It began to record."))
    with pytest.raises(SystemExit, match=r"of TensorFlow 1\.15"):
        record.main([])


def changes(case, edit):
    """Return the changed signatures in a graph, if `edit` is applied to the OpDef of its last op."""
    name = case.ops[-1]
    op_def = type(registry.signature(name).op_def)()
    op_def.CopyFrom(registry.signature(name).op_def)
    edited = edit(op_def)

    def op_defs(op):
        return edited if op == name else registry.signature(op).op_def

    return list(releases.changed_signatures(case.graph_def, op_defs))


def test_an_op_that_one_release_lacks():
    assert changes(SUM, lambda op_def: None) == ["the op AddV2"]
    assert changes(SUM, lambda op_def: op_def) == []


def test_a_dtype_that_one_release_lacks():
    def without_uint64(op_def):
        op_def.attr[0].allowed_values.list.type.remove(DTYPE_NUMBERS["uint64"])
        return op_def

    assert changes(RANGE_OF_UINT64, without_uint64) == ["Range with Tidx=uint64"]
    assert changes(case_of(op("Range", c(0), c(3), c(1))), without_uint64) == []


def test_an_attribute_that_one_release_lacks_matters_unless_it_has_its_default():
    def without_alpha(op_def):
        del op_def.attr[0]
        return op_def

    assert changes(case_of(op("LeakyRelu", x([2]), alpha=0.5)), without_alpha) == ["LeakyRelu with alpha=0.5"]
    assert changes(case_of(op("LeakyRelu", x([2]))), without_alpha) == []


def test_no_release_calls_a_graph_invalid_for_a_dtype_that_came_later(oracle):
    assert oracle.examine(RANGE_OF_UINT64).status != "invalid"


def test_a_release_that_lacks_an_op_is_no_broken_setup():
    health, truth = OracleHealth(), Truth("disputed", static_error=f"{releases.OF_ONE_RELEASE} the op AddV2")
    for _ in range(100):
        health.check(Trial(replace(SUM, built_for="AddV2"), truth, UNASKED))


def numbers_of(oracle, case):
    return oracle.submit([Question(case, numbers="quick")]).result()[0].numbers


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_no_release_asks_for_integers_to_be_rounded_to_0(oracle, dtype):
    numbers = numbers_of(oracle, case_of(op("Round", x([8], dtype))))
    assert numbers.left_out == "releases differ" or [*numbers.results.values()] == [*numbers.feeds.values()]


@needs_the_recorded_release
@pytest.mark.slow
def test_the_recorded_release_is_asked_on_the_recorded_feeds_and_raises_no_doubt(oracle):
    recordings = [recording for some in release_drift.recordings().values() for recording in some]
    questions = [recording.question() for recording in recordings]
    truths = oracle.submit(questions).result()
    drift = release_drift.Drift(lambda asked: oracle.submit(asked).result())
    doubted = [drift.doubted(question.case, truth) for question, truth in zip(questions, truths, strict=True)]
    assert [truth.doubts for truth in doubted if truth.doubts] == []
    pairs = zip(recordings, truths, strict=True)
    alike = [then.truth.numbers.feeds == now.numbers.feeds for then, now in pairs if now.numbers]
    assert sum(alike) > 900


@pytest.fixture
def another_release(oracle, monkeypatch):
    """A function that makes the oracle imitate another release, by applying `change` to one op's truths."""

    def install(name, change):
        def exchange(questions, unchanged=oracle._exchange):
            replies = zip(questions, unchanged(questions), strict=True)
            return [
                change(asked.case, truth) if name in asked.case.ops else truth for asked, truth in replies
            ]

        monkeypatch.setattr(releases, "RECORDED", "1.15")
        monkeypatch.setattr(oracle, "_exchange", exchange)
        monkeypatch.setattr(oracle, "_drift", release_drift.Drift(exchange))
        monkeypatch.setattr(oracle, "_truths", LRUCache(1000))

    return install


def zeros_for_integers(case, truth):
    if not truth.numbers:
        return truth
    results = {
        name: Array.of(np.zeros_like(result.numpy())) if "int" in result.dtype else result
        for name, result in truth.numbers.results.items()
    }
    return truth.with_numbers(truth.numbers.but(results=results))


def sharper(case, truth):
    executed = {name: tensor for name, tensor in truth.executed().items() if name in case.outputs}
    return structs.replace(truth, static=truth.static | executed)


def stricter(case, truth):
    return Truth("invalid")


def laxer(case, truth):
    return truth if truth.status == "valid" else Truth("valid", runs=[Run({})])


def other_shapes(case, truth):
    return structs.replace(truth, runs=[Run(dict.fromkeys(case.outputs, (7, 7)))])


def says(case, shape):
    return Answer("tensors", dict.fromkeys(case.outputs, Tensor(shape)))


def test_a_kernel_that_has_changed_costs_only_the_numbers_of_its_op_and_dtypes(oracle, another_release):
    another_release("Round", zeros_for_integers)
    within_a_graph = case_of(op("Neg", op("Round", x([8], "int32"))))
    assert numbers_of(oracle, within_a_graph).left_out == "releases differ"
    assert numbers_of(oracle, case_of(op("Round", x([8])))).tolerances
    assert numbers_of(oracle, case_of(op("Neg", x([8], "int32")))).tolerances
    assert (
        Trial(within_a_graph, oracle.examine(within_a_graph), says(within_a_graph, (9,))).verdict == "wrong"
    )


@pytest.mark.parametrize(
    ("change", "case", "answer", "false_verdict"),
    [
        (sharper, SUM, says(SUM, (None,)), "vaguer"),
        (stricter, SUM, says(SUM, (None,)), "accepts-invalid"),
        (laxer, MISFIT, Answer("rejected"), "rejects-valid"),
        (other_shapes, SUM, says(SUM, (None,)), "wrong"),
    ],
)
def test_the_recorded_answer_counts_against_nobody(
    oracle, another_release, change, case, answer, false_verdict
):
    assert Trial(case, oracle.examine(case), answer).verdict == "agree"
    another_release("AddV2", change)
    # A finding and a baseline store the truth, and are read under any release.
    truth = json.decode(json.encode(oracle.examine(case).to_store()), type=Truth)
    assert Trial(case, structs.replace(truth, doubts={}), answer).verdict == false_verdict
    assert Trial(case, truth, answer).verdict == "disputed"
    assert Trial(case, truth, Answer("crash")).verdict == "crash"
    (tally := Tally()).count(Trial(case, truth, answer))
    assert "AddV2 (1)" in next(tally.caveats(is_first_run=False))


def test_a_sharper_release_still_shows_a_wrong_shape(oracle, another_release):
    another_release("AddV2", sharper)
    assert Trial(SUM, oracle.examine(SUM), says(SUM, (5,))).verdict == "wrong"


def test_the_recorded_release_excuses_nothing(oracle, another_release, monkeypatch):
    another_release("AddV2", sharper)
    monkeypatch.setattr(releases, "RECORDED", oracle.version.rpartition(".")[0])
    assert Trial(SUM, oracle.examine(SUM), says(SUM, (None,))).verdict == "vaguer"


def test_a_baseline_holds_under_a_sharper_release(shapesmith, another_release):
    check = "check --ops Tanh --examples 12 --workers 1 --baseline known.json"
    assert shapesmith(check, "--update-baseline").status == 0
    another_release("Tanh", sharper)
    outcome = shapesmith(check, "--no-cache")
    assert outcome.status == 0, outcome.text
    assert "not judged in full: Tanh" in " ".join(outcome.report["notes"])


def test_each_element_has_its_own_tolerance_beside_special_numbers():
    right, allowed = np.array([np.nan, np.inf, 1, 1]), np.array([0, 0, 0.5, np.inf])
    assert is_within(np.array([np.nan, np.inf, 1.25, np.nan]), right, allowed)
    assert not is_within(np.array([np.nan, np.inf, 2, 1]), right, allowed)
    assert not is_within(np.array([0, np.inf, 1, 1]), right, allowed)
