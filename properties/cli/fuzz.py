"""`shapesmith fuzz`: a campaign that runs until its time is up."""

import secrets
from pathlib import Path
from typing import Annotated

import typer

from shapesmith.properties.cli import options
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.text import key_values, names
from shapesmith.properties.targets import DEFAULT_TIMEOUT


def fuzz(
    duration: Annotated[str, typer.Option("--time", metavar="10m", help="How long to run: 90s, 10m, 1h30m.")],
    target: options.Target = "reference",
    more_like: Annotated[list[Path] | None, typer.Argument(hidden=True, metavar="PATH")] = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    reduce_all: options.ReduceAll = False,
    ops: options.Ops = None,
    without: options.Without = None,
    examples: Annotated[
        int | None, typer.Option(min=1, help="Stop early at this many cases times the number of ops.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(help="The seed of the campaign. Default: a random seed.")
    ] = None,
    strict: options.Strict = False,
    timeout: options.Timeout = DEFAULT_TIMEOUT,
    baseline: options.Baseline = None,
    update_baseline: options.UpdateBaseline = False,
    against: options.Against = None,
    against_python: options.AgainstPython = None,
    out: options.Out = options.DEFAULT_OUT,
    python: options.Python = None,
    option: options.Option = None,
    cover: options.Cover = None,
    like: Annotated[
        list[Path] | None, typer.Option(metavar="PATH...", help="Start from these graphs or models.")
    ] = None,
    feedback: Annotated[
        bool, typer.Option(help="Keep and mutate the cases that reach new coverage in the target.")
    ] = True,
    table: options.Table = False,
    half_precision: options.HalfPrecision = False,
) -> None:
    """Draw and mutate cases until the time is up. A rerun with the same --out resumes the campaign."""
    from shapesmith.properties.cli.session import execute_run
    from shapesmith.properties.oracle.client import Oracle
    from shapesmith.properties.running.case_source import CaseSource
    from shapesmith.properties.running.fuzz import Campaign
    from shapesmith.properties.running.like import starting_seeds
    from shapesmith.properties.running.run import Run
    from shapesmith.properties.running.settings import Settings

    seconds = options.seconds(duration)
    if seed is None:
        seed = secrets.randbelow(1 << 32)
    if more_like and not like:
        raise UsageError(f"Expected one target, and found {more_like[0]} after it. Put graphs after --like.")

    def source(run: Run) -> CaseSource:
        first = starting_seeds(run, [*like, *(more_like or ())]) if like else []
        most_cases = examples * len(run.plan.ops) if examples else None
        return Campaign(run, out, first, feedback).source(seconds, most_cases)

    settings = Settings(
        target=target,
        python=python,
        options=key_values(option),
        cover=tuple(names(cover)),
        timeout=timeout,
        ops=tuple(names(ops)),
        without=tuple(names(without)),
        seed=seed,
        strict=strict,
        half_precision=half_precision,
        baseline=baseline,
        update_baseline=update_baseline,
        against=against,
        against_python=against_python,
        reduce_all=reduce_all,
    )
    with Oracle(is_lazy=not like) as oracle:
        raise execute_run(settings, oracle, out, source, workers, scheduler, is_open_ended=True, table=table)
