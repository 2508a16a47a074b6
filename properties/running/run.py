"""The books of one run: what it found, what of that was known, and whether it tested enough to pass."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from shapesmith.properties.findings.baseline import Baseline, Entry
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.findings.identity import Identity
from shapesmith.properties.judging.judge import UNASKED, Importer, asked_again
from shapesmith.properties.judging.tally import Tally
from shapesmith.properties.judging.trial import Trial, fails
from shapesmith.properties.model.graphdef import SOURCES
from shapesmith.properties.reports.report import Listing, Report
from shapesmith.properties.running.plan import Plan


@dataclass
class Ledger:
    """`expected` are the ops of the baseline that this run must find evidence for again."""

    plan: Plan
    baseline: Baseline
    expected: frozenset[str]
    tally: Tally = field(default_factory=Tally)
    findings: dict[Identity, Finding] = field(default_factory=dict)
    hits: Counter[Identity] = field(default_factory=Counter)
    # Failures that are listed under another finding, but that a baseline must hold one by one.
    unlisted: list[Finding] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    fixed: list[Entry] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.known = {entry.identity(): entry for entry in self.baseline.failures}

    def recheck_baseline(self, target: Importer, strict: bool) -> Iterator[Trial]:
        """Ask about the known failures that the run did not meet. Yields those that now fail otherwise."""
        for key, entry in list(self.known.items()):
            trial = Trial(entry.case.case(), entry.case.truth, UNASKED)
            if key in self.findings or (trial.case.ops and not self.plan.includes(trial)):
                continue
            trial = asked_again(trial, target)
            if trial.verdict != entry.verdict:
                if fails(trial.verdict, strict):
                    yield trial
                else:
                    self.fixed.append(entry)

    def accept_everything(self) -> Baseline:
        """Make this run's failures and evidence the baseline."""
        found = self.findings | {finding.identity(): finding for finding in self.unlisted}
        new = [finding for key, finding in found.items() if key not in self.known]
        evidence = self.tally.evidence() | set(self.baseline.evidence) - self.expected
        self.baseline, self.expected = self.baseline.updated(new, self.fixed, evidence), frozenset()
        self.__post_init__()
        return self.baseline

    def report(self, name: str, versions: dict[str, str], seed: int, strict: bool) -> Report:
        listings = {key: self._listing(key) for key in self.findings}
        ordered = sorted(listings, key=lambda key: (listings[key].op, listings[key].path))
        return Report(
            target=name,
            versions=versions,
            seed=seed,
            strict=strict,
            cases=self.tally.cases,
            verdicts=dict(sorted(self.tally.verdicts.items())),
            findings=[listings[key] for key in ordered if key not in self.known],
            known=[listings[key] for key in ordered if key in self.known],
            fixed=[f"{entry.op} {entry.verdict}: {entry.observed}" for entry in self.fixed],
            problems=[*self.problems, *self.missing_evidence()],
            notes=[*self.notes, *self.tally.caveats()],
            untested=self.plan.untested,
            ops=dict(sorted(self.tally.ops.items())),
        )

    def _listing(self, key: Identity) -> Listing:
        finding, entry = self.findings[key], self.known.get(key)
        remarks = (entry.reason, entry.link) if entry else ()
        return Listing(
            finding.verdict,
            finding.op,
            finding.features,
            finding.path(),
            finding.reason,
            self.hits[key],
            *remarks,
        )

    def lack_of_any_evidence(self) -> str | None:
        """Repeating what a Placeholder declares shows nothing, unless that is all that was asked."""
        evidence = self.tally.evidence()
        only_sources_asked = self.plan.required and self.plan.required.issubset(SOURCES)
        if evidence if only_sources_asked else evidence.difference(SOURCES):
            return None
        seen = ", ".join(f"{count} {verdict}" for verdict, count in self.tally.verdicts.items()) or "no cases"
        return f"No evidence at all: the target never rightly stated the rank of an op's output ({seen})."

    def missing_evidence(self) -> Iterator[str]:
        if problem := self.lack_of_any_evidence():
            yield problem
            return
        evidence = self.tally.evidence()
        if missing := sorted(self.plan.required - evidence):
            yield f"No evidence for {', '.join(missing)}: no rank of its output was rightly stated."
        if lost := sorted(self.expected - self.plan.required - evidence):
            yield f"Lost evidence for {', '.join(lost)}: the baseline records some, and this run found none."
