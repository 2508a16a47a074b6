"""Tests how the numbers that a target computes are judged, from the command line to the stored finding."""

import json

import numpy as np
import pytest

from shapesmith.properties.findings.finding import Finding

NUMPY = "py:shapesmith.properties.tests.fake_targets.numpy_importer:"


@pytest.fixture
def check(shapesmith):
    def run(target, more="", ops="Relu6,Sub"):
        return shapesmith(f"check {NUMPY}{target} --ops {ops} --examples 8 {more}")

    return run


@pytest.mark.parametrize("target", ["right", "wide", "narrow"])
@pytest.mark.slow
def test_right_numbers_pass_in_any_dtype(check, target):
    outcome = check(target)
    assert outcome.status == 0
    assert outcome.report["values_compared"] > outcome.report["cases"] / 2


@pytest.mark.slow
def test_wrong_numbers_reduce_to_one_that_can_be_checked_by_hand(check, shapesmith):
    outcome = check("unbounded")
    assert outcome.status == 1
    assert [(f["verdict"], f["op"]) for f in outcome.report["findings"]] == [("wrong-values", "Relu6")]
    trial = Finding.read(outcome.finding()).trial()
    (feed,) = trial.truth.numbers.feeds.values()
    assert trial.case.ops == ["Relu6"]
    assert feed.numpy().ravel().tolist() in ([7], [8])
    assert trial.mismatch.got == feed.numpy().item()
    assert trial.mismatch.expected == 6
    statuses = {
        name: shapesmith("replay", outcome.finding(), NUMPY + name).status
        for name in ("unbounded", "half_fixed", "right", "declines")
    }
    assert statuses == {"unbounded": 1, "half_fixed": 1, "right": 0, "declines": 1}


def test_no_execution_is_requested_without_values(check):
    outcome = check("fails", "--without values")
    assert outcome.status == 0
    assert outcome.report["values_compared"] == 0


@pytest.mark.slow
def test_a_declined_execution_keeps_the_shape_verdict_and_a_failed_one_does_not(check):
    declined = check("declines")
    assert declined.report["findings"] == []
    assert declined.report["values_compared"] == 0
    assert declined.report["values_left_out"]["declined by the target"] > 8
    assert {finding["verdict"] for finding in check("fails", ops="Relu").report["findings"]} == {"crash"}


@pytest.mark.slow
def test_the_shape_of_a_result_is_evidence_and_is_judged(check):
    assert check("dynamic").status == 0
    outcome = check("flattens", ops="Relu")
    assert {finding["verdict"] for finding in outcome.report["findings"]} == {"wrong"}
    assert "Its run gives" in outcome.report["findings"][0]["observed"]


@pytest.mark.slow
def test_a_negative_dim_of_a_result_is_the_importers_fault(check):
    outcome = check("negative", ops="Relu")
    assert outcome.status == 1
    assert {finding["verdict"] for finding in outcome.report["findings"]} == {"wrong"}


@pytest.mark.slow
def test_too_few_elements_are_a_finding_and_do_not_end_the_run(check):
    outcome = check("short", ops="Relu")
    assert outcome.status == 1
    assert {finding["verdict"] for finding in outcome.report["findings"]} == {"crash"}
    assert "has too few elements for [2,3]: 1" in outcome.text


@pytest.mark.slow
def test_half_precision_has_to_be_declared(check):
    assert check("in_half", ops="Tanh").report["findings"][0]["verdict"] == "wrong-values"
    assert check("in_half", "--half-precision", ops="Tanh").status == 0
    assert check("unbounded", "--half-precision").status == 1


@pytest.mark.slow
def test_a_baseline_covers_known_numbers_and_notices_lost_runs(check):
    assert check("unbounded", "--baseline known.json --update-baseline").status == 0
    again = check("unbounded", "--baseline known.json --seed 1")
    assert again.status == 0
    assert len(again.report["known"]) == 1
    skipped = check("unbounded", "--baseline known.json --without values")
    assert skipped.status == 0
    assert skipped.report["fixed"] == []
    assert len(check("right", "--baseline known.json").report["fixed"]) == 1
    lost = check("declines", "--baseline known.json")
    assert lost.status == 1
    assert lost.report["fixed"] == []
    assert any("the run of" in problem and 'to "declined' in problem for problem in lost.report["problems"])


