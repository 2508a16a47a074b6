"""Writes values as Python source. Text from a graph or a target is escaped, and so never becomes code."""

import re
import textwrap
from collections.abc import Iterator
from math import isfinite

import numpy as np

from shapesmith.properties.graph.array import Elements
from shapesmith.properties.graph.text import printable

WIDTH, MOST_LISTED = 100, 1000
# Matches source up to the next comma that is outside every string and every short list of numbers.
_PIECE = re.compile(r"""(?:\[[-\d, ]{,30}]|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^"',]|,(?! ))+,?""")


def literal(value: object) -> str:
    """Return the Python source of a string, a number, None, or a list of these."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float | np.floating):
        return str(value) if isfinite(value) else f'float("{value}")'
    text = ascii(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and '"' not in text else text


def nested(elements: Elements) -> str:
    """Return an array as nested Python lists, with the fewest digits that give each float back exactly."""
    if elements.ndim:
        return f"[{', '.join(map(nested, elements))}]"
    return literal(elements[()] if elements.dtype.kind == "f" else elements.item())


def array(elements: Elements) -> str:
    """Return a NumPy expression that gives exactly this array."""
    dtype, shape = literal(elements.dtype.name), list(elements.shape)
    if elements.size > MOST_LISTED or elements.dtype.kind == "c":
        return f'np.frombuffer(bytearray.fromhex("{elements.tobytes().hex()}"), {dtype}).reshape({shape})'
    if elements.ndim < 2:
        return f"np.array({nested(elements)}, {dtype})"
    return f"np.array({nested(elements.ravel())}, {dtype}).reshape({shape})"


def wrapped(source: str) -> str:
    """Return Python source with its long lines broken after commas, which must all be within brackets."""
    return "\n".join(row for line in source.split("\n") for row in _rows(line))


def _rows(line: str) -> Iterator[str]:
    if len(line) <= WIDTH:
        yield line
        return
    row, *pieces = _PIECE.findall(line)
    margin = " " * (len(line) - len(line.lstrip()) + 3)
    for piece in pieces:
        if len(row + piece) > WIDTH:
            yield row
            row = margin
        row += piece
    yield row


def comment(text: str) -> str:
    """Return the text as a Python comment, wrapped to the line width."""
    words = printable(" ".join(text.split())).encode(errors="backslashreplace").decode()
    return textwrap.fill(words, WIDTH, initial_indent="# ", subsequent_indent="#   ", break_on_hyphens=False)
