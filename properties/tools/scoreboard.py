"""Fuzz the bundled importers and write docs/scoreboard.md. Run this module, with --help for its options."""

import csv
import hashlib
import io
import os
import platform
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import typer

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.findings.groups import GRAVEST_FIRST
from shapesmith.properties.judging.judge import ask
from shapesmith.properties.judging.trial import VERDICTS, Trial
from shapesmith.properties.model import notation
from shapesmith.properties.model.errors import UsageError
from shapesmith.properties.model.files import write_bytes
from shapesmith.properties.reports import answers
from shapesmith.properties.reports.rendering import render
from shapesmith.properties.reports.report import Report
from shapesmith.properties.targets import DEFAULT_TIMEOUT
from shapesmith.properties.targets.specs import IMPORTERS
from shapesmith.properties.targets.target import Target

GRAVE = ("wrong", "crash", "timeout")
MOST_ROWS = 40
LONGEST_MESSAGE = 200
# The features that are about how a graph is written down.
SPELLINGS = {"compact-const", "default-attrs", "shared-const", "shuffled-nodes", "written-port"}


class Campaign(msgspec.Struct, frozen=True, kw_only=True):
    """How an output folder came about."""

    format: int = storage.FORMAT
    duration: str
    machine: str
    side_by_side: int
    load_average: float = 0


class Checks(msgspec.Struct, frozen=True, kw_only=True):
    """Graphs, by digest, on which one version of an importer was seen to fail without the adapter."""

    version: str
    how: str
    graphs: list[str]


class Checked(msgspec.Struct, frozen=True, kw_only=True):
    format: int = storage.FORMAT
    importers: dict[str, Checks] = {}


class Row(NamedTuple):
    verdict: str
    ops: str
    graph: str
    tensorflow: str
    importer: str
    checked: bool
    digest: str
    message: str

    @property
    def is_one_op(self) -> bool:
        return " " not in self.ops


@dataclass(frozen=True)
class Score:
    """`rows` are the findings that a replay confirms: the gravest first, and of those the smallest."""

    name: str
    campaign: Campaign
    report: Report
    rows: list[Row]
    how_checked: str

    def highlights(self) -> list[Row]:
        """The grave findings. If there are too many, each verdict and set of ops gets its turn."""
        grave, seen, turns = self.having(*GRAVE), Counter[tuple[str, str]](), {}
        for row in grave:
            turns[row] = seen[row.verdict, row.ops]
            seen[row.verdict, row.ops] += 1
        chosen = set(sorted(grave, key=turns.__getitem__)[:MOST_ROWS])
        return [row for row in grave if row in chosen]

    def having(self, *verdicts: str) -> list[Row]:
        return [row for row in self.rows if row.verdict in verdicts]

    def lone_ops(self, verdict: str) -> Counter[str]:
        return Counter(sorted(row.ops for row in self.having(verdict) if row.is_one_op))


def main(
    out: Annotated[Path, typer.Option(help="Gets a folder for each importer's campaign.")],
    pythons: Annotated[
        list[str] | None,
        typer.Option("--python", metavar="NAME=PATH", help="An importer's interpreter, if not this one."),
    ] = None,
    duration: Annotated[str, typer.Option("--time", help="For each importer.")] = "10m",
    jobs: Annotated[int, typer.Option(min=1, help="How many campaigns run side by side.")] = 1,
    fuzz: Annotated[bool, typer.Option(help="Otherwise only rewrite the page from the folders.")] = True,
    page: Annotated[Path, typer.Option(help="Its data goes into a folder of the same name.")] = Path(
        "docs/scoreboard.md"
    ),
) -> None:
    """Fuzz the bundled importers, replay what was found, and write the scoreboard."""
    interpreters = {name: path for name, _, path in (flag.partition("=") for flag in pythons or ())}
    if not interpreters.keys() <= IMPORTERS.keys() or not all(interpreters.values()):
        raise UsageError(f"Expected --python NAME=PATH, where NAME is one of {', '.join(IMPORTERS)}.")
    interpreters = dict.fromkeys(IMPORTERS, sys.executable) | interpreters
    if fuzz:
        if used := [name for name in IMPORTERS if (out / name).exists()]:
            raise UsageError(f"{out / used[0]} holds a campaign already. Choose another --out, or --no-fuzz.")
        campaign = Campaign(duration=duration, machine=_machine(), side_by_side=jobs)
        with ThreadPoolExecutor(jobs) as pool:
            runs = [pool.submit(_fuzz, name, interpreters[name], campaign, out / name) for name in IMPORTERS]
        for run in runs:  # Only now, so that one that fails does not cancel the others.
            run.result()
    data = page.with_suffix("")
    record = data / "checked.json"
    checked = storage.read(record, Checked, "record of checks") if record.exists() else Checked()
    write([score(name, out / name, interpreters[name], checked) for name in IMPORTERS], page)


