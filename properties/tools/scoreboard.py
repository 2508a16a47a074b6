"""Makes docs/scoreboard.md from the folders of runs, or confirms its rows. Run this module with --help."""

import os
import re
import shutil
import sys
from collections.abc import Container
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import typer
from msgspec.structs import replace

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.finding import FILE, Finding
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.reports import output, sentences, standalone
from shapesmith.properties.reports.rendering import render
from shapesmith.properties.reports.report import Report, grouped
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.targets.specs import IMPORTERS
from shapesmith.properties.verdicts.corners import corners
from shapesmith.properties.verdicts.tally import Counts
from shapesmith.properties.verdicts.trial import ALWAYS_FAILING

BOARD = "board.json"
MOST_ROWS = 5
# A longer graph does not fit into a row.
MOST_OPS = 4
# A failure that reads uninitialised memory may be steady in one process, and differ in the next.
CONFIRMATIONS = 5


class Board(msgspec.Struct, frozen=True, kw_only=True):
    """The totals of one importer's run. `rows` names the folders of the findings that the page shows.

    `unconfirmed` counts the findings that were passed over because their scripts did not always fail.
    """

    format: int = storage.FORMAT
    method: str
    versions: dict[str, str]
    verdicts: Counts
    findings: int
    groups: int
    ordinary: int
    silent: int
    unconfirmed: int
    rows: list[str]


class Row(NamedTuple):
    folder: str
    verdict: str
    headline: str


class Score(NamedTuple):
    name: str
    board: Board
    rows: list[Row]


Pythons = Annotated[
    list[str] | None,
    typer.Option(
        "--python",
        metavar="NAME=PATH",
        help="An importer's interpreter. Otherwise $SHAPESMITH_<NAME>_PYTHON, or this one.",
    ),
]
Jobs = Annotated[int, typer.Option(min=1, help="How many scripts run side by side.")]
Page = Annotated[Path, typer.Option(help="Its data is in the folder of the same name.")]
PAGE = Path("docs/scoreboard.md")

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, no_args_is_help=True)


@app.command()
def make(
    runs: Annotated[list[Path] | None, typer.Argument(help="Folders of `check` or `fuzz`.")] = None,
    method: Annotated[str, typer.Option(help="The command and the machine of these runs.")] = "",
    label: Annotated[str, typer.Option(help="Keeps a run with an option, such as int8, apart.")] = "",
    beyond: Annotated[
        Path | None, typer.Option(help="A run without that option. Ops that fail alike in it get no rows.")
    ] = None,
    pythons: Pythons = None,
    page: Page = PAGE,
) -> None:
    """Replace the rows of these runs' importers, and write the page."""
    interpreters, data = _interpreters(pythons), page.with_suffix("")
    if runs and not method:
        raise UsageError("Say with --method how the runs were made: their command and the machine.")
    left_out = {(each.op, each.verdict) for each in _report(beyond).findings} if beyond else set()
    for run in runs or ():
        _keep(run, method, label, left_out, interpreters, data)
    if not (scores := [_score(path.parent) for path in sorted(data.glob(f"*/{BOARD}"))]):
        raise UsageError(f"{data} holds no rows. Name the folder of a run.")
    page.write_text(render("scoreboard.md.jinja", scores=scores, data=data.name), encoding="utf-8")


@app.command()
def confirm(
    names: Annotated[list[str] | None, typer.Argument(help="Importers, if not all.")] = None,
    pythons: Pythons = None,
    jobs: Jobs = 1,
    page: Page = PAGE,
) -> None:
    """Run the script of each row. Exits with 1 unless all fail as their rows say."""
    interpreters, data = _interpreters(pythons), page.with_suffix("")
    boards = [data / name / BOARD for name in names] if names else sorted(data.glob(f"*/{BOARD}"))
    rows = [path.parent / row for path in boards for row in _board(path.parent).rows]
    if not rows:
        raise UsageError(f"{data} holds no rows.")

    def is_confirmed(row: Path) -> bool:
        finding = Finding.read(row)
        confirmed = standalone.confirms(finding, interpreters[finding.target_spec])
        print(f"{'confirmed' if confirmed else 'NOT CONFIRMED'}: {row}", flush=True)
        return confirmed

    with ThreadPoolExecutor(jobs) as pool:
        confirmed = sum(pool.map(is_confirmed, rows))
    print(f"{confirmed} of {len(rows)} rows are confirmed.")
    raise typer.Exit(confirmed < len(rows))


