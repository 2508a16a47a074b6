"""What `check` and `fuzz` do before and after their search."""

import os
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import typer

from shapesmith.properties.findings.baseline import EMPTY, Baseline
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.model.errors import UsageError
from shapesmith.properties.reports import files, folder, terminal
from shapesmith.properties.running.plan import plan
from shapesmith.properties.running.run import Ledger
from shapesmith.properties.targets.target import Target


@dataclass
class Session:
    target: Target
    ops: list[str]
    without: list[str]
    seed: int
    strict: bool
    baseline: Path | None
    update_baseline: bool
    out: Path

    def __post_init__(self) -> None:
        if self.update_baseline and not self.baseline:
            raise UsageError("--update-baseline needs --baseline FILE.")
        is_new = self.baseline is None or (self.update_baseline and not self.baseline.exists())
        known = EMPTY if is_new or not self.baseline else Baseline.read(self.baseline)
        self.strict |= self.target.spec == "reference"
        self.plan = plan(self.target.handshake, self.ops, self.without)
        # An op is excused if the user narrowed the run, but not if the target stopped declaring it.
        expected = {op for op in known.evidence if op in (self.ops or known.evidence)}
        self.ledger = Ledger(
            self.plan, known, frozenset(expected.difference(self.plan.untested if self.without else ()))
        )
        for place in [self.out, *([self.baseline.parent] if self.baseline and self.update_baseline else [])]:
            place.mkdir(parents=True, exist_ok=True)
            if not os.access(place, os.W_OK):
                raise UsageError(f"Cannot write to {place}.")
        files.withdraw(self.out)
        self.versions = {"shapesmith": version("shapesmith"), "target": self.target.handshake.version}

    def announce(self, how: str) -> None:
        handshake, without = self.target.handshake, ", ".join(sorted(self.plan.scope.without))
        facts = [how, *["strict"] * self.strict, *[f"without {without}"] * bool(without)]
        terminal.say(f"Testing {handshake.name} {handshake.version}: {', '.join(facts)}.", "bold")

    def record(self, finding: Finding) -> None:
        """A finding goes to disk at once."""
        key = finding.identity()
        if self.ledger.findings.setdefault(key, finding) is finding:
            folder.save(finding, self.out)
            if key not in self.ledger.known:
                terminal.show_finding(finding, self.out)

    def finish(self, tensorflow: str, *, interrupted: bool = False) -> typer.Exit:
        ledger = self.ledger
        for trial in () if interrupted else ledger.recheck_baseline(self.target, self.strict):
            self.record(Finding.of(trial, self.target, tensorflow))
        ledger.tally.stray_deaths += self.target.stray_deaths
        if self.update_baseline and self.baseline:
            # After a run that showed nothing, every entry would look fixed.
            if interrupted or ledger.problems or ledger.lack_of_any_evidence():
                ledger.notes.append("The baseline is left as it was.")
            else:
                ledger.accept_everything().write(self.baseline)
                ledger.notes.append(f"Wrote the baseline {self.baseline}.")
        versions = self.versions | {"tensorflow": tensorflow}
        report = self.ledger.report(self.target.handshake.name, versions, self.seed, self.strict)
        files.save(report, self.ledger.findings.values(), self.out)
        terminal.show(report, self.out)
        return typer.Exit(0 if report.passed else 1)
