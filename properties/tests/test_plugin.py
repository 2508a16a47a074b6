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
