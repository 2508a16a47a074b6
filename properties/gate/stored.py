"""The findings of a baseline in a later run: which of them still fail, and which are fixed."""

from collections.abc import Callable, Iterable

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.findings.triage import Bucket, Triage
from shapesmith.properties.gate.baseline import Baseline
from shapesmith.properties.gate.entry import Entry, Graphs
from shapesmith.properties.gate.outcomes import (
    UNKNOWN,
    Grade,
    Signature,
    digest_in,
    failure_of,
    label,
    outcomes_of,
)
from shapesmith.properties.verdicts.repeating import repeats_of
from shapesmith.properties.verdicts.trial import Trial, fails


class StoredFindings:
    """`still_failing` has, by its id, the bucket of each finding whose reduced graph fails as it did."""

    def __init__(self, triage: Triage, baseline: Baseline, strict: bool) -> None:
        self._triage, self._baseline, self._strict = triage, baseline, strict
        self.still_failing, self._passing = dict[str, Bucket](), list[Entry]()
        self._ids_of_cases = {digest_in(name): line.finding for name, line in baseline.outcomes.items()}

    def entry_of(self, trial: Trial) -> Entry | None:
        """The finding that the baseline has put this case down to."""
        return self._baseline.entries.get(self._ids_of_cases.get(digest_in(label(trial.case)), ""))

    def ask_again(self, is_covered: Callable[[Trial], bool]) -> list[Trial]:
        """The trials of their reduced graphs and their readable examples, those of fixed findings too."""
        return [
            trial
            for name, graphs in self._baseline.stored.items()
            if is_covered(graphs.trial())
            for trial in self._asked_again(self._baseline.entries[name], graphs)
        ]

    def _asked_again(self, entry: Entry, graphs: Graphs) -> list[Trial]:
        """If the reduced graph fails as it did, it starts a bucket, and is not reduced again."""
        judge, stored = self._triage.judge, graphs.trial()
        signature = graphs.signature() or Signature(entry.verdict, UNKNOWN)

        def is_as_stored(trial: Trial) -> bool:
            return fails(trial.verdict, self._strict) and signature.matches(failure_of(trial).signature)

        now = judge.again(stored)
        if entry.intermittent and not entry.fixed and not is_as_stored(now):
            repeats = judge.repeats(stored, repeats_of(stored, may_be_flaky=not stored.answer.after))
            now = next(filter(is_as_stored, repeats), now)
        trials = [now, judge.again(graphs.telling.trial())] if graphs.telling else [now]
        if is_as_stored(now):
            self.still_failing[entry.id] = self._triage.adopt(self._finding(entry, graphs, now))
            self._ids_of_cases |= {digest_in(label(trial.case)): entry.id for trial in trials}
        # A crash that no sequence of requests brings about cannot be shown to be gone.
        elif not entry.fixed and (stored.answer.deadly or not stored.answer.after):
            parts = (outcomes_of(trial).of(graphs.failing_part) for trial in trials)
            if all(part and part.grade == Grade.PASS for part in parts):
                self._passing.append(entry)
        return trials

    def _finding(self, entry: Entry, graphs: Graphs, now: Trial) -> Finding:
        judge = self._triage.judge
        return Finding.of(
            judge.completed(now),
            judge.target,
            self._triage.tensorflow,
            id=entry.id,
            intermittent=entry.intermittent,
            reduced=judge.oracle is not None and not now.answer.after,
            telling=graphs.telling,
            cures=graphs.cures,
            spare=graphs.spare,
        )

    def rule_out_a_fix(self, entry: Entry) -> None:
        """A case of this finding still fails."""
        self._passing = [other for other in self._passing if other != entry]

    def fixed(self, flaky: Iterable[Trial]) -> list[Entry]:
        """Those whose graphs pass, unless another case has shown their cause, or one of theirs is `flaky`."""
        if not self._passing:
            return []
        shown = [self._baseline.entry_for(bucket.finding) for bucket in self._triage.buckets]
        shown += map(self.entry_of, flaky)
        return [entry for entry in self._passing if entry not in shown]
