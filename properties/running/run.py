"""One run: what it tests, what it has seen and found, and whether that is enough to pass."""

from collections import Counter, defaultdict
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import msgspec

from shapesmith.properties.findings.baseline import EMPTY, Baseline, Cases
from shapesmith.properties.findings.comparison import Comparison
from shapesmith.properties.findings.finding import Finding, Origin, versions
from shapesmith.properties.findings.groups import Place, ranked
from shapesmith.properties.findings.identity import Identity, Outcome, identity, outcome
from shapesmith.properties.findings.triage import Triage
from shapesmith.properties.judging.health import Health
from shapesmith.properties.judging.judge import Importer, Judge
from shapesmith.properties.judging.tally import Tally
from shapesmith.properties.judging.trial import UNASKED, Trial, fails
from shapesmith.properties.model import features
from shapesmith.properties.model.errors import UsageError
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.reports.report import Listing, Report
from shapesmith.properties.running.hangs import Hangs
from shapesmith.properties.running.plan import plan
from shapesmith.properties.targets import DEFAULT_TIMEOUT


@dataclass(frozen=True, kw_only=True)
class Settings:
    target: str = "reference"
    python: str | None = None
    timeout: float = DEFAULT_TIMEOUT
    ops: tuple[str, ...] = ()
    without: tuple[str, ...] = ()
    seed: int = 0
    strict: bool = False
    half_precision: bool = False
    baseline: Path | None = None
    update_baseline: bool = False


class Source(NamedTuple):
    """Where a run's cases come from. `progress` gives the share that is done, and a remark."""

    description: str
    trials: Generator[Trial]
    progress: Callable[[], tuple[float, str]]


