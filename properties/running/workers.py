"""Jobs in this process or in a pool of workers. Trials keep the order of their seeds either way."""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, Generic, NamedTuple, Protocol

from shapesmith.properties.gate.history import comparison
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.oracle.cache import Cache
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.running.pools import Pool, WorkerLost
from shapesmith.properties.running.settings import Settings, start_targets
from shapesmith.properties.running.timeouts import Timeouts
from shapesmith.properties.verdicts.description import Description, described
from shapesmith.properties.verdicts.jobs import Jobs, Result
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.trial import Trial

# A job of cases is meant to take about a second, so its size follows from how fast the target has answered.
FEWEST_PER_JOB, MOST_PER_JOB, JOBS_A_WORKER = 8, 128, 2
# The trials of so many seeds may wait in memory for a slow job before them.
MOST_AHEAD, SECONDS_BETWEEN_TOP_UPS = 6000, 0.1
MOST_LOSSES_IN_A_ROW = 20
# A job is awaited long enough for a worker to start, and for the longest job of cases to time out.
GRACE_SECONDS, TIMEOUTS_A_JOB = 1800, 4 * MOST_PER_JOB


class Seed(Protocol):
    def case(self) -> Case | None: ...


class Lasting(NamedTuple):
    """A seed whose case the cache keeps. Its `name` covers all that the case depends on."""

    name: object
    draw: Callable[[], Case | None]

    def case(self) -> Case | None:
        return self.draw()


# A trial, with the number of seeds up to its own. Some seeds give no case.
Numbered = tuple[int, Trial]


class SetUp(NamedTuple):
    """All that a worker needs to start targets of its own."""

    settings: Settings
    without: frozenset[str]
    timeouts: Timeouts


class Judges(NamedTuple):
    """A worker's own. `old` is for the target of --against."""

    new: Judge
    old: Judge | None
    stack: ExitStack


class _Job(NamedTuple, Generic[Result]):
    """The `work` is submitted again if its worker is lost."""

    work: Callable[[], Result]
    future: Future[Result]


