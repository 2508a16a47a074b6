"""The outcome of a run, as `report.json` holds it."""

from collections import Counter, defaultdict
from collections.abc import Iterable

import msgspec

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.baseline import PRIVATE
from shapesmith.properties.findings.finding import Origin
from shapesmith.properties.findings.groups import Place
from shapesmith.properties.findings.past import Before
from shapesmith.properties.findings.triage import Filed
from shapesmith.properties.reports import sentences
from shapesmith.properties.verdicts.distance import Distance
from shapesmith.properties.verdicts.tally import Counts, OpTally
from shapesmith.properties.verdicts.trial import Verdict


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
    before: Before | None = None
    intermittent: bool = False
    history: str = ""

    @classmethod
    def of(cls, filed: Filed, place: Place, then: str = "") -> "Listing":
        """`then` says what the run is compared with."""
        finding, entry, shown = filed.finding, filed.entry, filed.finding.telling_trial()
        return cls(
            *(finding.verdict, finding.op, finding.features, finding.path()),
            observed=PRIVATE if finding.private else finding.reason,
            cases=filed.cases,
            reason=entry.reason if entry else "",
            link=entry.link if entry else "",
            group=place.group,
            ordinary=place.ordinary,
            headline=sentences.headline(finding.target, shown, finding.private),
            needs=sentences.needs(finding, shown),
            origin=finding.origin,
            before=filed.before,
            intermittent=finding.intermittent,
            history=""
            if filed.is_known or not filed.before
            else sentences.HISTORIES[filed.before].format(then),
        )


def grouped(listings: Iterable[Listing]) -> list[list[Listing]]:
    """Each group stands where its most urgent finding does."""
    groups: dict[str, list[Listing]] = {}
    for listing in listings:
        groups.setdefault(listing.group or listing.path, []).append(listing)
    return list(groups.values())


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """`findings` are new and `known` are in the baseline. `problems` fail a run that has no finding.

    `requests` counts those to the target by their purpose. `unjudged` are results of a model.
    `pairs` are those of the ops' options, and `reached` counts what the target reported as coverage.
    """

    format: int = storage.FORMAT
    target: str
    source: str = "planned"
    versions: dict[str, str]
    options: dict[str, str] = {}
    seed: int
    strict: bool
    ended_early: str = ""
    cases: int
    requests: Counts = {}
    verdicts: Counts
    values_compared: int = 0
    values_left_out: Counts = {}
    pairs: int = 0
    pairs_covered: int = 0
    reached: int = 0
    unjudged: list[str] = []
    wholes: list[str] = []
    outputs: list[Distance] = []
    layers: list[Distance] = []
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

    def extent(self) -> list[str]:
        """Sentences on how much was judged."""
        said = [sentences.values(self.values_compared, self.values_left_out)]
        said += [f"The cases covered {self.pairs_covered:,} of {self.pairs:,} pairs of options."] * bool(
            self.pairs
        )
        said += [f"They reached {self.reached:,} places that the target reports."] * bool(self.reached)
        return list(filter(None, said))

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
