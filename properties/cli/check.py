"""`shapesmith check`: a regression run of fixed size."""

import math
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from shapesmith.properties.cli import options
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.text import key_values, names
from shapesmith.properties.targets import DEFAULT_TIMEOUT


def check(
    target: options.Target = "reference",
    ops: options.Ops = None,
    without: options.Without = None,
    examples: options.Examples = None,
    seed: Annotated[
        int | None,
        typer.Option(help="The same seed gives the same findings. Default: the baseline's seed, or 0."),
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
    recorded: Annotated[
        bool, typer.Option("--recorded", help="Use the recorded cases, which need no TensorFlow.")
    ] = False,
    models: Annotated[
        list[Path] | None,
        typer.Option(
            "--model",
            metavar="PATH",
            help="Test this GraphDef, MetaGraph or SavedModel, not generated graphs.",
        ),
    ] = None,
    like: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Generate graphs that resemble this model.")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option(
            "--input",
            metavar="NAME=FILE.npy",
            help="Data for an input of the model. Also takes FILE.npz, or only sizes: NAME=1,224,224,3.",
        ),
    ] = None,
    outputs: Annotated[
        list[str] | None,
        typer.Option(
            "--output", metavar="NAME", help="Test only the part of the model that computes this tensor."
        ),
    ] = None,
    tags: options.Tags = None,
    signature_key: options.SignatureKey = None,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    reduce_all: options.ReduceAll = False,
    cache: Annotated[
        bool, typer.Option(help="Keep generated cases and TensorFlow's answers for later runs.")
    ] = True,
    duration: Annotated[
        str | None, typer.Option("--time", metavar="5m", help="Stop early after this long.")
    ] = None,
    table: options.Table = False,
    half_precision: options.HalfPrecision = False,
) -> None:
    """Judge a target against TensorFlow, and reduce each failure to its smallest graph."""
    from shapesmith.properties.oracle.cache import Cache
    from shapesmith.properties.oracle.client import Oracle

    if models and (recorded or ops or examples):
        raise UsageError("--model cannot be combined with --recorded, --ops or --examples.")
    if models and set(names(without)) - {"saved-models"}:
        raise UsageError("With --model, --without takes only saved-models.")
    if like and (models or recorded):
        raise UsageError("--like cannot be combined with --model or --recorded.")
    model_flags = {"--input": inputs, "--output": outputs, "--tags": tags, "--signature-key": signature_key}
    for flag, value in model_flags.items():
        if value and not (models or like):
            raise UsageError(f"{flag} needs --model or --like.")
    if recorded and examples:
        raise UsageError("--recorded cannot be combined with --examples.")
    if (models or recorded) and (scheduler or (workers or 1) > 1):
        flag = "--scheduler" if scheduler else "--workers"
        raise UsageError(f"{flag} is for generated cases, not for --model or --recorded.")
    if recorded and duration:
        raise UsageError("--recorded cannot be combined with --time.")
    seconds = options.seconds(duration) if duration else math.inf
    is_generated = not (models or like or recorded)
    case_cache = Cache() if cache and is_generated else None
    # The oracle starts before the other imports, so that TensorFlow loads at the same time as they do. With
    # generated cases it starts only on demand, since the cache or the workers may give all the answers.
    with nullcontext() if recorded else Oracle(case_cache, is_lazy=is_generated) as oracle:
        from shapesmith.properties.models.paths import check_model_files
        from shapesmith.properties.models.selection import Selection

        paths = models or ([like] if like else [])
        for path in paths:
            check_model_files(path)
        selection = Selection({}, {}, outputs or (), None if tags is None else names([tags]), signature_key)
        selection = selection.with_inputs(inputs or ())

        from shapesmith.properties.cli.session import execute_run
        from shapesmith.properties.reports.terminal import say
        from shapesmith.properties.running import models as model_source
        from shapesmith.properties.running import recorded as recorded_source
        from shapesmith.properties.running.case_source import CaseSource
        from shapesmith.properties.running.check import default_cases
        from shapesmith.properties.running.like import cases_like
        from shapesmith.properties.running.run import Run
        from shapesmith.properties.running.settings import Settings

        def source(run: Run) -> CaseSource:
            if recorded:
                return recorded_source.recorded(run)
            if paths:
                say(f"Reading {', '.join(map(str, paths))}.")
            if models:
                return model_source.models(run, models, selection, seconds)
            if like:
                return cases_like(run, like, selection, examples, seconds)
            return default_cases(run, seconds)

        settings = Settings(
            target=target,
            python=python,
            options=key_values(option),
            cover=tuple(names(cover)),
            timeout=timeout,
            ops=tuple(names(ops)),
            without=tuple(names(without)),
            seed=seed,
            examples=examples,
            strict=strict,
            half_precision=half_precision,
            baseline=baseline,
            update_baseline=update_baseline,
            against=against,
            against_python=against_python,
            cache=case_cache is not None,
            reduce_all=reduce_all,
        )
        raise execute_run(
            settings, oracle, out, source, 1 if models or recorded else workers, scheduler, table=table
        )
