"""The cache saves work, and changes nothing else."""

import resource
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from shapesmith.properties.oracle import cache as caching
from shapesmith.properties.oracle.cache import FILE, Cache
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.oracle.questions import Aborted, Question
from shapesmith.properties.oracle.store import Store
from shapesmith.properties.oracle.truth import Truth
from shapesmith.properties.running.check import Check
from shapesmith.properties.strategies import seeds
from shapesmith.properties.strategies.draft import Scope
from shapesmith.properties.tests.fake_targets.builds import build
from shapesmith.properties.tests.support.sketch import case_of, op, x

pytestmark = pytest.mark.usefixtures("empty_cache")

CASE = replace(case_of(op("Relu", x([2]))), built_for="Relu")
TRUTH = Truth("invalid", static_error="planted")


@pytest.fixture
def caching_oracle(oracle, empty_cache, monkeypatch):
    """Make the session's oracle use the cache for one test."""
    with closing(Cache()) as cache:
        monkeypatch.setattr(oracle, "cache", cache)
        yield


def forbid(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, lambda *_: pytest.fail(f"{name} was called"))


@pytest.mark.slow
def test_a_second_check_generates_nothing_and_asks_tensorflow_nothing(shapesmith, monkeypatch):
    target = build("old", "wrong('Tanh', rank(1))", runs=True)
    line = f"check {target} --examples 8 --baseline known.json"
    shapesmith(f"{line} --update-baseline")
    first = shapesmith(line).report
    forbid(monkeypatch, seeds, "build")
    forbid(monkeypatch, Oracle, "_make_ready")
    assert first["known"]
    assert shapesmith(line).report == first


@pytest.mark.slow
def test_the_cache_keeps_no_answer_of_the_target(shapesmith):
    assert shapesmith(f"check {build('old')} --examples 8").status == 0
    target = build("old", "wrong('Tanh')")
    assert shapesmith(f"check {target} --examples 8").status == 1


@pytest.mark.slow
def test_a_check_with_a_cache_gives_the_report_of_one_without(shapesmith):
    target = build("one", "scaled('Tanh', 1.5)", runs=True)
    line = f"check {target} --examples 12"
    expected = shapesmith(f"{line} --no-cache").report
    cold, warm = shapesmith(line).report, shapesmith(line).report
    assert cold == warm == expected


@pytest.mark.usefixtures("caching_oracle")
def test_only_an_answer_about_a_generated_case_is_kept(oracle):
    of_a_model = replace(case_of(op("Tanh", x([2]))), built_for="")
    oracle.cache.case("drawn", lambda: CASE)
    oracle.submit([Question(CASE), Question(of_a_model)]).result()
    assert oracle.cache.truth(Question(CASE)).status == "valid"
    assert oracle.cache.truth(Question(of_a_model)) is None


@pytest.mark.parametrize("fatal_signal", [signal.SIGABRT, signal.SIGVTALRM])
@pytest.mark.usefixtures("caching_oracle")
def test_a_crash_or_a_timeout_of_tensorflow_is_not_kept(oracle, monkeypatch, fatal_signal):
    oracle.cache.case("drawn", lambda: CASE)
    assert oracle.version
    with monkeypatch.context() as patch:
        patch.setattr(oracle, "_exchange", lambda questions: [Aborted(fatal_signal, b"") for _ in questions])
        assert oracle.examine(CASE).status == "disputed"
    assert oracle.examine(CASE).status == "valid"


def fill_cache(folder):
    with closing(Cache(folder)) as cache:
        cache.case("drawn", lambda: CASE)
        cache.keep(Question(CASE), TRUTH)


def is_kept(folder, question=Question(CASE)):  # noqa: B008
    with closing(Cache(folder)) as cache:
        return cache.truth(question) == TRUTH


@pytest.mark.parametrize(
    "change",
    [
        lambda patch: patch.setattr(caching, "version", lambda name: "0" if name == "tensorflow" else "1"),
        lambda patch: patch.setattr(caching, "version", lambda name: "0" if name == "numpy" else "1"),
        lambda patch: patch.setattr(caching.platform, "machine", lambda: "another"),
        lambda patch: patch.setattr(caching, "_digest_of", lambda folder: b"other source"),
        lambda patch: patch.setenv("TF_XLA_FLAGS", "--tf_xla_auto_jit=2"),
    ],
)
def test_an_entry_of_another_environment_is_not_used(tmp_path, monkeypatch, change):
    monkeypatch.setattr(caching, "version", lambda name: "1")
    fill_cache(tmp_path)
    assert is_kept(tmp_path)
    change(monkeypatch)
    assert not is_kept(tmp_path)


