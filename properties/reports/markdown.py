"""Foreign text in Markdown. It goes between more backticks than it holds in a row, and so cannot get out."""

import re
from collections.abc import Iterable, Sequence

from shapesmith.properties.graph.text import printable


def code(text: str) -> str:
    text = printable(text).replace("\n", "\\n") or " "
    ticks, gap = _backticks(text, 1), " " * ("`" in text)
    return f"{ticks}{gap}{text}{gap}{ticks}"


def prose(text: str) -> str:
    """What a sentence quotes becomes one piece of code, as does any word that Markdown could act on."""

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
    """The cells are Markdown already."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(cell, line)) + " |" for line in lines)


def _backticks(text: str, fewest: int) -> str:
    return "`" * max([fewest, *(len(run) + 1 for run in re.findall("`+", text))])
