"""One run: what it tests, what it has seen and found, and whether that is enough to pass."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.baseline import EMPTY, Baseline, Cases
from shapesmith.properties.findings.fate import revisit_finding
from shapesmith.properties.findings.finding import Finding, versions
from shapesmith.properties.findings.gate import Gate
from shapesmith.properties.findings.groups import ranked
from shapesmith.properties.findings.past import Past, Recalled, Recorded, Rival
from shapesmith.properties.findings.triage import Filed, Triage
from shapesmith.properties.findings.updating import updated
from shapesmith.properties.graph import features
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.files import locked
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.reports.report import Listing, Report
from shapesmith.properties.running.hangs import Hangs
from shapesmith.properties.running.plan import plan
from shapesmith.properties.running.settings import Settings
from shapesmith.properties.running.source import Remarks, Source
from shapesmith.properties.strategies.pairs.options import Pair, options_of, pairs
from shapesmith.properties.strategies.rows import feasible
from shapesmith.properties.targets.importer import Importer
from shapesmith.properties.verdicts.health import Health
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.tally import COMPARED, Tally
from shapesmith.properties.verdicts.trial import PASSED_OVER, Trial, fails

SECONDS_FOR_A_MODEL = 600
# A finding that a later run is held to must be known to be intermittent, if it is.
REPEATS_FOR_A_GATE = 7
BASELINE_KEPT = "The baseline is left as it was."
OLD_BUG = "Counted as known, since it needs no new op, and only the cases of new ops show it"
REMARKS = {
    "changed": "Fails in another way now",
    "fixed": "No longer fails",
    "declined": "The target now declines this graph, which is no fix",
    "withdrawn": "The target now declines this graph",
    "unjudged": "Nothing is compared on this graph now, which is no fix",
}


class Run:
    """Raises UsageError if the settings are wrong. Without an oracle, it takes recorded cases.

    `rival` is the target of --against.
    """

    def __init__(
        self, settings: Settings, target: Importer, oracle: Oracle | None, rival: Importer | None = None
    ) -> None:
        self.settings, self.target, self.rival = settings, target, rival
        self.strict = settings.strict or target.spec == "reference"
        self._cases: Cases = "generated" if oracle else "recorded"
        self._skips_values = "values" in features.parse(settings.without)
        self.baseline = _as_a_baseline(rival) if rival else self._read_baseline()
        self.seed = (self.baseline.seed or 0) if settings.seed is None else settings.seed
        # An op is excused if the user narrowed the run, but not if the target stopped declaring it.
        whole = plan(target.handshake, settings.ops, settings.without)
        expected = {op for op in self.baseline.evidence if not settings.ops or op in settings.ops}
        self.plan = replace(
            whole, expected=frozenset(expected.difference(whole.untested if settings.without else ()))
        )
        self.judge = Judge(target, oracle, whole.scope.without, settings.half_precision, settings.timeout)
        self.triage = Triage(self.judge, whole.scope.helpers, version("tensorflow") if oracle else "")
        recorded, self.gate = Recorded(self.baseline), None
        if rival or settings.baseline:
            past: Past = Rival(replace(self.judge, target=rival), self.strict) if rival else recorded
            self.gate = Gate(self.triage, self.baseline, past, self.strict, settings.update_baseline)
            self.triage.repeats = REPEATS_FOR_A_GATE
        self.tally, self.seconds, self._health = Tally(), defaultdict[str, float](float), Health()
        self.remarks, self.ended_early, self._passed = Remarks(), "", recorded.passed
        self.reached, self._pairs = set[str](), defaultdict[str, set[Pair]](set)
        self._source: Source | None = None
        self._is_accepted = False

    def _read_baseline(self) -> Baseline:
        path, updating = self.settings.baseline, self.settings.update_baseline
        if updating and not path:
            raise UsageError("--update-baseline needs --baseline FILE.")
        baseline = Baseline.read(path) if path and (path.exists() or not updating) else EMPTY
        if baseline.cases not in (None, self._cases):
            how = "with" if baseline.cases == "recorded" else "without"
            raise UsageError(
                f"{path} is a baseline of {baseline.cases} cases, and can only match a run {how} --recorded."
            )
        return baseline

    def start(self, source: Source | None = None) -> None:
        """Ask again about the failures that the baseline and the source know of."""
        if source:
            self._source, self.plan, self.remarks = source, source.plan, source.remarks
            self.tally, self.triage.tensorflow = (
                source.earlier or self.tally,
                source.tensorflow or self.triage.tensorflow,
            )
            self.triage.has_weights, self.reached = source.has_weights, source.reached
            self.triage.deadline = source.deadline
            self.triage.seconds = SECONDS_FOR_A_MODEL if source.kind == "model" else self.triage.seconds
        if self.gate:
            self.gate.start(self._asks_about)
        for trial in [trial for saved in (source.saved if source else ()) for trial in self._resumed(*saved)]:
            self.file(trial)

    def _resumed(self, finding: Finding, cases: int) -> Iterator[Trial]:
        """A saved finding stays unless it is shown to be gone. One that fails otherwise is filed anew."""
        if not (fails(finding.verdict, self.strict) and self._asks_about(finding.trial())):
            return
        fate, trial, _ = revisit_finding(self.judge, finding, self.strict)
        if fate in ("same", "declined", "unjudged"):
            filed = self.triage.same(finding.cause()) or self.triage.adopt(finding)
            filed.cases = cases or 1
            if self.gate:
                self.gate.meet(filed, Recalled("untried"))
        if fate != "same" and cases:
            self.remarks.notes.append(f"{REMARKS[fate]}: {finding.path()}")
        yield from [trial] * (fate == "changed")

    def _asks_about(self, stored: Trial) -> bool:
        """Whether a stored failure lies within what this run tests."""
        return self.plan.includes(stored, is_general=True) and not (stored.answer.ran and self._skips_values)

    def file(self, trial: Trial) -> Filed | None:
        """Count a case, and return the finding that it belongs to, if it fails."""
        self._health.check(trial)
        is_generated = trial.case.built_for is not None
        # Only a run can show some features, such as an empty result of Where.
        if is_generated and self.plan.scope.without & trial.features:
            return None
        if trial.answer == PASSED_OVER or (is_generated and self.hangs().cover(trial.case)):
            self.tally.passed_over += 1
            return None
        self.triage.requests["cases"] += 1 + trial.answer.was_asked_to_run
        if not (filed := self._finding_of(trial)) and trial.verdict == "timeout":
            filed = self._finding_of(trial := self.judge.again(trial, pace="patient"))
        if filed:
            filed.cases += 1
            filed.is_foremost |= bool(self._source and self._source.is_foremost(trial))
            if self._source and self._source.origin and not filed.finding.origin:
                filed.finding = filed.finding.but(origin=self._source.origin(trial, filed.finding.trial()))
        self.tally.count(trial, filed.causes[0].ops if filed else None)
        self.seconds[trial.op] += trial.seconds
        self.reached |= trial.answer.reached
        if (op := trial.case.built_for) and trial.truth.status == "valid" and trial.verdict in COMPARED:
            self._pairs[op] |= pairs(options_of(trial.case, op)) & feasible(op)
        return filed

    def _finding_of(self, trial: Trial) -> Filed | None:
        if self.gate:
            return self.gate.file(trial, keeps_outcome=not (self._source and self._source.kind == "steered"))
        return self.triage.file(trial) if fails(trial.verdict, self.strict) else None

    def hangs(self) -> Hangs:
        return Hangs.of(() if self.rival else self.triage.filed, self._passed)

    def hits(self) -> dict[str, int]:
        return {filed.finding.path(): filed.cases for filed in self.triage.filed}

    def update_baseline(self) -> None:
        """After a run that showed nothing, every entry would look fixed."""
        path, source = self.settings.baseline, self._source
        assert path
        assert self.gate
        if self.remarks.problems or self.plan.lack_of_any_evidence(self.tally):
            self.remarks.notes.append(BASELINE_KEPT)
            return
        self.gate.try_survivors_again()
        with locked(path.parent):
            old = self._read_baseline()
            is_reseeded = source and source.kind == "planned" and (old.seed is None or not self.settings.ops)
            baseline = updated(
                old,
                self.gate,
                self._skips_values,
                cases=self._cases,
                seed=self.seed if is_reseeded else old.seed,
                versions=versions(self.target, self.triage.tensorflow),
                options=self.target.handshake.options,
                strict=self.strict and (old.strict or not old.outcomes),
                runs=self.target.handshake.runs and (old.runs or not self._skips_values),
                precision="half" if self.judge.is_half else "single",
                without=sorted(features.parse(self.target.handshake.without)),
                tested=sorted({*old.tested, *self.plan.ops})
                if source and source.kind == "planned"
                else old.tested,
                evidence=sorted(self.tally.evidence() | set(old.evidence) - self.plan.expected),
            )
            storage.write(path, baseline)
        self.remarks.notes += [*self.losses(), f"Wrote the baseline {path}."]
        self.plan, self._is_accepted = replace(self.plan, expected=frozenset()), True

    def losses(self) -> list[str]:
        if not self.gate or self._is_accepted:
            return []
        then, now, lost = self.baseline, self.target.handshake, self.gate.losses()
        if then.runs and not now.runs and not self._skips_values:
            lost.append("Lost support for values: its handshake no longer says that it runs graphs.")
        if then.runs and then.precision == "single" and now.precision == "half" and self.judge.asks_for_runs:
            lost.append("Lost precision: its handshake now says that it computes in half precision.")
        if then.without is not None and (
            more := sorted(features.parse(now.without).difference(then.without))
        ):
            lost.append(
                f"Lost support for {', '.join(more)}: the target's handshake did not leave that out before."
            )
        if self.rival and (ops := self.plan.lacks(self.rival.handshake, self.settings.ops)):
            lost.append(f"Lost support for {', '.join(ops)}: the target's handshake no longer declares that.")
        return lost

    def _old_bugs(self) -> Iterator[Filed]:
        if self.gate and self._source and self._source.kind == "planned":
            yield from self.gate.met_only_beside_new_ops(self.plan.ops)

    def report(self) -> Report:
        then = f"with {self.rival.spec}" if self.rival else "when the baseline was written"
        listings = {
            filed: Listing.of(filed, place, then) for filed, place in ranked(self.triage.filed).items()
        }
        accepted = {filed for filed in listings if filed.is_known or self._is_accepted}
        old_bugs = [filed for filed in self._old_bugs() if filed not in accepted]
        accepted.update(old_bugs)
        is_first = not (self.rival or self.baseline.outcomes)
        return Report(
            target=self.target.handshake.name,
            source=self._source.kind if self._source else "planned",
            versions=versions(self.target, self.triage.tensorflow),
            options=self.target.handshake.options,
            seed=self.seed,
            strict=self.strict,
            ended_early=self.ended_early,
            cases=self.tally.cases,
            requests=dict(self.triage.requests.most_common()),
            verdicts=dict(sorted(self.tally.verdicts.items())),
            values_compared=self.tally.values_compared,
            values_left_out=dict(
                Counter(self.tally.values_left_out if self.judge.asks_for_runs else {}).most_common()
            ),
            pairs_covered=sum(map(len, self._pairs.values())),
            pairs=sum(len(feasible(op)) for op in self.plan.ops) if self._pairs else 0,
            reached=len(self.reached),
            unjudged=self.remarks.unjudged,
            wholes=self.remarks.wholes,
            outputs=self.remarks.outputs,
            layers=self.remarks.layers,
            findings=[listing for filed, listing in listings.items() if filed not in accepted],
            known=[listing for filed, listing in listings.items() if filed in accepted],
            fixed=[str(entry) for entry in self.gate.fixed()] if self.gate else [],
            problems=[*self.remarks.problems, *self.losses(), *self.plan.missing_evidence(self.tally)],
            notes=[
                *(self.gate.notes if self.gate else ()),
                *(f"{OLD_BUG}: {filed.finding.path()}" for filed in old_bugs),
                *self.baseline.other_options(self.target.handshake.options),
                *self.tally.caveats(is_first),
                *self.remarks.notes,
            ],
            untested=self.plan.untested,
            undeclared=[] if self.settings.ops else self.plan.undeclared(),
            declined=dict(sorted(self.tally.declined.items())),
            ops=dict(sorted(self.tally.ops.items())),
        )


def _as_a_baseline(rival: Importer) -> Baseline:
    """What its handshake promises."""
    said = rival.handshake
    without = sorted(features.parse(said.without))
    return Baseline(runs=said.runs, precision=said.precision, without=without, evidence=[], failures=[])
