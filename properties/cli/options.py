"""The arguments and options that several commands share."""

import re
from pathlib import Path
from typing import Annotated

import typer

from shapesmith.properties.graph.errors import UsageError

SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86400}
DEFAULT_OUT = Path("shapesmith-out")

Target = Annotated[
    str,
    typer.Argument(
        help="The importer to test: reference, a bundled adapter, py:MODULE:FUNCTION or 'cmd:COMMAND LINE'."
    ),
]
Ops = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Test only these ops.")]
Without = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FEATURE,...",
        help="Generate no graphs with these features. `values` skips comparing numbers.",
    ),
]
Examples = Annotated[
    int | None,
    typer.Option(
        min=1,
        help="The number of cases for each op. Default: the baseline's, or else it depends on the op.",
    ),
]
Strict = Annotated[
    bool,
    typer.Option(
        "--strict", help="Also fail if a shape is vaguer than TensorFlow's, or an invalid graph is accepted."
    ),
]
HalfPrecision = Annotated[
    bool,
    typer.Option("--half-precision", help="Compare numbers with the tolerances of float16."),
]
Timeout = Annotated[float, typer.Option(min=0.001, metavar="SECONDS", help="How long one graph may take.")]
Baseline = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A file of earlier results. Fail only on what is worse than those."),
]
UpdateBaseline = Annotated[
    bool, typer.Option("--update-baseline", help="Write this run's results to the file of --baseline.")
]
Against = Annotated[
    str | None,
    typer.Option(
        metavar="TARGET", help="Fail only on what is worse than with this target, such as your main branch."
    ),
]
AgainstPython = Annotated[
    str | None, typer.Option(metavar="PATH", help="The interpreter for --against. Default: that of --python.")
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where reports and findings go.")]
Tags = Annotated[
    str | None, typer.Option(metavar="A,B", help="Use the SavedModel's graph that has these tags.")
]
SignatureKey = Annotated[str | None, typer.Option(metavar="KEY", help="Use this signature of the model.")]
Workers = Annotated[
    int | None,
    typer.Option(
        min=1,
        help="The number of worker processes, each with its own copy of the target. "
        "Default: one for each core if the target's handshake says `concurrent`, and otherwise 1.",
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
    typer.Option(metavar="PACKAGE", help="Measure the line coverage of this Python package in the target."),
]
Option = Annotated[
    list[str] | None, typer.Option(metavar="KEY=VALUE", help="A setting of the target, such as opset=18.")
]


def seconds(duration: str) -> float:
    """Convert a duration such as 90s or 1h30m to seconds. Raises UsageError if it cannot be read.

    A number without a unit means seconds, but only alone, since the 30 in 1h30 could mean minutes too.
    """
    number = r"\d+(?:\.\d+)?"
    if re.fullmatch(number, duration):
        return float(duration)
    if not re.fullmatch(f"({number}[smhd])+", duration):
        raise UsageError(
            f"Expected --time with a unit after each number, as in 90s or 1h30m, not {duration!r}."
        )
    return sum(float(amount) * SECONDS_IN[unit] for amount, unit in re.findall(f"({number})(.)", duration))
