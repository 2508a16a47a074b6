"""The outcome of a run, as `report.json` holds it."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import msgspec

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.baseline import Entry
from shapesmith.properties.findings.finding import Finding, Origin
from shapesmith.properties.findings.groups import Place
from shapesmith.properties.judging.tally import Counts, OpTally
from shapesmith.properties.judging.trial import Verdict
from shapesmith.properties.reports import sentences


class Listing(msgspec.Struct, frozen=True):
    """A finding in brief. `cases` is how many were put down to it; `reason` and `link` are the baseline's."""

    verdict: Verdict
    op: str
    features: list[str]
    path: str
    observed: str
    cases: int
    reason: str = ""
    link: str = ""
    group: str = ""
    ordinary: bool = False
    headline: str = ""
    needs: str = ""
    origin: Origin | None = None

    @classmethod
    def of(cls, finding: Finding, place: Place, cases: int, entry: Entry | None = None) -> "Listing":
        shown = finding.telling_trial()
        return cls(
            *(finding.verdict, finding.op, finding.features, finding.path(), finding.reason, cases),
            reason=entry.reason if entry else "",
            link=entry.link if entry else "",
            group=place.group,
            ordinary=place.ordinary,
            headline=sentences.headline(finding.target, shown),
            needs=sentences.needs(finding, shown),
            origin=finding.origin,
        )


def grouped(listings: Iterable[Listing]) -> list[list[Listing]]:
    """Each group stands where its most urgent finding does."""
    groups: dict[str, list[Listing]] = {}
    for listing in listings:
        groups.setdefault(listing.group or listing.path, []).append(listing)
    return list(groups.values())


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """`findings` are new and `known` are in the baseline. `problems` fail a run that has no finding."""

    format: int = storage.FORMAT
    target: str
    versions: dict[str, str]
    seed: int
    strict: bool
    ended_early: str = ""
    cases: int
    verdicts: Counts
    values_compared: int = 0
    values_left_out: Counts = {}
    findings: list[Listing]
    known: list[Listing]
    fixed: list[str]
    problems: list[str]
    notes: list[str]
    untested: dict[str, str]
    undeclared: list[str] = []
    declined: dict[str, Counts] = {}
    ops: dict[str, OpTally]

    @property
    def passed(self) -> bool:
        return not self.findings and not self.problems

    def untested_by_reason(self) -> dict[str, list[str]]:
        reasons = dict.fromkeys(self.untested.values())
        found = {why: [op for op in self.untested if self.untested[op] == why] for why in reasons}
        return found | ({"the target does not declare it": self.undeclared} if self.undeclared else {})

    def declined_by_reason(self) -> list[tuple[str, int, list[str]]]:
        """Each reason with its number of cases and its ops, the commonest first."""
        found = defaultdict[str, Counter[str]](Counter)
        for op, reasons in self.declined.items():
            for reason, cases in reasons.items():
                found[reason][op] = cases
        rows = [(why, ops.total(), [op for op, _ in ops.most_common()]) for why, ops in found.items()]
        return sorted(rows, key=lambda row: -row[1])
