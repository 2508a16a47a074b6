"""The cases that differ from their history. A change is rechecked in new processes before it counts."""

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

# Most flaky changes disappear in the first round, so only the later rounds run in parallel.
ROUNDS_AT_ONCE = 4


@dataclass(eq=False)
class Change:
    """A case whose outcomes differ from its history, `before`.

    `seen` has the outcomes of the `trial`, followed by the outcomes of its rechecks. `repeats` counts the
    rechecks.
    """

    trial: Trial
    before: Outcomes
    seen: list[Outcomes]
    is_known_as_flaky: bool = False
    repeats: int = 0


@dataclass
class Changes:
    """The changed cases of a run, keyed by their labels.

    `warm_ups` are a few cases that the target has answered without failing. The later rounds of a recheck
    send one first, to dirty the memory of the new process.
    """

    jobs: Jobs
    history: History
    by_label: dict[str, Change] = field(default_factory=dict)
    warm_ups: list[Case] = field(default_factory=list)

    def note(self, trial: Trial, before: Outcomes, now: Outcomes, is_known_as_flaky: bool) -> Change | None:
        """Record a case whose outcomes `now` differ from those `before`, and return its Change, or else None.

        If the same graph has already been recorded as a regression, that Change stays and is returned.
        """
        if len(self.warm_ups) < REPEATS_IF_FLAKY and now.shapes and now.grade <= Grade.WEAKER:
            self.warm_ups.append(trial.case)
        if not rule.compare(before, now, self.history.has):
            return None
        change, name = Change(trial, before, [now], is_known_as_flaky), label(trial.case)
        # One graph can come twice, as a case and as a stored finding. A regression is never overwritten.
        if name not in self.by_label or not self.is_regression(self.by_label[name]):
            self.by_label[name] = change
        return self.by_label[name]

    def difference(self, change: Change) -> Difference | None:
        """Return how the case differs from its history, or None if it does not or is excused as flaky."""
        return rule.counted_difference(change.before, change.seen, self.history.has, change.is_known_as_flaky)

    def is_regression(self, change: Change) -> bool:
        difference = self.difference(change)
        return bool(difference and difference.is_regression)

    def is_flaky(self, change: Change) -> bool:
        return rule.is_flaky(change.before, change.seen, self.history.has)

    def counted(self) -> Iterator[tuple[Change, Difference]]:
        """Yield each changed case that is not excused as flaky, with how it differs from its history."""
        for change in self.by_label.values():
            if difference := self.difference(change):
                yield change, difference

    def recheck(self) -> None:
        """Rerun changed cases until each kind of change is confirmed or is excused as flaky.

        Changes are of one kind if they go from the same outcome to the same other one, all in the shapes or
        all in the execution. Each round of rechecks has a new process. Every second process is started anew
        and not forked, since a fork shares its parent's hash seed and addresses. From the third round on, the
        process is first given another graph, since uninitialised memory reads the same in every fresh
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
                regressions = [change for change, _ in still_counting if self.is_regression(change)]
                self._recheck_old_build(regressions, number)
            first = round_numbers.stop

    def _submit(self, changes: list[Change], round_number: int) -> Callable[[], list[list[Trial]]]:
        """Start one round of rechecks, and return a function that waits for the repeats of each change."""
        warm_up = None
        if round_number >= 2 and self.warm_ups:
            warm_up = self.warm_ups[round_number % len(self.warm_ups)]
        trials, is_cold = [change.trial for change in changes], round_number % 2 == 1
        return self.jobs.submit(partial(_recheck_round, trials, is_cold, warm_up))

    def _recheck_old_build(self, regressions: list[Change], round_number: int) -> None:
        """Rerun the regressions on the older build, if any, and note those on which it is flaky too."""
        again = self.history.ask_again([change.trial for change in regressions], cold=round_number % 2 == 1)
        for change, outcomes in zip(regressions, again, strict=False):
            change.is_known_as_flaky |= not are_alike(change.before, outcomes)

    def _next_to_recheck(self, kind: list[Change]) -> list[tuple[Change, int]]:
        """Return which of several like changes to recheck next, each with the number of reruns to give it.

        The changes in `kind` all go from the same outcome to the same other one. One confirmed change
        confirms them all, and the result is then empty. At first one change is rechecked at a time, and one
        more for each change that has been excused as flaky.
        """
        still_counting = [(change, difference) for change in kind if (difference := self.difference(change))]
        has_flaky_ones = any(change.is_known_as_flaky or self.is_flaky(change) for change in kind)
        unconfirmed = []
        for change, difference in still_counting:
            could_be_excused = difference.is_regression and self.history.has(difference.now.signature)
            repeats_due = repeats_of(change.trial, has_flaky_ones or could_be_excused) - change.repeats
            if repeats_due <= 0:
                return []
            unconfirmed.append((change, min(repeats_due, ROUNDS_AT_ONCE if change.repeats else 1)))
        return unconfirmed[: 1 + len(kind) - len(still_counting)]


def _recheck_round(
    trials: list[Trial], is_cold: bool, warm_up: Case | None, judge: Judge
) -> list[list[Trial]]:
    """Restart the target, send it the case `warm_up` if there is one, and repeat each trial once.

    With `is_cold`, the new process is not forked. The result has a list for each trial, which is empty if the
    repeat says nothing about that graph.
    """
    judge.target.restart(cold=is_cold)
    if warm_up:
        judge.target.ask(warm_up, pace="reducing")
    return [list(judge.repeats(trial, 1)) for trial in trials]


def _add_repeats(change: Change, repeats: list[Trial]) -> None:
    """Add the trials of one recheck to `change`, in place.

    Words of the error message that differ in them are left out of the change's signature from then on.
    """
    change.repeats += 1
    for answered in repeats:
        # Since this round was submitted, an earlier round may have found more words that vary.
        repeat = replace(answered, answer=answered.answer.but(varying=change.trial.answer.varying))
        change.trial = without_varying_words(change.trial, [repeat])
        change.seen[0] = outcomes_of(change.trial)
        change.seen.append(outcomes_of(repeat))
