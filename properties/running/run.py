"""One run: what it tests, what it has seen and found, and whether that is enough to pass."""

from collections import Counter, defaultdict
from dataclasses import replace
from importlib.metadata import version

from shapesmith.properties.findings import replaying
from shapesmith.properties.findings.backlog import UNLIMITED
from shapesmith.properties.findings.finding import Finding, versions
from shapesmith.properties.findings.triage import GRACE_SECONDS, Triage
from shapesmith.properties.gate.baseline import Baseline
from shapesmith.properties.gate.changes import Change
from shapesmith.properties.gate.gate import Gate, Judged
from shapesmith.properties.gate.history import History, LiveHistory, StoredHistory
from shapesmith.properties.gate.promises import Promises, broken_promises
from shapesmith.properties.graph import features
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.reduction.cause import Cause
from shapesmith.properties.reports import changes
from shapesmith.properties.reports.report import Report, listings
from shapesmith.properties.reports.sentences import counted
from shapesmith.properties.running.baseline_file import BaselineFile, Sampling
from shapesmith.properties.running.case_source import CaseSource, Remarks
from shapesmith.properties.running.plan import plan
from shapesmith.properties.running.pools import Pool
from shapesmith.properties.running.settings import Settings
from shapesmith.properties.running.timeouts import Timeouts
from shapesmith.properties.running.worker_jobs import WorkerSetup
from shapesmith.properties.running.workers import Workers
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.targets.importer import Importer
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.oracle_health import OracleHealth
from shapesmith.properties.verdicts.pair_coverage import PairCoverage
from shapesmith.properties.verdicts.tally import Tally
from shapesmith.properties.verdicts.trial import Trial, fails

# Each new hang costs the full timeout. After this many, a run that cannot pass any more is stopped.
MOST_NEW_HANGS = 5


