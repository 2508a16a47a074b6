"""`report.html`: one page that needs no other file and no network. Its script only adds convenience."""

import base64
import hashlib
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

import msgspec
from markupsafe import Markup

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.graph import notation
from shapesmith.properties.judging.complaints import complaint
from shapesmith.properties.judging.tally import own_features
from shapesmith.properties.judging.trial import VERDICTS, Trial, fails
from shapesmith.properties.reports import answers, drawing, heatmap, numbers, sentences
from shapesmith.properties.reports.folder import texts
from shapesmith.properties.reports.rendering import render, source
from shapesmith.properties.reports.report import Listing, Report, grouped


@dataclass(frozen=True)
class Card:
    """A finding on the page. `command` replays it."""

    listing: Listing
    finding: Finding
    is_known: bool
    command: str

    @cached_property
    def trial(self) -> Trial:
        return self.finding.telling_trial()

    @cached_property
    def headline(self) -> str:
        return sentences.headline(self.finding.target, self.trial, self.finding.private)

    @cached_property
    def texts(self) -> dict[str, str]:
        return texts(self.finding)

    @property
    def anchor(self) -> str:
        """The same in every run that meets this failure."""
        return PurePosixPath(self.listing.path).name

    @property
    def has_web_link(self) -> bool:
        """A baseline may come from anyone, so any other kind of address stays text."""
        return re.fullmatch(r"https?://[^\s\x00-\x1f]+", self.listing.link, re.IGNORECASE) is not None

    def on_the_map(self) -> Listing:
        features = own_features(self.finding.trial(), self.listing.op)
        return msgspec.structs.replace(self.listing, features=sorted(features))


def page(report: Report, findings: Iterable[Finding], out: Path, target: Sequence[str]) -> str:
    """`target` is how a command line names it."""
    by_path = {finding.path(): finding for finding in findings}

    def card(listing: Listing, is_known: bool) -> Card:
        finding, folder = by_path[listing.path], str(out.absolute() / listing.path)
        command = shlex.join(["shapesmith", "replay", folder, *(target or [finding.target_spec])])
        return Card(listing, finding, is_known, command)

    new = [[card(listing, False) for listing in group] for group in grouped(report.findings)]
    known = [[card(listing, True) for listing in group] for group in grouped(report.known)]
    cards, script = [card for group in (*new, *known) for card in group], source("report.js")
    return render(
        "report.html",
        report=report,
        verdicts={name: fails(name, report.strict) for name in VERDICTS if name in report.verdicts},
        new=new,
        known=known,
        cards=cards,
        columns=heatmap.COLUMNS,
        rows=heatmap.heatmap(report, [card.on_the_map() for card in cards]),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        answers=answers,
        complaint=complaint,
        drawing=drawing,
        notation=notation,
        numbers=numbers,
        sentences=sentences,
    )
