"""A run's folder: its reports, and a folder for each finding."""

import shutil
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from google.protobuf import text_format

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.finding import FILE, Finding
from shapesmith.properties.model.files import write_bytes
from shapesmith.properties.reports.folder import texts
from shapesmith.properties.reports.junit import junit
from shapesmith.properties.reports.page import page
from shapesmith.properties.reports.report import Report

REPORTS = ("report.json", "junit.xml", "report.html")
# Findings of earlier runs that the last one does not list. A campaign takes them up again.
EARLIER = "earlier-findings"


def finding_folders(out: Path) -> list[Path]:
    return [path.parent for place in ("findings", EARLIER) for path in sorted(out.glob(f"{place}/*/{FILE}"))]


def findings_in(path: Path) -> list[Path]:
    """The findings of a run's folder, in its report's order, or else the finding that `path` should be."""
    if (path / "report.json").exists():
        report = storage.read(path / "report.json", Report, "report")
        return [path / listing.path for listing in (*report.findings, *report.known)]
    files = [*path.glob(f"findings/*/{FILE}"), *path.glob(f"*/{FILE}")] if not (path / FILE).exists() else []
    return sorted(file.parent for file in files) or [path]


def withdraw_reports(out: Path) -> None:
    """A run that is killed must not leave the verdict of the one before."""
    for name in REPORTS:
        (out / name).unlink(missing_ok=True)


def save_reports(
    report: Report,
    findings: Iterable[Finding],
    out: Path,
    seconds: Mapping[str, float] = {},
    target: Sequence[str] = (),
) -> None:
    """`findings` are those that the report lists, and `seconds` what the target took for each op.

    `target` is how a command line names it.
    """
    listed = {out / listing.path for listing in (*report.findings, *report.known)}
    for path in out.glob(f"findings/*/{FILE}"):
        if path.parent not in listed:
            shutil.copytree(path.parent, out / EARLIER / path.parent.name, dirs_exist_ok=True)
            shutil.rmtree(path.parent)
    storage.write(out / "report.json", report)
    write_bytes(out / "junit.xml", junit(report, seconds))
    write_bytes(out / "report.html", page(report, findings, out, target).encode())


def save_finding(finding: Finding, out: Path) -> None:
    folder, case = out / finding.path(), finding.case.case()
    if (earlier := out / EARLIER / folder.name).is_dir() and not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        earlier.rename(folder)
    write_bytes(folder / "graph.pb", case.serialized)
    write_bytes(folder / "graph.pbtxt", text_format.MessageToBytes(case.graph_def, as_utf8=False))
    for name, text in texts(finding).items():
        write_bytes(folder / name, text.encode())
    # Last, because it marks the folder as whole.
    storage.write(folder / FILE, finding, depth=3)
