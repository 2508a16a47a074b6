"""Fixtures and settings. They stand beside the properties, so that other projects' runs never load them."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, settings

from shapesmith.properties.model.errors import UsageError
from shapesmith.properties.suite import Suite

HERE = Path(__file__).parent
EXAMPLES = 120
OPT_IN = {"slow": "takes long, or needs more than shapesmith", "exhaustive": "tries every small case"}
CONCERN_THE_TARGET = {"conforms", "bench"}

_stack = ExitStack()


def pytest_configure(config):
    for marker, meaning in OPT_IN.items():
        config.addinivalue_line("markers", f"{marker}: {meaning}; ask for it with -m {marker}")
    # Derived from "default", since the profile that Hypothesis picks under CI has no database to fuzz with.
    base = settings(settings.get_profile("default"), deadline=None, suppress_health_check=list(HealthCheck))
    settings.register_profile("quick", base, max_examples=EXAMPLES, derandomize=True, database=None)
    settings.register_profile("thorough", base, max_examples=20 * EXAMPLES)
    if not config.getoption("hypothesis_profile", None):
        settings.load_profile("thorough" if config.option.shapesmith_thorough else "quick")
    config.add_cleanup(_stack.close)


def pytest_ignore_collect(collection_path, config):
    return (config.option.shapesmith_target and collection_path == HERE / "tests") or None


def pytest_collection_modifyitems(config, items):
    def is_wanted(item):
        if not item.path.is_relative_to(HERE):
            return True
        if config.option.shapesmith_target and not CONCERN_THE_TARGET & set(item.fixturenames):
            return False
        return all(mark.name in config.option.markexpr for mark in item.iter_markers() if mark.name in OPT_IN)

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


@pytest.fixture(scope="session")
def suite(pytestconfig) -> Iterator[Suite]:
    try:
        Suite.current = Suite(pytestconfig, _stack)
    except UsageError as error:
        pytest.exit(f"shapesmith: {error}", returncode=2)
    yield Suite.current
    if Suite.current.ledger.tally.cases and pytestconfig.option.shapesmith_target:
        assert not (problem := Suite.current.ledger.lack_of_any_evidence()), problem


@pytest.fixture(scope="session")
def oracle(suite):
    return suite.oracle


@pytest.fixture(scope="session")
def bench(suite):
    return suite.search.bench


@pytest.fixture(scope="session")
def conforms(suite):
    return suite.conforms


@pytest.fixture(scope="session")
def scratch() -> Iterator[Path]:
    """A folder. `hypothesis fuzz` silently leaves out a property that asks for `tmp_path_factory`."""
    with TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A property whose every case was declined or disputed has not passed."""
    if "conforms" not in item.fixturenames:
        return (yield)
    tally = Suite.current.ledger.tally
    before = tally.compared
    yield
    if tally.compared == before:
        (pytest.skip if item.config.option.shapesmith_target else pytest.fail)("no case was compared")
