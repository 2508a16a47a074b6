"""The properties on another target, from outside the checkout."""

import subprocess
import sys

import pytest

FAKE = "py:shapesmith.properties.tests.targets:"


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
def test_the_properties_run_on_any_target(tmp_path, target, status, text):
    command = [sys.executable, "-m", "pytest", "--pyargs", "shapesmith.properties", "-k", "test_slicing"]
    command += ["--shapesmith-target", FAKE + target]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, text in result.stdout + result.stderr) == (status, True), result.stdout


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
