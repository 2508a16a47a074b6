"""The gate is red when the target has got worse, and only then."""

import json
import signal
from pathlib import Path

import pytest

from shapesmith.properties.oracle.truth import Truth
from shapesmith.properties.running.run import Run
from shapesmith.properties.running.settings import Settings
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.targets.target import Target
from shapesmith.properties.tests.fake_targets.builds import build
from shapesmith.properties.tests.fake_targets.planted import PAIRS
from shapesmith.properties.tests.support.sketch import case_of, op, x
from shapesmith.properties.tests.support.waiting import TIMEOUT_SECONDS, wait_until
from shapesmith.properties.verdicts.trial import Trial

PLANTED = "py:shapesmith.properties.tests.fake_targets.planted:"
NUMPY = "py:shapesmith.properties.tests.fake_targets.numpy_importer:"
KNOWN = "--baseline known.json"
WRITE = f"{KNOWN} --update-baseline"
SLICES = "--ops StridedSlice --examples 30 --without invalid,dynamic"


def history(outcome):
    return [(finding["verdict"], finding["before"]) for finding in outcome.report["findings"]]


def declaring(path, target, ops):
    """Write an adapter that wraps `target` and declares only `ops`, and return its target spec."""
    module, name = target.removeprefix("py:").split(":")
    Path(f"{path}.py").write_text(
        f"from {module} import {name} as answer\nHANDSHAKE = {{'name': 'a', 'ops': {ops}}}\n"
    )
    return f"py:{path}:answer"


@pytest.mark.slow
def test_to_declare_one_more_op_leaves_the_gate_green(shapesmith):
    ops = ["MaxPool", "Conv2D", "Mean", "Relu"]
    assert shapesmith(f"check {declaring('few', PLANTED + 'both', ops)} --examples 20 {WRITE}").status == 0
    more = shapesmith(f"check {declaring('more', PLANTED + 'both', [*ops, 'Sigmoid'])} --examples 20 {KNOWN}")
    assert more.status == 0
    assert more.report["ops"]["Sigmoid"]["evidence"] > 0


@pytest.mark.slow
def test_a_new_ops_case_passes_the_gate_only_if_it_reduces_to_a_known_finding(shapesmith):
    known, unknown = "wrong('Relu', rank(1, 2, 3))", "replies('Tanh', rank(2), error='no matrices')"
    old = build("old", known, ops=["Relu"])
    assert shapesmith(f"check {old} --examples 30 --without invalid {WRITE}").status == 0
    for how in (KNOWN, f"--against {old}"):
        more = shapesmith(f"check {build('more', known)} --examples 30 --without invalid {how}")
        assert more.status == 0
        assert more.report["ops"]["Tanh"]["evidence"] > 0
        broken = shapesmith(f"check {build('broken', known, unknown)} --examples 30 --without invalid {how}")
        assert set(history(broken)) == {("crash", "untried")}


def test_the_seed_defaults_to_that_of_the_baseline(shapesmith):
    shapesmith(f"check fake:faithful --ops Relu --examples 2 --seed 7 {WRITE}")
    assert shapesmith(f"check fake:faithful --ops Relu --examples 2 {KNOWN}").report["seed"] == 7


@pytest.mark.slow
def test_a_fixed_bug_that_comes_back_is_seen_although_no_case_draws_it(shapesmith):
    shapesmith(f"check fake:one_slicing_bug {SLICES} {WRITE}")
    baseline = Path("known.json")
    baseline.write_text(baseline.read_text().replace('"reason": ""', '"reason": "masks"'))
    assert len(shapesmith(f"check fake:faithful {SLICES} {WRITE}").report["fixed"]) == 1
    back = shapesmith(f"check fake:one_slicing_bug {SLICES} {KNOWN} --examples 1")
    assert back.status == 1
    assert history(back) == [("wrong", "passed")]
    shapesmith(f"check fake:one_slicing_bug {SLICES} {WRITE}")
    written = json.loads(baseline.read_text())
    assert [(entry["reason"], "fixed" in entry) for entry in written["failures"]] == [("masks", False)]