def _fuzz(name: str, python: str, campaign: Campaign, out: Path) -> None:
    out.mkdir(parents=True)
    command = [sys.executable, "-c", "from shapesmith.properties.cli.main import main; main()", "fuzz", name]
    options = ["--strict", "--time", campaign.duration, "--python", python, "--out", str(out)]
    print(f"Fuzzing {name} for {campaign.duration}.", flush=True)
    with (out / "fuzz.log").open("wb") as log:
        status = subprocess.run([*command, *options], stdout=log, stderr=log, check=False).returncode
    if status not in (0, 1) or not (out / "report.json").exists():
        raise UsageError(f"The campaign on {name} did not finish. See {out / 'fuzz.log'}.")
    storage.write(out / "campaign.json", msgspec.structs.replace(campaign, load_average=os.getloadavg()[1]))


def _machine() -> str:
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    processor = model[1] if model else platform.machine()
    return f"{os.cpu_count()} cores of {processor}, {platform.system()}, Python {platform.python_version()}"


def score(name: str, out: Path, python: str, checked: Checked) -> Score:
    report = storage.read(out / "report.json", Report, "report")
    checks = checked.importers.get(name)
    if checks is None or checks.version != report.versions["target"]:
        checks = Checks(version="", how="", graphs=[])
    trials = [Finding.read(out / listing.path).trial() for listing in report.findings]
    with Target(name, timeout=DEFAULT_TIMEOUT, python=python) as target:
        if target.handshake.version != report.versions["target"]:
            raise UsageError(f"{out} is about {name} {report.versions['target']}, and {python} has another.")
        replayed = [(trial.verdict, replace(trial, answer=ask(target, trial.case))) for trial in trials]
    confirmed = sorted((trial for verdict, trial in replayed if trial.verdict == verdict), key=_gravity)
    campaign = storage.read(out / "campaign.json", Campaign, "record of a campaign")
    return Score(name, campaign, report, [_row(trial, checks) for trial in confirmed], checks.how)


def _gravity(trial: Trial) -> tuple[int, int, int, str]:
    verdict, line = (
        GRAVEST_FIRST.index(trial.verdict),
        "; ".join(notation.lines(trial.case.graph_def)),
    )
    return verdict, len(trial.case.ops), len(trial.features) * 20 + len(line), line


def _row(trial: Trial, checks: Checks) -> Row:
    answer, digest = answers.rows(trial)[-1], hashlib.sha256(trial.case.serialized).hexdigest()[:12]
    theirs = trial.answer.tensors.get(answer.tensor)
    truth = answer.static if trial.verdict == "vaguer" or trial.case.is_huge else answer.executed
    if trial.truth.status == "invalid":
        truth = "invalid"
    elif trial.verdict == "wrong" and (feeds := answers.hidden_feeds(trial)):
        truth += f" for {', '.join(feeds)}"
    claim = answer.target
    if theirs is None or theirs.dtype in (None, trial.truth.static.get(answer.tensor, theirs).dtype):
        truth, claim = (re.sub(r"^\w+(?=\[)", "", text) for text in (truth, claim))
    if signal := re.search(r"SIG[A-Z]+", trial.answer.message):
        claim = signal[0]
    ops, graph = (
        " ".join(sorted(trial.case.ops or [trial.op])),
        "; ".join(notation.lines(trial.case.graph_def)),
    )
    if unseen := _unseen(trial):
        graph += f" with {', '.join(unseen)}"
    return Row(trial.verdict, ops, graph, truth, claim, digest in checks.graphs, digest, _gist(trial))


def _unseen(trial: Trial) -> list[str]:
    """What sets the graph apart, and the notation does not show."""
    constants = (node.attr["value"].tensor for node in trial.case.graph_def.node if "value" in node.attr)
    packed = ["tensor_content"] * any(constant.tensor_content for constant in constants)
    return [*sorted(trial.features & SPELLINGS), *packed, *filter(None, [trial.case.defect])]


def _gist(trial: Trial) -> str:
    """The end of the importer's message, which says the most, without the folders of any path."""
    message = re.sub(r"(?<![\w.])/(?:[\w.+-]+/)+", "", " ".join(trial.answer.message.split()))
    return message if len(message) <= LONGEST_MESSAGE else f"…{message[-LONGEST_MESSAGE:]}"


def write(scores: list[Score], page: Path) -> None:
    data = page.with_suffix("")
    for each in scores:
        table = io.StringIO()
        csv.writer(table, delimiter="\t", lineterminator="\n").writerows([Row._fields, *each.rows])
        write_bytes(data / f"{each.name}.tsv", table.getvalue().encode())
    text = render("scoreboard.md.jinja", scores=scores, data=data.name, verdicts=VERDICTS, grave=GRAVE)
    write_bytes(page, text.encode())


if __name__ == "__main__":
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    app.command()(main)
    try:
        app()
    except UsageError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
