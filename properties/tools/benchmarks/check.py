"""Times whole `check` or `fuzz` commands against each other, and says what each one found.

python -m shapesmith.properties.tools.benchmarks.check 'shapesmith check' 'shapesmith check --workers 1'
"""

import json
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated, Any, NamedTuple

import psutil
import typer

SHAPESMITH = str(Path(sys.executable).with_name("shapesmith"))


class Measurement(NamedTuple):
    """What one command took, and what its report says.

    `cpu_seconds` is the CPU time of the whole machine, so that it includes every process that a run starts.
    `share_of_cases` is the share of the requests to the target that went to new cases, and not to reduction.
    `groups` counts the groups of new findings, and `reached` the items that the target reported as coverage.
    """

    cases: float
    seconds: float
    cpu_seconds: float
    share_of_cases: float
    groups: float
    reached: float

    def __str__(self) -> str:
        return (
            f"{self.cases:.0f} cases in {self.seconds:.0f} s, with {self.cpu_seconds:.0f} s of CPU time "
            f"and {self.share_of_cases:.0%} of the requests for new cases. "
            f"Groups of findings: {self.groups:.0f}. Items of coverage: {self.reached:.0f}."
        )


def _machine_cpu_seconds() -> float:
    times = psutil.cpu_times()
    return float(times.user + times.nice + times.system)


def report_in(out: Path) -> Any:
    return json.loads((out / "report.json").read_bytes())


def measure(command: list[str], out: Path, cache: Path) -> Measurement:
    """Run and time a `check` or `fuzz` command, with its results in `out` and its cache under `cache`."""
    environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
    began, cpu_before = time.perf_counter(), _machine_cpu_seconds()
    subprocess.run([*command, "--out", out], stdout=subprocess.DEVNULL, env=environment, check=False)
    seconds, cpu_seconds = time.perf_counter() - began, _machine_cpu_seconds() - cpu_before
    report = report_in(out)
    return Measurement(
        cases=report["cases"],
        seconds=seconds,
        cpu_seconds=cpu_seconds,
        share_of_cases=report["requests"]["cases"] / sum(report["requests"].values()),
        groups=len({finding["group"] for finding in report["findings"]}),
        reached=report.get("reached", 0),  # The command may be that of a release without this field.
    )


def _comparison(this: Measurement, first: Measurement, has_same_report: bool) -> str:
    return (
        f"Against the first command: {this.seconds / first.seconds:.2f}x the time, "
        f"{this.cpu_seconds / first.cpu_seconds:.2f}x the CPU time, "
        f"{this.cases / first.cases:.2f}x the cases, "
        f"and {'the same' if has_same_report else 'a different'} report."
    )


def main(
    commands: Annotated[list[str], typer.Argument(help="Whole command lines, each as one argument.")],
    rounds: Annotated[int, typer.Option(min=1, help="Run each command this often, and take medians.")] = 3,
    shared_cache: Annotated[
        bool,
        typer.Option(
            "--shared-cache",
            help="Let the commands of a round share one cache. Otherwise each starts with an empty one.",
        ),
    ] = False,
    out: Annotated[Path | None, typer.Option(help="Keep each run's folder here.")] = None,
) -> None:
    """Time each command, and compare the later ones with the first. Use an idle machine."""
    measurements: list[list[Measurement]] = [[] for _ in commands]
    with TemporaryDirectory() as scratch:
        folder = Path(out or scratch)
        for number in range(rounds):  # The commands alternate, so that a busy machine slows them alike.
            for place, command in enumerate(commands):
                cache = Path(scratch, f"cache-{number}-{0 if shared_cache else place}")
                measurements[place].append(measure(shlex.split(command), folder / f"{number}-{place}", cache))
        reports = [report_in(folder / f"0-{place}") for place in range(len(commands))]
        cache_bytes = sum(file.stat().st_size for file in cache.rglob("*"))
    medians = [Measurement(*map(median, zip(*each, strict=True))) for each in measurements]
    for place, command in enumerate(commands):
        print(f"{command}\n  {medians[place]}")
        if place:
            print(f"  {_comparison(medians[place], medians[0], reports[place] == reports[0])}")
    if shared_cache:
        print(f"The shared cache holds {cache_bytes / 1e6:.0f} MB.")


if __name__ == "__main__":
    typer.run(main)
