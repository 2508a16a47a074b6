"""`show_bug.py`: a bundled importer fails by itself, with neither shapesmith nor its adapter."""

import re
import subprocess
import tempfile
from pathlib import Path

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.reports import regression
from shapesmith.properties.reports.regression import ASSERTION_PREFIXES
from shapesmith.properties.targets.specs import IMPORTERS

FILE = "show_bug.py"
LONGEST_SECONDS = 300
# A traceback quotes the script, whose words are no evidence.
_FRAME = re.compile(r'^  File ".*\n(    .*\n)*', re.MULTILINE)


def script(finding: Finding) -> str | None:
    """None unless the target is a bundled importer, and one graph shows the failure."""
    if finding.target_spec not in IMPORTERS:
        return None
    return regression.source(finding, finding.example_trial(), is_script=True)


def confirms(finding: Finding, python: str) -> bool:
    """Whether the script, under this interpreter, fails in the way that the finding says."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, FILE).write_text(script(finding) or "", encoding="utf-8")
        try:
            ended = subprocess.run(
                [python, "-I", FILE],
                cwd=folder,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=LONGEST_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:  # The script of a hang ends itself.
            return False
    return shows(finding, ended.returncode, ended.stdout + "\n" + ended.stderr)


def shows(finding: Finding, status: int, printed: str) -> bool:
    """Whether a script that has ended like this has failed in the way that the finding says."""
    if status != 1:
        return status < 0 and finding.verdict == "crash"
    if finding.verdict == "timeout":
        return "Timeout (" in printed
    failed = {kind for kind, prefix in ASSERTION_PREFIXES.items() if f"\nAssertionError: {prefix}" in printed}
    if finding.verdict in ASSERTION_PREFIXES:
        return finding.verdict in {kind.removesuffix("-dtype") for kind in failed}
    # An exception for another reason could be the script's own fault.
    words = set(re.findall("[A-Za-z]+", finding.example_trial().symptom.said))
    if not words:
        return finding.verdict == "rejects-valid" and not failed and "_in_importer\n" in printed
    return 2 * len(words.intersection(re.findall("[A-Za-z]+", _FRAME.sub("", printed)))) > len(words)
