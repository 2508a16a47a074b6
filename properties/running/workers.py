"""Runs jobs on a pool of workers, or in this process. Either way, trials keep the order of their seeds."""

import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from functools import partial
from itertools import islice
from typing import Any, Generic, NamedTuple

from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.running.pools import Pool, WorkerLost
from shapesmith.properties.running.worker_jobs import (
    Judges,
    NumberedTrial,
    Seed,
    WorkerSetup,
    do_job,
    judge_batch,
    judge_seeds,
    with_the_new_judge,
)
from shapesmith.properties.verdicts.jobs import Jobs, Result
from shapesmith.properties.verdicts.judge import Judge

# A job of cases is meant to take about a second, so its size follows from how fast the target has answered.
FEWEST_PER_JOB, MOST_PER_JOB, JOBS_PER_WORKER = 8, 128, 2
# The trials of at most this many seeds may wait in memory behind a slow job.
MOST_AHEAD, SECONDS_BETWEEN_TOP_UPS = 6000, 0.1
MOST_LOSSES_IN_A_ROW = 20
# A job is awaited long enough for a worker to start, and for the longest job of cases to time out.
GRACE_SECONDS, TIMEOUTS_PER_JOB = 1800, 4 * MOST_PER_JOB


class _Job(NamedTuple, Generic[Result]):
    """A submitted job. Its `work` is kept, to be submitted again if the worker is lost."""

    work: Callable[[], Result]
    future: Future[Result]


class Workers(Jobs):
    """Runs jobs and judges seeds on a `pool`. Without a pool, this process is the only worker."""

    def __init__(self, judge: Judge, pool: Pool | None, setup: WorkerSetup) -> None:
        super().__init__(judge)
        self._pool, self._setup, self._losses = pool, setup, 0
        self._top_up: Callable[[], None] | None = None

    @property
    def width(self) -> int:
        """The number of jobs that can run at once."""
        return self._pool.width() if self._pool else 1

    def submit(self, job: Callable[[Judge], Result]) -> Callable[[], Result]:
        if not self._pool:
            return super().submit(job)
        started = self._start_job(self._pool, partial(with_the_new_judge, job))
        return partial(self._result, self._pool, started)

    def trials(self, seeds: Iterable[Seed], most_ahead: int = sys.maxsize) -> Iterator[NumberedTrial]:
        """Yield the trial of each seed that gives a case, with the seed's number, in the order of the seeds.

        A seed is taken from `seeds` only once the caller has had the trials of all seeds that lie
        `most_ahead` or more before it.
        """
        numbered = enumerate(seeds, 1)
        if self._pool:
            yield from self._trials_from_pool(self._pool, numbered, most_ahead)
            return
        while batch := list(islice(numbered, most_ahead)):
            yield from judge_seeds(self.judge, batch)

    def _trials_from_pool(
        self, pool: Pool, numbered: Iterator[tuple[int, Seed]], most_ahead: int
    ) -> Iterator[NumberedTrial]:
        jobs, size = deque[tuple[int, _Job[list[NumberedTrial]]]](), FEWEST_PER_JOB

        def top_up() -> None:
            """Submit further batches, until each worker has enough jobs or too many seeds are under way."""
            wanted, room = JOBS_PER_WORKER * pool.width(), min(most_ahead, MOST_AHEAD)
            batch_size = max(1, min(size, room // wanted))
            room -= sum(count for count, _ in jobs)
            unfinished = sum(not job.future.done() for _, job in jobs)
            for _ in range(min(wanted - unfinished, room // batch_size)):
                if batch := list(islice(numbered, batch_size)):
                    jobs.append((len(batch), self._start_job(pool, partial(judge_batch, batch))))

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

    def _start_job(self, pool: Pool, job: Callable[[Judges], Result]) -> _Job[Result]:
        work = partial(do_job, pool.name, self._setup, job)
        return _Job(work, pool.submit(work))

    def _result(self, pool: Pool, job: _Job[Result]) -> Result:
        """Wait for a job's result, and submit the job again whenever its worker is lost.

        Meanwhile the other workers are kept busy with further cases.
        """
        future, seconds = job.future, GRACE_SECONDS + TIMEOUTS_PER_JOB * self._setup.settings.timeout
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
                    raise UsageError("The worker processes keep crashing or being killed.") from None
                future = pool.submit(job.work)

    def _top_up_until(self, future: Future[Any], deadline: float) -> None:
        """Keep the workers supplied with batches of cases until `future` is done or the `deadline` passes.

        Return at once if no call of `trials` is under way.
        """
        is_done = threading.Event()
        future.add_done_callback(lambda _: is_done.set())
        while self._top_up and not is_done.wait(SECONDS_BETWEEN_TOP_UPS) and time.monotonic() < deadline:
            self._top_up()
