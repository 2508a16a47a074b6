"""The comparison of a whole run with its history, which decides which findings are new and which known.

Rules 1 and 2 depend on outcomes alone, and `Changes` applies them. Only rule 3 looks at reduced graphs.
"""

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from shapesmith.properties.findings.backlog import Backlog, Budget, Failure
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.findings.triage import Bucket, Triage
from shapesmith.properties.gate import rule
from shapesmith.properties.gate.baseline import Baseline
from shapesmith.properties.gate.changes import Change, Changes
from shapesmith.properties.gate.entry import Entry
from shapesmith.properties.gate.history import History
from shapesmith.properties.gate.outcomes import Outcomes, failure_of, outcomes_of
from shapesmith.properties.gate.rule import Difference
from shapesmith.properties.gate.stored import StoredFindings
from shapesmith.properties.reduction.ordering import size
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.retries import REPEATS_IF_FLAKY, repeats_of, without_varying_words
from shapesmith.properties.verdicts.trial import Trial, fails

# Findings are rechecked in large batches, since each job begins with a cold start of the target.
FINDINGS_PER_JOB = 64


class Judged(NamedTuple):
    """A case after the gate has seen it, with the bucket of its failure and its change from the history."""

    trial: Trial
    bucket: Bucket | None = None
    change: Change | None = None


