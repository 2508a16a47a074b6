"""A run loses none of the user's files or baseline entries, and publishes nothing of a user's model."""

import base64
import fcntl
import json
import os
import re
import time
from pathlib import Path

import msgspec
import numpy as np
import pytest

from shapesmith.properties.gate.baseline import Baseline
from shapesmith.properties.graph import graphdef
from shapesmith.properties.strategies.draft import Scope
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.strategies.seeds import CaseSeed
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.tests.support.waiting import TIMEOUT_SECONDS, wait_until

pytestmark = pytest.mark.slow

NUMPY, FAKE = (
    f"py:shapesmith.properties.tests.fake_targets.{module}:" for module in ("numpy_importer", "simple")
)
KNOWN = "--baseline known.json"
WRITE = f"{KNOWN} --update-baseline"
SECRETS = [[1234.5, 0.7071, 0.5772], [0.6931, 0.9159, 0.3679]]


@pytest.mark.parametrize(
    "narrow",
    [
        "--ops Relu --examples 12",
        "--examples 1",
        "--examples 12 --time 0s",
        "--examples 12 --without values",
        "--model model.pb",
    ],
)
def test_a_narrow_update_forgets_nothing(shapesmith, tmp_path, narrow):
    Path("model.pb").write_bytes(case_of(op("Relu", x([2]))).serialized)
    assert shapesmith(f"check {NUMPY}right --examples 12 {WRITE}").status == 0
    before = json.loads(Path("known.json").read_text())
    assert shapesmith(f"check {NUMPY}right {narrow} {WRITE}").status == 0
    worse = shapesmith(f"check {NUMPY}declines_one_run_in_five --examples 12 {KNOWN}")
    assert worse.status == 1
    assert 'to "declined' in worse.text
    assert json.loads(Path("known.json").read_text())["outcomes"].items() >= before["outcomes"].items()


def publishable_texts(outcome):
    paths = [Path("known.json"), *outcome.out.glob("findings/*/issue.md"), *outcome.out.glob("*.*")]
    texts = {path: path.read_text() for path in paths}
    texts[Path("known.json")] += msgspec.json.encode(Baseline.read(Path("known.json")).stored).decode()
    return texts


def holds_a_secret(text):
    raw = b"".join(
        base64.b64decode(word + "==") for word in re.findall(r"[A-Za-z0-9+/]{8,}", text) if len(word) % 4 != 1
    )
    return any(
        f"{number}"[:-1] in text or np.float32(number).tobytes() in raw for number in np.ravel(SECRETS)
    )


@pytest.mark.parametrize(("target", "is_private"), [("adds_for_mul", False), ("chokes_on_one_weight", True)])
def test_a_models_weights_and_path_are_not_published(shapesmith, target, is_private):
    Path("secret-project.pb").write_bytes(case_of(op("Mul", x([2, 3]), c(SECRETS, "float32"))).serialized)
    outcome = shapesmith(f"check {NUMPY}{target} --model secret-project.pb {WRITE}")
    (known,) = outcome.report["known"]
    texts = publishable_texts(outcome)
    assert [path for path, text in texts.items() if holds_a_secret(text)] == []
    assert [
        path for path, text in texts.items() if "secret-project" in text and path.parent != outcome.out
    ] == []
    assert known["path"].endswith("private-weights") == is_private
    assert shapesmith(f"replay {outcome.out} {NUMPY}{target}").status == 1
    assert shapesmith(f"check {NUMPY}{target} --model secret-project.pb {KNOWN}").status == 0


def write_endless_loop(path):
    scope = Scope(frozenset(RECIPES), frozenset(RECIPES))
    case = CaseSeed(scope, CaseSpec(("While",), plain=True), "0").case()
    (body,) = (one for one in case.graph_def.library.function if one.signature.name.startswith("body"))
    body.node_def[0].CopyFrom(graphdef.const(body.node_def[0].name, "int32", [], [0]))
    path.write_bytes(case.graph_def.SerializeToString())


def test_an_endless_loop_in_a_model_ends_with_the_timeout_and_no_green_report(shapesmith, tmp_path):
    write_endless_loop(tmp_path / "model.pb")
    out = shapesmith("check fake:faithful --ops Relu --examples 1").out
    outcome = shapesmith("check fake:faithful --model model.pb --timeout 1")
    assert outcome.status == 2
    assert "did not end within --timeout" in outcome.text
    assert not (out / "junit.xml").exists()


def test_a_kill_leaves_no_process_and_no_green_report(shapesmith, command, tmp_path):
    import psutil

    write_endless_loop(tmp_path / "model.pb")
    out = shapesmith("check fake:faithful --ops Relu --examples 1").out
    run = command("check --model model.pb --timeout 500")
    wait_until(lambda: any(child.children() for child in psutil.Process(run.pid).children()))
    time.sleep(2)
    children = psutil.Process(run.pid).children(recursive=True)
    run.kill()
    printed = run.communicate(timeout=TIMEOUT_SECONDS)[0]
    _, alive = psutil.wait_procs(children, 10)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []
    assert "model.pb" in printed
    assert not (out / "junit.xml").exists()


def test_a_run_leaves_another_targets_findings_where_they_are(shapesmith):
    finding = shapesmith("check fake:wrong_on_tanh --ops Tanh --examples 2").finding()
    assert shapesmith(f"check {NUMPY}right --ops Relu --examples 2").status == 0
    assert (finding / "finding.json").exists()


def test_a_folder_takes_one_run_at_a_time(shapesmith):
    out = shapesmith("check fake:faithful --ops Relu --examples 1").out
    (out / "findings").mkdir(exist_ok=True)
    fcntl.flock(held := os.open(out / "findings", os.O_RDONLY), fcntl.LOCK_EX)
    second = shapesmith("check fake:faithful --ops Relu --examples 1")
    os.close(held)
    assert second.status == 2
    assert "Another run" in second.text
    assert (out / "junit.xml").exists()


@pytest.mark.parametrize(
    ("name", "text"),
    [("report.json", '{"format": 1}'), ("junit.xml", '<testsuites name="pytest"/>'), ("report.html", "<p>")],
)
def test_a_report_that_is_not_ours_is_left_alone(shapesmith, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    outcome = shapesmith("check fake:faithful --ops Relu --examples 1 --out .")
    assert outcome.status == 2
    assert name in outcome.text
    assert (tmp_path / name).read_text() == text


def test_an_update_keeps_the_baselines_mode(shapesmith):
    line = f"check fake:faithful --ops Relu --examples 1 {WRITE}"
    shapesmith(line)
    Path("known.json").chmod(0o600)
    assert shapesmith(line).status == 0
    assert Path("known.json").stat().st_mode & 0o777 == 0o600


def test_a_baseline_that_cannot_be_written_costs_no_report(shapesmith, tmp_path):
    Path(f".known.json.{os.getpid()}").symlink_to("/dev/full")  # the baseline's temporary file
    outcome = shapesmith(f"check fake:wrong_on_tanh --ops Tanh,Relu --examples 2 {WRITE}")
    assert outcome.status == 2
    assert "No space left" in outcome.text
    assert json.loads((tmp_path / "shapesmith-out/report.json").read_text())["findings"]