class Run:
    """A check or a campaign: it takes trials, compares them with the history, and builds the report.

    Call `start`, then `record` for each trial, then `gate.finish` and `report`. A run without an `oracle`
    takes recorded cases. `old_target` is the target of --against. Raises UsageError if the settings are
    wrong.
    """

    def __init__(
        self,
        settings: Settings,
        target: Importer,
        oracle: Oracle | None,
        old_target: Importer | None = None,
        pool: Pool | None = None,
    ) -> None:
        self.settings, self.target, self.old_target = settings, target, old_target
        self.strict = settings.strict or target.spec == "reference"
        self._baseline_file = BaselineFile(settings, "generated" if oracle else "recorded")
        baseline = self._baseline_file.baseline
        self.seed = (baseline.seed or 0) if settings.seed is None else settings.seed
        recorded_examples = baseline.examples if isinstance(baseline.examples, int) else None
        self.examples = settings.examples or recorded_examples
        self.plan = plan(target.handshake, settings.ops, settings.without)
        judge = Judge(target, oracle, self.plan.scope.without, settings.half_precision, settings.timeout)
        self.history = StoredHistory(baseline) if self._baseline_file.exists else History()
        if old_target:
            self.history = LiveHistory(replace(judge, target=old_target))
        # A damaged process may crash in any way, so an update repeats each crash in a new process.
        fatal_crashes = frozenset() if settings.update_baseline else self.history.fatal_crashes
        self.timeouts = Timeouts(
            self.history.hangs, fatal_crashes, self.history.exists or settings.update_baseline
        )
        self.judge = replace(judge, pace_of=self.timeouts.pace_of)
        self.workers = Workers(self.judge, pool, WorkerSetup(settings, judge.without, self.timeouts))
        self.triage = Triage(self.workers, self.plan.scope.helpers, version("tensorflow") if oracle else "")
        self.gate = Gate(self.triage, self.history, baseline, self.strict, settings.update_baseline)
        self.tally, self.seconds, self._health = Tally(), defaultdict[str, float](float), OracleHealth()
        self.remarks, self.ended_early = Remarks(), ""
        self.reached, self._pair_coverage = set[str](), PairCoverage()
        self._source: CaseSource | None = None
        self._new_hangs = list[Change]()
        self._written_baseline: Baseline | None = None

    def start(self, source: CaseSource | None = None) -> None:
        """Begin the run: take its plan and limits from `source`, and replay the stored findings.

        The stored findings are those of the baseline and, in a resumed campaign, those of its earlier runs.
        """
        if source:
            self._source, self.plan, self.remarks = source, source.plan, source.remarks
            self.tally, self.reached = source.earlier or self.tally, source.reached
            self.triage.tensorflow = source.tensorflow or self.triage.tensorflow
            self.triage.has_weights = source.has_weights
            self.triage.deadline = source.deadline + GRACE_SECONDS
            # If cases are not repeatable, an update records only findings, so every failure must be reduced.
            if source.budget and (source.has_repeatable_cases or not self.settings.update_baseline):
                self.gate.defer_reduction(UNLIMITED if self.settings.reduce_all else source.budget)
        for trial in self.gate.stored.ask_again(self._covers):
            self.gate.take(trial, self._baseline_file.note)
        if source:
            for finding, cases in source.saved:
                self._resume(finding, cases)

    def _resume(self, finding: Finding, cases: int) -> None:
        """Replay a finding that an earlier run of the campaign has saved, and keep it if it still fails.

        If the graph now fails in another way, or was left unreduced, it is recorded as a new failure.

        `cases` is the number of cases that the finding has had so far.
        """
        if not (fails(finding.verdict, self.strict) and self._covers(finding.trial())):
            return
        if finding.is_left_unreduced and not cases:  # Another run has resumed this finding already.
            return
        result, trial = replaying.replayed(self.judge, finding, self.strict)
        if result == "same" and not finding.is_left_unreduced:
            bucket = self.triage.same(finding.cause()) or self.triage.adopt(finding)
            self.gate.file_untried(bucket).cases = cases or 1
        elif result != "same" and cases:
            self.remarks.notes.append(f"The target {replaying.SENTENCES[result]}: {finding.path()}")
        if result == "changed" or (result == "same" and finding.is_left_unreduced):
            self.record(trial)

    def _covers(self, stored: Trial) -> bool:
        """True if this run tests the ops and features of a `stored` failure, and values if it executed."""
        is_left_out = stored.answer.ran and "values" in self.settings.without
        return self.plan.includes(stored, identity_matches_any_op=True) and not is_left_out

    def record(self, trial: Trial) -> Judged:
        """Count a trial, compare it with its history, and assign a failure to its bucket.

        Return the trial with its bucket and its change from the history, either of which may be None. A
        generated case that turns out to have a feature that is left out is not counted.
        """
        self._health.check(trial)
        # Only an execution can show some features, such as an empty result of Where.
        if trial.case.built_for is not None and self.plan.scope.without & trial.features:
            return Judged(trial)
        self.triage.requests["cases"] += 2 if trial.answer.was_asked_to_run else 1
        judged = self.gate.take(trial, self._on_filed)
        if judged.trial.verdict == "timeout" and judged.change:
            self._new_hangs.append(judged.change)
        self._count(judged.trial)
        if self.gate.backlog:
            self.gate.backlog.count_case()
        return judged

    def _on_filed(self, judged: Judged) -> None:
        """Count a case for its ops, its bucket and the baseline.

        The gate calls this for a failing case only once it has a bucket, which may be after `record` has
        returned.
        """
        (trial, bucket, _), source = judged, self._source
        if not source or source.has_repeatable_cases:
            self._baseline_file.note(judged)
        is_reduced = bucket and not bucket.finding.is_left_unreduced
        self.tally.count_for_its_ops(trial, bucket.causes[0].ops if bucket and is_reduced else None)
        if bucket:
            bucket.count(trial)
            bucket.is_foremost |= bool(source and source.is_foremost(trial))
            if source and source.origin and not bucket.finding.origin:
                bucket.finding = bucket.finding.but(origin=source.origin(trial, bucket.finding.trial()))

    def _count(self, trial: Trial) -> None:
        self.tally.count(trial)
        self.seconds[trial.op] += trial.seconds
        self.reached |= trial.answer.reached
        self._pair_coverage.count(trial)

    def reason_to_stop(self) -> str:
        """Return why the run should stop early, or "" if it should go on.

        A run stops if it can no longer pass because of new hangs, and would spend its time waiting for more.
        """
        if self.settings.update_baseline or len(self._new_hangs) < MOST_NEW_HANGS:
            return ""
        self.gate.changes.recheck()
        hangs, self._new_hangs = self._new_hangs, []
        if any(map(self.gate.changes.is_regression, hangs)):
            return (
                f"it can no longer pass, and the target hangs on {len(hangs)} cases that it used to answer."
            )
        return ""

    def costly_causes(self) -> tuple[Cause, ...]:
        """Return the causes that a campaign should avoid, because their failures cost too much to reduce.

        The result is empty until the reductions that only led to known findings have exceeded their budget.
        From then on it has the causes of all findings that have cases.
        """
        if not (self.gate.backlog and self.gate.backlog.is_overdrawn):
            return ()
        return tuple(cause for bucket in self.triage.buckets if bucket.cases for cause in bucket.causes)

    def hits(self) -> dict[str, int]:
        """Return the number of cases of each finding, by the finding's path."""
        return {bucket.finding.path(): bucket.cases for bucket in self.triage.buckets}

    def expected_evidence(self) -> frozenset[str]:
        """Return the ops that must earn evidence again, since the history has some for them."""
        if self._written_baseline:
            return frozenset()
        return self.plan.compared.intersection(self.history.evidence)

    def update_baseline(self) -> None:
        """Write the run's outcomes to the baseline, unless the run has a problem or no evidence at all.

        After a run that showed nothing, every entry would look fixed.
        """
        if self.remarks.problems or self.plan.lack_of_any_evidence(self.tally):
            self.remarks.notes.append(BaselineFile.UNCHANGED_NOTE)
            return
        sampling = Sampling(self.seed, self.examples, is_complete=self.remarks.share_judged is None)
        sets_defaults = bool(self._source and self._source.sets_defaults)
        evidence, expected = self.tally.evidence(), self.expected_evidence()
        new = self._written_baseline = self._baseline_file.update(
            self.gate, evidence, expected, sampling if sets_defaults else None
        )
        still_broken = self._broken_promises(new)
        self.remarks.notes += [
            one for one in self._broken_promises(self.history.promises) if one not in still_broken
        ]
        if sets_defaults and (new.seed, new.examples) != (self.seed, self.examples or "default"):
            self.remarks.notes.append(
                f"Later runs still default to seed {new.seed} and examples {new.examples}."
            )
        self.remarks.notes.append(f"Wrote the baseline {self.settings.baseline}.")

    def _broken_promises(self, then: Promises) -> list[str]:
        """Return a message for each ability, such as an op, that the target declared `then` and now lacks."""
        now, left_out = Promises.of(self.target.handshake), features.parse(self.settings.without)
        return list(broken_promises(then, now, self.settings.ops, left_out))

    def problems_of_the_comparison(self) -> list[str]:
        """Return a message for each way in which the run fails against its history.

        New findings and lost evidence are not included.
        """
        if self._written_baseline:
            only = "Only an update that judges every op can accept that."
            return [f"{problem} {only}" for problem in self._broken_promises(self._written_baseline)]
        if not self.history.exists:
            return []
        groups = changes.grouped(self.gate, self.triage.has_weights)
        problems = [group.in_full() for group in groups if group.is_problem]
        problems += self._broken_promises(self.history.promises)
        if self.gate.backlog and self.gate.backlog.unproved and not self.gate.new_findings():
            cases = counted(self.gate.backlog.unproved, "failing case")
            problems.append(
                f"The run did not reduce {cases} with no recorded outcome, so a new bug may be among them."
            )
        if not self.plan.is_evidence(self.history.evidence):
            problems.append(f"No case passed {self.history.when}, so there is nothing to compare with.")
        return problems

    def report(self) -> Report:
        new = self.gate.new_findings()
        findings, known = listings(self.gate, {} if self._written_baseline else new)
        handshake, groups = self.target.handshake, changes.grouped(self.gate, self.triage.has_weights)
        problems = self.problems_of_the_comparison()
        problems += self.plan.missing_evidence(self.tally, self.expected_evidence())
        pairs_covered, pairs = self._pair_coverage.of_options(self.plan.ops)
        op_pairs_covered, op_pairs = self._pair_coverage.of_adjacent_ops(self.plan.ops)
        source = self._source.name if self._source else "planned"
        return Report(
            target=handshake.name,
            source=source,
            versions=versions(self.target, self.triage.tensorflow),
            options=handshake.options,
            seed=self.seed,
            strict=self.strict,
            selected=sorted(self.settings.ops),
            # A model is judged whatever features it has.
            without=[] if source == "model" else sorted(self.plan.scope.without),
            ended_early=self.ended_early,
            unreduced=sum(one.cases for one in self.triage.buckets if one.finding.is_left_unreduced),
            share_judged=self.remarks.share_judged,
            cases=self.tally.cases,
            requests=dict(self.triage.requests.most_common()),
            verdicts=dict(sorted(self.tally.verdicts.items())),
            values_compared=self.tally.values_compared,
            values_left_out=dict(
                Counter(self.tally.values_left_out if self.judge.asks_for_runs else {}).most_common()
            ),
            pairs_covered=pairs_covered,
            pairs=pairs,
            op_pairs_covered=op_pairs_covered,
            op_pairs=op_pairs,
            reached=len(self.reached),
            unjudged=self.remarks.unjudged,
            wholes=self.remarks.wholes,
            first_divergences=self.remarks.first_divergences,
            outputs=self.remarks.outputs,
            layers=self.remarks.layers,
            losses=self.remarks.losses,
            findings=findings,
            known=known,
            recorded=sorted(bucket.finding.path() for bucket in new) if self._written_baseline else [],
            fixed=[str(entry) for entry in self.gate.fixed()],
            changes=groups,
            flaky=sum(map(self.gate.changes.is_flaky, self.gate.changes.by_label.values())),
            problems=[*self.remarks.problems, *problems],
            advice=self._advice(bool(findings or problems)),
            notes=[
                *self._baseline_file.option_warnings(handshake.options),
                *self.tally.caveats(is_first_run=not (self.history.exists or self.settings.baseline)),
                *self.timeouts.caveats(self.tally),
                *self._reminders(groups),
                *self.remarks.notes,
            ],
            untested=self.plan.left_untested(self.tally),
            indirect=self.plan.judged_indirectly(self.tally, self.expected_evidence()),
            testable_ops=len(RECIPES),
            undeclared=self._undeclared(),
            declined=dict(sorted(self.tally.declined.items())),
            gaps=self.remarks.gaps,
            ops=dict(sorted(self.tally.ops.items())),
        )

    def _reminders(self, groups: list[changes.ChangedCases]) -> list[str]:
        """Return a note if the run has shown a fix that its baseline does not record yet."""
        has_fixes = any(group.direction == "fixed" for group in groups)
        if has_fixes and self.settings.baseline and not self.settings.update_baseline:
            return ["Add --update-baseline to record the fixes. Until then, those bugs can return unnoticed."]
        return []

    def _undeclared(self) -> list[str]:
        """Return the ops to report as left out because the target does not declare them.

        The list is empty if the user has named the ops, or has given a model.
        """
        is_narrowed = self.settings.ops or (self._source and self._source.is_of_a_model)
        return [] if is_narrowed else self.plan.undeclared(self.tally)

    def _advice(self, is_worse: bool) -> str:
        """Return a sentence on how to accept the run's failures with a baseline, or "" if none would help.

        `is_worse` says that the run has new findings, or other problems against its history.
        """
        has_problems = (
            self.remarks.problems or self.remarks.unjudged or any(self.plan.missing_evidence(self.tally))
        )
        if not is_worse or has_problems or self.settings.update_baseline:
            return ""
        if self.old_target:
            flags = "--against and --against-python" if self.settings.against_python else "--against"
            return f"To accept this for now, replace {flags} with --baseline FILE --update-baseline."
        if self.settings.baseline:
            covers_all = self._baseline_file.covers_all(self.tally.evidence(), self.expected_evidence())
            would_work = covers_all or not self._broken_promises(self.history.promises)
            return "To accept this for now, add --update-baseline." if would_work else ""
        return "To accept these findings for now, add --baseline FILE --update-baseline."
