"""The output of a run on the terminal: its progress and its summary."""

import shlex
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.graph.text import printable
from shapesmith.properties.reports import sentences
from shapesmith.properties.reports.forecast import Forecast
from shapesmith.properties.reports.report import Listing, Report, grouped
from shapesmith.properties.reports.sentences import counted, some
from shapesmith.properties.verdicts.trial import VERDICTS, fails

# The seconds between two lines of progress in a log. The pause doubles each time, up to the longest.
FIRST_PAUSE, LONGEST_PAUSE = 15, 900
# Together with its heading and an hour of progress, a run then prints at most 40 lines.
SUMMARY_LINES = 31
MOST_GROUPS, MOST_REMARKS, MOST_REASONS = 6, 4, 3
LONGEST_LINE = 200

Line = tuple[str, str | None]

console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(text: str = "", style: str | None = None) -> None:
    console.print(printable(text), style=style)


@contextmanager
def progress() -> Iterator[Callable[[float, str], None]]:
    """Show progress, as a bar on a terminal or as an occasional line in a log.

    The context gives a function that takes the share of the run that is done, and a status text.
    """
    columns = BarColumn(20), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    began, is_over, forecast = time.monotonic(), threading.Event(), Forecast()
    status = "working on the first case"

    def log() -> None:
        """Print the status at growing intervals, even while one graph keeps the target busy."""
        pause = FIRST_PAUSE
        while not is_over.wait(pause):
            say(status)
            pause = min(2 * pause, LONGEST_PAUSE)

    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(status, total=1)

        def update(done: float, text: str) -> None:
            nonlocal status
            forecast.note(time.monotonic() - began, done)
            status = ", ".join(filter(None, [text, str(forecast)]))
            bar.update(task, completed=done, description=status)

        if not console.is_terminal:
            threading.Thread(target=log, daemon=True).start()
        try:
            yield update
        finally:
            is_over.set()


def show_finding(finding: Finding, out: Path) -> None:
    headline = sentences.headline(finding)
    say(f"{headline} {out / finding.path()}", "red")


def show_table(report: Report) -> None:
    # The width is fixed, so that no name is cut on a narrow terminal.
    Console(markup=False, emoji=False, highlight=False, width=200).print(_table(report))


def show(report: Report, findings: Iterable[Finding], out: Path, target: Sequence[str]) -> None:
    """Print the summary of a run.

    Every problem is printed in full, and the groups of findings get the lines that remain.
    """
    groups, by_path = grouped(report.findings), {finding.path(): finding for finding in findings}
    rest = [*_remarks(report), *_conclusion(report, out, target)]
    room = SUMMARY_LINES - 2 - sum(text.count("\n") + 1 for text, _ in rest)
    lines: list[Line] = []
    for number, group in enumerate(groups):
        more = list(_group_lines(number + 1, group, by_path[group[0].path], out))
        if number == MOST_GROUPS or (number and len(lines) + len(more) > room):
            lines.append((f"And {counted(len(groups) - number, 'more group')}, in the report.", "red"))
            break
        lines += more
    if lines:
        lines.append(("", None))
    for text, style in [*lines, *rest]:
        say(text, style)


def _group_lines(number: int, group: list[Listing], finding: Finding, out: Path) -> Iterator[Line]:
    first = group[0]
    yield f"{number}. [{first.verdict}] {' '.join(first.headline.split())}", "bold red"
    if not finding.private:
        yield f"   {sentences.graph_line(finding.example_trial(), LONGEST_LINE)}", None
    others = [op for op in dict.fromkeys(listing.op for listing in group) if op != first.op]
    cases = counted(sum(listing.cases for listing in group), "case")
    also = f"Also in {some(others)}." if others else ""
    size = f"{cases} in {len(group)} findings." if len(group) > 1 else f"{cases}."
    facts = [first.history, first.needs, also, size]
    yield f"   {_truncated(' '.join(filter(None, facts)))}", None
    if first.origin:
        yield f"   In {first.origin.model}, this is {first.origin.node}.", None
    yield f"   {out / first.path}", "dim"


def _remarks(report: Report) -> Iterator[Line]:
    """Yield the summary's lines on untested ops, declines, changes and notes, each with its style.

    These are what the user may have to act on. Only the reports say how much was tested.
    """
    yield from _first_few(report.first_divergences, "bold")
    if untested := report.untested_by_reason():
        reasons = "; ".join(f"{some(ops, 4)}, as {why}" for why, ops in untested.items())
        yield f"Untested: {reasons}.", None
    if report.declined:
        yield report.declined_sentence(), None
    # Declines fail nothing by themselves, but they are the usual reason for a problem such as no evidence.
    if report.problems:
        for why, cases, ops in report.declined_by_reason()[:MOST_REASONS]:
            yield f"  {cases:>5}  {_truncated(f'{some(ops, 3)}: {why}')}", None
    if report.gaps:
        gaps = counted(len(report.gaps), "gap")
        yield _truncated(f"The report lists {gaps} in support, such as: {report.gaps[0]}"), None
    # A change that is a problem is printed with the problems.
    changes = [one for one in report.changes if not (one.is_problem and one.in_full() in report.problems)]
    yield from _first_few([str(one) for one in changes if one.direction in ("worse", "changed")], "red")
    yield from _first_few([str(one) for one in changes if one.direction in ("fixed", "better")], "green")
    yield from _first_few([_truncated(f"Fixed: {one}") for one in report.fixed], "green")
    if report.unreduced:
        yield report.unreduced_sentence(), None
    if report.flaky:
        yield report.flaky_sentence(), None
    yield from _first_few([" ".join(note.split()) for note in report.notes], None)


def _first_few(texts: list[str], style: str | None) -> Iterator[Line]:
    """Yield each text with `style`. Of too many, yield the first few, a count of the rest, and the last.

    The last is kept because the last note says what became of the baseline or of the time limit.
    """
    if len(texts) > MOST_REMARKS:
        texts = [
            *texts[: MOST_REMARKS - 2],
            f"({len(texts) - MOST_REMARKS + 1} more in the report)",
            texts[-1],
        ]
    return ((text, style) for text in texts)


def _conclusion(report: Report, out: Path, target: Sequence[str]) -> Iterator[Line]:
    """Yield the last lines: the problems, what to do next, and whether the run has passed."""
    yield from ((problem, "bold red") for problem in report.problems)
    outcome, style = ("passed", "bold green") if report.passed else ("failed", "bold red")
    new = counted(len(report.findings), "new finding")
    if report.findings:
        new += f" in {counted(len(grouped(report.findings)), 'group')}"
    if report.regressions:
        new += f", {counted(report.regressions, 'regression')} among them"
    known = f", {len(report.known)} known" if report.known else ""
    yield f"Read {out / 'report.html'}, or add --table for the verdicts of every op.", None
    if report.findings:
        yield f"After a fix: {shlex.join(['shapesmith', 'replay', str(out), *target])}", None
    if report.advice:
        yield report.advice, None
    counts = f"{counted(report.cases, 'case')}, {new}{known}"
    for direction, words in (("worse", "worse than before"), ("changed", "failing in a new way")):
        if cases := sum(len(one.cases) for one in report.changes if one.direction == direction):
            counts += f"; {counted(cases, 'case')} {words}"
    last = f"{report.target} {outcome}: {counts}.", report.unjudged_sentence(), report.time_limit_sentence()
    yield " ".join(filter(None, last)), style


def _truncated(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= LONGEST_LINE else f"{text[: LONGEST_LINE - 1]}…"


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
