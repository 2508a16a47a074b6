"""Commands side by side, in judged cases a second. Each is a whole `check` or `fuzz`, as one argument."""

import json
import shlex
import subprocess
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated

import typer


def _run(command: str) -> tuple[int, float]:
    with TemporaryDirectory() as out:
        began = time.perf_counter()
        subprocess.run([*shlex.split(command), "--out", out], stdout=subprocess.DEVNULL, check=False)
        return json.loads(Path(out, "report.json").read_bytes())["cases"], time.perf_counter() - began


def main(commands: list[str], rounds: Annotated[int, typer.Option(min=1)] = 3) -> None:
    # The commands take turns, so that a busy machine slows them alike.
    runs = zip(*([_run(command) for command in commands] for _ in range(rounds)), strict=True)
    medians = [tuple(map(median, zip(*each, strict=True))) for each in runs]
    for command, (cases, seconds) in zip(commands, medians, strict=True):
        ratio = cases / seconds / (medians[0][0] / medians[0][1])
        print(
            f"{command}: {cases:.0f} cases in {seconds:.1f} s, {cases / seconds:.0f} a second ({ratio:.2f}x)"
        )


if __name__ == "__main__":
    typer.run(main)
