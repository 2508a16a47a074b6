"""The source of `check`: a fixed list of generated cases."""

import hashlib
import math
import random
import sys
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import accumulate

import msgspec

from shapesmith.properties.findings.backlog import Budget
from shapesmith.properties.graph.case import Case
from shapesmith.properties.reports.sentences import counted
from shapesmith.properties.running.case_source import CaseSource, Remarks, RunSoFar
from shapesmith.properties.running.worker_jobs import CachedSeed, NumberedTrial, Seed
from shapesmith.properties.strategies import saved_models
from shapesmith.properties.strategies.draft import Scope
from shapesmith.properties.strategies.saved_models import SavedModelSeed
from shapesmith.properties.strategies.seeds import Slot
from shapesmith.properties.strategies.slots import of_a_check
from shapesmith.properties.strategies.slots.of_ops import second_chance
from shapesmith.properties.strategies.slots.sampling import Sampling
from shapesmith.properties.verdicts.gaps import Gap, Suspects
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.trial import Trial

# An op that has no evidence at the end of a run gets up to this many extra cases.
SECOND_CHANCES = 30
SAVED_MODEL_SPACING = 40
BUDGET = Budget(at_least=4000, for_each=1 / 3)


@dataclass(frozen=True)
class Check:
    """Everything that determines the cases of a check.

    Workers are sent this record in place of the seeds, which are large, and derive the seeds from it.
    """

    scope: Scope
    ops: tuple[str, ...]
    seed: int
    examples: int | None
    has_saved_models: bool

    @classmethod
    def of(cls, run: RunSoFar) -> "Check":
        return cls(run.plan.scope, run.plan.ops, run.seed, run.examples, run.judge.hands_over_saved_models)

    @cached_property
    def name(self) -> bytes:
        """A digest that identifies this check in the cache."""
        return _digest(self)

    def case(self, index: int) -> Case | None:
        """Return the case at `index` in the check's list of slots, or None if that slot gives no case."""
        return _seeds_of(self)[index].case()

    def any_case(self, seed: str) -> Case | None:
        """Return the case of a random slot, chosen with the random `seed`, or None if it gives no case.

        Slots that cover pairs of options are skipped, since their cases do not vary with the check's seed.
        """
        chooser, seeds = random.Random(seed), _seeds_of(self)
        for _ in range(len(seeds)):
            if isinstance(slot := chooser.choice(seeds), Slot) and not slot.spec.has_any_options:
                return slot.case()
        return None

    def chances(self, judge: Judge) -> list[float]:
        """Estimate, for each slot, the probability that it gives a case. `judge` supplies only the cache."""

        def estimate() -> list[float]:
            return [seed.chance() for seed in _seeds_of(self)]

        cache = judge.oracle and judge.oracle.cache
        return cache.remembered(self.name, list[float], estimate) if cache else estimate()


@lru_cache(1)
def _seeds_of(check: Check) -> list[Slot | SavedModelSeed]:
    seeds: list[Slot | SavedModelSeed] = [
        *of_a_check(Sampling(check.scope, check.seed, check.examples), check.ops)
    ]
    if check.has_saved_models:
        # SavedModels are slow to convert, so they are spread among the other cases for the workers to share.
        for index, seed in enumerate(saved_models.seeds(check.scope, check.examples)):
            seeds.insert(index * SAVED_MODEL_SPACING, seed)
    return seeds


def _digest(content: object) -> bytes:
    return hashlib.sha256(msgspec.json.encode(content, order="sorted")).digest()


def default_cases(run: RunSoFar, seconds: float = math.inf) -> CaseSource:
    """Return the CaseSource of a `check` on generated cases, which stops after `seconds`."""
    check = Check.of(run)
    # Each worker must derive the seeds for itself. So all workers get this job, and start at the same time.
    chances, *_ = [run.workers.submit(check.chances) for _ in range(run.workers.width)]
    expected = chances()
    seeds = [CachedSeed((check.name, index), partial(check.case, index)) for index in range(len(expected))]
    source = source_from_seeds(run, seeds, expected, seconds, counted(len(run.plan.ops), "op"), Remarks())
    return replace(source, sets_defaults=True)


def source_from_seeds(
    run: RunSoFar,
    seeds: Sequence[Seed],
    probabilities: Sequence[float],
    seconds: float,
    subject: str,
    remarks: Remarks,
) -> CaseSource:
    """Return a CaseSource that judges the cases of `seeds` in order, for at most `seconds`.

    `probabilities` says how likely each seed is to give a case, which serves to estimate the progress.
    `subject` opens the description of the run.

    At its end the CaseSource adds to `remarks` the gaps in the target's support or, if time ran out, the
    share of the cases that it judged.
    """
    began, done, expected = time.monotonic(), 0, list(accumulate(probabilities, initial=0))

    def share_done() -> float:
        return expected[done] / (expected[-1] or 1)

    def trials() -> Generator[Trial]:
        nonlocal done
        suspects = Suspects()
        for number, trial in generated(run, seeds, began + seconds):
            done = number
            suspects.note(trial)
            yield trial
        if time.monotonic() <= began + seconds:
            remarks.gaps = _support_gaps(run, suspects)
        elif share_done() < 1:
            remarks.share_judged = share_done()

    def progress() -> tuple[float, str]:
        return max(share_done(), (time.monotonic() - began) / (seconds or 1)), ""

    description = f"{subject}, about {float(f'{expected[-1]:.2g}'):,.0f} cases, seed {run.seed}"
    return CaseSource(
        "planned", description, run.plan, trials(), progress, remarks, deadline=began + seconds, budget=BUDGET
    )


def _support_gaps(run: RunSoFar, suspects: Suspects) -> list[Gap]:
    """Return the gaps in the target's support: declined cases that it accepts after a small change.

    `suspects` holds the declined cases to try. The change is another index type, or a Placeholder for a
    Const. A changed case is not a case of the run, so whatever the target does with it fails nothing.
    """
    declined = list(suspects)
    twins = [CachedSeed(("twin", case.identity, one), partial(one.twin, case)) for one, case in declined]
    converted = (number for number, trial in run.workers.trials(twins) if trial.answer.kind == "tensors")
    return sorted({declined[number - 1][0].gap() for number in converted})


def generated(
    run: RunSoFar, seeds: Iterable[Seed], deadline: float, most_ahead: int = sys.maxsize
) -> Iterator[NumberedTrial]:
    """Yield the trials of `seeds` until the `deadline`, and then extra trials for the ops without evidence.

    The extra trials keep an op from failing by bad luck. Each trial is paired with the number of seeds used
    so far. `deadline` is a value of `time.monotonic()`. The workers take at most `most_ahead` seeds beyond
    those whose trials the caller has had.
    """
    plan, is_late, done = run.plan, False, 0
    for done, trial in run.workers.trials(seeds, most_ahead):
        yield done, trial
        if is_late := time.monotonic() > deadline:
            break
    sampling = Sampling(plan.scope, run.seed)
    name = _digest(sampling)
    for number in range(SECOND_CHANCES):
        needed = plan.ops if is_late and number == 0 else plan.required | run.expected_evidence()
        lacking = sorted(set(needed).intersection(plan.ops) - (run.tally.evidence() - run.tally.never_run()))
        further = [CachedSeed((name, op, number), second_chance(sampling, op, number).case) for op in lacking]
        for _, trial in run.workers.trials(further):
            yield done, trial
