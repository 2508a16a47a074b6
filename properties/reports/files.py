"""The reports of a whole run."""

from collections.abc import Iterable
from pathlib import Path

from shapesmith.properties.harness import storage
from shapesmith.properties.harness.findings import Finding
from shapesmith.properties.harness.report import Report


def save(report: Report, findings: Iterable[Finding], out: Path) -> None:
    storage.write(out / "report.json", report)
