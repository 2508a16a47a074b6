"""Campaigns, with real workers that are really killed."""

import json
import random
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from shapesmith.properties.oracle.truth import Run, Truth
from shapesmith.properties.running.coverage import Coverage, covered_by
from shapesmith.properties.running.plan import plan
from shapesmith.properties.running.steering import Steering
from shapesmith.properties.targets.protocol import Handshake
from shapesmith.properties.tests.sketch import case_of, op, x
from shapesmith.properties.verdicts.trial import UNASKED, Trial

psutil = pytest.importorskip("psutil")

SHAPESMITH = Path(sys.executable).with_name("shapesmith")
PATIENCE_SECONDS = 240


def test_a_graph_covers_its_chains_and_combinations():
    case = case_of(op("Tanh", op("Relu", op("Sigmoid", x([None])))))
    covered = set(covered_by(Trial(case, Truth("valid", runs=[Run({})]), UNASKED)))
    assert covered >= {"Sigmoid>Relu", "Relu>Tanh", "Sigmoid>Relu>Tanh", "Tanh+unknown-dim"}
    assert "Sigmoid>Tanh" not in covered


def test_steering_asks_for_every_chain_that_was_not_seen():
    seen = Coverage()
    seen.add("Relu>Tanh>Relu")
    steering = Steering(
        plan(Handshake("two ops", "", ["Relu", "Tanh"])), Coverage(seen.packed()), random.Random(0)
    )
    chains = [order.chain for order in (steering.next_spec() for _ in range(100)) if len(order.chain) > 1]
    assert len(set(chains[:9])) == 9
    assert ("Relu", "Tanh", "Relu") not in chains[:9]


@contextmanager
def fuzzing(out, *arguments):
    target = "py:shapesmith.properties.tests.targets:two_slicing_bugs"
    command = [SHAPESMITH, "fuzz", target, "--ops", "StridedSlice,Relu", "--out", out, *arguments]
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.kill()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def cases(out):
    state = out / "fuzz.json"
    return sum(json.loads(state.read_text())["tally"]["verdicts"].values()) if state.exists() else 0


def findings(out):
    return sorted(path.parent.name for path in out.glob("findings/*/finding.json"))


def is_alive(process):
    return process.is_running() and process.status() != psutil.STATUS_ZOMBIE


@pytest.mark.slow
def test_nothing_is_lost_to_a_dead_worker_or_a_kill(tmp_path):
    with fuzzing(tmp_path, "--time", "1h", "--workers", "2") as process:
        wait_until(lambda: len(findings(tmp_path)) == 2 and cases(tmp_path))
        next(child for child in process.children() if "--multiprocessing-fork" in child.cmdline()).kill()
        before = cases(tmp_path)
        wait_until(lambda: cases(tmp_path) > before + 1000)
        descendants = process.children(recursive=True)
    wait_until(lambda: not any(map(is_alive, descendants)))
    found, before = findings(tmp_path), cases(tmp_path)

    with fuzzing(tmp_path, "--time", "1h") as process:
        wait_until(lambda: cases(tmp_path) > before)
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE_SECONDS) == 1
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
            wait_until(lambda: cases(tmp_path) > before + 1000)
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE_SECONDS) == 1
        assert client.submit(sum, [1, 2]).result() == 3
    assert len(findings(tmp_path)) == len(json.loads((tmp_path / "report.json").read_text())["findings"]) == 2


@pytest.mark.slow
def test_a_campaign_outlives_its_scheduler_with_its_reports(tmp_path):
    from distributed import LocalCluster

    cluster = LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, fuzzing(tmp_path, "--time", "1h", "--scheduler", cluster.scheduler_address) as process:
        wait_until(lambda: findings(tmp_path))
        cluster.close()
        assert process.wait(PATIENCE_SECONDS) == 2
    report = json.loads((tmp_path / "report.json").read_text())
    assert (bool(report["findings"]), "Dask" in report["ended_early"]) == (True, True)
