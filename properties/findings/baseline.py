"""Known failures, which do not fail a run, and the ops that had evidence, which must keep it."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.findings.identity import Identity, identity
from shapesmith.properties.findings.storage import Record
from shapesmith.properties.judging.trial import Verdict


class Entry(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`reason` and `link` are the user's to fill in. `op` and `observed` are there to be read."""

    verdict: Verdict
    op: str
    observed: str
    reason: str = ""
    link: str = ""
    case: Record

    @classmethod
    def of(cls, finding: Finding) -> "Entry":
        return cls(verdict=finding.verdict, op=finding.op, observed=finding.reason, case=finding.case)

    def identity(self) -> Identity:
        return identity(self.case.case(), self.verdict)


class Baseline(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: int = storage.FORMAT
    evidence: list[str]
    failures: list[Entry]

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        return storage.read(path, cls, "baseline")

    def write(self, path: Path) -> None:
        storage.write(path, self, depth=5)

    def updated(self, new: Iterable[Finding], fixed: list[Entry], evidence: Iterable[str]) -> "Baseline":
        """Entries that were not shown to be fixed stay, with what the user wrote in them."""
        failures = [entry for entry in self.failures if entry not in fixed] + [
            Entry.of(finding) for finding in new
        ]
        failures.sort(key=lambda entry: (entry.op, entry.verdict))
        return Baseline(evidence=sorted(evidence), failures=failures)


EMPTY = Baseline(evidence=[], failures=[])
