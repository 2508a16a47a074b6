"""`shapesmith replay`: ask a target about one finding again."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from shapesmith.properties.cli import options
from shapesmith.properties.targets import DEFAULT_TIMEOUT

OUTCOMES = {
    "same": "still fails",
    "changed": "still fails, in another way",
    "fixed": "does not fail",
    "declined": "declines the graph, which shows no fix",
    "withdrawn": "declines the graph, which shows no fix",
}


def replay(
    finding_dir: Annotated[Path, typer.Argument(help="A folder under findings/.")],
    target: options.Target = "reference",
    strict: options.Strict = False,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    python: options.Python = None,
) -> None:
    """Say whether a finding still fails. TensorFlow is not started."""
    from shapesmith.properties.findings.finding import Finding
    from shapesmith.properties.findings.identity import outcome
    from shapesmith.properties.judging.judge import Judge
    from shapesmith.properties.judging.trial import STRICTLY_FAILING
    from shapesmith.properties.model import features
    from shapesmith.properties.reports.terminal import say
    from shapesmith.properties.targets.target import Target

    finding = Finding.read(finding_dir)
    with Target(target, timeout=timeout, python=python) as importer:
        name, judge = (
            importer.handshake.name,
            Judge(importer, without=features.parse(importer.handshake.without)),
        )
        trial = judge.again(finding.trial(), patiently=True)
    say(repr(trial.case))
    result = outcome(
        finding.identity(), trial, strict or target == "reference" or finding.verdict in STRICTLY_FAILING
    )
    say(
        f"{name} {OUTCOMES[result]} ({trial.verdict}). {trial.reason()}",
        "bold green" if result == "fixed" else "bold red",
    )
    if name != finding.target:
        # A folder may come from anyone, so the command in it is shown and never run.
        command = shlex.join(["shapesmith", "replay", str(finding_dir), finding.target_spec])
        say(f"This was found in {finding.target}, not in {name}. To ask that one: {command}", "bold")
    raise typer.Exit(result != "fixed")
