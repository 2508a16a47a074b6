"""The cases that differ from their history. Each is asked again before that counts."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from shapesmith.properties.gate import rule
from shapesmith.properties.gate.history import History
from shapesmith.properties.gate.outcomes import Grade, Outcomes, label, outcomes_of
from shapesmith.properties.gate.rule import Difference, are_alike
from shapesmith.properties.graph.case import Case
from shapesmith.properties.verdicts.jobs import Jobs
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.retries import REPEATS_IF_FLAKY, repeats_of, without_varying_words
from shapesmith.properties.verdicts.trial import Trial

# Most changes that go are gone after one round, so further rounds run side by side only after that.
ROUNDS_AT_ONCE = 4


@dataclass(eq=False)
class Change:
    """`seen` has the outcomes of the `trial`, and then those of its `repeats`."""

    trial: Trial
    before: Outcomes
    seen: list[Outcomes]
    is_known_as_flaky: bool = False
    repeats: int = 0


@dataclass
class Changes:
    """`warm_ups` are some cases that the target has passed."""

    jobs: Jobs
    history: History
    by_label: dict[str, Change] = field(default_factory=dict)
    warm_ups: list[Case] = field(default_factory=list)

    def note(self, trial: Trial, before: Outcomes, now: Outcomes, is_known_as_flaky: bool) -> Change | None:
        """None if the case is as it was."""
        if len(self.warm_ups) < REPEATS_IF_FLAKY and now.shapes and now.grade <= Grade.WEAKER:
            self.warm_ups.append(trial.case)
        if not rule.compare(before, now, self.history.has):
            return None
        change, name = Change(trial, before, [now], is_known_as_flaky), label(trial.case)
        # One graph can be asked twice, as a case and as a stored finding. A regression then goes first.
        if name not in self.by_label or not self.is_regression(self.by_label[name]):
            self.by_label[name] = change
        return self.by_label[name]

    def difference(self, change: Change) -> Difference | None:
        """None if the change does not count."""
        return rule.counted_difference(change.before, change.seen, self.history.has, change.is_known_as_flaky)

    def is_regression(self, change: Change) -> bool:
        difference = self.difference(change)
        return bool(difference and difference.is_regression)

    def is_flaky(self, change: Change) -> bool:
        return rule.is_flaky(change.before, change.seen, self.history.has)

    def counted(self) -> Iterator[tuple[Change, Difference]]:
        for change in self.by_label.values():
            if difference := self.difference(change):
                yield change, difference

    def recheck(self) -> None:
        """Ask again, in rounds that each have a new process, until every kind of change stands or is gone.

        Every other process starts cold, since a fork shares its parent's hash seed and addresses. From the
        third on, each is given another graph first, since uninitialised memory reads the same in every unused
        process.
        """
        kinds = defaultdict[object, list[Change]](list)
        for change, (direction, part, before, now) in self.counted():
            kinds[direction, part, before.signature, now.signature].append(change)
        first = 0
        while rounds_due := {
            change: count for kind in kinds.values() for change, count in self._next_to_recheck(kind)
        }:
            round_numbers = range(first, first + max(rounds_due.values()))
            rounds = [
                [change for change in rounds_due if rounds_due[change] > number - first]
                for number in round_numbers
            ]
            results = list(map(self._submit, rounds, round_numbers))
            for number, changes, result in zip(round_numbers, rounds, results, strict=True):
                still_counting = [
                    pair for pair in zip(changes, result(), strict=True) if self.difference(pair[0])
                ]
                for change, repeats in still_counting:
                    _add_repeats(change, repeats)
                self._recheck_old_build(
                    [change for change, _ in still_counting if self.is_regression(change)], number
                )
            first = round_numbers.stop

    def _submit(self, changes: list[Change], round_number: int) -> Callable[[], list[list[Trial]]]:
        warm_up = (
            self.warm_ups[round_number % len(self.warm_ups)] if round_number >= 2 and self.warm_ups else None
        )
        return self.jobs.submit(
            partial(_recheck_round, [change.trial for change in changes], round_number % 2 == 1, warm_up)
        )

    def _recheck_old_build(self, regressions: list[Change], round_number: int) -> None:
        """An older build that is flaky in the same case may show that now."""
        again = self.history.ask_again([change.trial for change in regressions], cold=round_number % 2 == 1)
        for change, outcomes in zip(regressions, again, strict=False):
            change.is_known_as_flaky |= not are_alike(change.before, outcomes)

    def _next_to_recheck(self, kind: list[Change]) -> list[tuple[Change, int]]:
        """The changes to ask about next, each with its number of rounds.

        One change that stands speaks for its kind. For each that has gone, one more is tried at a time.
        """
        still_counting = [(change, difference) for change in kind if (difference := self.difference(change))]
        has_flaky_ones = any(change.is_known_as_flaky or self.is_flaky(change) for change in kind)
        unconfirmed = []
        for change, difference in still_counting:
            could_be_excused = difference.is_regression and self.history.has(difference.now.signature)
            if (
                repeats_due := repeats_of(change.trial, has_flaky_ones or could_be_excused) - change.repeats
            ) <= 0:
                return []
            unconfirmed.append((change, min(repeats_due, ROUNDS_AT_ONCE if change.repeats else 1)))
        return unconfirmed[: 1 + len(kind) - len(still_counting)]


def _recheck_round(
    trials: list[Trial], is_cold: bool, warm_up: Case | None, judge: Judge
) -> list[list[Trial]]:
    judge.target.restart(cold=is_cold)
    if warm_up:
        judge.target.ask(warm_up, pace="reducing")
    return [list(judge.repeats(trial, 1)) for trial in trials]


def _add_repeats(change: Change, repeats: list[Trial]) -> None:
    change.repeats += 1
    for answered in repeats:
        # An earlier round may have shown more words to vary, after this one was submitted.
        repeat = replace(answered, answer=answered.answer.but(varying=change.trial.answer.varying))
        change.trial = without_varying_words(change.trial, [repeat])
        change.seen[0] = outcomes_of(change.trial)
        change.seen.append(outcomes_of(repeat))