@pytest.mark.slow
def test_a_regression_an_uncovered_bug_and_an_untried_case_are_told_apart(shapesmith):
    shapesmith(f"check fake:crashes_on_new_axes {SLICES} {WRITE}")
    worse = shapesmith(f"check fake:two_slicing_bugs {SLICES} {KNOWN}")
    assert history(worse) == [("wrong", "passed"), ("wrong", "failed")]
    assert worse.text.index("A regression") < worse.text.index("A different failure")
    untried = shapesmith(f"check fake:wrong_on_tanh --ops Tanh --examples 2 {KNOWN}")
    assert history(untried) == [("wrong", "untried")]
    assert "Never tried" in untried.text
    assert history(shapesmith("check fake:wrong_on_tanh --ops Tanh --examples 2")) == [("wrong", None)]


@pytest.mark.slow
def test_a_baselines_diff_has_a_line_for_each_case_that_changed(shapesmith):
    line = f"--ops MaxPool --examples 20 --without invalid {WRITE}"
    shapesmith(f"check fake:faithful {line}")
    before = Path("known.json").read_text().splitlines()
    shapesmith(f"check fake:faithful {line}")
    assert Path("known.json").read_text().splitlines() == before
    declined = shapesmith(f"check fake:declines_strides {line}").report["verdicts"]["unsupported"]
    added = set(Path("known.json").read_text().splitlines()).difference(before)
    assert sum('"MaxPool ' in line and '"declined: no strides"' in line for line in added) == declined > 0
    assert len(added) == declined


@pytest.mark.slow
def test_a_known_cause_stays_known_on_other_seeds(shapesmith):
    line = f"check {PLANTED}first --ops Conv2D --examples 60"
    assert shapesmith(f"{line} {WRITE}").report["known"]
    assert [shapesmith(f"{line} {KNOWN} --seed {seed}").status for seed in (1, 2, 3)] == [0, 0, 0]


@pytest.mark.slow
def test_a_known_flaky_bug_passes_and_a_new_or_a_steady_one_does_not(shapesmith):
    line = "--ops Tanh,Relu --examples 8"
    shapesmith(f"check {NUMPY}right {line} {WRITE}")
    (new,) = shapesmith(f"check {NUMPY}fails_on_tanh_at_times {line} {KNOWN}").report["findings"]
    assert new["intermittent"] is True
    assert "It passes" not in new["needs"]
    shapesmith(f"check {NUMPY}fails_on_tanh_at_times {line} {WRITE}")
    for _ in range(5):
        assert shapesmith(f"check {NUMPY}fails_on_tanh_at_times {line} {KNOWN}").status == 0
    assert shapesmith(f"check {NUMPY}fails_on_tanh {line} {KNOWN}").status == 1
    assert (
        shapesmith(
            f"check {NUMPY}fails_on_tanh_at_times {line} --against {NUMPY}fails_on_tanh_at_times"
        ).status
        == 0
    )


@pytest.mark.slow
def test_a_finding_of_flaky_cases_is_not_called_steady_after_a_streak_of_failures(shapesmith):
    line = "--ops Tanh --examples 8 --without dynamic,zero-size"
    shapesmith(f"check {NUMPY}right {line} {WRITE}")
    findings = shapesmith(f"check {NUMPY}fails_on_a_reduced_tanh_in_streaks {line} {KNOWN}").report[
        "findings"
    ]
    assert {finding["intermittent"] for finding in findings} == {True}