def test_the_digest_of_the_source_covers_every_file_but_bytecode(tmp_path):
    digests = []
    for name in ("rules.py", "__pycache__/rules.pyc", "idioms/recorded.jsonl"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("content")
        digests.append(caching._digest_of.__wrapped__(tmp_path))
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize(
    "setting", [{"numbers": "quick"}, {"in_half": True}, {"in_int8": True}, {"calls": 3}]
)
def test_an_answer_to_another_question_is_not_used(tmp_path, setting):
    fill_cache(tmp_path)
    assert not is_kept(tmp_path, Question(CASE, **setting))


def test_each_setting_of_a_check_is_part_of_its_name():
    ops = frozenset(["Relu"])
    check = Check(Scope(ops, ops), ("Relu",), 0, None, False)
    scopes = [Scope(ops, ops | {"Tanh"}), Scope(ops, ops, frozenset(["nchw"]))]
    others = [{"seed": 1}, {"examples": 5}, {"has_saved_models": True}, *({"scope": one} for one in scopes)]
    assert len({check.name, *(replace(check, **other).name for other in others)}) == 1 + len(others)


@pytest.mark.parametrize("content", ["replace(content, 'planted', 'altered')", "NULL", "7", "x''"])
def test_a_damaged_entry_is_not_used(tmp_path, content):
    fill_cache(tmp_path)
    with closing(sqlite3.connect(tmp_path / FILE)) as database, database:
        database.execute(f"UPDATE entries SET content = CAST({content} AS BLOB)")
    with closing(Cache(tmp_path)) as cache:
        assert cache.truth(Question(CASE)) is None


@pytest.mark.parametrize(
    "damage",
    [
        lambda old: b"junk" * 2000,
        lambda old: old[: len(old) // 2 + 50],
        lambda old: old.replace(b"CREATE TABLE", b"CREATE \xd4ABLE"),
    ],
)
def test_a_damaged_file_is_recreated(tmp_path, damage):
    fill_cache(tmp_path)
    (tmp_path / FILE).write_bytes(damage((tmp_path / FILE).read_bytes()))
    fill_cache(tmp_path)
    assert is_kept(tmp_path)


def test_a_folder_that_cannot_be_made_only_costs_the_entries(tmp_path):
    (tmp_path / "file").touch()
    fill_cache(tmp_path / "file" / "cache")
    assert not is_kept(tmp_path / "file" / "cache")


def test_a_full_disk_only_costs_the_new_entries(tmp_path):
    fill_cache(tmp_path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))  # Python ignores SIGXFSZ.
    try:
        with closing(Store(tmp_path / FILE)) as store:
            store.put(b"large", bytes(2 << 20))
            store.flush()
            assert store.get(b"large") is None
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert is_kept(tmp_path)


def test_a_lock_that_is_never_released_is_waited_for_only_a_few_times(tmp_path, monkeypatch):
    fill_cache(tmp_path)
    waits, connect = [], sqlite3.connect
    with closing(connect(tmp_path / FILE)) as stopped, closing(Store(tmp_path / FILE)) as store:
        stopped.execute("BEGIN EXCLUSIVE")
        monkeypatch.setattr(
            sqlite3, "connect", lambda path, timeout, **_: waits.append(timeout) or connect(path, timeout=0)
        )
        assert not any(store.get(b"key") for _ in range(100))
    assert 0 < sum(waits) < 60


def test_the_oldest_entries_go_once_the_store_is_full(tmp_path):
    with closing(Store(tmp_path / FILE, most_bytes=200_000)) as store:
        for number in range(1000):
            store.put(b"%d" % number, bytes(2000))
        store.flush()
        assert store.get(b"0") is None
        assert store.get(b"999") == bytes(2000)
    assert (tmp_path / FILE).stat().st_size < 300_000


def test_several_runs_share_a_store(tmp_path):
    def write(name):
        with closing(Store(tmp_path / FILE)) as store:
            for number in range(20):
                store.put(b"%d %d" % (name, number), b"content")
                store.flush()

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write, range(4)))
    with closing(Store(tmp_path / FILE)) as store:
        assert all(store.get(b"%d %d" % (name, number)) for name in range(4) for number in range(20))


@pytest.mark.slow
def test_a_second_command_needs_no_tensorflow_that_works(command, tmp_path, monkeypatch):
    line = "check --ops Conv2D,Reshape --examples 20 --workers 2"
    assert command(line).wait() == 0
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken/tensorflow.py").write_text("raise ImportError('planted')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "broken"), prepend=":")
    assert command(line).wait() == 0
    assert command(f"{line} --no-cache").wait() == 2
