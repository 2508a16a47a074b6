"""Make docs/scoreboard.md from runs' folders, or confirm its rows. Run this module, with --help."""

import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import typer
from msgspec.structs import replace

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.finding import FILE, Finding
from shapesmith.properties.findings.groups import corners_of
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.trait_kinds import SPELLINGS
from shapesmith.properties.judging.complaints import complaint
from shapesmith.properties.judging.tally import Counts
from shapesmith.properties.judging.trial import ALWAYS_FAILING, VERDICTS, Trial
from shapesmith.properties.reports import output, sentences, standalone
from shapesmith.properties.reports.rendering import render
from shapesmith.properties.reports.report import Listing, Report, grouped
from shapesmith.properties.targets.adapters.common import DECLINING
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.targets.specs import IMPORTERS

BOARD = "board.json"
# So many findings of a group are tried, until a script confirms one.
MOST_TRIES = 3
LONGEST_GRAPH, MOST_REASONS = 260, 5
SECTIONS = ("Ordinary", "Corners", "Documented limits")
# One rule for all: a finding is no bug if its makers rule the graph out in writing, in the refusal or here.
LIMITS = {
    "coremltools": {"high-rank": "Its own check says that Core ML takes only ranks up to 5."},
    "openvino": {"unknown-rank": "The manual of its CPU device rules out tensors of a dynamic rank."},
    "tf2onnx": {"unknown-rank": "Its README asks for the shape of an input whose rank is unknown."},
}


class Group(msgspec.Struct, frozen=True):
    """`shown` is the folder of the one finding that is kept."""

    shown: str
    ops: list[str]
    findings: int


class Board(msgspec.Struct, frozen=True, kw_only=True):
    """What is kept of one importer's run. `unconfirmed` counts the groups that no script confirmed."""

    format: int = storage.FORMAT
    method: str
    versions: dict[str, str]
    verdicts: Counts
    values_compared: int
    declined: list[tuple[str, int, list[str]]]
    unconfirmed: int
    groups: list[Group]


class Row(NamedTuple):
    group: Group
    verdict: str
    section: str
    headline: str
    graph: str
    remark: str


@dataclass(frozen=True)
class Score:
    name: str
    board: Board
    rows: list[Row]

    def section(self, title: str) -> list[Row]:
        return [row for row in self.rows if row.section == title]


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
    pythons: Pythons = None,
    jobs: Jobs = 1,
    page: Page = PAGE,
) -> None:
    """Put these runs in the place of their importers' rows, and write the page."""
    interpreters, data = _interpreters(pythons), page.with_suffix("")
    if runs and not method:
        raise UsageError("Say with --method how the runs were made: their command and the machine.")
    for run in runs or ():
        _keep(run, method, interpreters, jobs, data)
    if not (scores := [_score(path.parent) for path in sorted(data.glob(f"*/{BOARD}"))]):
        raise UsageError(f"{data} holds no rows. Name the folder of a run.")
    verdicts = [name for name in VERDICTS if any(name in score.board.verdicts for score in scores)]
    values = {"sections": SECTIONS, "verdicts": verdicts, "data": data.name, "some": sentences.some}
    page.write_text(render("scoreboard.md.jinja", scores=scores, **values), encoding="utf-8")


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
    rows = [path.parent / group.shown for path in boards for group in _board(path.parent).groups]
    if not rows:
        raise UsageError(f"{data} holds no rows.")

    def is_confirmed(row: Path) -> bool:
        confirmed = standalone.confirms(Finding.read(row), interpreters[row.parent.name])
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


def _keep(run: Path, method: str, interpreters: dict[str, str], jobs: int, data: Path) -> None:
    report = storage.read(run / "report.json", Report, "report")
    if (name := report.target) not in IMPORTERS:
        raise UsageError(f"{run} is about {name}, and only bundled importers have scripts.")
    groups = grouped(each for each in (*report.findings, *report.known) if each.verdict in ALWAYS_FAILING)

    def first_confirmed(group: list[Listing]) -> Finding | None:
        findings = [_compact(Finding.read(run / listing.path)) for listing in group]
        # A group is a limit only if none of its findings is a bug.
        findings.sort(key=lambda finding: bool(_limit(finding)))
        found = next((f for f in findings[:MOST_TRIES] if standalone.confirms(f, interpreters[name])), None)
        print(
            f"{'confirmed' if found else 'NOT CONFIRMED'}: {run / (found or findings[0]).path()}", flush=True
        )
        return found

    with ThreadPoolExecutor(jobs) as pool:
        shown = list(pool.map(first_confirmed, groups))
    if groups and not any(shown):
        raise UsageError(f"No script confirms a finding of {run}. Does {interpreters[name]} have {name}?")
    shutil.rmtree(data / name, ignore_errors=True)
    kept = []
    for group, finding in zip(groups, shown, strict=True):
        if finding:
            folder = Path(finding.path()).name
            storage.write(data / name / folder / FILE, finding, indent=0)
            kept.append(Group(folder, list(dict.fromkeys(listing.op for listing in group)), len(group)))
    board = Board(
        method=method,
        versions=report.versions,
        verdicts=report.verdicts,
        values_compared=report.values_compared,
        declined=[
            (_without_paths(why), cases, ops)
            for why, cases, ops in report.declined_by_reason()[:MOST_REASONS]
        ],
        unconfirmed=len(groups) - len(kept),
        groups=kept,
    )
    storage.write(data / name / BOARD, board)


def _compact(finding: Finding) -> Finding:
    """Without what the importer printed, and without the folders of the machine that it ran on."""

    def bare(answer: Answer) -> Answer:
        message = answer.message.partition("\nThe target printed:")[0]
        return replace(answer, message=_without_paths(message), chatter="")

    telling = finding.telling and replace(finding.telling, answer=bare(finding.telling.answer))
    finding = replace(finding, answer=bare(finding.answer), telling=telling)
    return replace(finding, reason=finding.trial().reason())


def _without_paths(text: str) -> str:
    return re.sub(r"(?<![\w.])/(?:[\w.+-]+/)+", "", text)


def _limit(finding: Finding) -> str:
    if finding.verdict == "rejects-valid" and re.search(DECLINING, complaint(finding.answer.message), re.I):
        return "The refusal itself says so."
    limits = LIMITS.get(finding.target, {})
    return " ".join(limits[feature] for feature in finding.features if feature in limits)


def _board(folder: Path) -> Board:
    return storage.read(folder / BOARD, Board, "scoreboard")


def _graph(trial: Trial) -> str:
    unseen = ", ".join(sorted(trial.features & SPELLINGS))
    return sentences.graph_line(trial, LONGEST_GRAPH) + f" (with {unseen})" * bool(unseen)


def _score(folder: Path) -> Score:
    board, rows = _board(folder), []
    for group in board.groups:
        finding = Finding.read(folder / group.shown)
        trial, limit = finding.telling_trial(), _limit(finding)
        section = SECTIONS[2 if limit else 1 if corners_of(finding, trial) else 0]
        headline, remark = sentences.headline(finding.target, trial), limit or sentences.needs(finding, trial)
        rows.append(Row(group, finding.verdict, section, headline, _graph(trial), remark))
    return Score(folder.name, board, rows)


if __name__ == "__main__":
    try:
        app()
    except UsageError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
