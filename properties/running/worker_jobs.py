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
    def case(self) -> Case | None: ...


class CachedSeed(NamedTuple):
    """A seed whose case the cache keeps. Its `name` covers all that the case depends on."""

    name: object
    draw: Callable[[], Case | None]

    def case(self) -> Case | None:
        return self.draw()


# A trial, with the number of seeds up to its own. Some seeds give no case.
NumberedTrial = tuple[int, Trial]


class WorkerSetup(NamedTuple):
    """All that a worker needs to start targets of its own."""

    settings: Settings
    without: frozenset[str]
    timeouts: Timeouts


class Judges(NamedTuple):
    """A worker's own. `old` is for the target of --against."""

    new: Judge
    old: Judge | None
    stack: ExitStack


def judge_seeds(judge: Judge, seeds: Iterable[tuple[int, Seed]]) -> Iterator[NumberedTrial]:
    drawn, cache = deque[tuple[int, Case, Seed]](), judge.oracle and judge.oracle.cache

    def cases() -> Iterator[Case]:
        for number, seed in seeds:
            if case := cache.case(*seed) if cache and isinstance(seed, CachedSeed) else seed.case():
                drawn.append((number, case, seed))
                yield case

    for trial in judge.trials(cases()):
        while drawn[0][1].graph_def is not trial.case.graph_def:  # The judge drops some tentative cases.
            drawn.popleft()
        number, _, seed = drawn.popleft()
        # What TensorFlow has disputed may rest on a crash, and is not kept.
        if cache and trial.truth.status != "disputed" and isinstance(seed, CachedSeed):
            trial.adopt(cache.remembered(seed.name, Description, partial(described, trial.case, trial.truth)))
        yield number, trial


def judge_batch(seeds: list[tuple[int, Seed]], judges: Judges) -> list[NumberedTrial]:
    done = []
    for number, trial in judge_seeds(judges.new, seeds):
        description = trial.description
        if judges.old:
            trial = replace(trial, comparison=comparison(judges.old, trial))
        trial.adopt(description)  # Worked out here, it travels with the trial.
        done.append((number, trial))
    return done


def with_the_new_judge(job: Callable[[Judge], Result], judges: Judges) -> Result:
    return job(judges.new)


def do_job(pool: str, setup: WorkerSetup, job: Callable[[Judges], Result]) -> Result:
    """In a worker, which keeps its targets and a TensorFlow of its own from one job to the next."""
    if (key := (pool, threading.get_ident())) not in _judges:
        _judges[key] = _start_judges(*setup)
    oracle = _judges[key].new.oracle
    try:
        return job(_judges[key])
    finally:
        if oracle and oracle.cache:  # A worker is ended without warning.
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
    """In a worker that outlives the run."""
    for key in [key for key in _judges if key[0] == pool]:
        _judges.pop(key).stack.close()
