"""A run against its history: which findings are new, and which are known.

Rules 1 and 2 go by the outcomes alone, in `Changes`. Only rule 3 looks at what a failure was reduced to.
"""

from typing import NamedTuple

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
from shapesmith.properties.reduction.smallest import size
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.repeating import repeats_of, without_varying_words
from shapesmith.properties.verdicts.trial import Trial, fails


class Judged(NamedTuple):
    """A case as the gate has taken it, with the bucket of its failure."""

    trial: Trial
    bucket: Bucket | None = None
    change: Change | None = None


class Gate:
    """If it `is_updating`, the run is to become the next baseline."""

    def __init__(
        self, triage: Triage, history: History, baseline: Baseline, strict: bool, is_updating: bool
    ) -> None:
        self._is_updating = is_updating
        self.triage, self.history, self.baseline, self.strict = triage, history, baseline, strict
        self.changes = Changes(triage.judge, history)
        self.stored = StoredFindings(triage, baseline, strict)
        self._buckets, self._known = dict[Change, Bucket](), dict[Bucket, bool]()
        self._untried, self._rechecked = set[Bucket](), set[Bucket]()

    def take(self, trial: Trial) -> Judged:
        """Compare a case with its history, and give a failure its bucket."""
        before = self.history.of_case(trial)
        if trial.answer.after and not (alone := self.triage.judge.alone(trial)).answer.after:
            # The crash is a flaky failure of the process. The case has the outcome that it gets by itself.
            self.file_untried(self.triage.file_as_flaky(trial)).cases += 1
            trial = alone
        bucket = self._bucket(trial, before)
        if trial.verdict == "timeout" and not bucket:
            trial = self.triage.judge.again(trial, pace="full")
            bucket = self._bucket(trial, before)
            if trial.verdict == "timeout" and not bucket:
                bucket = self.file_untried(self.triage.file_as_flaky(trial))
        if not any(before):
            return Judged(trial, bucket)
        entry = self.stored.entry_of(trial)
        change = self.changes.note(trial, before, outcomes_of(trial), bool(entry and entry.intermittent))
        if change and change.trial is trial and bucket:
            self._buckets[change] = bucket
        return Judged(trial, bucket, change)

    def _bucket(self, trial: Trial, before: Outcomes) -> Bucket | None:
        if not fails(trial.verdict, self.strict):
            return None
        now = outcomes_of(trial)
        if not (earlier := rule.earlier_outcome(before, now, now.failing_part)):
            bucket = self.triage.file(trial, must_prove=self.is_known if self.history.exists else None)
            return bucket and self.file_untried(bucket)
        if not (entry := self.stored.entry_of(trial)):
            return self.triage.file(trial)
        if entry.id in self.stored.still_failing and earlier.signature.matches(failure_of(trial).signature):
            return self.stored.still_failing[entry.id]
        # The baseline has reduced this case once. If it has kept the result, only a regression or an
        # update needs that done again.
        if self._is_updating or not entry.graph or self._is_worse(trial):
            return self.triage.file(trial)
        self.stored.rule_out_a_fix(entry)
        return self.triage.file_unreduced(trial)

    def file_untried(self, bucket: Bucket) -> Bucket:
        """The bucket holds a failure that has no history, so rule 3 applies to it."""
        self._untried.add(bucket)
        self.is_known(bucket)
        return bucket

    def is_known(self, bucket: Bucket) -> bool:
        if bucket not in self._known:
            self._known[bucket] = self.history.exists and self._is_in_history(bucket.finding)
        return self._known[bucket]

    def _is_in_history(self, finding: Finding) -> bool:
        """A finding is known if its reduced graph is no regression, or else if the baseline has its cause."""
        trial, history = finding.trial(), self.history
        if finding.intermittent:
            signature = failure_of(trial).signature
            for turn in range(repeats_of(trial, may_be_flaky=not trial.answer.after)):
                if not history.has(signature):
                    history.ask_again([trial], cold=turn % 2 == 1)
            if history.has(signature):
                return True
        elif (is_worse := self._is_worse(trial)) is not None:
            return not is_worse
        entry = self.baseline.entry_for(finding)
        return entry is not None and self._still_stands(entry)

    def _still_stands(self, entry: Entry) -> bool:
        """A finding excuses nothing once an update has seen its graph pass, or be declined."""
        if entry.fixed or entry.intermittent or not entry.graph:
            return not entry.fixed
        recorded = self.history.of_graph(self.baseline.stored[entry.id].trial())
        return any(outcome.signature.verdict == entry.verdict for outcome in recorded if outcome)

    def _is_worse(self, failure: Trial) -> bool | None:
        """None if the graph has no history."""
        before, now = self.history.of_graph(failure), outcomes_of(failure)
        if not rule.earlier_outcome(before, now, now.failing_part):
            return None
        difference = rule.compare(before, now, self.history.has)
        return bool(difference and difference.is_regression and difference.part == now.failing_part)

    def finish(self) -> None:
        """Ask again about all that would count against the target, and give each regression a new finding."""
        self.changes.recheck()
        if self.history.exists or self._is_updating:
            self._recheck_findings()
        apart = dict[Bucket, Bucket]()
        # The smallest goes first, since a baseline knows no smaller graph to have passed.
        for change, _ in sorted(self._failing_regressions(), key=lambda pair: size(pair[0].trial.case)):
            if self.is_known(known := self._buckets[change]):
                self._buckets[change] = bucket = self._new_bucket(change, apart)
                bucket.is_foremost |= known.is_foremost
                bucket.finding = bucket.finding.but(origin=bucket.finding.origin or known.finding.origin)
                known.cases, bucket.cases = max(known.cases - 1, 0), bucket.cases + 1

    def _recheck_findings(self) -> None:
        """Before a finding is stored or counts by rule 3, it is asked once more in a new process."""

        def matters(bucket: Bucket) -> bool:
            if self._is_updating:
                return bucket not in self.stored.still_failing.values()
            return bucket in self._untried and not self.is_known(bucket)

        buckets = [one for one in self.triage.buckets if one not in self._rechecked and matters(one)]
        self._rechecked.update(buckets)
        if buckets:
            self.triage.judge.target.restart(cold=True)
        for bucket in buckets:
            bucket.finding = _with_what_varies(bucket.finding, self.triage.judge)
            bucket.causes[0] = bucket.finding.cause()
        for bucket in self._untried.intersection(buckets):  # A live history has grown meanwhile, too.
            self._known[bucket] = self.history.exists and self._is_in_history(bucket.finding)

    def _new_bucket(self, regression: Change, apart: dict[Bucket, Bucket]) -> Bucket:
        """The known finding that a regression resembles would send the reader to an old bug."""
        failure, known = regression.trial, self._buckets[regression]
        if bucket := self.triage.lookalike(failure, lambda one: not self.is_known(one)) or apart.get(known):
            return bucket
        bucket = self.triage.file(failure, must_prove=self.is_known)
        if not bucket or self.is_known(bucket):
            is_flaky = self.changes.is_flaky(regression)
            bucket = apart[known] = self.triage.file_apart(failure, self._is_a_regression, is_flaky)
            self._known[bucket] = False
        return bucket

    def _is_a_regression(self, candidate: Trial) -> bool:
        return bool(self._is_worse(candidate))

    def _failing_regressions(self) -> list[tuple[Change, Difference]]:
        return [
            (change, difference)
            for change, difference in self.changes.counted()
            if difference.is_regression and self.bucket_of(change, difference)
        ]

    def bucket_of(self, change: Change, difference: Difference | None = None) -> Bucket | None:
        """With a `difference`, only if that lies in the part that fails."""
        is_another_part = difference and difference.part != change.seen[0].failing_part
        return None if is_another_part else self._buckets.get(change)

    def new_findings(self) -> dict[Bucket, Difference | None]:
        """The findings that fail the run: each with its first regression, or with None by rule 3."""
        new: dict[Bucket, Difference | None] = {}
        regressions = sorted(self._failing_regressions(), key=lambda pair: pair[1].direction != "worse")
        for change, difference in regressions:
            new.setdefault(self._buckets[change], difference)
        return {bucket: None for bucket in self._untried if not self.is_known(bucket)} | new

    def fixed(self) -> list[Entry]:
        changes = self.changes.by_label.values()
        return self.stored.fixed(change.trial for change in changes if self.changes.is_flaky(change))


def _with_what_varies(finding: Finding, judge: Judge) -> Finding:
    """Some words of a message, and some whole failures, change only from one process to the next."""
    trial = finding.trial()
    repeats = list(judge.repeats(trial, 0 if trial.verdict == "timeout" or trial.answer.after else 1))
    stable = without_varying_words(trial, repeats)
    is_steady = all(rule.are_alike(outcomes_of(stable), outcomes_of(repeat)) for repeat in repeats)
    return finding.but(answer=stable.answer, intermittent=finding.intermittent or not is_steady)
