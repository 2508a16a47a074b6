"""The outcome of a run, as `report.json` holds it."""

import msgspec

from shapesmith.properties.findings import storage
from shapesmith.properties.judging.tally import Counts, OpTally
from shapesmith.properties.judging.trial import Verdict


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
    findings: list[Listing]
    known: list[Listing]
    fixed: list[str]
    problems: list[str]
    notes: list[str]
    untested: dict[str, str]
    ops: dict[str, OpTally]

    @property
    def passed(self) -> bool:
        return not self.findings and not self.problems
