"""What a worker does: it starts its own targets, and turns seeds into trials."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Protocol

from shapesmith.properties.gate.history import comparison
from shapesmith.properties.graph.case import Case
from shapesmith.properties.oracle.cache import Cache
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.running.settings import Settings, start_targets
from shapesmith.properties.running.timeouts import Timeouts
from shapesmith.properties.verdicts.description import Description, described
from shapesmith.properties.verdicts.jobs import Result
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.trial import Trial


class Seed(Protocol):
    """Determines one case, and can be sent to a worker. `case` returns None if the seed gives no case."""

    def case(self) -> Case | None: ...


class CachedSeed(NamedTuple):
    """A seed whose case is cached under the key `name`, which must cover all that `draw` depends on."""

    name: object
    draw: Callable[[], Case | None]

    def case(self) -> Case | None:
        return self.draw()


# A trial, after the number of its seed. Numbers start at 1, and have gaps since some seeds give no case.
NumberedTrial = tuple[int, Trial]


class WorkerSetup(NamedTuple):
    """All that a worker needs to start targets of its own."""

    settings: Settings
    without: frozenset[str]
    timeouts: Timeouts


class Judges(NamedTuple):
    """A worker's judges: `new` for the target, and `old` for --against. `stack` closes their processes."""

    new: Judge
    old: Judge | None
    stack: ExitStack


def judge_seeds(judge: Judge, seeds: Iterable[tuple[int, Seed]]) -> Iterator[NumberedTrial]:
    """Draw the case of each numbered seed, and yield its trial with the seed's number, in order."""
    drawn, cache = deque[tuple[int, Case, Seed]](), judge.oracle and judge.oracle.cache

    def cases() -> Iterator[Case]:
        for number, seed in seeds:
            case = cache.case(*seed) if cache and isinstance(seed, CachedSeed) else seed.case()
            if case:
                drawn.append((number, case, seed))
                yield case

    for trial in judge.trials(cases()):
        while drawn[0][1].graph_def is not trial.case.graph_def:  # The judge drops some tentative cases.
            drawn.popleft()
        number, _, seed = drawn.popleft()
        # A dispute may be due to a crash of TensorFlow, so the description of a disputed case is not cached.
        if cache and trial.truth.status != "disputed" and isinstance(seed, CachedSeed):
            trial.adopt(cache.remembered(seed.name, Description, partial(described, trial.case, trial.truth)))
        yield number, trial


def judge_batch(seeds: list[tuple[int, Seed]], judges: Judges) -> list[NumberedTrial]:
    """Return the trials of numbered seeds. Under --against, each has the old target's as `comparison`."""
    done = []
    for number, trial in judge_seeds(judges.new, seeds):
        description = trial.description
        if judges.old:
            trial = replace(trial, comparison=comparison(judges.old, trial))
        trial.adopt(description)  # The main process then need not compute the description.
        done.append((number, trial))
    return done


def with_the_new_judge(job: Callable[[Judge], Result], judges: Judges) -> Result:
    return job(judges.new)


def do_job(pool: str, setup: WorkerSetup, job: Callable[[Judges], Result]) -> Result:
    """Return `job(judges)`, computed in a worker with that worker's own Judges.

    The first job starts the worker's targets and TensorFlow from `setup`. They are kept for later jobs from
    the pool with the name `pool`.
    """
    if (key := (pool, threading.get_ident())) not in _judges:
        _judges[key] = _start_judges(*setup)
    oracle = _judges[key].new.oracle
    try:
        return job(_judges[key])
    finally:
        if oracle and oracle.cache:  # A worker may be killed at any time after a job.
            oracle.cache.flush()


def _start_judges(settings: Settings, without: frozenset[str], timeouts: Timeouts) -> Judges:
    with ExitStack() as stack:
        oracle = stack.enter_context(Oracle(Cache() if settings.cache else None, is_lazy=settings.cache))
        target, old_target = start_targets(settings, stack)
        judge = Judge(target, oracle, without, settings.half_precision, settings.timeout)
        old = replace(judge, target=old_target) if old_target else None
        return Judges(replace(judge, pace_of=timeouts.pace_of), old, stack.pop_all())


_judges: dict[tuple[str, int], Judges] = {}


def release(pool: str) -> None:
    """Close the targets and the TensorFlow that a worker keeps for `pool`. A Dask worker outlives the run."""
    for key in [key for key in _judges if key[0] == pool]:
        _judges.pop(key).stack.close()
