"""`report.html`: one page that needs no other file and no network. Its script only adds convenience."""

import base64
import hashlib
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log10
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from markupsafe import Markup

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.graph import notation
from shapesmith.properties.graph.text import printable
from shapesmith.properties.reports import answers, drawing, heatmap, numbers, sentences
from shapesmith.properties.reports.folder import texts
from shapesmith.properties.reports.rendering import render, source
from shapesmith.properties.reports.report import Listing, Report, grouped
from shapesmith.properties.verdicts.distance import Distance
from shapesmith.properties.verdicts.error_messages import main_message
from shapesmith.properties.verdicts.trial import VERDICTS, Trial, fails

VERDICT_MEANINGS = {
    "agree": "the same as TensorFlow",
    "sharper": "knows more, and is right",
    "unconfirmed": "claims more, not checked",
    "vaguer": "knows less than TensorFlow",
    "accepts-invalid": "accepts an invalid graph",
    "wrong": "a wrong shape or dtype",
    "wrong-values": "wrong numbers",
    "rejects-valid": "refuses a valid graph",
    "crash": "a crash or an internal error",
    "timeout": "no answer in time",
    "unsupported": "declines a valid graph",
    "disputed": "TensorFlow contradicts itself",
}
SOURCE_SENTENCES = {
    "planned": "A check of generated graphs.",
    "steered": "A fuzzing campaign of generated graphs.",
    "like": "A check of graphs that resemble a model.",
    "model": "A check of models, whole and in pieces.",
    "recorded": "A check of the recorded cases, without TensorFlow. Nothing was reduced or explained.",
}
# Where a line may break: between the numbers of a list, and between the words of an op's name.
AFTER_COMMAS, BETWEEN_WORDS = r"(?<=,)(?=\S)", r"(?=[A-Z][a-z])"


class Tile(NamedTuple):
    """The count of one verdict, as the section "What was tested" shows it."""

    verdict: str
    cases: int
    meaning: str
    is_failing: bool = False


@dataclass(frozen=True)
class Card:
    """A finding on the page. `folder` and `target` are the shell-quoted arguments of its replay command."""

    listing: Listing
    finding: Finding
    is_known: bool
    folder: str
    target: str

    @cached_property
    def trial(self) -> Trial:
        return self.finding.example_trial()

    @cached_property
    def headline(self) -> str:
        return sentences.headline(self.finding)

    @cached_property
    def texts(self) -> dict[str, str]:
        return texts(self.finding)

    @property
    def anchor(self) -> str:
        """The finding's HTML id, which is the same in every run that finds this failure."""
        return PurePosixPath(self.listing.path).name

    @property
    def has_web_link(self) -> bool:
        """True if the finding's link is an HTTP or HTTPS address.

        A baseline may come from anyone, so any other kind of address is shown as text.
        """
        return re.fullmatch(r"https?://[^\s\x00-\x1f]+", self.listing.link, re.IGNORECASE) is not None

    @cached_property
    def ops(self) -> list[str]:
        return sorted({self.listing.op, *self.finding.case.case().ops})

    def mark(self) -> heatmap.Mark:
        return heatmap.Mark(
            self.anchor, self.is_known, heatmap.cells_of(self.finding.trial(), self.listing.op)
        )


def bar(layer: Distance) -> int:
    """Return the length of a layer's error bar, in percent.

    The tolerance lies at 50, and each tenth of the width is a factor of ten.
    """
    if layer.largest_error is None or not layer.tolerance:
        return 100 if layer.is_wrong else 0
    return round(min(100, max(0, 50 + 10 * log10(layer.largest_error / layer.tolerance or 1e-9))))


def breakable(text: str, places: str = AFTER_COMMAS) -> Markup:
    """Return the text as escaped HTML, with line breaks allowed at the matches of the pattern `places`.

    Without those hints, a browser would break a long word anywhere.
    """
    return Markup("<wbr>").join(re.split(places, printable(text)))


def tiles(report: Report) -> list[Tile]:
    """Return the count and the meaning of each verdict that occurred. The counts add up to all cases.

    Declines of valid and of invalid graphs are counted apart, since the heat map counts only the valid ones.
    """
    found = []
    for verdict in VERDICTS:
        cases = report.verdicts.get(verdict, 0)
        if verdict == "unsupported":
            valid = min(cases, report.declines.graphs)
            found.append(Tile(verdict, valid, VERDICT_MEANINGS[verdict]))
            found.append(Tile(verdict, cases - valid, "declines an invalid graph"))
        else:
            found.append(Tile(verdict, cases, VERDICT_MEANINGS[verdict], fails(verdict, report.strict)))
    return [tile for tile in found if tile.cases]


def page(report: Report, findings: Iterable[Finding], out: Path, target: Sequence[str]) -> str:
    """Return the HTML of `report.html`. `target` is the words that name the target on a command line."""
    by_path = {finding.path(): finding for finding in findings}

    def card(listing: Listing, is_known: bool) -> Card:
        finding = by_path[listing.path]
        # The path is relative, since the page may be moved. Opened as a file, its script fills in the rest.
        folder = shlex.quote(str(Path(out.resolve().name if out.is_absolute() else out, listing.path)))
        return Card(listing, finding, is_known, folder, shlex.join(target or [finding.target_spec]))

    new = [[card(listing, False) for listing in group] for group in grouped(report.findings)]
    known = [[card(listing, True) for listing in group] for group in grouped(report.known)]
    cards, script = [card for group in (*new, *known) for card in group], source("report.js")
    return render(
        "report.html",
        report=report,
        tiles=tiles(report),
        new=new,
        known=known,
        cards=cards,
        columns=heatmap.COLUMNS,
        rows=heatmap.heatmap(report, [card.mark() for card in cards]),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        sources=SOURCE_SENTENCES,
        bar=bar,
        breakable=breakable,
        between_words=BETWEEN_WORDS,
        answers=answers,
        main_message=main_message,
        drawing=drawing,
        notation=notation,
        numbers=numbers,
        sentences=sentences,
    )