class Run:
    """Raises UsageError if the settings are wrong. Without an oracle, it takes recorded cases."""

    def __init__(self, settings: Settings, target: Importer, oracle: Oracle | None) -> None:
        self.settings, self.target = settings, target
        self.strict = settings.strict or target.spec == "reference"
        self.cases: Cases = "generated" if oracle else "recorded"
        self.plan = plan(target.handshake, settings.ops, settings.without)
        self.judge = Judge(target, oracle, self.plan.scope.without, settings.half_precision)
        self._skips_values = "values" in features.parse(settings.without)
        self.comparison = Comparison(self._read_baseline(), self._skips_values)
        self.triage = Triage(self.judge, self.plan.scope, self.add_finding, self._is_guarded)
        self.tally, self.seconds, self._health = Tally(), defaultdict[str, float](float), Health()
        self.findings: dict[Identity, Finding] = {}
        self.on_finding: Callable[[Finding], None] = lambda finding: None
        self.origin_of: Callable[[Trial], Origin | None] = lambda reduced: None
        self.problems, self.notes, self.fixed = list[str](), list[str](), list[str]()
        self.tensorflow, self.ended_early = version("tensorflow") if oracle else "", ""
        self._declined, self._regressions = list[str](), dict[Identity, Identity]()
        # An op is excused if the user narrowed the run, but not if the target stopped declaring it.
        expected = {op for op in self.comparison.baseline.evidence if not settings.ops or op in settings.ops}
        self.plan = replace(
            self.plan, expected=frozenset(expected.difference(self.plan.untested if settings.without else ()))
        )

    def _read_baseline(self) -> Baseline:
        path, updating = self.settings.baseline, self.settings.update_baseline
        if updating and not path:
            raise UsageError("--update-baseline needs --baseline FILE.")
        baseline = Baseline.read(path) if path and (path.exists() or not updating) else EMPTY
        if baseline.cases not in (None, self.cases):
            raise mismatch(path, baseline.cases)
        return baseline

    def start(self) -> None:
        """Ask again about the known failures."""
        baseline, changed = self.comparison.baseline, []
        for entry in baseline.failures:
            known, name = (
                entry.case.trial(entry.answer or UNASKED),
                f"{entry.op} {entry.verdict}: {entry.observed}",
            )
            if not self.asks_about(known):
                continue
            outcome, trial = self.replay(known, entry.identity())
            if outcome == "same" and fails(trial.verdict, self.strict):
                key = self.add_finding(trial, entry.passed_before)
                if entry.answer is None and not self.settings.update_baseline:
                    self.triage.coarsely_known[key.coarse()] = key
            elif outcome == "changed":
                changed.append(trial)
            elif outcome == "fixed":
                self.fixed.append(name)
                self.comparison.gone.append(entry)
            elif outcome == "declined":
                self._declined.append(
                    f"Lost support: it now declines a known failure, which is no fix. {name}"
                )
                self.comparison.gone.append(entry)
            elif outcome == "withdrawn":
                self.notes.append(f"It now declines this known failure: {name}")
        for trial in changed:
            self.triage.file(trial)
        if baseline.format == 1 and not self.settings.update_baseline:
            self.notes.append(
                "The baseline has format 1, which can hide new bugs. --update-baseline upgrades it."
            )

    def asks_about(self, stored: Trial) -> bool:
        """Whether a stored failure lies within what this run tests."""
        is_planned = not stored.case.ops or self.plan.includes(stored)
        return is_planned and not (stored.answer.ran and self._skips_values)

    def replay(self, stored: Trial, was: Identity) -> tuple[Outcome, Trial]:
        trial = self.judge.again(stored)
        if trial.verdict == "timeout" != was.verdict:
            trial = self.judge.again(stored, patiently=True)
        return outcome(was, trial, self.strict, stored.answer.ran), trial

    def file(self, trial: Trial) -> Identity | None:
        """Count a case, and return the finding that it belongs to, if it fails."""
        self._health.check(trial)
        # Only a run can show some features, such as an empty result of Where.
        if trial.seed and self.plan.scope.without & trial.features:
            return None
        if trial.seed and self.hangs().cover(trial.case):
            self.tally.passed_over += 1
            return None
        key = self._finding_of(trial) if fails(trial.verdict, self.strict) else None
        if trial.verdict == "timeout" and key is None:
            trial = self.judge.trial(trial.case) if self.judge.oracle else self.judge.again(trial)
            key = self._finding_of(trial) if fails(trial.verdict, self.strict) else None
        if key and not trial.seed and not self.is_new(key) and self._locate(key):
            self.on_finding(self.findings[key])
        self.tally.count(trial, key and key.ops)
        self.seconds[trial.op] += trial.seconds
        if self.settings.baseline:
            self.comparison.count(trial, key)
        return key

    def _finding_of(self, failure: Trial) -> Identity | None:
        if (key := self.comparison.seen_as(failure)) in self.findings:
            self.triage.hits[key] += 1
            return key
        key = self.triage.file(failure)
        if (
            not key
            or self.is_new(key)
            or self.settings.update_baseline
            or not self.comparison.passed_before(failure)
        ):
            return key
        # It reduces to a known failure, and yet the target has got worse.
        if key not in self._regressions:
            if self.judge.again(failure, patiently=True).verdict != failure.verdict:
                return key
            self._regressions[key] = self.add_finding(self.judge.completed(failure), passed_before=True)
        self.triage.hits.update({key: -1, self._regressions[key]: 1})
        return self._regressions[key]

    def add_finding(
        self, trial: Trial, passed_before: bool = False, stored: Finding | None = None
    ) -> Identity:
        if (key := identity(trial, passed_before)) not in self.findings:
            self.findings[key] = stored or Finding.of(trial, self.target, self.tensorflow, passed_before)
            self._locate(key)
            self.triage.hits[key] += 0
            self.on_finding(self.findings[key])
        return key

    def _locate(self, key: Identity) -> bool:
        """Whether the finding has just learnt its place in a user's model."""
        finding = self.findings[key]
        if finding.origin is None and (origin := self.origin_of(finding.trial())):
            self.findings[key] = msgspec.structs.replace(finding, origin=origin)
        return self.findings[key] is not finding

    def is_new(self, key: Identity) -> bool:
        return self.comparison.entry(key) is None

    def _is_guarded(self, key: Identity) -> bool:
        entry = self.comparison.entry(key)
        return self.settings.update_baseline or bool(entry and (entry.answer or self.cases == "recorded"))

    def hangs(self) -> Hangs:
        return Hangs.of(self.triage.hits, self.comparison.passed)

    def finish(self) -> Report:
        """Also writes the baseline, if that was asked for."""
        self.tally.stray_deaths += self.target.stray_deaths
        path, handshake = self.settings.baseline, self.target.handshake
        if self.settings.update_baseline and path:
            # After a run that showed nothing, every entry would look fixed.
            if self.ended_early or self.problems or self.plan.lack_of_any_evidence(self.tally):
                self.notes.append("The baseline is left as it was.")
            else:
                self.notes += [*self.losses(), f"Wrote the baseline {path}."]
                evidence = self.tally.evidence() | set(self.comparison.baseline.evidence) - self.plan.expected
                without = features.parse(handshake.without)
                baseline = self.comparison.updated(self.findings, evidence, without, self.cases, self.strict)
                baseline.write(path)
                self.comparison, self._declined = Comparison(baseline, self._skips_values), []
                self.plan = replace(self.plan, expected=frozenset())
        return self.report()

    def losses(self) -> list[str]:
        without = features.parse(self.target.handshake.without)
        return [*self._declined, *self.comparison.losses(without, self.judge.asks_for_runs)]

    def report(self) -> Report:
        listings = [
            (self.is_new(key), self._listing(key, place))
            for key, place in ranked(self.findings, self.triage.hits).items()
        ]
        return Report(
            target=self.target.handshake.name,
            versions=versions(self.target, self.tensorflow),
            seed=self.settings.seed,
            strict=self.strict,
            ended_early=self.ended_early,
            cases=self.tally.cases,
            verdicts=dict(sorted(self.tally.verdicts.items())),
            values_compared=self.tally.values_compared,
            values_left_out=dict(
                Counter(self.tally.values_left_out if self.judge.asks_for_runs else {}).most_common()
            ),
            findings=[listing for is_new, listing in listings if is_new],
            known=[listing for is_new, listing in listings if not is_new],
            fixed=self.fixed,
            problems=[*self.problems, *self.losses(), *self.plan.missing_evidence(self.tally)],
            notes=[*self.notes, *self.tally.caveats()],
            untested=self.plan.untested,
            undeclared=[] if self.settings.ops else self.plan.undeclared(),
            declined=dict(sorted(self.tally.declined.items())),
            ops=dict(sorted(self.tally.ops.items())),
        )

    def _listing(self, key: Identity, place: Place) -> Listing:
        return Listing.of(self.findings[key], place, self.triage.hits[key], self.comparison.entry(key))


def mismatch(baseline: Path | None, cases: Cases | None) -> UsageError:
    how = "with" if cases == "recorded" else "without"
    return UsageError(
        f"{baseline} is a baseline of {cases} cases, and can only match a run {how} --recorded."
    )