class Workers(Jobs):
    """Without a `pool`, this process is the only worker."""

    def __init__(self, judge: Judge, pool: Pool | None, set_up: SetUp) -> None:
        super().__init__(judge)
        self._pool, self._set_up, self._losses = pool, set_up, 0
        self._top_up: Callable[[], None] | None = None

    @property
    def width(self) -> int:
        return self._pool.width() if self._pool else 1

    def submit(self, job: Callable[[Judge], Result]) -> Callable[[], Result]:
        if not self._pool:
            return super().submit(job)
        return partial(self._result, self._pool, self._started(self._pool, partial(_with_the_new_judge, job)))

    def trials(self, seeds: Iterable[Seed], most_ahead: int = sys.maxsize) -> Iterator[Numbered]:
        """A seed is taken only once the caller has had the trials of all seeds `most_ahead` before it."""
        numbered = enumerate(seeds, 1)
        if self._pool:
            yield from self._pooled(self._pool, numbered, most_ahead)
            return
        while batch := list(islice(numbered, most_ahead)):
            yield from _judged(self.judge, batch)

    def _pooled(
        self, pool: Pool, numbered: Iterator[tuple[int, Seed]], most_ahead: int
    ) -> Iterator[Numbered]:
        jobs, size = deque[tuple[int, _Job[list[Numbered]]]](), FEWEST_PER_JOB

        def top_up() -> None:
            wanted, room = JOBS_A_WORKER * pool.width(), min(most_ahead, MOST_AHEAD)
            share = max(1, min(size, room // wanted))
            room -= sum(count for count, _ in jobs)
            for _ in range(min(wanted - sum(not job.future.done() for _, job in jobs), room // share)):
                if batch := list(islice(numbered, share)):
                    jobs.append((len(batch), self._started(pool, partial(_judged_by_a_worker, batch))))

        try:
            self._top_up = top_up
            top_up()
            while jobs:
                count, job = jobs[0]
                done = self._result(pool, job)
                seconds = sum(trial.seconds for _, trial in done) or 1
                size = max(FEWEST_PER_JOB, min(MOST_PER_JOB, int(count / seconds)))
                yield from done
                jobs.popleft()
                top_up()
        finally:
            self._top_up = None

    def _started(self, pool: Pool, job: Callable[[Judges], Result]) -> _Job[Result]:
        work = partial(_work, pool.name, self._set_up, job)
        return _Job(work, pool.submit(work))

    def _result(self, pool: Pool, job: _Job[Result]) -> Result:
        """While one job takes long, the other workers go on with further cases."""
        future, seconds = job.future, GRACE_SECONDS + TIMEOUTS_A_JOB * self._set_up.settings.timeout
        while True:
            deadline = time.monotonic() + seconds
            self._top_up_until(future, deadline)
            try:
                done: Result = pool.result(future, max(1, deadline - time.monotonic()))
                self._losses = 0
                return done
            except WorkerLost:
                self._losses += 1
                if self._losses > MOST_LOSSES_IN_A_ROW * pool.width():
                    raise UsageError("The workers keep dying.") from None
                future = pool.submit(job.work)

    def _top_up_until(self, future: Future[Any], deadline: float) -> None:
        is_done = threading.Event()
        future.add_done_callback(lambda _: is_done.set())
        while self._top_up and not is_done.wait(SECONDS_BETWEEN_TOP_UPS) and time.monotonic() < deadline:
            self._top_up()


def _judged(judge: Judge, seeds: Iterable[tuple[int, Seed]]) -> Iterator[Numbered]:
    drawn, cache = deque[tuple[int, Case, Seed]](), judge.oracle and judge.oracle.cache

    def cases() -> Iterator[Case]:
        for number, seed in seeds:
            if case := cache.case(*seed) if cache and isinstance(seed, Lasting) else seed.case():
                drawn.append((number, case, seed))
                yield case

    for trial in judge.trials(cases()):
        while drawn[0][1].graph_def is not trial.case.graph_def:  # The judge drops some tentative cases.
            drawn.popleft()
        number, _, seed = drawn.popleft()
        # What TensorFlow has disputed may rest on a crash, and is not kept.
        if cache and trial.truth.status != "disputed" and isinstance(seed, Lasting):
            trial.adopt(cache.remembered(seed.name, Description, partial(described, trial.case, trial.truth)))
        yield number, trial


def _judged_by_a_worker(seeds: list[tuple[int, Seed]], judges: Judges) -> list[Numbered]:
    done = []
    for number, trial in _judged(judges.new, seeds):
        description = trial.description
        if judges.old:
            trial = replace(trial, comparison=comparison(judges.old, trial))
        trial.adopt(description)  # Worked out here, it travels with the trial.
        done.append((number, trial))
    return done


def _with_the_new_judge(job: Callable[[Judge], Result], judges: Judges) -> Result:
    return job(judges.new)


def _work(pool: str, set_up: SetUp, job: Callable[[Judges], Result]) -> Result:
    """In a worker, which keeps its targets and a TensorFlow of its own from one job to the next."""
    if (key := (pool, threading.get_ident())) not in _judges:
        _judges[key] = _new_judges(*set_up)
    oracle = _judges[key].new.oracle
    try:
        return job(_judges[key])
    finally:
        if oracle and oracle.cache:  # A worker is ended without warning.
            oracle.cache.flush()


def _new_judges(settings: Settings, without: frozenset[str], timeouts: Timeouts) -> Judges:
    with ExitStack() as stack:
        oracle = stack.enter_context(Oracle(Cache() if settings.cache else None, is_lazy=settings.cache))
        target, old_target = start_targets(settings, stack)
        judge = Judge(target, oracle, without, settings.half_precision, settings.timeout)
        old = replace(judge, target=old_target) if old_target else None
        return Judges(replace(judge, pace_of=timeouts.pace_of), old, stack.pop_all())


_judges: dict[tuple[str, int], Judges] = {}


def release(pool: str) -> None:
    """In a worker that outlives the run."""
    for key in [key for key in _judges if key[0] == pool]:
        _judges.pop(key).stack.close()
