"""The source of `check`: a fixed list of generated cases."""

import math
import time
from collections.abc import Generator, Iterable, Iterator

from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.running import workers
from shapesmith.properties.running.pools import Pool
from shapesmith.properties.running.run import Run, Source
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.seeds import CaseSeed

SECOND_CHANCES = 30


def planned(run: Run, examples: int | None, pool: Pool | None = None, seconds: float = math.inf) -> Source:
    return of_seeds(run, run.plan.seeds(run.settings.seed, examples), pool, seconds)


def of_seeds(run: Run, seeds: list[CaseSeed], pool: Pool | None, seconds: float) -> Source:
    began = time.monotonic()

    def trials() -> Generator[Trial]:
        yield from generated(run, seeds, pool, began + seconds)
        if time.monotonic() > began + seconds and run.tally.cases < len(seeds):
            run.notes.append(f"The time was up after {run.tally.cases} of {len(seeds)} cases.")

    def progress() -> tuple[float, str]:
        return max(run.tally.cases / len(seeds), (time.monotonic() - began) / (seconds or 1)), ""

    return Source(
        f"{len(run.plan.ops)} ops, {len(seeds)} cases, seed {run.settings.seed}", trials(), progress
    )


def generated(run: Run, seeds: Iterable[CaseSeed], pool: Pool | None, deadline: float) -> Iterator[Trial]:
    """Until the deadline, and then more for the ops that have no evidence, so that none fails by bad luck."""
    plan, is_late = run.plan, False
    for trial in workers.trials(run, seeds, pool):
        yield trial
        if is_late := time.monotonic() > deadline:
            break
    for number in range(SECOND_CHANCES):
        needed = plan.ops if is_late and number == 0 else plan.required | plan.expected
        lacking = sorted(set(needed).intersection(plan.ops) - run.tally.evidence())
        specs = {op: CaseSpec((op,), plain=number % 2 == 0) for op in lacking}
        more = [
            CaseSeed(plan.scope, spec, f"{run.settings.seed} {op} {number}") for op, spec in specs.items()
        ]
        yield from workers.trials(run, more, pool) if more else ()
