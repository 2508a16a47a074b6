"""From seeds to trials, in this process or in a pool of them. The order is the seeds' own either way."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.running.hangs import Hangs
from shapesmith.properties.running.pools import Pool, WorkerLost
from shapesmith.properties.running.settings import Settings
from shapesmith.properties.running.source import RunSoFar
from shapesmith.properties.strategies.seeds import CaseSeed, NearMissSeed, Slot
from shapesmith.properties.targets.target import Target
from shapesmith.properties.verdicts.judge import BATCH, Judge
from shapesmith.properties.verdicts.trial import Trial

# A job is meant to take about a second, so its size follows from how fast the target has answered.
FEWEST_PER_JOB, MOST_PER_JOB = 8, 128
MOST_LOSSES_IN_A_ROW = 20
# A job is awaited this long and some timeouts, which is enough for a worker to start.
GRACE_SECONDS = 300

Seed = CaseSeed | NearMissSeed | Slot


class Job(NamedTuple):
    seeds: list[Seed]
    future: Future[Any]


def trials(run: RunSoFar, seeds: Iterable[Seed], pool: Pool | None, ahead: int = 0) -> Iterator[Trial]:
    """While the caller looks into a failure, the workers go on with a few jobs, or so many cases `ahead`."""
    return _pooled(run, iter(seeds), pool, ahead) if pool else _judged(run.judge, seeds, run.hangs)


def _judged(judge: Judge, seeds: Iterable[Seed], hangs: Callable[[], Hangs]) -> Iterator[Trial]:
    return judge.trials(filter(None, (seed.case() for seed in seeds)), lambda case: hangs().cover(case))


def _pooled(run: RunSoFar, seeds: Iterator[Seed], pool: Pool, ahead: int) -> Iterator[Trial]:
    def submitted(job: list[Seed]) -> Job:
        return Job(job, pool.submit(partial(_work, pool.name, run.settings, run.judge.without, job, hangs)))

    jobs, size, losses, hangs = deque[Job](), BATCH if ahead else FEWEST_PER_JOB, 0, run.hangs()
    while True:
        if hangs.known != (hangs := run.hangs()).known and ahead:  # Or they would all wait for it again.
            jobs = deque(submitted(job.seeds) if job.future.cancel() else job for job in jobs)
        while len(jobs) < max(3 * pool.width(), ahead // size) and (job := list(islice(seeds, size))):
            jobs.append(submitted(job))
        if not jobs:
            return
        job, future = jobs.popleft()
        try:
            done = pool.result(future, GRACE_SECONDS + len(job) * run.settings.timeout)
        except WorkerLost:
            if (losses := losses + 1) > MOST_LOSSES_IN_A_ROW * pool.width():
                raise UsageError("The workers keep dying.") from None
            jobs.appendleft(submitted(job))
            continue
        losses, seconds = 0, sum(trial.seconds for trial in done)
        size = max(FEWEST_PER_JOB, min(MOST_PER_JOB, int(len(done) / (seconds or 1))))
        yield from done


def _work(
    pool: str, settings: Settings, without: frozenset[str], seeds: list[Seed], hangs: Hangs
) -> list[Trial]:
    """In a worker, which keeps a target and a TensorFlow of its own from one job to the next."""
    if (key := (pool, threading.get_ident())) not in _judges:
        with ExitStack() as stack:
            oracle = stack.enter_context(Oracle())
            target = stack.enter_context(
                Target(
                    settings.target,
                    timeout=settings.timeout,
                    python=settings.python,
                    options=settings.options,
                    cover=settings.cover,
                )
            )
            _judges[key] = (
                Judge(target, oracle, without, settings.half_precision, settings.timeout),
                stack.pop_all(),
            )
    done = list(_judged(_judges[key][0], seeds, lambda: hangs))
    for trial in done:
        trial.features  # noqa: B018 (worked out here, it travels with the trial)
    return done


_judges: dict[tuple[str, int], tuple[Judge, ExitStack]] = {}


def release(pool: str) -> None:
    """In a worker that outlives the run."""
    for key in [key for key in _judges if key[0] == pool]:
        _judges.pop(key)[1].close()
