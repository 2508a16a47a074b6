"""Commands side by side, in judged cases a second. Each is a whole `check` or `fuzz`, as one argument.

Each begins with an empty cache.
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


class Timing(NamedTuple):
    """`cpu_seconds` are those of the whole machine, which counts every process that a run starts.

    `share_of_cases` is the share of the requests that went to new cases, and not to reduction.
    """

    cases: float
    seconds: float
    cpu_seconds: float
    share_of_cases: float

    def __str__(self) -> str:
        return (
            f"{self.cases:.0f} cases in {self.seconds:.0f} s, with {self.cpu_seconds:.0f} s of CPU time, "
            f"and {self.share_of_cases:.0%} of the requests for cases"
        )


def cpu_seconds() -> float:
    times = psutil.cpu_times()
    return float(times.user + times.nice + times.system)


def report_in(out: Path) -> Any:
    return json.loads((out / "report.json").read_bytes())


def timed(command: list[str], out: Path, cache: Path) -> Timing:
    began, cpu, environment = time.perf_counter(), cpu_seconds(), os.environ | {"XDG_CACHE_HOME": str(cache)}
    subprocess.run([*command, "--out", out], stdout=subprocess.DEVNULL, env=environment, check=False)
    seconds, cpu, report = time.perf_counter() - began, cpu_seconds() - cpu, report_in(out)
    return Timing(
        report["cases"], seconds, cpu, report["requests"]["cases"] / sum(report["requests"].values())
    )


def main(
    commands: list[str],
    rounds: Annotated[int, typer.Option(min=1)] = 3,
    out: Annotated[Path | None, typer.Option(help="Keep each run's folder here.")] = None,
) -> None:
    timings: list[list[Timing]] = [[] for _ in commands]
    with TemporaryDirectory() as scratch:
        for turn in range(rounds):  # The commands take turns, so that a busy machine slows them alike.
            for place, command in enumerate(commands):
                name = f"{turn}-{place}"
                timings[place].append(
                    timed(shlex.split(command), Path(out or scratch, name), Path(scratch, f"cache-{name}"))
                )
    medians = [Timing(*map(median, zip(*each, strict=True))) for each in timings]
    first = medians[0]
    for command, one in zip(commands, medians, strict=True):
        more = one.cases / first.cases
        ratios = more * first.seconds / one.seconds, more * first.cpu_seconds / one.cpu_seconds
        print(
            f"{command}: {one}. Cases a second: {ratios[0]:.2f}x by the clock, {ratios[1]:.2f}x by CPU time"
        )


if __name__ == "__main__":
    typer.run(main)
