"""The source of `check`: a fixed list of generated cases."""

import math
import time
from collections.abc import Generator, Iterable, Iterator, Sequence

from shapesmith.properties.running import workers
from shapesmith.properties.running.pools import Pool
from shapesmith.properties.running.source import Remarks, RunSoFar, Source
from shapesmith.properties.strategies.slots import Slots
from shapesmith.properties.verdicts.trial import Trial

SECOND_CHANCES = 30
# Most failures are looked into early in a run, and most of the other cases can be judged meanwhile.
CASES_AHEAD = 6000


def planned(
    run: RunSoFar, examples: int | None, pool: Pool | None = None, seconds: float = math.inf
) -> Source:
    slots = run.plan.slots(run.seed, examples)
    return of_seeds(run, slots, pool, seconds, f"{len(run.plan.ops)} ops", Remarks())


def of_seeds(
    run: RunSoFar,
    seeds: Sequence[workers.Seed],
    pool: Pool | None,
    seconds: float,
    what: str,
    remarks: Remarks,
) -> Source:
    began = time.monotonic()

    def trials() -> Generator[Trial]:
        yield from generated(run, seeds, pool, began + seconds)
        if time.monotonic() > began + seconds and run.tally.cases < len(seeds):
            remarks.notes.append(f"The time was up after {run.tally.cases} of up to {len(seeds)} cases.")

    def progress() -> tuple[float, str]:
        return max(run.tally.cases / (len(seeds) or 1), (time.monotonic() - began) / (seconds or 1)), ""

    return Source(
        "planned", f"{what}, up to {len(seeds)} cases, seed {run.seed}", run.plan, trials(), progress, remarks
    )


def generated(
    run: RunSoFar, seeds: Iterable[workers.Seed], pool: Pool | None, deadline: float
) -> Iterator[Trial]:
    """Until the deadline, and then more for the ops that have no evidence, so that none fails by bad luck."""
    plan, is_late = run.plan, False
    for trial in workers.trials(run, seeds, pool, CASES_AHEAD if deadline == math.inf else 0):
        yield trial
        if is_late := time.monotonic() > deadline:
            break
    slots = Slots(plan.scope, run.seed)
    for number in range(SECOND_CHANCES):
        needed = plan.ops if is_late and number == 0 else plan.required | plan.expected
        lacking = sorted(set(needed).intersection(plan.ops) - (run.tally.evidence() - run.tally.never_run()))
        yield from (
            workers.trials(run, [slots.second_chance(op, number) for op in lacking], pool) if lacking else ()
        )