@app.command()
def unpack(row: Path, out: Path) -> None:
    """Write a row's whole folder below OUT: its graph, its script and the text for a bug tracker."""
    output.save_finding(finding := Finding.read(row), out)
    print(out / finding.path())


def _interpreters(flags: list[str] | None) -> dict[str, str]:
    given = {name: path for name, _, path in (flag.partition("=") for flag in flags or ())}
    if not given.keys() <= IMPORTERS.keys() or not all(given.values()):
        raise UsageError(f"Expected --python NAME=PATH, where NAME is one of {', '.join(IMPORTERS)}.")
    usual = {name: os.environ.get(f"SHAPESMITH_{name.upper()}_PYTHON", sys.executable) for name in IMPORTERS}
    return usual | given


def _report(run: Path) -> Report:
    return storage.read(run / "report.json", Report, "report")


def _keep(
    run: Path,
    method: str,
    label: str,
    left_out: Container[tuple[str, str]],
    interpreters: dict[str, str],
    data: Path,
) -> None:
    """Write the run's totals and rows below `data`. An op and a verdict that are `left_out` get no row."""
    report = _report(run)
    if (name := report.target) not in IMPORTERS:
        raise UsageError(f"{run} is about {name}, and only bundled importers have scripts.")
    if report.ended_early:
        raise UsageError(f"{run} ended early, so its totals are not those of a whole run.")
    listings = [each for each in (*report.findings, *report.known) if each.verdict in ALWAYS_FAILING]
    ordinary = [group[0] for group in grouped(each for each in listings if each.ordinary)]
    shown, unconfirmed = dict[str, Finding](), 0
    candidates = (listing for listing in ordinary if (listing.op, listing.verdict) not in left_out)
    for finding in (_compact(Finding.read(run / listing.path)) for listing in candidates):
        if len(shown) < MOST_ROWS and finding.op not in shown and _suits_a_row(finding):
            if all(standalone.confirms(finding, interpreters[name]) for _ in range(CONFIRMATIONS)):
                shown[finding.op] = finding
            else:
                unconfirmed += 1
                print(f"NOT CONFIRMED: {run / finding.path()}", flush=True)
    if unconfirmed and not shown:
        raise UsageError(f"No script confirms a finding of {run}. Does {interpreters[name]} have {name}?")
    board_folder = data / (f"{name}-{label}" if label else name)
    shutil.rmtree(board_folder, ignore_errors=True)
    rows = {Path(finding.path()).name: finding for finding in shown.values()}
    for folder, finding in rows.items():
        storage.write(board_folder / folder / FILE, finding, indent=0)
    board = Board(
        method=method,
        versions=report.versions,
        verdicts=report.verdicts,
        findings=len(listings),
        groups=len(grouped(listings)),
        ordinary=len(ordinary),
        silent=sum(listing.verdict in ("wrong", "wrong-values") for listing in ordinary),
        unconfirmed=unconfirmed,
        rows=list(rows),
    )
    storage.write(board_folder / BOARD, board)


def _suits_a_row(finding: Finding) -> bool:
    """True if the finding is reduced, is not intermittent, has few ops, and its example is not a corner."""
    is_short = len(finding.case.case().ops) <= MOST_OPS
    return finding.reduced and not finding.intermittent and is_short and not corners(finding.example_trial())


def _compact(finding: Finding) -> Finding:
    """Return the finding without the importer's output, and without the paths of the machine."""

    def bare(answer: Answer) -> Answer:
        message = answer.message.partition("\nThe target printed:")[0]
        return replace(answer, message=_without_paths(message), chatter="")

    telling = finding.telling and replace(finding.telling, answer=bare(finding.telling.answer))
    finding = replace(finding, answer=bare(finding.answer), telling=telling)
    return replace(finding, reason=finding.trial().reason())


def _without_paths(text: str) -> str:
    return re.sub(r"(?<![\w.])/(?:[\w.+-]+/)+", "", text)


def _board(folder: Path) -> Board:
    return storage.read(folder / BOARD, Board, "scoreboard")


def _score(folder: Path) -> Score:
    board, rows = _board(folder), []
    for row in board.rows:
        finding = Finding.read(folder / row)
        rows.append(Row(row, finding.verdict, sentences.headline(finding)))
    return Score(folder.name, board, rows)


if __name__ == "__main__":
    try:
        app()
    except UsageError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
