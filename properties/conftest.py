"""The suite's fixtures and settings.

They are here and not in the plugin, so that other projects' pytest runs never load them.
"""

from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.errors import Unsatisfiable

from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.suite.examples import DEFAULT_EXAMPLES
from shapesmith.properties.suite.session import Suite

HERE = Path(__file__).parent
OPT_IN = {"slow": "takes long, or needs more than shapesmith", "exhaustive": "tries every small case"}
FIXTURES_THAT_USE_THE_TARGET = {"conforms", "judge"}

_stack = ExitStack()
# The base is "default", since the profile that Hypothesis picks under CI has no database to fuzz with.
_base = settings(settings.get_profile("default"), deadline=None, suppress_health_check=list(HealthCheck))
settings.register_profile("shapesmith", _base, max_examples=DEFAULT_EXAMPLES, derandomize=True, database=None)
settings.register_profile("shapesmith-thorough", _base, max_examples=20 * DEFAULT_EXAMPLES)


def _target(config):
    return config.getoption("shapesmith_target", None)


def pytest_configure(config):
    for marker, meaning in OPT_IN.items():
        config.addinivalue_line("markers", f"{marker}: {meaning}; ask for it with -m {marker}")
    config.add_cleanup(_stack.close)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    """Load shapesmith's Hypothesis profile while a module of this folder is collected.

    A property takes its settings when it is defined, so the host project's profile can be restored
    afterwards.
    """
    config, host_profile = collector.config, settings.get_current_profile_name()
    if not isinstance(collector, pytest.Module) or config.getoption("hypothesis_profile", None):
        return (yield)
    settings.load_profile(
        "shapesmith-thorough" if config.getoption("shapesmith_thorough", False) else "shapesmith"
    )
    try:
        return (yield)
    finally:
        settings.load_profile(host_profile)


def pytest_ignore_collect(collection_path, config):
    """Skip shapesmith's own unit tests if a target is given."""
    if _target(config) and collection_path == HERE / "tests":
        return True
    return None  # False would keep pytest from asking other plugins.


def pytest_collection_modifyitems(config, items):
    """Deselect the opt-in tests that -m does not name and, given a target, the tests that do not use it."""

    def is_wanted(item):
        if not item.path.is_relative_to(HERE):
            return True
        if _target(config) and not FIXTURES_THAT_USE_THE_TARGET & set(item.fixturenames):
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
    if Suite.current.tally.cases and (problems := Suite.current.finish()):
        pytest.fail("\n\n".join(problems), pytrace=False)


def pytest_terminal_summary(terminalreporter):
    if not hasattr(Suite, "current"):
        return
    for note in Suite.current.remarks.notes:
        terminalreporter.line(f"shapesmith: {note}")


@pytest.fixture(scope="session")
def oracle(suite):
    return suite.oracle


@pytest.fixture(scope="session")
def judge(suite):
    return suite.judge


@pytest.fixture(scope="session")
def conforms(suite):
    return suite.conforms


@pytest.fixture(scope="session")
def runs_graphs(suite):
    """Skip the test unless the target executes graphs and their values are compared."""
    if not suite.judge.asks_for_runs:
        pytest.skip("The target runs no graphs, or values are left out.")


@pytest.fixture(scope="session")
def scratch() -> Iterator[Path]:
    """A temporary folder. `hypothesis fuzz` silently skips a property that uses `tmp_path_factory`."""
    with TemporaryDirectory() as folder:
        yield Path(folder)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Keep a property from passing if it compared no case, as when all were declined or disputed.

    The property is skipped if a target is given, and fails otherwise.
    """
    if "conforms" not in item.fixturenames:
        return (yield)
    tally = Suite.current.tally
    before = tally.compared
    with suppress(Unsatisfiable):  # No graph of this property fits the target's ops and features.
        yield
    if tally.compared == before:
        if _target(item.config):
            pytest.skip("No case was compared.")
        pytest.fail("No case was compared.")
