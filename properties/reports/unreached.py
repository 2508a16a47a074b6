"""For --cover: the lines inside an importer's functions that no case has reached."""

import ast
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from shapesmith.properties.graph.files import write_bytes

FILE = "never-reached.txt"
FUNCTIONS = ast.FunctionDef, ast.AsyncFunctionDef


def write(sources: Sequence[str], reached: Collection[str], out: Path) -> str:
    """Write `never-reached.txt` into the folder `out`, and return a summary for the terminal.

    `sources` are the importer's Python files or folders, and `reached` has a "path:line" for each line that
    ran. The file has the share of lines that were reached in each folder, and then the unreached lines of
    each file.
    """
    total, hit, missed = Counter[str](), Counter[str](), list[str]()
    for source in map(Path, sources):
        files = sorted(source.rglob("*.py")) if source.is_dir() else [source]
        for file in files:
            name = file.relative_to(source.parent)
            statements = {
                lines.start: any(f"{name.as_posix()}:{line}" in reached for line in lines)
                for lines in _statements(file)
            }
            total[f"{name.parent}/"] += len(statements)
            hit[f"{name.parent}/"] += sum(statements.values())
            if not all(statements.values()):
                missed.append(f"{name}: {', '.join(_ranges(statements))}")
    shares = [
        f"{hit[folder] / count:4.0%} of {count:6,} lines in {folder}" for folder, count in (+total).items()
    ]
    write_bytes(out / FILE, "\n".join(["Reached:", *shares, "", "Never reached:", *missed, ""]).encode())
    summary = f"The cases ran {hit.total():,} of {total.total():,} lines inside functions."
    return f"{summary} The other lines are listed in {out / FILE}"


def _statements(file: Path) -> Iterator[range]:
    """Yield the range of line numbers of each statement inside a function, without any nested block.

    Docstrings and `global` or `nonlocal` declarations are skipped.
    """
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError:  # A template, or code for another Python.
        return
    for function in (node for node in ast.walk(tree) if isinstance(node, FUNCTIONS)):
        for node in (node for part in function.body for node in ast.walk(part) if isinstance(node, ast.stmt)):
            is_text = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
            if not is_text and not isinstance(node, ast.Global | ast.Nonlocal):
                last = node.body[0].lineno - 1 if hasattr(node, "body") else node.end_lineno or 0
                yield range(node.lineno, max(node.lineno, last) + 1)


def _ranges(statements: dict[int, bool]) -> Iterator[str]:
    """Yield each range of unreached statements, as in "12-15". `statements` maps lines to "was reached"."""
    for was_reached, lines in groupby(sorted(statements), statements.__getitem__):
        first, *others = lines
        if not was_reached:
            yield f"{first}-{others[-1]}" if others else str(first)
