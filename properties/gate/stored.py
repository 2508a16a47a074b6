"""The recheck of a baseline's findings in a later run: which of them still fail, and which are fixed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from msgspec import UNSET

from shapesmith.properties.findings.finding import Example, Finding
from shapesmith.properties.findings.storage import Record
from shapesmith.properties.findings.triage import Bucket, Triage
from shapesmith.properties.gate.baseline import Baseline
from shapesmith.properties.gate.entry import Entry, Graphs
from shapesmith.properties.gate.outcomes import (
    UNKNOWN,
    Grade,
    Signature,
    digest_in,
    failure_of,
    outcomes_of,
)
from shapesmith.properties.verdicts.judge import MOST_OPS_TO_COMPLETE, Judge
from shapesmith.properties.verdicts.retries import repeats_of
from shapesmith.properties.verdicts.trial import Trial, fails

FINDINGS_PER_JOB = 16


class _StoredFinding(NamedTuple):
    """A finding of the baseline, with what a worker needs to recheck it."""

    entry: Entry
    trial: Trial
    example: Trial | None
    signature: Signature

    @classmethod
    def of(cls, entry: Entry, graphs: Graphs) -> "_StoredFinding":
        signature = graphs.signature() or Signature(entry.verdict, UNKNOWN)
        return cls(entry, graphs.trial(), graphs.telling.trial() if graphs.telling else None, signature)

    def fails_alike(self, now: Trial, strict: bool) -> bool:
        """True if the new trial fails with the finding's signature."""
        return fails(now.verdict, strict) and self.signature.matches(failure_of(now).signature)

    def recheck(self, judge: Judge, strict: bool) -> list[Trial]:
        """Return new trials of the reduced graph and, if there is one, of the readable example.

        A flaky finding gets several attempts to fail as it did.
        """
        now = judge.again(self.trial)
        if self.entry.intermittent and not self.entry.fixed and not self.fails_alike(now, strict):
            times = repeats_of(self.trial, may_be_flaky=not self.trial.answer.after)
            now = next(
                (one for one in judge.repeats(self.trial, times) if self.fails_alike(one, strict)), now
            )
        return [now, judge.again(self.example)] if self.example else [now]


class StoredFindings:
    """Tracks which findings of the baseline still fail in this run.

    `still_failing` maps the id of each finding whose reduced graph fails as it did to its bucket.
    """

    def __init__(self, triage: Triage, baseline: Baseline, strict: bool) -> None:
        self._triage, self._baseline, self._strict = triage, baseline, strict
        self.still_failing, self._passing = dict[str, Bucket](), list[Entry]()
        self._ids_of_cases = {digest_in(name): line.finding for name, line in baseline.outcomes.items()}

    def entry_of(self, trial: Trial) -> Entry | None:
        """Return the entry of the finding that the baseline attributes this case to, or None."""
        return self._baseline.entries.get(self._ids_of_cases.get(trial.case.short_digest, ""))

    def ask_again(self, is_covered: Callable[[Trial], bool]) -> list[Trial]:
        """Recheck each finding of the baseline, fixed or not, whose stored trial satisfies `is_covered`.

        Return the new trials of their reduced graphs and of their readable examples.
        """
        stored = [
            _StoredFinding.of(self._baseline.entries[name], one)
            for name, one in self._baseline.stored.items()
        ]
        covered, all_trials = [one for one in stored if is_covered(one.trial)], list[Trial]()
        answered = self._triage.jobs.map(partial(_recheck_each, self._strict), covered, FINDINGS_PER_JOB)
        for one, trials in zip(covered, answered, strict=True):
            self._record_recheck(one, trials)
            all_trials += trials
        return all_trials

    def _record_recheck(self, stored: _StoredFinding, trials: list[Trial]) -> None:
        """Note whether a rechecked finding still fails, or now passes.

        If its reduced graph fails as it did, the finding gets a bucket and is not reduced again.
        """
        entry, graphs, stored_answer = (
            stored.entry,
            self._baseline.stored[stored.entry.id],
            stored.trial.answer,
        )
        if stored.fails_alike(trials[0], self._strict):
            finding = self._finding(entry, graphs, trials[0])
            if stored.example and stored.fails_alike(now := trials[1], self._strict):
                # The stored answer may name a line of an earlier build.
                example = Example(Record.of(now.case, now.truth), now.answer.but(coverage=UNSET))
                finding = finding.but(telling=example)
            self.still_failing[entry.id] = self._triage.adopt(finding)
            self._ids_of_cases |= {trial.case.short_digest: entry.id for trial in trials}
        # A crash after other requests can be shown to be fixed only if its crashing sequence is known.
        elif not entry.fixed and (stored_answer.deadly or not stored_answer.after):
            parts = (outcomes_of(trial).of(graphs.failing_part) for trial in trials)
            if all(part and part.grade == Grade.PASS for part in parts):
                self._passing.append(entry)

    def _finding(self, entry: Entry, graphs: Graphs, now: Trial) -> Finding:
        """Rebuild a finding from its entry, its stored graphs and the new trial of its reduced graph."""
        judge = self._triage.judge
        return Finding.of(
            replace(now, answer=now.answer.but(coverage=UNSET)),
            judge.target,
            self._triage.tensorflow,
            id=entry.id,
            intermittent=entry.intermittent,
            reduced=judge.oracle is not None and not now.answer.after,
            telling=graphs.telling,
            conditions=graphs.conditions,
            cures=graphs.cures,
            spare=graphs.spare,
        )

    def rule_out_a_fix(self, entry: Entry) -> None:
        """Keep the finding from being called fixed, because one of its cases still fails."""
        self._passing = [other for other in self._passing if other != entry]

    def fixed(self, flaky: Iterable[Trial]) -> list[Entry]:
        """Return the entries whose graphs now pass.

        An entry is left out if a finding of this run has its cause, or if one of its cases is among the
        `flaky` trials.
        """
        if not self._passing:
            return []
        shown = [self._baseline.entry_for(bucket.finding) for bucket in self._triage.buckets]
        shown += map(self.entry_of, flaky)
        return [entry for entry in self._passing if entry not in shown]


def _recheck_each(strict: bool, stored: Sequence[_StoredFinding], judge: Judge) -> list[list[Trial]]:
    """Recheck each finding, and return the trials of each.

    TensorFlow is not asked about a small graph, since its stored truth is enough to judge any answer.
    """
    without_oracle = replace(judge, oracle=None)
    return [
        one.recheck(without_oracle if len(one.trial.case.ops) <= MOST_OPS_TO_COMPLETE else judge, strict)
        for one in stored
    ]
