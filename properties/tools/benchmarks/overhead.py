"""Compares the CPU time of a check against a baseline with the time that the importer itself needs.

The check has a warm cache. The importer's time is that of one start, and of answering each case once. Both
times are taken in the same run, since a shared machine changes its speed from one minute to the next.
"""

import os
import shutil
from contextlib import chdir
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from shapesmith.properties.cli import options
from shapesmith.properties.graph.text import names
from shapesmith.properties.oracle.cache import Cache
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.running.check import Check
from shapesmith.properties.running.run import Run
from shapesmith.properties.running.settings import Settings
from shapesmith.properties.targets.requests import file_name_of
from shapesmith.properties.targets.target import Target
from shapesmith.properties.tools.benchmarks.check import SHAPESMITH, measure, report_in


def _files_of_the_cases(settings: Settings, cache: Cache) -> set[str]:
    """Return the file names under which the graphs of this check's cases are sent to the target."""
    with Target(settings.target, python=settings.python) as importer, Oracle(cache, is_lazy=True) as oracle:
        run = Run(settings, importer, oracle)
        check = Check.of(run)
        places = range(len(check.chances(run.judge)))
        cases = (cache.case((check.name, place), partial(check.case, place)) for place in places)
        return {file_name_of(case.serialized) for case in cases if case}


def _importer_seconds(log: Path, files: set[str]) -> float:
    """Return the CPU time that the importer needs for one start, and to answer each request once.

    `log` is the file that metered.py writes. Only requests on the graphs named in `files` count.
    """
    first = dict[tuple[str, str], float]()
    for file, question, seconds in (line.split("\t") for line in log.read_text().splitlines()):
        if file == "start" or file in files:
            first.setdefault((file, question), float(seconds))
    return sum(first.values())


def main(
    target: Annotated[str, typer.Argument(help="A bundled importer.")],
    python: options.Python = None,
    examples: options.Examples = None,
    without: options.Without = None,
    out: Annotated[
        Path | None,
        typer.Option(resolve_path=True, help="Keep the baseline, the cache and each run's folder here."),
    ] = None,
) -> None:
    python = python and str(Path(python).absolute())
    settings = Settings(target=target, python=python, examples=examples, without=tuple(names(without)))
    with TemporaryDirectory() as scratch, chdir(scratch):
        folder, log = out or Path(scratch), Path(scratch, "log")
        cache = folder / "cache"
        shutil.copy(Path(__file__).with_name("metered.py"), scratch)
        os.environ.update(METERED_ADAPTER=target, METERED_LOG=str(log))
        command = [SHAPESMITH, "check", "py:metered:answer", "--baseline", str(folder / "known.json")]
        if python:
            command += ["--python", python]
        if examples:
            command += ["--examples", str(examples)]
        if without:
            command += ["--without", ",".join(without)]
        first = measure([*command, "--update-baseline"], folder / "first", cache)
        print(f"Writing the baseline: {first}")
        log.unlink()
        gate = measure(command, folder / "gate", cache)
        print(f"The gate: {gate}")
        print(f"The gate has {len(report_in(folder / 'gate')['findings'])} new findings.")
        own = _importer_seconds(log, _files_of_the_cases(settings, Cache(cache / "shapesmith")))
    print(f"{target} itself: {own:.0f} s of CPU time. The gate takes {gate.cpu_seconds / own:.2f}x.")


if __name__ == "__main__":
    typer.run(main)
