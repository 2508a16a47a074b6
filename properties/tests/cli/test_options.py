"""An `--option` reaches the target, and is stored with the run's findings and baseline."""

import json

import pytest

from shapesmith.properties.findings.finding import Finding

TARGET = "py:shapesmith.properties.tests.fake_targets.optioned:answer"
CHECK = f"check {TARGET} --examples 2 --without invalid"


@pytest.mark.slow
def test_a_finding_keeps_its_options_and_is_replayed_with_them(shapesmith):
    outcome = shapesmith(f"{CHECK} --option opset=18")
    finding = Finding.read(outcome.finding())
    assert finding.options == outcome.report["options"] == {"opset": "18", "mode": "fast"}
    assert finding.trial().reporting_component == "the checker"
    assert shapesmith(f"replay shapesmith-out {TARGET}").status == 1
    assert shapesmith(f"replay shapesmith-out {TARGET} --option opset=15").status == 0
    assert shapesmith("replay shapesmith-out reference").status == 0


@pytest.mark.slow
def test_a_baseline_says_that_it_was_written_with_other_options(shapesmith, tmp_path):
    assert shapesmith(f"{CHECK} --baseline known.json --update-baseline").status == 0
    assert json.loads((tmp_path / "known.json").read_text())["options"] == {"opset": "15", "mode": "fast"}
    other = shapesmith(f"{CHECK} --baseline known.json --option opset=18")
    assert other.status == 1
    assert "written with --option opset=15, and this run has opset=18" in other.text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{CHECK} --option opsett=18", "no option 'opsett'. Its options: opset=15, mode=fast"),
        ("smoke reference --option opset=18", "no option 'opset'. Its options: none"),
        (f"fuzz {TARGET} --time 1s --option 18", "KEY=VALUE"),
    ],
)
def test_an_option_that_the_target_does_not_name_is_refused(shapesmith, line, message):
    outcome = shapesmith(line)
    assert outcome.status == 2
    assert message in outcome.text


@pytest.mark.slow
def test_workers_get_the_options(shapesmith):
    assert shapesmith(f"{CHECK} --option opset=18 --workers 2").report["verdicts"]["rejects-valid"]
