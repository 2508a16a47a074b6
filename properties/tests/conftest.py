"""Fixtures for the tests that run the `shapesmith` command."""

import gc
import json
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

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


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    """Give the tests a cache of their own. They share it, since many of them check the same cases."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def empty_cache(tmp_path_factory, monkeypatch):
    """Give one test an empty cache. A test that tampers with TensorFlow or the strategies needs this."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session", autouse=True)
def rare_garbage_collection():
    """Collect garbage as rarely as the command does. Each full collection walks all of TensorFlow."""
    usual = gc.get_threshold()
    gc.set_threshold(20_000)
    yield
    gc.set_threshold(*usual)


@contextmanager
def borrowed(oracle, cache=None, **_):
    """Lend the test session's oracle to a command, which would otherwise load TensorFlow again."""
    oracle.cache = cache
    try:
        yield oracle
    finally:
        oracle.cache = None
        if cache:
            cache.close()


@pytest.fixture
def shapesmith(oracle, monkeypatch, tmp_path):
    """Return a function that runs a command line in this process, in a temporary folder.

    The function returns an Outcome. In the line, `fake:NAME` stands for a target in `fake_targets/simple.py`.
    """
    monkeypatch.setattr("shapesmith.properties.oracle.client.Oracle", partial(borrowed, oracle))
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
