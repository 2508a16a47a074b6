"""How many workers a run takes when the user does not say."""

import pytest

from shapesmith.properties.cli import session
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.running import machine
from shapesmith.properties.tests.fake_targets.builds import build


@pytest.mark.parametrize(
    ("new", "old", "is_pooled"), [(True, True, True), (False, True, False), (True, False, False)]
)
def test_only_concurrent_targets_get_several_workers(shapesmith, monkeypatch, new, old, is_pooled):
    def pool(workers):
        raise UsageError(f"a pool of {workers}")

    monkeypatch.setattr(session, "usual_workers", lambda: 7)
    monkeypatch.setattr(session, "LocalPool", pool)
    line = f"check {build('new', concurrent=new)} --against {build('old', concurrent=old)} --examples 1"
    assert ("a pool of 7" in shapesmith(line).text) == is_pooled


@pytest.mark.parametrize(
    ("files", "workers"),
    [
        ({"cpu.max": "max 100000", "memory.max": "max"}, 8),
        ({"cpu.max": "250000 100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 8),
        ({"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        ({"memory.max": "4294967296"}, 2),
        ({"memory/memory.limit_in_bytes": "1000000"}, 1),
    ],
)
def test_the_usual_number_of_workers_keeps_to_a_containers_limits(tmp_path, monkeypatch, files, workers):
    monkeypatch.setattr(machine, "CGROUP", tmp_path)
    monkeypatch.setattr(machine.os, "sched_getaffinity", lambda process: range(8), raising=False)
    monkeypatch.setattr(machine.os, "sysconf", {"SC_PHYS_PAGES": 1 << 24, "SC_PAGE_SIZE": 4096}.get)
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert machine.usual_workers() == workers
