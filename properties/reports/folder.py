"""A finding's folder."""

from pathlib import Path

from google.protobuf import text_format

from shapesmith.properties.findings import finding as findings
from shapesmith.properties.findings import storage
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.reports.issue import issue
from shapesmith.properties.reports.script import script


def save(finding: Finding, out: Path) -> None:
    folder, trial = out / finding.path(), finding.trial()
    case, reproduction = trial.case, script(trial)
    storage.write_bytes(folder / "graph.pb", case.serialized)
    storage.write_bytes(folder / "graph.pbtxt", text_format.MessageToBytes(case.graph_def, as_utf8=False))
    storage.write_bytes(folder / "reproduce.py", reproduction.encode())
    storage.write_bytes(folder / "issue.md", issue(finding, trial, reproduction).encode())
    # Last, because it marks the folder as whole.
    storage.write(folder / findings.FILE, finding, depth=3)