@pytest.mark.slow
def test_against_passes_what_fails_alike_and_fails_what_is_worse(shapesmith):
    line, old = f"{SLICES} --against", "py:shapesmith.properties.tests.fake_targets.simple:one_slicing_bug"
    same = shapesmith(f"check fake:one_slicing_bug {line} {old}")
    assert same.status == 0
    assert len(same.report["known"]) == 1
    worse = shapesmith(f"check fake:two_slicing_bugs {line} {old}")
    assert worse.status == 1
    assert history(worse) == [("wrong", "passed")]
    assert "shrink_axis_mask=1" in worse.text


@pytest.mark.slow
def test_against_fails_what_is_newly_declined_or_undeclared(shapesmith):
    faithful = "py:shapesmith.properties.tests.fake_targets.simple:faithful"
    declined = shapesmith(f"check fake:declines_strides --ops MaxPool --examples 12 --against {faithful}")
    assert declined.status == 1
    assert 'of MaxPool went from "passed" to "declined' in declined.text
    one, two = declaring("one", faithful, ["Relu"]), declaring("two", faithful, ["Relu", "Tanh"])
    assert "Lost support for Tanh" in shapesmith(f"check {one} --examples 2 --against {two}").text
    assert shapesmith(f"check {two} --examples 2 --against {one}").status == 0
    assert shapesmith(f"check {two} --against {one} {KNOWN}").status == 2


@pytest.mark.slow
def test_against_catches_every_second_fault(shapesmith):
    outcome = shapesmith(
        f"check {PLANTED}both --ops {','.join(PAIRS)} --examples 60 --against {PLANTED}first"
    )
    assert {one["op"] for one in outcome.report["findings"] if one["before"] == "passed"} == set(PAIRS)


@pytest.mark.slow
def test_a_first_run_suggests_the_handshake_line_for_a_feature_that_often_fails(shapesmith):
    outcome = shapesmith(f"check {NUMPY}refuses_unknown_dims --examples 24 --without values")
    assert '"without": ["unknown-dim"]' in outcome.text


@pytest.mark.slow
def test_an_interrupted_run_reports_no_hang_that_it_has_not_waited_out(command, tmp_path):
    (tmp_path / "slow.py").write_text(
        "import time\n"
        "from pathlib import Path\n"
        "from shapesmith.properties.tests.fake_targets.simple import faithful, nodes\n"
        "def answer(request):\n"
        "    if nodes(request, 'Tanh'):\n"
        "        with open('asked', 'a') as log: log.write('.')\n"
        "        time.sleep({1: 600, 2: 600, 3: 600}.get(len(Path('asked').read_text()), 0))\n"
        "    return faithful(request)\n"
    )
    run, asked = command("check py:slow:answer --ops Tanh,Relu --examples 30 --timeout 8"), tmp_path / "asked"
    wait_until(lambda: asked.exists() and len(asked.read_text()) >= 3)
    run.send_signal(signal.SIGINT)
    run.communicate(timeout=TIMEOUT_SECONDS)
    assert json.loads((tmp_path / "shapesmith-out/report.json").read_text())["findings"] == []


@pytest.mark.slow
def test_a_crash_after_other_graphs_is_replayed_with_them(shapesmith):
    target, line = f"{NUMPY}dies_after_a_tanh", "--ops Tanh,Relu --examples 4 --without values"
    out = shapesmith(f"check {target} {line}").out
    assert [shapesmith(f"replay {out} {one}").status for one in (target, f"{NUMPY}right")] == [1, 0]
    assert [
        shapesmith(f"check {target} {line} --against {one}").status for one in (target, f"{NUMPY}right")
    ] == [0, 1]


def test_a_damaged_process_that_crashes_on_a_disputed_case_gives_no_finding(oracle):
    with Target(f"{NUMPY}right") as target:
        run = Run(Settings(), target, oracle)
        crash = Answer("crash", message="killed by SIGSEGV", after=3)
        judged = run.record(Trial(case_of(op("Relu", x([2]))), Truth("disputed"), crash))
    assert judged.trial.verdict == "disputed"
    assert run.triage.buckets == []
