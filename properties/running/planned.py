"""The source of `check`: a fixed list of generated cases."""

import math
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace

from shapesmith.properties.running import workers
from shapesmith.properties.running.pools import Pool
from shapesmith.properties.running.source import Remarks, RunSoFar, Source
from shapesmith.properties.strategies import saved_models
from shapesmith.properties.strategies.slots import Slots
from shapesmith.properties.verdicts.trial import Trial

SECOND_CHANCES = 30
CASES_FOR_A_SAVED_MODEL = 40
# Most failures are looked into early in a run, and most of the other cases can be judged meanwhile.
CASES_AHEAD = 6000


def planned(run: RunSoFar, pool: Pool | None = None, seconds: float = math.inf) -> Source:
    seeds: list[workers.Seed] = [*run.plan.slots(run.seed, run.examples)]
    if run.judge.hands_over_saved_models:
        # Each is slow to convert, so they are spread among the others, and the workers share them.
        for place, seed in enumerate(saved_models.seeds(run.plan.scope, run.examples)):
            seeds.insert(place * CASES_FOR_A_SAVED_MODEL, seed)
    return replace(
        of_seeds(run, seeds, pool, seconds, f"{len(run.plan.ops)} ops", Remarks()), sets_defaults=True
    )


def of_seeds(
    run: RunSoFar,
    seeds: Sequence[workers.Seed],
    pool: Pool | None,
    seconds: float,
    what: str,
    remarks: Remarks,
) -> Source:
    began, done = time.monotonic(), 0

    def trials() -> Generator[Trial]:
        nonlocal done
        for number, trial in generated(run, seeds, pool, began + seconds):
            done = number
            yield trial
        if time.monotonic() > began + seconds and done < len(seeds):
            remarks.share_judged = done / len(seeds)

    def progress() -> tuple[float, str]:
        return max(done / (len(seeds) or 1), (time.monotonic() - began) / (seconds or 1)), ""

    description = f"{what}, up to {len(seeds)} cases, seed {run.seed}"
    return Source("planned", description, run.plan, trials(), progress, remarks, deadline=began + seconds)


def generated(
    run: RunSoFar, seeds: Iterable[workers.Seed], pool: Pool | None, deadline: float
) -> Iterator[workers.Numbered]:
    """Until the deadline, and then more for the ops that have no evidence, so that none fails by bad luck."""
    plan, is_late, done = run.plan, False, 0
    for done, trial in workers.trials(run, seeds, pool, CASES_AHEAD if deadline == math.inf else 0):
        yield done, trial
        if is_late := time.monotonic() > deadline:
            break
    slots = Slots(plan.scope, run.seed)
    for number in range(SECOND_CHANCES):
        needed = plan.ops if is_late and number == 0 else plan.required | run.expected_evidence()
        lacking = sorted(set(needed).intersection(plan.ops) - (run.tally.evidence() - run.tally.never_run()))
        for _, trial in workers.trials(run, [slots.second_chance(op, number) for op in lacking], pool):
            yield done, trial
