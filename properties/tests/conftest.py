"""Fixtures for the tests that run the `shapesmith` command."""

import json
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import pytest
from typer.testing import CliRunner

from shapesmith.properties.cli import session
from shapesmith.properties.cli.main import app
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.running import models  # noqa: F401 (loaded before Oracle is replaced)


@dataclass
class Outcome:
    """The result of one command: its exit status, what it printed, and the folder that it wrote to."""

    status: int
    text: str
    out: Path

    @property
    def report(self):
        return json.loads((self.out / "report.json").read_text())

    def finding(self, number=0):
        """Return the folder of the finding at this place in the report."""
        return self.out / self.report["findings"][number]["path"]


@pytest.fixture(autouse=True)
def own_cache(tmp_path_factory, monkeypatch):
    """Give each test an empty cache, so that none reads or fills the user's cache or another test's."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "caches" / uuid4().hex))


class BorrowedOracle:
    """Lends the test session's oracle to a command, which would otherwise load TensorFlow again."""

    def __init__(self, oracle):
        self.oracle = oracle

    def __enter__(self):
        return self.oracle

    def __exit__(self, *_):
        pass


@pytest.fixture
def shapesmith(oracle, monkeypatch, tmp_path):
    """Return a function that runs a command line in this process, in a temporary folder.

    The function returns an Outcome. In the line, `fake:NAME` stands for a target in `fake_targets/simple.py`.
    """
    monkeypatch.setattr("shapesmith.properties.oracle.client.Oracle", lambda *_, **__: BorrowedOracle(oracle))
    monkeypatch.setattr(session, "usual_workers", lambda: 1)
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        words = line.replace("fake:", "py:shapesmith.properties.tests.fake_targets.simple:").split()
        result = CliRunner().invoke(app, [*words, *map(str, more)])
        if isinstance(result.exception, UsageError):
            return Outcome(2, str(result.exception), tmp_path)
        if not isinstance(result.exception, SystemExit | None):
            raise result.exception
        return Outcome(result.exit_code, result.output, tmp_path / "shapesmith-out")

    return run


@pytest.fixture
def command(tmp_path):
    """Return a function that starts a command line in a new process, in a temporary folder.

    The function returns the Popen. The process is killed when the test ends.
    """
    with ExitStack() as stack:

        def start(line, **how):
            words = [Path(sys.executable).with_name("shapesmith"), *line.split()]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
            process = stack.enter_context(subprocess.Popen(words, cwd=tmp_path, **pipes, **how))
            stack.callback(process.kill)
            return process

        yield start
