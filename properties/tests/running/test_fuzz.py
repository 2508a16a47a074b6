"""Campaigns, with real workers that are really killed."""

import json
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from shapesmith.properties.tests.support.waiting import TIMEOUT_SECONDS, wait_until

psutil = pytest.importorskip("psutil")

SHAPESMITH = Path(sys.executable).with_name("shapesmith")


@contextmanager
def fuzzing(out, *arguments):
    target = "py:shapesmith.properties.tests.fake_targets.simple:two_slicing_bugs"
    command = [SHAPESMITH, "fuzz", target, "--ops", "StridedSlice,Relu", "--out", out, *arguments]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


def cases(out):
    state = out / "fuzz.json"
    return sum(json.loads(state.read_text())["tally"]["verdicts"].values()) if state.exists() else 0


def findings(out):
    return sorted(path.parent.name for path in out.glob("findings/*/finding.json"))


def is_alive(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.slow
def test_nothing_is_lost_when_a_worker_or_the_campaign_is_killed(tmp_path):
    with fuzzing(tmp_path, "--time", "1h", "--workers", "2") as process:
        wait_until(lambda: len(findings(tmp_path)) == 2 and cases(tmp_path))
        next(child for child in process.children() if "--multiprocessing-fork" in child.cmdline()).kill()
        before = cases(tmp_path)
        wait_until(lambda: cases(tmp_path) > before + 300)
        descendants = process.children(recursive=True)
    wait_until(lambda: not any(map(is_alive, descendants)))
    found, before = findings(tmp_path), cases(tmp_path)

    with fuzzing(tmp_path, "--time", "1h") as process:
        wait_until(lambda: cases(tmp_path) > before)
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT_SECONDS) == 1
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["cases"] > before
    assert sorted(Path(finding["path"]).name for finding in report["findings"]) == found


@pytest.mark.slow
def test_a_dask_cluster_merges_its_findings_and_outlives_a_worker(tmp_path):
    from distributed import Client, LocalCluster

    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        with fuzzing(tmp_path, "--time", "1h", "--scheduler", cluster.scheduler_address) as process:
            wait_until(lambda: cases(tmp_path))
            psutil.Process(cluster.workers[0].pid).kill()
            before = cases(tmp_path)
            wait_until(lambda: cases(tmp_path) > before + 300)
            process.send_signal(signal.SIGINT)
            assert process.wait(TIMEOUT_SECONDS) == 1
        assert client.submit(sum, [1, 2]).result() == 3
    assert len(findings(tmp_path)) == len(json.loads((tmp_path / "report.json").read_text())["findings"]) == 2


@pytest.mark.slow
def test_a_campaign_outlives_its_scheduler_with_its_reports(tmp_path):
    from distributed import LocalCluster

    cluster = LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, fuzzing(tmp_path, "--time", "1h", "--scheduler", cluster.scheduler_address) as process:
        wait_until(lambda: findings(tmp_path))
        cluster.close()
        assert process.wait(TIMEOUT_SECONDS) == 2
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["findings"]
    assert "Dask" in report["ended_early"]
