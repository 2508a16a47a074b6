"""Reduction has a budget, and that budget never decides the exit status."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from shapesmith.properties.findings.backlog import Backlog, Budget
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.findings.replaying import replayed
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.running import check, fuzz
from shapesmith.properties.targets.in_process import InProcessReference
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.tests.fake_targets.builds import build
from shapesmith.properties.tests.fake_targets.many_bugs import BUGS
from shapesmith.properties.tests.support.sketch import case_of, op, x

MANY_BUGS = "py:shapesmith.properties.tests.fake_targets.many_bugs:answer"
FEW = "--ops AvgPool,Mean,Pack,Softmax --examples 8 --without invalid"
KNOWN = "--baseline known.json"
WRONG_TANH = "wrong('Tanh')"


@pytest.fixture
def budget(monkeypatch):
    """Return a function that limits reduction to a number of requests, in `check` and `fuzz` alike."""

    def limit(requests):
        monkeypatch.setattr(check, "BUDGET", Budget(requests, 0))
        monkeypatch.setattr(fuzz, "BUDGET", Budget(requests, 0))

    return limit


class Claiming(InProcessReference):
    """A target that claims the shape [size] for every output."""

    def __init__(self, size):
        self.size = size

    def ask(self, case, *_, **__):
        return Answer("tensors", dict.fromkeys(case.outputs, Tensor((self.size,))))


def reduction_requests(report):
    return sum(report["requests"].values()) - report["requests"]["cases"]


def unreduced(listings):
    return [one for one in listings if "left unreduced" in one["needs"]]


@pytest.mark.slow
def test_every_failure_is_listed_though_none_is_reduced(shapesmith, budget):
    budget(0)
    run = shapesmith(f"check {MANY_BUGS} {FEW}")
    report, failures = run.report, run.report["verdicts"]["wrong"]
    assert (run.status, reduction_requests(report), report["unreduced"]) == (1, 0, failures)
    assert {one["op"] for one in unreduced(report["findings"])} == {"AvgPool", "Mean", "Pack", "Softmax"}
    assert f"Left unreduced: {failures} failing cases" in run.text
    assert shapesmith(f"replay {run.finding()} {MANY_BUGS}").status == 1


@pytest.mark.slow
def test_reduce_all_lifts_the_budget(shapesmith, budget):
    budget(0)
    report = shapesmith(f"check {MANY_BUGS} {FEW} --reduce-all").report
    assert report["unreduced"] == 0
    assert len(report["findings"]) >= 4


@pytest.mark.slow
def test_each_update_goes_on_with_what_was_left_and_the_gate_passes_meanwhile(shapesmith, budget):
    budget(1)
    left = []
    for _ in range(2):
        left.append(shapesmith(f"check {MANY_BUGS} {FEW} {KNOWN} --update-baseline").report["unreduced"])
        gate = shapesmith(f"check {MANY_BUGS} {FEW} {KNOWN}")
        assert (gate.status, reduction_requests(gate.report), gate.report["unreduced"]) == (0, 0, left[-1])
    assert left[0] > left[1] > 0
    assert len(json.loads(Path("known.json").read_text())["failures"]) == 2


@pytest.mark.slow
def test_a_regression_is_red_beside_known_failures_of_its_kind(shapesmith, budget):
    budget(0)
    old, new = build("old", "wrong('Tanh', rank(1))"), build("new", "wrong('Tanh', rank(1, 2))")
    shapesmith(f"check {old} --examples 12 {KNOWN} --update-baseline")
    for history in (KNOWN, f"--against {old}"):
        run = shapesmith(f"check {new} --examples 12 {history}")
        assert (run.status, [one["before"] for one in run.report["findings"]]) == (1, ["passed"])
        assert len(run.report["known"]) == 1


@pytest.mark.slow
@pytest.mark.parametrize("command", ["check --examples 12", "fuzz --time 1h --examples 40"])
@pytest.mark.parametrize(("faults", "status"), [([], 0), (["wrong('Relu', rank(2))"], 1)])
def test_a_failure_without_history_is_proved_whatever_the_budget(shapesmith, budget, command, faults, status):
    """The new bug is in Relu alone. A graph with both ops looks like the known one."""
    shapesmith(f"check {build('old', WRONG_TANH)} --examples 12 {KNOWN} --update-baseline")
    budget(0)
    run = shapesmith(f"{command} {build('new', WRONG_TANH, *faults)} --seed 1 {KNOWN}")
    assert run.status == status
    assert [one["op"] for one in run.report["findings"][:1]] == (["Relu"] if faults else [])


@pytest.mark.slow
def test_a_campaign_that_updates_a_baseline_leaves_nothing_unreduced(shapesmith, budget):
    budget(0)
    line = f"fuzz {build('one', WRONG_TANH)} --time 1h --seed 0 --examples 5 {KNOWN}"
    assert shapesmith(f"{line} --update-baseline").report["unreduced"] == 0
    assert shapesmith(line).status == 0


@pytest.mark.slow
def test_a_campaign_that_ends_before_its_proofs_does_not_pass(shapesmith, monkeypatch):
    def interrupt(backlog):
        raise KeyboardInterrupt

    target = build("one", WRONG_TANH)
    shapesmith(f"check {target} --examples 12 {KNOWN} --update-baseline")
    monkeypatch.setattr(Backlog, "finish", interrupt)
    run = shapesmith(f"fuzz {target} --time 1h --seed 1 --examples 1 --ops Tanh --without invalid {KNOWN}")
    assert (run.status, run.report["findings"]) == (1, [])
    assert "a new bug may be among them" in run.text


@pytest.mark.slow
def test_a_finding_is_not_fixed_while_an_unreduced_case_of_it_fails(shapesmith, budget):
    shapesmith(f"check {build('old', WRONG_TANH)} --examples 12 {KNOWN} --update-baseline")
    budget(0)
    partly_fixed = build("new", "wrong('Tanh', last_dim(None))")
    assert shapesmith(f"check {partly_fixed} {KNOWN} --update-baseline").report["unreduced"]
    assert [one.get("fixed") for one in json.loads(Path("known.json").read_text())["failures"]] == [None]


@pytest.mark.slow
def test_an_unreduced_case_records_no_word_that_varies(shapesmith, budget):
    budget(1)
    faults = [f"names_a_temporary_file({op!r}, rank(1, 2), False)" for op in ("Relu", "Tanh")]
    line = f"check {build('one', *faults)} --examples 8 --without invalid --update-baseline"
    assert shapesmith(f"{line} {KNOWN}").report["unreduced"]
    lines = json.loads(Path("known.json").read_text())["outcomes"].values()
    assert len({line["shapes"] for line in lines if "cannot convert" in line["shapes"]}) == 1


@pytest.mark.slow
def test_a_campaign_reduces_what_an_earlier_one_has_left(shapesmith, budget):
    target = build("one", WRONG_TANH)
    line = f"fuzz {target} --time 1h --seed 0 --examples"
    budget(0)
    assert shapesmith(f"{line} 5").report["unreduced"]
    budget(1000)
    report = shapesmith(f"{line} 1 --ops Tanh").report
    assert (report["unreduced"], len(report["findings"])) == (0, 1)


@pytest.mark.slow
def test_a_target_whose_every_message_differs_costs_no_more_than_the_budget(shapesmith, budget):
    budget(600)
    report = shapesmith(f"check {MANY_BUGS}_in_new_words --examples 4").report
    assert reduction_requests(report) < 2 * 600
    assert len(report["findings"]) < report["verdicts"]["rejects-valid"] / 2
    assert sum(one["cases"] for one in report["findings"]) == report["verdicts"]["rejects-valid"]


@pytest.mark.slow
def test_a_campaign_that_steers_away_from_known_bugs_is_the_same_with_any_number_of_workers(shapesmith):
    shapesmith(f"check {MANY_BUGS} --examples 12 {KNOWN} --update-baseline --out first")
    line = f"fuzz {MANY_BUGS} --time 1h --examples 70 --seed 1 {KNOWN}"
    shapesmith(f"{line} --out alone")
    alone = json.loads(Path("alone/report.json").read_text())
    assert {one["op"] for one in alone["known"]} >= set(BUGS)
    assert alone["cases"] < 70 * len(BUGS) * 3 / 4
    assert shapesmith(f"{line} --workers 3").report == alone


def test_a_replay_of_an_unreduced_graph_does_not_take_a_new_claim_for_a_fix(judge):
    """The stored truth has the executions that refute the old claim, and no others."""
    case = case_of(op("Relu", x([None])))
    wrong, lucky = (replace(judge, target=Claiming(size)) for size in (100, *case.feeds["x1"].shape))
    trial = wrong.completed(wrong.trial(case), is_reduced=False)
    finding = Finding.of(trial, wrong.target, "", cut_short="budget")
    assert replayed(replace(lucky, oracle=None), finding, strict=False)[0] == "unjudged"
