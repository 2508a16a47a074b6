"""A finding's folder."""

from pathlib import Path

from google.protobuf import text_format

from shapesmith.properties.harness import findings, storage
from shapesmith.properties.harness.findings import Finding


def save(finding: Finding, out: Path) -> None:
    folder, case = out / finding.path(), finding.case.case()
    storage.write_bytes(folder / "graph.pb", case.serialized)
    storage.write_bytes(folder / "graph.pbtxt", text_format.MessageToBytes(case.graph_def))
    # Last, because it marks the folder as whole.
    storage.write(folder / findings.FILE, finding, depth=3)
