"""The reports of a whole run."""

from collections.abc import Iterable
from pathlib import Path

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.reports.junit import junit
from shapesmith.properties.reports.page import page
from shapesmith.properties.reports.report import Report


def save(report: Report, findings: Iterable[Finding], out: Path) -> None:
    """`findings` are those that the report lists, new and known."""
    storage.write(out / "report.json", report)
    storage.write_bytes(out / "junit.xml", junit(report))
    storage.write_bytes(out / "report.html", page(report, findings).encode())


def withdraw(out: Path) -> None:
    """A run that ends early must not leave the verdict of the one before."""
    for name in ("report.json", "junit.xml", "report.html"):
        (out / name).unlink(missing_ok=True)
