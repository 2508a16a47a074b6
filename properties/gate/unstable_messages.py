"""Finds out what varies when a failing case is rerun, so that a baseline does not record it as steady."""

from collections.abc import Mapping, Sequence, Set
from functools import partial
from typing import NamedTuple

from shapesmith.properties.gate.outcomes import Grade, Outcome, Outcomes, Signature, failure_of, outcomes_of
from shapesmith.properties.gate.rule import are_close
from shapesmith.properties.verdicts.jobs import Jobs
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.retries import REPEATS
from shapesmith.properties.verdicts.trial import Trial

CASES_PER_JOB = 256


class Variation(NamedTuple):
    """How a failing case varies from one attempt to the next.

    `error_varies` is true if its numerical error has no steady size, as when an importer reads uninitialised
    memory. `other_failures` are its other ways to fail, one for each other verdict.
    """

    error_varies: bool
    other_failures: tuple[Signature, ...]


def variations(jobs: Jobs, failures: Mapping[str, Trial], flaky: Set[str]) -> dict[str, Variation]:
    """Rerun each failure, and return how its error's size or its verdict varies, for those where one does.

    `failures`, `flaky` and the result all use the names of cases. Every failure but a hang or a fatal crash
    is rerun once. It is also rerun in several new processes if it is in `flaky`, or if a failure of the same
    op has varied, since uninitialised memory often reads the same twice.
    """
    # A hang or a fatal crash was repeated in a new process already, and each further try is costly.
    seen = {name: list[Outcome]() for name, trial in failures.items() if not trial.process_has_crashed}

    def variation(name: str) -> Variation:
        return _variation(failure_of(failures[name]), seen[name])

    names, varied = list(seen), set[str]()
    for attempt in range(1 + REPEATS):
        repeats = jobs.map(
            partial(_repeat_each, attempt > 0), [failures[name] for name in names], CASES_PER_JOB
        )
        for name, repeat in zip(names, repeats, strict=True):
            seen[name] += [outcomes.failure for outcomes in repeat if outcomes.grade == Grade.FAIL]
        varied.update(name for name in names if any(variation(name)))
        ops = {failures[name].op for name in varied}
        # The order is reversed each time, so that each case finds other leftovers in memory.
        names = [name for name in reversed(names) if name in flaky or failures[name].op in ops]
    return {name: variation(name) for name in varied}


def _variation(first: Outcome, repeats: Sequence[Outcome]) -> Variation:
    verdict = first.signature.verdict
    errors = [repeat.error for repeat in repeats if repeat.signature.verdict == verdict]
    others = {one.signature.verdict: one.signature for one in repeats if one.signature.verdict != verdict}
    return Variation(not all(are_close(first.error, error) for error in errors), tuple(others.values()))


def _repeat_each(in_a_new_process: bool, failures: Sequence[Trial], judge: Judge) -> list[list[Outcomes]]:
    if in_a_new_process:
        judge.target.restart(cold=True)
    return [list(map(outcomes_of, judge.repeats(failure, 1))) for failure in failures]
