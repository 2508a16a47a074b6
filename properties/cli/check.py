"""`shapesmith check`: a regression run of fixed size."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from shapesmith.properties.cli import options
from shapesmith.properties.model.errors import UsageError


def check(
    target: options.Target = "reference",
    ops: options.Ops = None,
    without: options.Without = None,
    examples: options.Examples = None,
    seed: Annotated[int, typer.Option(help="The same seed gives the same findings.")] = 0,
    strict: options.Strict = False,
    timeout: options.Timeout = options.DEFAULT_TIMEOUT,
    baseline: options.Baseline = None,
    update_baseline: options.UpdateBaseline = False,
    out: options.Out = options.DEFAULT_OUT,
    python: options.Python = None,
    recorded: Annotated[
        bool, typer.Option("--recorded", help="Use the recorded cases, not TensorFlow.")
    ] = False,
    models: Annotated[
        list[Path] | None, typer.Option("--model", metavar="PATH", help="Use this frozen model.")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="NAME=1,224,224,3", help="The sizes to run a model with."),
    ] = None,
) -> None:
    """Judge a target against TensorFlow, and reduce each failure to its smallest graph."""
    from shapesmith.properties.oracle.client import Oracle

    if models and (recorded or ops or without or examples):
        raise UsageError("--model goes with none of --recorded, --ops, --without and --examples.")
    if (inputs and not models) or (recorded and examples):
        raise UsageError("--input needs --model." if inputs else "--recorded does not go with --examples.")
    sizes = dict(map(_sizes, inputs or ()))
    with ExitStack() as stack:
        # First of all, so that TensorFlow loads while the rest does.
        oracle = None if recorded else stack.enter_context(Oracle())

        from shapesmith.properties.cli import checking
        from shapesmith.properties.cli.session import Session
        from shapesmith.properties.running import recorded as corpus
        from shapesmith.properties.targets.target import Target

        importer = stack.enter_context(Target(target, timeout=timeout, python=python))
        selection = options.names(ops), options.names(without)
        session = Session(importer, *selection, seed, strict, baseline, update_baseline, out)
        try:
            if oracle is None:
                checking.recorded(session)
            elif models:
                checking.on_models(session, oracle, models, sizes)
            else:
                checking.generated(session, oracle, examples)
        except KeyboardInterrupt:
            session.ledger.problems.append("The run was interrupted.")
            raise session.finish("unknown", interrupted=True) from None
        raise session.finish(oracle.version if oracle else corpus.tensorflow_version())


def _sizes(flag: str) -> tuple[str, list[int]]:
    name, has_sizes, text = flag.partition("=")
    sizes = options.names([text])
    if not has_sizes or not all(size.isdecimal() for size in sizes):
        raise UsageError(f"Expected --input NAME=1,224,224,3 with every size given, not {flag!r}.")
    return name.removesuffix(":0"), [int(size) for size in sizes]
