"""What judging numbers costs, against judging shapes. The target's own time is left out."""

from contextlib import ExitStack
from typing import Annotated

import psutil
import typer

from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.running.run import Run
from shapesmith.properties.running.settings import Settings
from shapesmith.properties.targets.target import Target

CASES_A_ROUND = 320


def _cpu_seconds(leaving_out: set[psutil.Process]) -> float:
    ours = psutil.Process()
    return float(sum(sum(p.cpu_times()[:4]) for p in {ours, *ours.children(recursive=True)} - leaving_out))


def main(target: str, rounds: Annotated[int, typer.Option(min=1)] = 5) -> None:
    """TARGET must run graphs, and be right: nothing is reduced here."""
    with ExitStack() as stack:
        importer = stack.enter_context(Target(target))
        theirs = set(psutil.Process().children(recursive=True))
        runs = [
            Run(Settings(without=without), importer, stack.enter_context(Oracle()))
            for without in (("values",), ())
        ]
        seeds, seconds = runs[0].plan.slots(0, None), [0.0, 0.0]
        # The sides take turns on the same cases, an even sample of a default check. One round warms them up.
        for turn in range(rounds + 1):
            for side, run in enumerate(runs):
                began = _cpu_seconds(theirs)
                for _, trial in run.workers.trials(seeds[turn :: len(seeds) // CASES_A_ROUND]):
                    run.tally.count(trial)
                seconds[side] += (_cpu_seconds(theirs) - began) * bool(turn)
        print(f"Shapes take {seconds[0]:.1f} s of CPU time, and with values {seconds[1]:.1f} s", end=" ")
        print(f"({seconds[1] / seconds[0]:.2f}x). Compared: {runs[1].tally.values_compared} cases.")


if __name__ == "__main__":
    typer.run(main)
