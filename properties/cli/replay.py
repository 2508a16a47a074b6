"""`shapesmith replay`: ask a target about one finding again."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from shapesmith.properties.cli import options


def replay(
    finding_dir: Annotated[Path, typer.Argument(help="A folder under findings/.")],
    target: options.Target = "reference",
    strict: options.Strict = False,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
    python: options.Python = None,
) -> None:
    """Say whether a finding still fails. TensorFlow is not started."""
    from shapesmith.properties.findings.finding import Finding
    from shapesmith.properties.judging.judge import asked_again
    from shapesmith.properties.judging.trial import STRICTLY_FAILING, fails
    from shapesmith.properties.reports.terminal import say
    from shapesmith.properties.targets.target import Target

    finding = Finding.read(finding_dir)
    with Target(target, timeout=timeout, python=python) as importer:
        trial, name = asked_again(finding.trial(), importer), importer.handshake.name
    say(repr(trial.case))
    still_fails = fails(trial.verdict, strict or target == "reference" or finding.verdict in STRICTLY_FAILING)
    outcome = "still fails" if still_fails else "does not fail"
    say(f"{name} {outcome} ({trial.verdict}). {trial.reason()}", "bold red" if still_fails else "bold green")
    if name != finding.target:
        # A folder may come from anyone, so the command in it is shown and never run.
        command = shlex.join(["shapesmith", "replay", str(finding_dir), finding.target_spec])
        say(f"This was found in {finding.target}, not in {name}. To ask that one: {command}", "bold")
    raise typer.Exit(still_fails)
