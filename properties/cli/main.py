"""The `shapesmith` command."""

import sys

import typer

from shapesmith.properties.errors import UsageError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def shapesmith() -> None:
    """Find shape bugs in TensorFlow GraphDef importers."""


def main() -> None:
    try:
        app()
    except (UsageError, OSError) as error:
        print(f"shapesmith: {error}", file=sys.stderr)
        sys.exit(2)
