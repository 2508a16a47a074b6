"""Values as Python source. Whatever comes from a graph or a target stays text."""

import re
import textwrap
from collections.abc import Iterator
from math import isfinite

import numpy as np

from shapesmith.properties.graph.array import Elements
from shapesmith.properties.graph.text import printable

WIDTH, MOST_LISTED = 100, 1000
# Up to a comma that is outside every string and every short list of numbers.
_PIECE = re.compile(r"""(?:\[[-\d, ]{,30}]|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|[^"',]|,(?! ))+,?""")


def literal(value: object) -> str:
    """Of strings, numbers, None, and lists of these."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float | np.floating):
        return str(value) if isfinite(value) else f'float("{value}")'
    text = ascii(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and '"' not in text else text


def nested(elements: Elements) -> str:
    """As nested lists, with the fewest digits that give each float back."""
    if elements.ndim:
        return f"[{', '.join(map(nested, elements))}]"
    return literal(elements[()] if elements.dtype.kind == "f" else elements.item())


def array(elements: Elements) -> str:
    """An expression that gives exactly this array."""
    dtype, shape = literal(elements.dtype.name), list(elements.shape)
    if elements.size > MOST_LISTED or elements.dtype.kind == "c":
        return f'np.frombuffer(bytearray.fromhex("{elements.tobytes().hex()}"), {dtype}).reshape({shape})'
    if elements.ndim < 2:
        return f"np.array({nested(elements)}, {dtype})"
    return f"np.array({nested(elements.ravel())}, {dtype}).reshape({shape})"


def wrapped(source: str) -> str:
    """With its long lines broken after commas, which must all be within brackets."""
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
    words = printable(" ".join(text.split())).encode(errors="backslashreplace").decode()
    return textwrap.fill(words, WIDTH, initial_indent="# ", subsequent_indent="#   ", break_on_hyphens=False)
