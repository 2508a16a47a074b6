"""Runs those of the reference's own tests that apply rules. Its other tests are about files and importing."""

import os
from collections.abc import Collection, Generator
from dataclasses import dataclass

import pytest

from shapesmith.properties.tests.mutation_testing.mutants import ROOT
from shapesmith.properties.tests.mutation_testing.reach import Reach

FILES = [str(ROOT / f"tests/test_{name}.py") for name in ("vocabulary", "joins", "inference", "signature")]
OPTIONS = ["-x", "--noconftest", "--assert=plain", "-p", "no:cacheprovider", "-p", "no:terminal"]


@dataclass(eq=False)
class _Tracer:
    reach: Reach[str]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        with self.reach.tracing(f"{item.path}::{item.name.partition('[')[0]}"):
            return (yield)


def reach() -> Reach[str]:
    """Run the tests, and record which lines of the rules each one reaches."""
    _run(FILES, tracer := _Tracer(Reach()))
    return tracer.reach


def passes(tests: Collection[str] | None) -> bool:
    """True if the named tests pass. None names all tests."""
    chosen = FILES if tests is None else sorted(tests)
    return not chosen or _run(chosen) == pytest.ExitCode.OK


def _run(tests: list[str], *plugins: object) -> int:
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    return pytest.main([*OPTIONS, *tests], list(plugins))
