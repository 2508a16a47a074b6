"""`check`, end to end, on targets whose faults are known."""

import json
import re

import pytest

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.tests.support.sketch import c, case_of, op, x

pytestmark = pytest.mark.slow

FEW = "--ops Relu,Mean,AddV2 --examples 12"
SLICES = "--ops StridedSlice --examples 60"


def summary(outcome):
    return [
        (finding["verdict"], finding["op"], finding["features"]) for finding in outcome.report["findings"]
    ]


def test_a_faithful_target_passes(shapesmith):
    outcome = shapesmith(f"check fake:faithful {FEW} --strict")
    report = outcome.report
    assert outcome.status == 0
    assert report["format"] == 1
    assert report["target"] == "fake"
    assert report["findings"] == []
    assert report["cases"] == sum(report["verdicts"].values()) >= 36


@pytest.mark.parametrize(
    ("target", "status", "why"),
    [
        ("rejects_all", 1, "rejects-valid"),
        ("declines_all", 1, "No evidence at all"),
        ("knows_nothing", 1, "No evidence at all"),
        ("declines_relu", 1, "No evidence for Relu"),
        ("guesses", 1, "wrong"),
        ("hangs --timeout 0.1", 1, "timeout"),
        ("answers_garbage", 2, "broke the protocol"),
        ("absent", 2, "handshake"),
    ],
)
def test_a_useless_target_fails_and_is_told_why(shapesmith, target, status, why):
    outcome = shapesmith(f"check fake:{target} {FEW}")
    assert outcome.status == status
    assert why in outcome.text


def test_a_fault_that_needs_no_op_is_one_finding(shapesmith):
    assert len(shapesmith(f"check fake:rejects_all {FEW}").report["findings"]) == 1


def test_a_crash_is_reduced_to_its_required_traits(shapesmith):
    outcome = shapesmith("check fake:dies_on_keep_dims --ops Mean --examples 12 --without invalid")
    assert summary(outcome) == [("crash", "Mean", [])]
    assert [tensor.shape for tensor in Finding.read(outcome.finding()).trial().case.inputs.values()] == [(1,)]


def test_a_check_goes_on_past_a_hang(shapesmith):
    outcome = shapesmith(
        "check fake:hangs_on_tanh --ops Tanh,Relu --examples 8 --timeout 0.3 --without invalid"
    )
    assert summary(outcome) == [("timeout", "Tanh", [])]
    assert outcome.report["ops"]["Relu"]["verdicts"]["agree"] >= 8


def test_one_bug_is_one_finding_and_the_same_seed_finds_it_again(shapesmith):
    first = shapesmith(f"check fake:one_slicing_bug {SLICES}").report
    assert [finding["op"] for finding in first["findings"]] == ["StridedSlice"]
    assert first["findings"][0]["cases"] == first["verdicts"]["wrong"] > 5
    assert shapesmith(f"check fake:one_slicing_bug {SLICES}").report == first


def test_a_baseline_covers_its_own_bug_alone(shapesmith, tmp_path):
    line, baseline = f"{SLICES} --baseline known.json", tmp_path / "known.json"
    assert shapesmith(f"check fake:one_slicing_bug {line} --update-baseline").status == 0
    edited = baseline.read_text().replace('"reason": ""', '"reason": "masks"').replace("\n", "\r\n")
    baseline.write_text(edited, encoding="utf-8-sig")

    other_seed = shapesmith(f"check fake:one_slicing_bug {line} --seed 5")
    assert other_seed.status == 0
    assert [known["reason"] for known in other_seed.report["known"]] == ["masks"]

    worse = shapesmith(f"check fake:two_slicing_bugs {line}")
    assert worse.status == 1
    assert len(worse.report["findings"]) == 1
    assert len(worse.report["known"]) == 1
    assert "shrink_axis_mask=1" in worse.text

    shapesmith(f"check fake:two_slicing_bugs {line} --update-baseline")
    assert sorted(entry["reason"] for entry in json.loads(baseline.read_text())["failures"]) == ["", "masks"]

    before = baseline.read_text()
    assert shapesmith(f"check fake:declines_all {line} --update-baseline --examples 1").status == 1
    assert baseline.read_text() == before

    # One plain case meets no known failure, so only their replay can show the crash.
    otherwise = shapesmith(f"check fake:crashes_on_new_axes {line} --examples 1")
    assert [finding["verdict"] for finding in otherwise.report["findings"]] == ["crash"]

    fixed = shapesmith(f"check fake:faithful {line}")
    assert fixed.status == 0
    assert len(fixed.report["fixed"]) == 2


def test_one_stall_is_no_finding(shapesmith):
    assert shapesmith("check fake:stalls_once --recorded --ops Relu --timeout 2").status == 0


