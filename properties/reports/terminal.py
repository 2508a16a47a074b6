"""The report as it is printed."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.judging.trial import VERDICTS, fails
from shapesmith.properties.model import notation
from shapesmith.properties.model.text import printable
from shapesmith.properties.reports.report import Report

SECONDS_BETWEEN_LOG_LINES = 15

console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(text: str = "", style: str | None = None) -> None:
    console.print(printable(text), style=style)


@contextmanager
def progress() -> Iterator[Callable[[float, str], None]]:
    """Gives a function that takes the share that is done, and a status. A log gets a line now and then."""
    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    logged = time.monotonic()
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("starting", total=1)

        def update(done: float, status: str) -> None:
            nonlocal logged
            bar.update(task, completed=done, description=status)
            if not console.is_terminal and time.monotonic() > logged + SECONDS_BETWEEN_LOG_LINES:
                logged = time.monotonic()
                say(status)

        yield update


def show_finding(finding: Finding, out: Path) -> None:
    features = f" ({', '.join(finding.features)})" if finding.features else ""
    say(f"{finding.verdict}: {finding.op}{features}", "bold red")
    lines = [
        *notation.ending(repr(finding.case.case()), 30).splitlines(),
        *finding.reason.splitlines()[:8],
        str(out / finding.path()),
    ]
    say("".join(f"  {line[:400]}\n" for line in lines))


def show(report: Report, out: Path) -> None:
    table = _table(report)
    # Wide enough that no name is cut, whatever the terminal.
    Console(markup=False, emoji=False, highlight=False, width=200).print(table)
    for why in dict.fromkeys(report.untested.values()):
        say(f"Untested, as {why}: {', '.join(op for op in report.untested if report.untested[op] == why)}")
    for note in report.notes:
        say(note)
    for fixed in report.fixed:
        say(f"Fixed, and can leave the baseline: {fixed}", "green")
    for listing in report.findings:
        say(f"{listing.verdict}: {listing.op} in {listing.cases} cases, {out / listing.path}", "red")
    for problem in report.problems:
        say(problem, "bold red")
    known = f", {len(report.known)} known" if report.known else ""
    counts = f"{report.cases} cases, {len(report.findings)} new findings{known}"
    outcome, style = ("passed", "bold green") if report.passed else ("failed", "bold red")
    say(f"{report.target} {outcome}: {counts}. Reports are in {out}.", style)


def _table(report: Report) -> Table:
    verdicts = [verdict for verdict in VERDICTS if verdict in report.verdicts]
    table = Table(box=box.SIMPLE, show_footer=True)
    table.add_column("op", "all cases")
    for verdict in verdicts:
        style = "red" if fails(verdict, report.strict) else None
        table.add_column(verdict, str(report.verdicts[verdict]), justify="right", style=style)
    table.add_column("evidence", justify="right")
    for op, tally in report.ops.items():
        table.add_row(printable(op), *(str(tally.verdicts.get(v, "")) for v in verdicts), str(tally.evidence))
    return table
