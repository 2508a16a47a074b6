"""The properties run on any target, from outside the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

FAKE = "py:shapesmith.properties.tests.fake_targets.simple:"


def run_pytest(keyword, target, *flags):
    command = [sys.executable, "-m", "pytest", "--pyargs", "shapesmith.properties", "-k", keyword, "-rN"]
    result = subprocess.run([*command, "--shapesmith-target", target, *flags], capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "status", "text"),
    [
        ("faithful", 0, "1 passed"),
        ("one_slicing_bug", 1, "wrong: StridedSlice"),
        ("declines_all", 1, "No evidence at all"),
        ("absent", 2, "handshake"),
    ],
)
def test_the_properties_run_on_any_target(tmp_path, monkeypatch, target, status, text):
    monkeypatch.chdir(tmp_path)
    exit_status, printed = run_pytest("test_slicing", FAKE + target)
    assert exit_status == status, printed
    assert text in printed, printed


@pytest.mark.slow
def test_a_property_whose_graphs_the_ops_cannot_make_is_skipped(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, printed = run_pytest("mutated_ops", "reference", "--shapesmith-ops", "Placeholder")
    assert status == 0, printed
    assert "1 skipped" in printed, printed


@pytest.mark.slow
def test_a_failure_is_reduced_once_and_can_be_replayed(shapesmith):
    target = "py:shapesmith.properties.tests.faulty:explicit_padding_ignored"
    status, printed = run_pytest("strides_and_padding", target)
    assert status == 1, printed
    assert printed.count("= Conv2D(") == 1, printed
    assert shapesmith(f"replay shapesmith-out {target}").status == 1
    assert shapesmith("replay shapesmith-out reference").status == 0


@pytest.mark.slow
def test_pytest_and_check_share_a_baseline(shapesmith):
    """The `check` here is too short to find the bug, so only pytest finds it."""
    target, baseline = f"{FAKE}one_slicing_bug", Path("known.json")
    check = f"check {target} --ops StridedSlice,Relu --examples 1 --baseline {baseline}"
    assert shapesmith(f"{check} --update-baseline").report["known"] == []
    before, flags = json.loads(baseline.read_text()), ["--shapesmith-baseline", baseline]
    status, printed = run_pytest("test_slicing", target, *flags)
    assert status == 1, printed
    assert "add --shapesmith-update-baseline" in printed, printed
    status, printed = run_pytest("test_slicing", target, *flags, "--shapesmith-update-baseline")
    assert status == 0, printed
    assert "Wrote the baseline" in printed, printed
    after = json.loads(baseline.read_text())
    assert after["examples"] == 1
    assert set(after["evidence"]) >= set(before["evidence"])
    assert run_pytest("test_slicing", target, *flags)[0] == 0
    assert shapesmith(check).status == 0
    assert run_pytest("test_slicing", f"{FAKE}two_slicing_bugs", *flags)[0] == 1


def test_the_plugin_loads_nothing_but_pytest():
    script = "import sys, pytest; old = set(sys.modules); import shapesmith.properties.plugin"
    script += "; print(*set(sys.modules) - old)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert set(loaded) == {"shapesmith", "shapesmith.properties", "shapesmith.properties.plugin"}


@pytest.mark.slow
@pytest.mark.parametrize("autoload", ["", "1"])
def test_a_host_projects_tests_keep_their_settings(tmp_path, monkeypatch, autoload):
    (tmp_path / "test_host.py").write_text(
        "from hypothesis import settings\n"
        "MINE = settings().max_examples\n"
        "def test_slicing_of_the_host():\n"
        "    assert MINE == settings().max_examples == 100\n"
    )
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", autoload)
    command = [
        sys.executable,
        "-m",
        "pytest",
        "--pyargs",
        "shapesmith.properties.test_arrays",
        "test_host.py",
    ]
    result = subprocess.run([*command, "-k", "test_slicing"], cwd=tmp_path, capture_output=True, text=True)
    assert "2 passed" in result.stdout, result.stdout + result.stderr
