"""A whole default check, beside the time that its importer needs to convert and run each case once."""

import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from shapesmith.properties.cli import options
from shapesmith.properties.graph.case import Case
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.oracle.truth import Truth
from shapesmith.properties.running.plan import plan
from shapesmith.properties.targets.target import Target
from shapesmith.properties.tools.benchmarks.check import timed


def _seconds_alone(importer: Target, case: Case, truth: Truth) -> float:
    """A death or a hang costs the importer nothing here, and the check all that it takes."""
    began, requests = time.perf_counter(), importer.requests
    answers = [importer.ask(case, pace="reducing")]
    if answers[0].kind == "tensors" and importer.handshake.runs and truth.numbers and truth.numbers.shapes:
        answers.append(importer.ask(case, truth.numbers.feeds, pace="reducing"))
    is_sound = importer.requests - requests == len(answers) and answers[-1].kind != "timeout"
    return (time.perf_counter() - began) * is_sound


def main(
    target: options.Target,
    python: options.Python = None,
    out: options.Out = options.DEFAULT_OUT,
    every: Annotated[
        int, typer.Option(min=1, help="The importer alone is timed on one case in so many.")
    ] = 10,
) -> None:
    with Target(target, python=python) as importer:
        cases = [case for slot in plan(importer.handshake).slots(0, None)[::every] if (case := slot.case())]
        with Oracle() as oracle:  # It has ended before anything is timed.
            truths = oracle.submit(Question(case, {}, numbers="quick") for case in cases).result()
        asked = [
            one
            for one in zip(cases, truths, strict=True)
            if one[1].status == "valid" or not one[0].is_tentative
        ]
        _seconds_alone(importer, *asked[0])  # The first graph loads what the importer put off.
        mean = sum(_seconds_alone(importer, *one) for one in asked) / len(asked)
    command = [str(Path(sys.executable).with_name("shapesmith")), "check", target]
    check = timed([*command, "--python", python] if python else command, out)
    alone = mean * check.cases
    print(f"{target}: {check}. The importer alone: {alone:.0f} s, from {len(asked)} cases.")
    print(f"{check.seconds / alone:.2f}x by the clock, {check.cpu_seconds / alone:.2f}x by CPU time")


if __name__ == "__main__":
    typer.run(main)
