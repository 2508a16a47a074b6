"""However a run ends, it saves its findings and reports, and leaves the existing files alone."""

import json
import os
import resource
import signal
import subprocess
import sys
from importlib.resources import files
from pathlib import Path
from xml.etree import ElementTree

import pytest

from shapesmith.properties.tests.support.waiting import TIMEOUT_SECONDS, wait_until

SHAPESMITH = Path(sys.executable).with_name("shapesmith")
FAKE = "py:shapesmith.properties.tests.fake_targets.simple:"
TANH = "--ops Tanh,Relu --examples 2"


def assert_ended_early(out):
    for name in ("report.json", "junit.xml", "report.html"):
        assert "ended early" in (out / name).read_text()
    assert [finding["op"] for finding in json.loads((out / "report.json").read_text())["findings"]] == [
        "Tanh"
    ]


@pytest.mark.slow
def test_a_malformed_reply_ends_the_run_with_its_reports(shapesmith, tmp_path):
    outcome = shapesmith("check fake:wrong_on_tanh_then_garbage --ops Tanh,Mean --examples 3000")
    assert outcome.status == 2
    assert "broke the protocol" in outcome.text
    assert_ended_early(tmp_path / "shapesmith-out")


@pytest.mark.slow
def test_sigterm_ends_the_run_with_its_reports(tmp_path):
    command = [SHAPESMITH, "check", f"{FAKE}wrong_on_tanh", "--ops", "Tanh,Relu", "--examples", "10000"]
    with subprocess.Popen([*command, "--out", tmp_path], stdout=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: process.poll() is not None or any(tmp_path.glob("findings/*/finding.json")))
            process.send_signal(signal.SIGTERM)
            process.wait(TIMEOUT_SECONDS)
        finally:
            process.kill()
    assert process.returncode == 1
    assert_ended_early(tmp_path)


@pytest.mark.slow
def test_a_wrong_call_leaves_the_folder_as_it_was(shapesmith):
    out = shapesmith(f"check fake:wrong_on_tanh {TANH}").out
    before = {path: path.read_bytes() for path in out.rglob("*.*")}
    assert shapesmith("check fake:faithful --model absent.pb").status == 2
    assert {path: path.read_bytes() for path in out.rglob("*.*")} == before


@pytest.mark.slow
def test_findings_of_an_earlier_run_are_set_aside(shapesmith):
    finding = shapesmith(f"check fake:wrong_on_tanh {TANH}").finding()
    out = shapesmith(f"check fake:faithful {TANH}").out
    assert not any(out.glob("findings/*"))
    assert (out / "earlier-findings" / finding.name / "finding.json").exists()
    assert all(case.get("time") for case in ElementTree.parse(out / "junit.xml").iter("testcase"))


@pytest.mark.slow
def test_a_resumed_campaign_keeps_a_finding_that_now_crashes(shapesmith):
    assert shapesmith("fuzz fake:wrong_on_tanh --ops Tanh,Relu --time 0s").status == 1
    (saved,) = Path("shapesmith-out").glob("findings/*")
    # Only the replay of the saved finding can meet a Tanh under this name.
    Path("saved_only.py").write_text(
        "from shapesmith.properties.tests.fake_targets.simple import HANDSHAKE, faithful, nodes\n"
        "def answer(request):\n"
        "    assert 'tanh' not in [node.name for node in nodes(request, 'Tanh')]\n"
        "    return faithful(request)\n"
    )
    resumed = shapesmith("fuzz py:saved_only:answer --ops Tanh,Relu --time 0s")
    assert resumed.status == 1
    assert [finding["verdict"] for finding in resumed.report["findings"]] == ["crash"]
    assert any(saved.name in note for note in resumed.report["notes"])


@pytest.mark.slow
def test_time_limits_a_check(shapesmith):
    outcome = shapesmith("check fake:faithful --ops Tanh,Relu --examples 5000 --time 0s")
    assert outcome.status == 0
    assert outcome.report["cases"] < 100
    assert "time was up" in outcome.text


@pytest.mark.parametrize("duration", ["1h30", "5 m", "m", "-1s"])
def test_an_unclear_time_is_refused(shapesmith, duration):
    outcome = shapesmith("fuzz fake:faithful", f"--time={duration}")
    assert outcome.status == 2
    assert "a unit after each number" in outcome.text


@pytest.mark.slow
def test_any_number_of_workers_gives_the_same_report(shapesmith):
    line = "check fake:two_slicing_bugs --ops StridedSlice,Relu --examples 80"
    alone = shapesmith(line).report
    assert len(alone["findings"]) >= 2
    assert shapesmith(f"{line} --workers 2").report == alone


def test_a_terminal_that_is_not_utf_8_gets_escapes(tmp_path):
    (tmp_path / "graph.pbtxt").write_text(
        'node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }'
    )
    command = [SHAPESMITH, "infer", tmp_path / "graph.pbtxt", "--input", "x=größe,3"]
    result = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True)
    assert result.returncode == 0, result.stderr
    assert b"gr\\xf6" in result.stdout, result.stderr


def test_a_file_that_cannot_be_written_whole_is_named_and_left_alone(tmp_path):
    model, annotated = (
        Path(files("shapesmith.fixtures") / "reports/reshape_computed_target.pbtxt"),
        tmp_path / "out.pbtxt",
    )
    annotated.write_text("earlier")

    def fill_the_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    command = [SHAPESMITH, "infer", model, "--annotate", annotated]
    result = subprocess.run(command, preexec_fn=fill_the_disk, capture_output=True, text=True)
    assert result.returncode == 2
    assert str(annotated) in result.stderr
    assert (list(tmp_path.iterdir()), annotated.read_text()) == ([annotated], "earlier")
