"""The recorded corpus is complete, TensorFlow still agrees with it, and the reference passes it."""

import json
from collections import Counter
from dataclasses import replace

import pytest

from shapesmith.properties.graph.graphdef import GraphDef
from shapesmith.properties.graph.traits import FEATURES
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.running import recorded as corpus
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.targets.in_process import InProcessReference
from shapesmith.properties.tests.support.recorded_release import needs_the_recorded_release
from shapesmith.properties.verdicts.trial import fails


@pytest.fixture(scope="module")
def trials():
    return corpus.unasked()


@pytest.mark.slow
def test_the_corpus_covers_every_op_and_feature(trials):
    assert len(trials) >= 1500
    assert {op for trial in trials for op in trial.case.ops or [trial.op]} >= set(RECIPES)
    assert {feature for trial in trials for feature in trial.features} == set(FEATURES)


def test_the_reference_passes_the_corpus(trials):
    answered = [replace(trial, answer=InProcessReference().ask(trial.case)) for trial in trials]
    assert [(trial.reason(), trial.case) for trial in answered if fails(trial.verdict, strict=True)] == []


@pytest.mark.slow
@needs_the_recorded_release
def test_the_installed_tensorflow_says_the_same(trials, oracle):
    truths = oracle.submit(Question(trial.case, {}) for trial in trials).result()
    for trial, truth in zip(trials, truths, strict=True):
        assert truth.status == trial.truth.status, trial.case
        assert truth.static == trial.truth.static, trial.case


@pytest.mark.slow
def test_export_writes_each_case_with_its_answers(trials, shapesmith, tmp_path, monkeypatch):
    monkeypatch.setattr(corpus, "unasked", lambda plan: trials)
    assert shapesmith("export cases").status == 0
    assert Counter(path.suffix for path in (tmp_path / "cases").iterdir()) == {
        ".pb": len(trials),
        ".json": len(trials),
    }
    path = min((tmp_path / "cases").glob("conv2d-valid-*.json"))
    answers = json.loads(path.read_text())
    nodes = {node.name for node in GraphDef.FromString(path.with_suffix(".pb").read_bytes()).node}
    assert {name.partition(":")[0] for name in answers["tensors"]} <= nodes
    assert set(answers["outputs"]) <= answers["tensors"].keys() & answers["runs"][0].keys()


@pytest.mark.slow
def test_export_selects_the_cases_that_have_one_of_the_ops(trials, shapesmith, tmp_path):
    assert shapesmith("export cases --ops Tile,LRN").status == 0
    written = [json.loads(path.read_text())["ops"] for path in (tmp_path / "cases").glob("*.json")]
    expected = [sorted(set(trial.case.ops)) for trial in trials if {"Tile", "LRN"} & set(trial.case.ops)]
    assert sorted(written) == sorted(expected)


def test_export_writes_nothing_for_a_misspelled_op(shapesmith, tmp_path):
    outcome = shapesmith("export cases --ops conv2d")
    assert outcome.status == 2
    assert "Did you mean Conv2D?" in outcome.text
    assert not (tmp_path / "cases").exists()
