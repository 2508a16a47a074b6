"""The arguments that `check`, `fuzz` and `replay` share."""

from pathlib import Path
from typing import Annotated

import typer

DEFAULT_OUT = Path("shapesmith-out")
DEFAULT_TIMEOUT = 20.0

Target = Annotated[
    str, typer.Argument(help="reference, a bundled adapter, py:MODULE:FUNCTION or 'cmd:COMMAND LINE'.")
]
Ops = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Test only these ops.")]
Without = Annotated[list[str] | None, typer.Option(metavar="FEATURE,...", help="Leave these features out.")]
Examples = Annotated[
    int | None, typer.Option(min=1, help="Cases for each op, in place of a share by weight.")
]
Strict = Annotated[
    bool, typer.Option("--strict", help="Fail on vaguer shapes and accepted invalid graphs too.")
]
Timeout = Annotated[float, typer.Option(min=0.001, metavar="SECONDS", help="How long one graph may take.")]
Baseline = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Known failures, which do not fail the run.")
]
UpdateBaseline = Annotated[
    bool, typer.Option("--update-baseline", help="Write this run's failures to --baseline.")
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where reports and findings go.")]
Python = Annotated[
    str | None, typer.Option(metavar="PATH", help="The interpreter that runs a Python target.")
]


def names(flags: list[str] | None) -> list[str]:
    """From flags that may be repeated and may hold commas."""
    return [name.strip() for flag in flags or () for name in flag.split(",") if name.strip()]
