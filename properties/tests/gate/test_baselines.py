"""A baseline covers what was known, and nothing else."""

import json
import shutil
from importlib.resources import files

import pytest

from shapesmith.properties.tests.fake_targets.planted import PAIRS

PLANTED = "py:shapesmith.properties.tests.fake_targets.planted"
KNOWN = "--baseline known.json"
WRITE = f"{KNOWN} --update-baseline"
FORMAT_1 = files("shapesmith.fixtures") / "stored" / "format_1"


def blamed(outcome):
    return {finding["op"] for finding in outcome.report["findings"]}


@pytest.mark.slow
def test_a_new_bug_does_not_slide_into_a_known_one(shapesmith):
    line = "--ops MaxPool --examples 24 --without invalid,dynamic"
    assert shapesmith(f"check {PLANTED}:first {line} {WRITE}").status == 0
    assert shapesmith(f"check {PLANTED}:first {line} {KNOWN} --seed 1").status == 0
    worse = shapesmith(f"check {PLANTED}:both {line} {KNOWN} --seed 1")
    assert worse.status == 1
    assert blamed(worse) == {"MaxPool"}
    assert "padding=SAME" in worse.text


@pytest.mark.slow
def test_second_faults_are_caught_and_first_ones_stay_known(shapesmith):
    line = f"--ops {','.join(PAIRS)} --examples 60"
    assert shapesmith(f"check {PLANTED}:first {line} {WRITE}").status == 0
    assert blamed(shapesmith(f"check {PLANTED}:both {line} {KNOWN}")) == set(PAIRS)
    assert shapesmith(f"check {PLANTED}:first {line} {KNOWN} --seed 1").status == 0


@pytest.mark.slow
def test_a_case_that_passed_before_fails_the_run_whatever_it_reduces_to(shapesmith):
    line = "--ops Transpose --examples 24 --without invalid,dynamic"
    assert shapesmith(f"check {PLANTED}:first {line} {WRITE}").status == 0
    worse = shapesmith(f"check {PLANTED}:both {line} {KNOWN}")
    assert worse.status == 1
    assert "passed when the baseline was written" in worse.text
    assert "It would reduce to a known finding" in worse.report["findings"][0]["needs"]


@pytest.mark.slow
def test_another_crash_on_a_known_graph_is_new(shapesmith):
    line = "--ops StridedSlice --examples 12 --without invalid,dynamic"
    assert shapesmith(f"check fake:crashes_on_new_axes {line} {WRITE}").status == 0
    assert shapesmith(f"check fake:crashes_otherwise_on_new_axes {line} {KNOWN}").status == 1


@pytest.mark.slow
def test_lost_support_fails_the_run_and_is_named(shapesmith):
    line = "--ops MaxPool --examples 50 --without invalid"
    assert shapesmith(f"check fake:faithful {line} {WRITE}").status == 0
    worse = shapesmith(f"check fake:declines_strides {line} {KNOWN}")
    assert worse.status == 1
    assert 'cases of MaxPool went from "passed" to "declined: no strides"' in worse.report["problems"][0]


@pytest.mark.slow
def test_a_handshake_that_leaves_out_more_has_lost_support(shapesmith, tmp_path):
    (tmp_path / "static.py").write_text(
        "from shapesmith.properties.tests.fake_targets.simple import faithful\n"
        "HANDSHAKE = {'without': ['unknown-dim']}\n"
    )
    line = "--ops Relu --examples 2"
    shapesmith(f"check fake:faithful {line} {WRITE}")
    assert "Lost support for unknown-dim" in shapesmith(f"check py:static:faithful {line} {KNOWN}").text
    assert shapesmith(f"check py:static:faithful {line} {WRITE}").status == 0
    assert shapesmith(f"check py:static:faithful {line} {KNOWN}").status == 0


@pytest.mark.slow
def test_to_decline_a_known_failure_is_no_fix(shapesmith):
    line = "--ops StridedSlice --without invalid,dynamic"
    written = shapesmith(f"check fake:one_slicing_bug {line} --examples 12 {WRITE}")
    replayed = shapesmith(f"replay {written.out / written.report['known'][0]['path']} fake:declines_new_axes")
    assert replayed.status == 1
    assert "no fix" in replayed.text
    declined = shapesmith(f"check fake:declines_new_axes {line} --examples 1 {KNOWN}")
    assert declined.status == 0
    assert declined.report["fixed"] == []


@pytest.mark.slow
def test_a_baseline_of_format_1_covers_what_it_did_and_keeps_its_reasons(shapesmith, tmp_path):
    shutil.copy(FORMAT_1.parent / "format_1_planted" / "baseline.json", tmp_path / "known.json")
    line = f"check {PLANTED}:first --ops MaxPool,Pad --examples 12"
    for flags in (KNOWN, WRITE, KNOWN):
        outcome = shapesmith(f"{line} {flags}")
        assert outcome.status == 0
        assert {known["reason"] for known in outcome.report["known"]} == {"See ticket 7."}
    assert json.loads((tmp_path / "known.json").read_text())["format"] == 4


@pytest.mark.slow
def test_recorded_and_generated_cases_do_not_share_a_baseline(shapesmith, tmp_path):
    line = "check fake:faithful --ops Relu"
    for first, second in (("--recorded", "--examples 1"), ("--examples 1", "--recorded")):
        (tmp_path / "known.json").unlink(missing_ok=True)
        assert shapesmith(f"{line} {first} {WRITE}").status == 0
        assert "can only match" in shapesmith(f"{line} {second} {KNOWN}").text


def test_a_merge_conflict_is_named_with_its_line(shapesmith, tmp_path):
    (tmp_path / "known.json").write_text('{\n  "format": 2,\n<<<<<<< HEAD\n  "evidence": []\n}')
    outcome = shapesmith(f"check fake:faithful {KNOWN}")
    assert outcome.status == 2
    assert "line 3" in outcome.text
    assert "merge conflict" in outcome.text
