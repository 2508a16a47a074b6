"""The arguments that `check`, `fuzz` and `replay` share."""

import re
from pathlib import Path
from typing import Annotated

import typer

from shapesmith.properties.graph.errors import UsageError

SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400}
DEFAULT_OUT = Path("shapesmith-out")

Target = Annotated[
    str, typer.Argument(help="reference, a bundled adapter, py:MODULE:FUNCTION or 'cmd:COMMAND LINE'.")
]
Ops = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Test only these ops.")]
Without = Annotated[
    list[str] | None, typer.Option(metavar="FEATURE,...", help="Leave these features out, or `values`.")
]
Examples = Annotated[
    int | None,
    typer.Option(min=1, help="Cases for each op. The baseline's, or a share by weight."),
]
Strict = Annotated[
    bool, typer.Option("--strict", help="Fail on vaguer shapes and accepted invalid graphs too.")
]
HalfPrecision = Annotated[
    bool,
    typer.Option("--half-precision", help="Judge numbers as those of an importer that computes in float16."),
]
Timeout = Annotated[float, typer.Option(min=0.001, metavar="SECONDS", help="How long one graph may take.")]
Baseline = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Known failures, which do not fail the run.")
]
UpdateBaseline = Annotated[
    bool, typer.Option("--update-baseline", help="Write this run's failures to --baseline.")
]
Against = Annotated[
    str | None,
    typer.Option(
        metavar="TARGET", help="Fail only on what is worse than with this, such as your main branch."
    ),
]
AgainstPython = Annotated[
    str | None, typer.Option(metavar="PATH", help="The interpreter for --against, if not that of --python.")
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where reports and findings go.")]
Tags = Annotated[str | None, typer.Option(metavar="A,B", help="The SavedModel's graph with these tags.")]
SignatureKey = Annotated[str | None, typer.Option(metavar="KEY", help="A signature stored in the model.")]
Workers = Annotated[
    int | None,
    typer.Option(
        min=1,
        help="Processes, each with its own target. One a core if its handshake allows that, or else one.",
    ),
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
ReduceAll = Annotated[
    bool, typer.Option("--reduce-all", help="Reduce every kind of failure, however long that takes.")
]
Table = Annotated[bool, typer.Option("--table", help="Print the verdicts of every op too.")]
Python = Annotated[
    str | None, typer.Option(metavar="PATH", help="The interpreter that runs a Python target.")
]
Cover = Annotated[
    list[str] | None,
    typer.Option(metavar="PACKAGE", help="Follow the lines that run in this Python package."),
]
Option = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="A setting of the target, such as opset=18.")
]


def seconds(duration: str) -> float:
    """A bare number is seconds, but only alone: 1h30 could mean minutes too."""
    number = r"\d+(?:\.\d+)?"
    if re.fullmatch(number, duration):
        return float(duration)
    if not re.fullmatch(f"({number}[smhd])+", duration):
        raise UsageError(
            f"Expected --time with a unit after each number, as in 90s or 1h30m, not {duration!r}."
        )
    return sum(float(amount) * SECONDS_IN[unit] for amount, unit in re.findall(f"({number})(.)", duration))
