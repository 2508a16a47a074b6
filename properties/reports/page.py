"""`report.html`: one page that needs no other file, no network and no script."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.judging.trial import VERDICTS, Trial, fails
from shapesmith.properties.model import notation
from shapesmith.properties.reports import answers, drawing, heatmap
from shapesmith.properties.reports.rendering import render
from shapesmith.properties.reports.report import Listing, Report

LONGEST_SUMMARY = 300


@dataclass(frozen=True)
class Card:
    listing: Listing
    trial: Trial
    is_known: bool

    @cached_property
    def summary(self) -> str:
        line = "; ".join(notation.lines(self.trial.case.graph_def))
        return line if len(line) <= LONGEST_SUMMARY else f"…{line[-LONGEST_SUMMARY:]}"

    @property
    def has_web_link(self) -> bool:
        """A baseline may come from anyone, so any other kind of address stays text."""
        return re.fullmatch(r"https?://[^\s\x00-\x1f]+", self.listing.link, re.IGNORECASE) is not None


def page(report: Report, findings: Iterable[Finding]) -> str:
    by_path = {finding.path(): finding for finding in findings}
    cards = [
        Card(listing, by_path[listing.path].trial(), is_known)
        for is_known, listings in ((False, report.findings), (True, report.known))
        for listing in sorted(listings, key=lambda listing: answers.GRAVEST_FIRST.index(listing.verdict))
    ]
    untested = {
        why: [op for op in report.untested if report.untested[op] == why] for why in report.untested.values()
    }
    return render(
        "report.html",
        report=report,
        verdicts={
            verdict: fails(verdict, report.strict) for verdict in VERDICTS if verdict in report.verdicts
        },
        untested=untested,
        columns=heatmap.COLUMNS,
        rows=heatmap.heatmap(report, [card.listing for card in cards]),
        cards=cards,
        answers=answers,
        drawing=drawing,
        notation=notation,
    )
