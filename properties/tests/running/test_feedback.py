"""A campaign is guided by the coverage that its target reports, and --cover lists the unreached lines."""

import json
from pathlib import Path

import pytest

from shapesmith.properties.tests.support.sketch import case_of, op, x

NESTED = "py:shapesmith.properties.tests.fake_targets.nested:answer"


def corpus_coverage(outcome):
    return [item for path in outcome.out.glob("corpus/*") for item in json.loads(path.read_text())["reached"]]


@pytest.mark.slow
def test_feedback_finds_a_fault_behind_five_conditions(shapesmith):
    """The smallest graphs cannot meet the fourth condition, so the corpus must keep several ranks."""
    target = "py:shapesmith.properties.tests.fake_targets.nested:at_rank_two"
    findings = shapesmith(f"fuzz {target} --time 1h --examples 1000 --seed 0").report["findings"]
    assert any("all five conditions are met" in finding["observed"] for finding in findings)


@pytest.mark.slow
def test_a_campaign_with_one_worker_does_not_depend_on_timing(shapesmith):
    Path("slow.py").write_text(
        "import time\n"
        "from shapesmith.properties.tests.fake_targets import nested\n"
        "HANDSHAKE = nested.HANDSHAKE\n"
        "def answer(request):\n"
        "    time.sleep(0.002)\n"
        "    return nested.answer(request)\n"
    )
    states = []
    for target, out in ((NESTED, "fast"), ("py:slow:answer", "slowly")):
        shapesmith(f"fuzz {target} --time 1h --examples 100 --seed 0 --out {out}")
        states.append(json.loads(Path(out, "fuzz.json").read_text())["tally"])
    assert states[0] == states[1]


@pytest.mark.slow
def test_a_campaign_starts_from_the_users_graphs_and_a_later_one_from_its_corpus(shapesmith):
    nearly = op("Relu", op("Sigmoid", op("Neg", op("Tanh", op("Abs", x([2, 3]))))))
    for name, term in {"a.pb": nearly, "b.pb": op("Exp", x([2]))}.items():
        Path(name).write_bytes(case_of(term).serialized)
    first = shapesmith(f"fuzz {NESTED} --time 1h --examples 1 --seed 0 --like a.pb b.pb")
    assert first.report["reached"] >= 4
    assert "then Relu, as number 4" in (kept := corpus_coverage(first))
    later = shapesmith(f"fuzz {NESTED} --time 1h --examples 100 --seed 0 --workers 2")
    assert later.status == 1
    assert set(kept) <= set(corpus_coverage(later))


@pytest.mark.slow
def test_cover_lists_the_lines_that_no_case_ran(shapesmith):
    Path("mine.py").write_text(
        "from shapesmith.properties.targets.adapters import reference\n"
        "def answer(request):\n"
        "    if not request:\n"
        "        return {}\n"
        "    return reference.answer(request)\n"
        "async def unused():\n"
        "    return 1\n"
    )
    outcome = shapesmith("check py:mine:answer --ops Relu --examples 2 --cover mine")
    assert "The cases ran 2 of 4 lines" in outcome.text
    assert (outcome.out / "never-reached.txt").read_text().endswith("Never reached:\nmine.py: 4, 7\n")
    assert "absent" in shapesmith("check py:mine:answer --cover absent").text
