"""`show_bug.py`: a script that shows a bundled importer's bug without shapesmith or its adapter."""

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
# Matches a frame of a traceback. Frames quote the script's source, so their words prove nothing.
_FRAME = re.compile(r'^  File ".*\n(    .*\n)*', re.MULTILINE)


def script(finding: Finding) -> str | None:
    """Return the source of `show_bug.py`.

    Return None if the target is not a bundled importer, or if no test on one graph can show the failure.
    """
    if finding.target_spec not in IMPORTERS:
        return None
    return regression.source(finding, finding.example_trial(), is_script=True)


def confirms(finding: Finding, python: str) -> bool:
    """Run the finding's `show_bug.py` with the interpreter `python`. True if it fails as the finding says."""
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
        except subprocess.TimeoutExpired:  # For a hang, the script has a timeout of its own.
            return False
    return shows(finding, ended.returncode, ended.stdout + "\n" + ended.stderr)


def shows(finding: Finding, status: int, printed: str) -> bool:
    """True if the exit `status` and the output of `show_bug.py` show the failure that the finding records."""
    if status != 1:
        return status < 0 and finding.verdict == "crash"
    if finding.verdict == "timeout":
        return "Timeout (" in printed
    failed = {kind for kind, prefix in ASSERTION_PREFIXES.items() if f"\nAssertionError: {prefix}" in printed}
    if finding.verdict in ASSERTION_PREFIXES:
        return finding.verdict in {kind.removesuffix("-dtype") for kind in failed}
    # The exception could be the script's own fault, so most words of the finding's message must appear.
    words = set(re.findall("[A-Za-z]+", finding.example_trial().symptom.said))
    if not words:
        return finding.verdict == "rejects-valid" and not failed and "_in_importer\n" in printed
    return 2 * len(words.intersection(re.findall("[A-Za-z]+", _FRAME.sub("", printed)))) > len(words)