@pytest.mark.parametrize(
    ("target", "expectation"),
    [
        ("untyped", "Invalid enum value 'float'"),
        ("garbled", "base64"),
        ("incomplete", "Expected `results` to cover the outputs"),
        ("deaf", "Expected `results` in reply to a request with `feeds`"),
    ],
)
@pytest.mark.slow
def test_malformed_results_say_what_was_expected(check, target, expectation):
    outcome = check(target, ops="Relu")
    assert outcome.status == 2
    assert expectation in outcome.text


@pytest.mark.slow
def test_recorded_cases_judge_numbers_without_tensorflow(shapesmith):
    for flag in ("", "--half-precision"):
        outcome = shapesmith(f"check {NUMPY}unbounded --recorded --ops Relu6 {flag}")
        assert {finding["verdict"] for finding in outcome.report["findings"]} == {"wrong-values"}
    assert shapesmith(f"check {NUMPY}right --recorded").status == 0


@pytest.mark.slow
def test_exported_cases_hold_feeds_and_results(shapesmith, tmp_path):
    import msgspec

    from shapesmith.properties.graph.array import Array

    shapesmith("export cases")
    cases = [json.loads(path.read_text()) for path in tmp_path.glob("cases/relu-valid-*.json")]
    runs = [case["values"] for case in cases if case["ops"] == ["Relu"] and case["values"]]
    pairs = [[*run["feeds"].values(), *run["results"].values()] for run in runs if len(run["feeds"]) == 1]
    assert pairs
    for pair in pairs:
        fed, result = (msgspec.convert(array, Array).numpy() for array in pair[:2])
        assert np.array_equal(np.maximum(fed, 0), result)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Casting complex values to real")
def test_a_target_that_computes_nothing_passes_only_where_that_is_right(oracle):
    from shapesmith.properties.tests.faulty.sweep import sweep

    keep_their_numbers = (
        "Cast CheckNumerics EnsureShape ExpandDims Identity IdentityN PlaceholderWithDefault PreventGradient "
        "Real Reshape Snapshot Squeeze StopGradient Variable VariableV2"
    )
    right = {op: ["first operand"] for op in keep_their_numbers.split()}
    right |= {"OnesLike": ["ones"], "VarIsInitializedOp": ["ones"], "ZerosLike": ["zeros"]}
    passing = sweep(oracle)
    assert {op: fillings for op, fillings in passing.items() if fillings != right.get(op)} == {}
    # A sweep that took every target for caught would pass the assertion above.
    assert passing.keys() >= {"Reshape", "ZerosLike"}


@pytest.mark.slow
def test_a_correct_importer_does_not_fail_for_its_rounding(shapesmith):
    outcome = shapesmith("check py:shapesmith.properties.tests.faulty.running:rounded --examples 3")
    assert outcome.status == 0
    assert outcome.report["findings"] == []
    assert outcome.report["values_compared"] > 0.6 * outcome.report["cases"]


@pytest.mark.slow
def test_a_default_check_catches_faults_in_numbers_and_blames_their_ops(oracle):
    from shapesmith.properties.tests.faulty.hunt_numbers import hunt
    from shapesmith.properties.tests.faulty.miscalculating import FAULTS

    names = ["convolution_pads_in_front", "halves_away_from_zero", "epsilon_ignored", "fused_relu6_as_relu"]
    caught = hunt(oracle, {name: FAULTS[name] for name in names}, failures=1)
    blamed = {name: " ".join(findings[0].case.case().ops) for name, (_, findings) in caught.items()}
    assert blamed == {name: FAULTS[name].ops for name in names}


def test_a_result_too_large_for_a_reply_is_a_wrong_shape(shapesmith):
    outcome = shapesmith(
        "check py:shapesmith.properties.tests.fake_targets.numpy_importer:enormous --ops Relu --examples 1"
    )
    assert outcome.status == 1
    assert outcome.report["findings"][0]["verdict"] == "wrong"
