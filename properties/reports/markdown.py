"""Escapes text from graphs and targets for Markdown.

The text goes between more backticks than it has in a row, so it cannot break out of its code span.
"""

import re
from collections.abc import Iterable, Sequence

from shapesmith.properties.graph.text import printable


def code(text: str) -> str:
    """Return the text as an inline code span."""
    text = printable(text).replace("\n", "\\n") or " "
    ticks = _backticks(text, 1)
    gap = " " if "`" in text else ""
    return f"{ticks}{gap}{text}{gap}{ticks}"


def prose(text: str) -> str:
    """Return text as Markdown, with code spans for what is in double quotes or could be read as markup."""

    def shown(piece: re.Match[str]) -> str:
        opening, quotation, word, closing = piece.groups()
        is_harmless = word and re.fullmatch(r"[A-Za-z0-9]+([-'=][A-Za-z0-9]+)*", word)
        return f"{opening}{word if is_harmless else code(quotation or word)}{closing}"

    return re.sub(r'(\(?)(?:"(.+)"|(\S+?))([.,:;)]*)(?= |$)', shown, " ".join(text.split()))


def fenced(text: str, language: str = "") -> str:
    fence = _backticks(text, 3)
    return f"{fence}{language}\n{printable(text).strip()}\n{fence}"


def cell(markdown: str) -> str:
    return markdown.replace("|", "\\|")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table of cells that are already Markdown."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(cell, line)) + " |" for line in lines)


def _backticks(text: str, fewest: int) -> str:
    """Return at least `fewest` backticks, and more than the text has in a row."""
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])