def test_a_target_that_declares_nothing_testable_does_not_pass(shapesmith, tmp_path):
    (tmp_path / "misspelt.py").write_text(
        "from shapesmith.properties.tests.fake_targets.simple import faithful\n"
        "HANDSHAKE = {'ops': ['relu']}\n"
    )
    outcome = shapesmith("check py:misspelt:faithful --examples 4")
    assert outcome.status == 1
    assert list(outcome.report["untested"]) == ["relu"]


def test_lost_evidence_fails_the_run(shapesmith, tmp_path):
    (tmp_path / "known.json").write_text('{"format": 1, "evidence": ["Relu", "Tanh"], "failures": []}')
    (tmp_path / "two_ops.py").write_text(
        "from shapesmith.properties.tests.fake_targets.simple import faithful\n"
        "HANDSHAKE = {'ops': ['Tanh', 'Sqrt']}\n"
    )
    outcome = shapesmith("check py:two_ops:faithful --examples 1 --baseline known.json")
    assert outcome.status == 1
    assert "Lost evidence for Relu:" in outcome.text


def test_replay_says_whether_a_finding_still_fails(shapesmith, monkeypatch):
    finding = shapesmith("check fake:guesses --ops Relu --examples 30").finding()
    monkeypatch.delattr("shapesmith.properties.oracle.client.Oracle")
    assert shapesmith(f"replay {finding} fake:guesses").status == 1
    assert shapesmith(f"replay {finding} fake:faithful").status == 0


def test_replay_takes_several_findings_or_a_whole_run(shapesmith):
    outcome = shapesmith("check fake:guesses --ops Relu,Tanh --examples 30 --without invalid")
    whole = shapesmith(f"replay {outcome.out} fake:guesses")
    assert whole.status == 1
    assert whole.text.count("still fails") == len(outcome.report["findings"])
    fixed = shapesmith(f"replay {outcome.finding()} {outcome.out} fake:faithful")
    assert fixed.status == 0
    assert "still fails" not in fixed.text
    assert shapesmith(f"replay {outcome.finding()} absent/folder fake:faithful").status == 2


@pytest.mark.parametrize("name", ["check", "fuzz", "replay", "infer"])
def test_help_shows_a_switch_without_a_value(shapesmith, name):
    text = shapesmith(f"{name} --help").text
    assert re.search(r"--(strict|json) +[A-Z][a-z]", text)
    assert "bool" not in text


def test_declined_cases_are_tallied_by_op_and_reason(shapesmith):
    outcome = shapesmith("check fake:declines_strides --ops MaxPool --examples 12 --without invalid --table")
    declined = outcome.report["verdicts"]["unsupported"]
    assert outcome.report["declined"] == {"MaxPool": {"no strides": declined}}
    assert f"The target declined {declined} valid graphs." in outcome.text
    assert "evidence" in outcome.text


def test_a_model_is_reduced_to_its_first_divergence(shapesmith, tmp_path):
    masked = op("StridedSlice", op("Relu", x([None, 6])), c([0, 0]), c([0, 1]), c([1, 1]), new_axis_mask=1)
    (tmp_path / "model.pb").write_bytes(case_of(op("Tanh", op("Sigmoid", masked))).serialized)
    assert shapesmith("check fake:faithful --model model.pb").status == 0
    outcome = shapesmith("check fake:one_slicing_bug --model model.pb")
    assert outcome.status == 1
    assert Finding.read(outcome.finding()).trial().case.ops == ["StridedSlice"]


def test_recorded_cases_need_no_tensorflow(shapesmith, monkeypatch):
    monkeypatch.setattr("shapesmith.properties.oracle.client.Oracle", None)
    line = "--recorded --ops StridedSlice --baseline known.json"
    assert shapesmith(f"check fake:one_slicing_bug {line} --update-baseline").status == 0
    assert shapesmith(f"check fake:two_slicing_bugs {line}").report["findings"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--ops Conv2d", "Did you mean Conv2D?"),
        ("--ops concat_v2", "Did you mean ConcatV2?"),
        ("--ops Resize", "ResizeBilinear"),
        ("--ops NoOp", "no output with a defined shape"),
        ("--ops Where --without dynamic", "a feature that is left out"),
        ("--without nhwc", "Unknown feature 'nhwc'"),
        ("--baseline absent.json", "There is no baseline"),
        ("--baseline newer.json", "has format 5"),
        ("--update-baseline", "needs --baseline"),
        ("--model absent.pb", "absent.pb"),
    ],
)
def test_a_wrong_call_is_explained(shapesmith, tmp_path, arguments, message):
    (tmp_path / "newer.json").write_text('{"format": 5}')
    outcome = shapesmith(f"check fake:faithful {arguments}")
    assert outcome.status == 2
    assert message in outcome.text
