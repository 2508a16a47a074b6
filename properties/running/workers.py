"""From seeds to trials, in this process or in a pool of them. The order is the seeds' own either way."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from shapesmith.properties.gate.history import comparison
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.running.pools import Pool, WorkerLost
from shapesmith.properties.running.settings import Settings, start_targets
from shapesmith.properties.running.source import RunSoFar
from shapesmith.properties.running.timeouts import Timeouts
from shapesmith.properties.strategies.saved_models import SavedModelSeed
from shapesmith.properties.strategies.seeds import CaseSeed, NearMissSeed, Slot
from shapesmith.properties.verdicts.judge import BATCH, Judge
from shapesmith.properties.verdicts.trial import Trial

# A job is meant to take about a second, so its size follows from how fast the target has answered.
FEWEST_PER_JOB, MOST_PER_JOB = 8, 128
MOST_LOSSES_IN_A_ROW = 20
# A job is awaited this long and some timeouts, which is enough for a worker to start.
GRACE_SECONDS, TIMEOUTS_A_CASE = 300, 4

Seed = CaseSeed | NearMissSeed | SavedModelSeed | Slot


# A trial, with the number of seeds up to its own. Some seeds give no case.
Numbered = tuple[int, Trial]


class Job(NamedTuple):
    seeds: list[Seed]
    future: Future[Any]


class Judges(NamedTuple):
    """A worker's own. `old` is for the target of --against."""

    new: Judge
    old: Judge | None
    stack: ExitStack


def trials(run: RunSoFar, seeds: Iterable[Seed], pool: Pool | None, ahead: int = 0) -> Iterator[Numbered]:
    """While the caller looks into a failure, the workers go on with a few jobs, or so many cases `ahead`."""
    return _pooled(run, iter(seeds), pool, ahead) if pool else _judged(run.judge, seeds)


def _judged(judge: Judge, seeds: Iterable[Seed]) -> Iterator[Numbered]:
    drawn = deque[tuple[int, Case]]()

    def cases() -> Iterator[Case]:
        for number, seed in enumerate(seeds, 1):
            if case := seed.case():
                drawn.append((number, case))
                yield case

    for trial in judge.trials(cases()):
        while drawn[0][1].graph_def is not trial.case.graph_def:  # The judge drops some tentative cases.
            drawn.popleft()
        yield drawn.popleft()[0], trial


def _pooled(run: RunSoFar, seeds: Iterator[Seed], pool: Pool, ahead: int) -> Iterator[Numbered]:
    def submitted(job: list[Seed]) -> Job:
        work = partial(_work, pool.name, run.settings, run.judge.without, run.timeouts, job)
        return Job(job, pool.submit(work))

    jobs, size, losses, earlier = deque[Job](), BATCH if ahead else FEWEST_PER_JOB, 0, 0
    while True:
        while len(jobs) < max(3 * pool.width(), ahead // size) and (job := list(islice(seeds, size))):
            jobs.append(submitted(job))
        if not jobs:
            return
        job, future = jobs.popleft()
        try:
            done = pool.result(future, GRACE_SECONDS + len(job) * TIMEOUTS_A_CASE * run.settings.timeout)
        except WorkerLost:
            if (losses := losses + 1) > MOST_LOSSES_IN_A_ROW * pool.width():
                raise UsageError("The workers keep dying.") from None
            jobs.appendleft(submitted(job))
            continue
        losses, seconds = 0, sum(trial.seconds for _, trial in done)
        size = max(FEWEST_PER_JOB, min(MOST_PER_JOB, int(len(done) / (seconds or 1))))
        yield from ((earlier + number, trial) for number, trial in done)
        earlier += len(job)


def _work(
    pool: str, settings: Settings, without: frozenset[str], timeouts: Timeouts, seeds: list[Seed]
) -> list[Numbered]:
    """In a worker, which keeps its targets and a TensorFlow of its own from one job to the next."""
    if (key := (pool, threading.get_ident())) not in _judges:
        with ExitStack() as stack:
            oracle = stack.enter_context(Oracle())
            target, old_target = start_targets(settings, stack)
            judge = Judge(target, oracle, without, settings.half_precision, settings.timeout)
            old = replace(judge, target=old_target) if old_target else None
            _judges[key] = Judges(replace(judge, pace_of=timeouts.pace_of), old, stack.pop_all())
    judge, old, _ = _judges[key]
    done = []
    for number, trial in _judged(judge, seeds):
        trial = replace(trial, comparison=comparison(old, trial)) if old else trial
        trial.features  # noqa: B018 (worked out here, it travels with the trial)
        done.append((number, trial))
    return done


_judges: dict[tuple[str, int], Judges] = {}


def release(pool: str) -> None:
    """In a worker that outlives the run."""
    for key in [key for key in _judges if key[0] == pool]:
        _judges.pop(key).stack.close()
