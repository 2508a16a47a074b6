"""The `shapesmith` command. Each subcommand imports what it needs only once it runs."""

import gc
import io
import sys

import typer

from shapesmith.properties.cli.check import check
from shapesmith.properties.cli.export import export
from shapesmith.properties.cli.fuzz import fuzz
from shapesmith.properties.cli.infer import infer
from shapesmith.properties.cli.replay import replay
from shapesmith.properties.cli.smoke import smoke
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.text import printable

app = typer.Typer(
    help="Find wrong shapes and numbers in TensorFlow GraphDef importers.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    # The plain layout shows a switch without a type, and never cuts the name of a flag short.
    rich_markup_mode=None,
)
for command in (infer, check, fuzz, replay, smoke, export):
    # Without short_help, the list of commands cuts each summary off at the end of a line.
    app.command(short_help=(command.__doc__ or "").partition("\n")[0])(command)


def main() -> None:
    gc.set_threshold(20_000)  # A run makes millions of objects, and few cycles.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A name may be outside the terminal's encoding.
    try:
        app()
    except (UsageError, OSError) as error:
        print(f"shapesmith: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("shapesmith: ran out of memory.", file=sys.stderr)
        sys.exit(2)