class Gate:
    """Compares each case of a run with the history, and sends the failures to triage.

    `is_updating` is true if the run is to become the next baseline.
    """

    def __init__(
        self, triage: Triage, history: History, baseline: Baseline, strict: bool, is_updating: bool
    ) -> None:
        self._is_updating = is_updating
        self.triage, self.history, self.baseline, self.strict = triage, history, baseline, strict
        self.changes = Changes(triage.jobs, history)
        self.stored = StoredFindings(triage, baseline, strict)
        self._buckets, self._known = dict[Change, Bucket](), dict[Bucket, bool]()
        self._without_history, self._rechecked = set[Bucket](), set[Bucket]()
        self.backlog: Backlog | None = None
        self._awaiting_recheck = list[tuple[Change, Failure]]()

    def defer_reduction(self, budget: Budget) -> None:
        """From now on, queue failures and reduce them while further cases are judged.

        Failures that exceed the `budget` may be left unreduced.
        """
        self.backlog = Backlog(self.triage, budget, self._may_pass)

    def _may_pass(self) -> bool:
        """True if it still matters to the exit status whether a failure without a history is known.

        That is so if the run has a history, does not update the baseline, and has not yet filed such a
        failure under a new finding.
        """
        if not self.history.exists or self._is_updating:
            return False
        return all(map(self.is_known, self._without_history))

    def take(self, trial: Trial, on_filed: Callable[[Judged], None]) -> Judged:
        """Compare a case with its history and, if the case fails, assign it to a bucket. Return the result.

        `on_filed` is called once for every case. If the failure is queued for reduction, the result has no
        bucket, and the call comes later, when the failure has one.
        """
        before = self.history.of_case(trial)
        is_after_others = trial.answer.after and trial.verdict != "disputed"
        if is_after_others and not (alone := self.triage.judge.alone(trial)).answer.after:
            # Earlier requests caused the crash, so it is filed as flaky. The case is judged on its own.
            self.file_untried(self.triage.file_as_flaky(trial)).cases += 1
            trial = alone
        assigned = self._assign(trial, before, now := outcomes_of(trial))
        if trial.verdict == "timeout" and not assigned:
            trial = self.triage.judge.again(trial, pace="full")
            assigned = self._assign(trial, before, now := outcomes_of(trial))
            if trial.verdict == "timeout" and not assigned:
                assigned = self.file_untried(self.triage.file_as_flaky(trial))
        change = None
        if any(before):
            entry = self.stored.entry_of(trial)
            change = self.changes.note(trial, before, now, bool(entry and entry.intermittent))
        owns_change = change and change.trial is trial

        def note_bucket(bucket: Bucket | None) -> None:
            if bucket and isinstance(assigned, Failure) and assigned.standing == "untried":
                self.file_untried(bucket)
            if bucket and bucket.finding.is_left_unreduced and (entry := self.stored.entry_of(trial)):
                self.stored.rule_out_a_fix(entry)
            if bucket and change and owns_change:
                self._buckets[change] = bucket
            on_filed(Judged(trial, bucket, change))

        if isinstance(assigned, Failure):
            assert self.backlog
            assigned.on_filed = note_bucket
            if change and assigned.standing == "worse" and self._waits_for_recheck(now):
                self._awaiting_recheck.append((change, assigned))
            else:
                self.backlog.add(assigned)
            return Judged(trial, None, change)
        note_bucket(assigned)
        return Judged(trial, assigned, change)

    def _waits_for_recheck(self, now: Outcomes) -> bool:
        """True if a regression should be rechecked before it is reduced.

        A flaky case with a known signature does not count, so reducing it would be wasted work. Under --time
        no regression waits, since the recheck comes at the end of the run, when no time is left for
        reduction.
        """
        has_time = self.triage.deadline == math.inf
        return has_time and not self._is_updating and self.history.has(now.failure.signature)

    def _queue_rechecked_failures(self, backlog: Backlog) -> None:
        """Move the failures that waited for a recheck to the backlog. Only regressions will be reduced."""
        for change, failure in self._awaiting_recheck:
            if not self.changes.is_regression(change):
                failure.standing = "left"
            backlog.add(failure)
        self._awaiting_recheck.clear()

    def _assign(self, trial: Trial, before: Outcomes, now: Outcomes) -> Bucket | Failure | None:
        """Return the bucket of a failing case, or a `Failure` that is still to be queued in the backlog.

        Return None if the case does not fail, or if its timeout turns out to be a slow answer.
        """
        if not fails(trial.verdict, self.strict):
            return None
        if not (earlier := rule.earlier_outcome(before, now, now.failing_part)):
            return self._reduce(Failure(trial, "untried", self.is_known if self.history.exists else None))
        entry = self.stored.entry_of(trial)
        bucket = entry and self.stored.still_failing.get(entry.id)
        if bucket and earlier.signature.matches(now.failure.signature):
            return bucket
        if self._is_worse_than(before, now):
            return self._reduce(Failure(trial, "worse"))
        # The failure is known. The update that recorded it has had the chance to reduce it, so it is reduced
        # only by an update, without a baseline, or if its finding is private and so has no stored graph.
        if self._is_updating or not self.baseline.outcomes or (entry and not entry.graph):
            return self._reduce(Failure(trial, "known"))
        if not entry:
            return self._reduce(Failure(trial, "left"))
        self.stored.rule_out_a_fix(entry)
        return self.triage.lookalike(trial) or self.triage.file_unreduced(trial, "known")

    def _reduce(self, failure: Failure) -> Bucket | Failure | None:
        """Reduce a failure and return its bucket, or return the failure itself if the backlog can take it.

        A timeout is never queued, since reduction may show that it was only a slow answer. The result is then
        None.
        """
        if self.backlog and failure.trial.verdict != "timeout":
            return failure
        bucket = self.triage.file(failure.trial, failure.must_prove)
        return self.file_untried(bucket) if bucket and failure.standing == "untried" else bucket

    def file_untried(self, bucket: Bucket) -> Bucket:
        """Note that the bucket holds a failure without a history, and return the bucket.

        Such a bucket fails the run unless its finding is known.
        """
        self._without_history.add(bucket)
        self.is_known(bucket)
        return bucket

    def is_known(self, bucket: Bucket) -> bool:
        """True if the history already has the bucket's finding. The answer is cached."""
        if bucket not in self._known:
            self._known[bucket] = self.history.exists and self._is_in_history(bucket.finding)
        return self._known[bucket]

    def _is_in_history(self, finding: Finding) -> bool:
        """True if the history has the finding.

        A flaky finding is known if the history has its signature. A steady finding whose reduced graph has a
        history is known unless that graph is a regression. Any other finding is known if the baseline has an
        entry with the same cause that still fails.
        """
        trial, history = finding.trial(), self.history
        if finding.intermittent:
            signature = failure_of(trial).signature
            for attempt in range(repeats_of(trial, may_be_flaky=not trial.answer.after)):
                if not history.has(signature):
                    history.ask_again([trial], cold=attempt % 2 == 1)
            if history.has(signature):
                return True
        elif (is_worse := self._is_worse(trial)) is not None:
            return not is_worse
        entry = self.baseline.entry_for(finding)
        return entry is not None and self._is_still_failing(entry)

    def _is_still_failing(self, entry: Entry) -> bool:
        """True if the baseline records the entry as still failing, so that it can excuse a failure.

        An entry excuses nothing once an update has seen its graph pass or be declined.
        """
        if entry.fixed or entry.intermittent or not entry.graph:
            return not entry.fixed
        recorded = self.history.of_graph(self.baseline.stored[entry.id].trial())
        return any(outcome.signature.verdict == entry.verdict for outcome in recorded if outcome)

    def _is_worse(self, failure: Trial) -> bool | None:
        """True if a failing graph is a regression, False if it is not, and None if it has no history."""
        return self._is_worse_than(self.history.of_graph(failure), outcomes_of(failure))

    def _is_worse_than(self, before: Outcomes, now: Outcomes) -> bool | None:
        """True if the failure in `now` is a regression from `before`, and False if it is not.

        Return None if `before` has no outcome to compare the failing shapes or the failing execution with.
        """
        if not rule.earlier_outcome(before, now, now.failing_part):
            return None
        difference = rule.compare(before, now, self.history.has)
        return bool(difference and difference.is_regression and difference.part == now.failing_part)

    def finish(self) -> None:
        """Finish reduction, and recheck everything that would count against the target.

        A regression that was put into the bucket of a known finding then gets a new finding.
        """
        if self.backlog and self._awaiting_recheck:
            self.changes.recheck()
            self._queue_rechecked_failures(self.backlog)
        while True:
            if self.backlog:
                self.backlog.finish()
            self.changes.recheck()
            if self.history.exists or self._is_updating:
                self._recheck_findings()
            # The only new finding may have turned out to be flaky and known.
            if not (self.backlog and self.backlog.owes_proofs):
                break
        if self.backlog:
            self.backlog.leave_the_rest()
        split_off = dict[Bucket, Bucket]()
        # The smallest regression goes first, since a baseline has no history for any reduced form of it.
        for change, _ in sorted(self._failing_regressions(), key=lambda pair: size(pair[0].trial.case)):
            if self.is_known(known := self._buckets[change]):
                self._buckets[change] = bucket = self._new_bucket(change, split_off)
                bucket.is_foremost |= known.is_foremost
                bucket.finding = bucket.finding.but(origin=bucket.finding.origin or known.finding.origin)
                known.cases, bucket.cases = max(known.cases - 1, 0), bucket.cases + 1

    def hurry(self) -> None:
        """Limit `finish` to the reductions that the exit status depends on. Call it after an interruption."""
        self.triage.deadline = time.monotonic()
        if self.backlog:
            self.backlog.close_the_budget()

    def abandon(self) -> None:
        """Give each queued failure a finding without further requests. Call it if the run ends early."""
        if self.backlog:
            self.triage.stop_asking()
            self._queue_rechecked_failures(self.backlog)
            self.backlog.leave_the_rest()

    def _recheck_findings(self) -> None:
        """Rerun, in a new process, each finding about to be stored, or to fail the run without a history.

        A finding that has a flaky case is rerun many times, since its few earlier repeats may all have failed
        by chance.
        """
        maybe_flaky = {
            bucket
            for change, bucket in self._buckets.items()
            if self.changes.is_flaky(change) and not bucket.finding.intermittent
        }

        def needs_recheck(bucket: Bucket) -> bool:
            if bucket in maybe_flaky:
                return True
            if self._is_updating:
                return bucket not in self.stored.still_failing.values()
            return bucket in self._without_history and not self.is_known(bucket)

        buckets = [one for one in self.triage.buckets if one not in self._rechecked and needs_recheck(one)]
        self._rechecked.update(buckets)
        requests = [(bucket.finding, REPEATS_IF_FLAKY if bucket in maybe_flaky else 1) for bucket in buckets]
        findings = self.triage.jobs.map(_rechecked_findings, requests, FINDINGS_PER_JOB)
        for bucket, finding in zip(buckets, findings, strict=True):
            bucket.finding, bucket.causes[0] = finding, finding.cause()
        # The finding may have changed, and a live history may have grown since it was looked up.
        for bucket in self._without_history.intersection(buckets):
            self._known[bucket] = self.history.exists and self._is_in_history(bucket.finding)

    def _new_bucket(self, regression: Change, split_off: dict[Bucket, Bucket]) -> Bucket:
        """Return a bucket that counts as new, for a regression that was filed under a known finding.

        Reporting the known finding would send the reader to an old bug. `split_off` maps each known bucket to
        the bucket that was already split off from it.
        """
        failure, known = regression.trial, self._buckets[regression]
        if bucket := self.triage.lookalike(failure, lambda one: not self.is_known(one)) or split_off.get(
            known
        ):
            return bucket
        bucket = self.triage.file(failure, must_prove=self.is_known)
        if not bucket or self.is_known(bucket):
            is_flaky = self.changes.is_flaky(regression)
            bucket = split_off[known] = self.triage.file_apart(failure, self._is_a_regression, is_flaky)
            self._known[bucket] = False
        return bucket

    def _is_a_regression(self, candidate: Trial) -> bool:
        return bool(self._is_worse(candidate))

    def _failing_regressions(self) -> list[tuple[Change, Difference]]:
        """Return the regressions whose failure has a bucket. A case that is merely declined has none."""
        return [
            (change, difference)
            for change, difference in self.changes.counted()
            if difference.is_regression and self.bucket_of(change, difference)
        ]

    def bucket_of(self, change: Change, difference: Difference | None = None) -> Bucket | None:
        """Return the bucket of the changed case's failure, or None if it has none.

        If a `difference` is given, also return None if that is in the shapes while the execution is what
        fails, or the other way round.
        """
        is_another_part = difference and difference.part != change.seen[0].failing_part
        return None if is_another_part else self._buckets.get(change)

    def new_findings(self) -> dict[Bucket, Difference | None]:
        """Map each finding that fails the run to its first regression.

        The value is None for a finding that is new only because of cases without a history.
        """
        new: dict[Bucket, Difference | None] = {}
        regressions = sorted(self._failing_regressions(), key=lambda pair: pair[1].direction != "worse")
        for change, difference in regressions:
            new.setdefault(self._buckets[change], difference)
        return {bucket: None for bucket in self._without_history if not self.is_known(bucket)} | new

    def fixed(self) -> list[Entry]:
        """Return the baseline's entries that this run has shown to be fixed."""
        changes = self.changes.by_label.values()
        return self.stored.fixed(change.trial for change in changes if self.changes.is_flaky(change))


def _rechecked_findings(requests: Sequence[tuple[Finding, int]], judge: Judge) -> list[Finding]:
    """Restart the target without forking, rerun each finding the given number of times, and return them.

    Each comes back as flaky if a rerun differs, and with a signature that ignores words that vary.
    """
    judge.target.restart(cold=True)
    return [_rechecked_finding(finding, times, judge) for finding, times in requests]


def _rechecked_finding(finding: Finding, times: int, judge: Judge) -> Finding:
    """Rerun a finding `times` times, and return a copy that is marked as flaky if a rerun differs.

    The copy's signature ignores the words of the error message that vary. Some words, and some whole
    failures, change only from one process to the next. A timeout, and a crash that needs earlier requests,
    are not rerun.
    """
    trial = finding.trial()
    if trial.verdict == "timeout" or trial.answer.after:
        times = 0
    repeats = list(judge.repeats(trial, times))
    stable = without_varying_words(trial, repeats)
    is_steady = all(rule.are_alike(outcomes_of(stable), outcomes_of(repeat)) for repeat in repeats)
    return finding.but(answer=stable.answer, intermittent=finding.intermittent or not is_steady)
