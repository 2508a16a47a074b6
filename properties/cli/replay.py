"""`shapesmith replay`: ask a target about findings again."""

import shlex
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from shapesmith.properties.cli import options
from shapesmith.properties.graph.text import key_values
from shapesmith.properties.targets import DEFAULT_TIMEOUT


def replay(
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH... [TARGET]",
            help="Folders under findings/, or a run's --out folder. Then the target (default: reference).",
        ),
    ],
    strict: options.Strict = False,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    python: options.Python = None,
    option: options.Option = None,
) -> None:
    """Say whether findings still fail. TensorFlow is not started."""
    from shapesmith.properties.findings.finding import Finding
    from shapesmith.properties.findings.replaying import SENTENCES, replayed
    from shapesmith.properties.graph import features
    from shapesmith.properties.reports.output import findings_in
    from shapesmith.properties.reports.sentences import counted
    from shapesmith.properties.reports.terminal import say
    from shapesmith.properties.targets.target import Target
    from shapesmith.properties.verdicts.judge import Judge
    from shapesmith.properties.verdicts.trial import STRICTLY_FAILING

    paths, target = _paths_and_target(arguments)
    findings = {folder: Finding.read(folder) for path in paths for folder in findings_in(Path(path))}
    failing = 0
    chosen = key_values(option)
    with ExitStack() as stack:

        @cache
        def judge_with(**recorded: str) -> Judge:
            importer = stack.enter_context(
                Target(target, timeout=timeout, python=python, options=recorded | chosen)
            )
            return Judge(importer, without=features.parse(importer.handshake.without))

        default = judge_with().target.handshake
        name = default.name
        for folder, finding in findings.items():
            # Another importer's options mean nothing to this one.
            has_other_options = (
                finding.target == name and not (finding.options | chosen).items() <= default.options.items()
            )
            is_strict = strict or target == "reference" or finding.verdict in STRICTLY_FAILING
            judge = judge_with(**finding.options) if has_other_options else judge_with()
            result, trial = replayed(judge, finding, is_strict)
            if result != "fixed":
                failing += 1
            sentence = f"{name} {SENTENCES[result]} ({trial.verdict})."
            style = "green" if result == "fixed" else "red"
            if len(findings) == 1:
                say(repr(trial.case))
                say(sentence if result == "fixed" else f"{sentence} {trial.reason()}", f"bold {style}")
            else:
                say(f"{folder}: {sentence}", style)
    if len(findings) != 1:
        say(f"Fixed: {len(findings) - failing} of {counted(len(findings), 'finding')}.", "bold")
    for other, spec in {f.target: f.target_spec for f in findings.values() if f.target != name}.items():
        # A folder may come from anyone, so the command in it is shown and never run.
        command = shlex.join(["shapesmith", "replay", *paths, spec])
        say(f"This was found in {other}, not in {name}. To replay it there: {command}", "bold")
    raise typer.Exit(bool(failing))


def _paths_and_target(arguments: list[str]) -> tuple[list[str], str]:
    """Split the arguments into the paths and the target, which is "reference" if none is given.

    The name of a bundled target means that target, even if a folder has the same name.
    """
    from shapesmith.properties.targets.specs import BUNDLED

    *others, last = arguments
    is_target = (
        last in BUNDLED or last.startswith(("py:", "cmd:")) or not ("/" in last or Path(last).exists())
    )
    return (others, last) if others and is_target else (arguments, "reference")
