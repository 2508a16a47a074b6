"""A gate against a baseline, with a warm cache, beside what its importer needs to answer each case once."""

import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from shapesmith.properties.cli import options
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.running.planned import Check
from shapesmith.properties.running.run import Run
from shapesmith.properties.running.settings import Settings
from shapesmith.properties.targets.target import Target
from shapesmith.properties.tools.benchmarks.check import SHAPESMITH, cpu_seconds, timed


def _cpu_seconds_a_case(settings: Settings, every: int) -> float:
    """The importer's own. Its start, its deaths and its hangs count only in the gate."""
    with Target(settings.target, python=settings.python) as importer:
        with Oracle() as oracle:  # It has ended before anything is timed.
            run = Run(settings, importer, oracle)
            check = Check.of(run)
            places = range(0, len(check.chances(run.judge)), every)
            trials = list(run.judge.trials(filter(None, map(check.case, places))))
        judge, seconds = replace(run.judge, oracle=None), 0.0
        for trial in (trial for trial in trials if not trial.has_died):
            began = cpu_seconds() - time.process_time()
            if not judge.again(trial).has_died:
                seconds += cpu_seconds() - time.process_time() - began
    return seconds / len(trials)


def main(
    target: options.Target,
    python: options.Python = None,
    examples: options.Examples = None,
    every: Annotated[
        int, typer.Option(min=1, help="The importer alone is timed on one case in so many.")
    ] = 7,
    out: Annotated[Path | None, typer.Option(help="Keep the baseline and each run's folder here.")] = None,
) -> None:
    settings = Settings(target=target, python=python, examples=examples)
    with TemporaryDirectory() as scratch:
        cache, folder = Path(scratch, "cache"), out or Path(scratch)
        command = [SHAPESMITH, "check", *settings.target_words(), "--baseline", str(folder / "known.json")]
        if examples:
            command += ["--examples", str(examples)]
        print(f"Writing the baseline: {timed([*command, '--update-baseline'], folder / 'first', cache)}")
        print(f"The gate: {(gate := timed(command, folder / 'gate', cache))}")
    alone = gate.cases * _cpu_seconds_a_case(settings, every)
    print(f"{target} alone: {alone:.0f} s of CPU time. The gate takes {gate.cpu_seconds / alone:.2f}x.")


if __name__ == "__main__":
    typer.run(main)
