"""The output folder of a run, which has the reports and a folder for each finding."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from google.protobuf import text_format

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.finding import FILE, Finding
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.files import locked, write_bytes
from shapesmith.properties.reports import saved_model
from shapesmith.properties.reports.folder import texts
from shapesmith.properties.reports.junit import junit
from shapesmith.properties.reports.page import page
from shapesmith.properties.reports.report import Report

# The file name of each report, with a pattern that shows that shapesmith wrote the file.
REPORTS = {
    "report.json": rb'"versions":\s*\{[^}]*"shapesmith"',
    "junit.xml": rb'<testsuites[^>]* name="shapesmith"',
    "report.html": rb" shapesmith</title>",
}
# This folder keeps the target's findings that the latest run does not list. `fuzz` resumes from them.
EARLIER = "earlier-findings"


def finding_folders(out: Path) -> list[Path]:
    """Return the folder of each finding under `out`, including the findings of earlier runs."""
    return [path.parent for place in ("findings", EARLIER) for path in sorted(out.glob(f"{place}/*/{FILE}"))]


def findings_in(path: Path) -> list[Path]:
    """Return the path of each finding that `path` stands for.

    `path` may be a run's folder, whose findings come in the order of its report, or a folder of findings. Any
    other path is taken to be one finding.
    """
    if (path / "report.json").exists():
        report = storage.read(path / "report.json", Report, "report")
        return [path / listing.path for listing in (*report.findings, *report.known)]
    if (path / FILE).exists():
        return [path]
    files = [*path.glob(f"findings/*/{FILE}"), *path.glob(f"*/{FILE}")]
    return sorted(file.parent for file in files) or [path]


@contextmanager
def claimed(out: Path) -> Iterator[Callable[[], None]]:
    """Lock the output folder against other runs, and delete its old reports.

    The reports go first, so that a killed run does not leave the last run's verdict behind. The context gives
    a function that restores the folder, for use if the command turns out to be wrong.
    """
    made = [folder for folder in (out / "findings", out, *out.parents) if not folder.exists()]
    for name, pattern in REPORTS.items():
        path = out / name
        if path.is_file() and not re.search(pattern, path.read_bytes()):
            raise UsageError(f"{path} was not written by shapesmith. Move it away, or choose another --out.")
    (out / "findings").mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(out / "findings", waits=False))
        except BlockingIOError:
            raise UsageError(
                f"Another run is writing to {out}. Wait for it, or choose another --out."
            ) from None
        old_reports = {out / name: (out / name).read_bytes() for name in REPORTS if (out / name).is_file()}
        for path in old_reports:
            path.unlink()

        def restore() -> None:
            for path, content in old_reports.items():
                write_bytes(path, content)
            for folder in made:
                with suppress(OSError):  # Something else has been put there.
                    folder.rmdir()

        yield restore


def save_reports(
    report: Report,
    findings: Iterable[Finding],
    out: Path,
    seconds: Mapping[str, float] = {},
    target: Sequence[str] = (),
) -> None:
    """Write the three reports, and move the target's findings that are not listed to `earlier-findings`.

    `findings` are the findings that the report lists. `seconds` has the time that the target took for each
    op. `target` is the words that name the target on a command line.
    """
    listed = {out / listing.path for listing in (*report.findings, *report.known)}
    for path in out.glob(f"findings/*/{FILE}"):
        if path.parent not in listed and _belongs_to(report.target, path):
            shutil.copytree(path.parent, out / EARLIER / path.parent.name, dirs_exist_ok=True)
            shutil.rmtree(path.parent)
    storage.write(out / "report.json", report)
    write_bytes(out / "junit.xml", junit(report, seconds))
    write_bytes(out / "report.html", page(report, findings, out, target).encode())


def _belongs_to(target: str, finding: Path) -> bool:
    with suppress(UsageError):
        return Finding.read(finding).target == target
    return False


def save_finding(finding: Finding, out: Path) -> None:
    folder, case = out / finding.path(), finding.case.case()
    if (earlier := out / EARLIER / folder.name).is_dir() and not folder.exists():
        folder.parent.mkdir(exist_ok=True)
        earlier.rename(folder)
    write_bytes(folder / "graph.pb", case.serialized)
    write_bytes(folder / "graph.pbtxt", text_format.MessageToBytes(case.graph_def, as_utf8=False))
    if case.saved_model:
        saved_model.write_files(finding.trial(), case.saved_model, folder)
    for name, text in texts(finding).items():
        write_bytes(folder / name, text.encode())
    # This file is written last, because it marks the folder as complete.
    storage.write(folder / FILE, finding)
