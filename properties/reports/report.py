"""The outcome of a run, as `report.json` holds it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from typing import Literal

import msgspec
from msgspec.structs import replace

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.finding import Origin
from shapesmith.properties.findings.groups import Place, ranked
from shapesmith.properties.findings.triage import Bucket
from shapesmith.properties.gate.baseline import Baseline
from shapesmith.properties.gate.entry import PRIVATE
from shapesmith.properties.gate.gate import Gate
from shapesmith.properties.gate.outcomes import Grade
from shapesmith.properties.gate.rule import Difference
from shapesmith.properties.reports import sentences
from shapesmith.properties.reports.changes import ChangedCases
from shapesmith.properties.verdicts.declines import Declines
from shapesmith.properties.verdicts.distance import Distance
from shapesmith.properties.verdicts.gaps import Gap
from shapesmith.properties.verdicts.tally import Counts, OpTally
from shapesmith.properties.verdicts.trial import Verdict

Before = Literal["passed", "failed", "untried"]


class Listing(msgspec.Struct, frozen=True):
    """The summary of one finding in a report.

    `cases` counts the failing cases that are attributed to it. `reason` and `link` are the user's notes in
    the baseline. `needs` explains the finding, with its workarounds. `intermittent` means flaky. For a new
    finding, `history` says in a sentence how its case fared before.
    """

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


def listings(gate: Gate, new: Mapping[Bucket, Difference | None]) -> tuple[list[Listing], list[Listing]]:
    """Return the listings of the new findings and of the known ones, each in the order to fix them.

    `new` maps the bucket of each new finding to its regression, or to None if its case has no history.
    """
    worse = {bucket for bucket, difference in new.items() if difference and difference.direction == "worse"}
    findings, known = list[Listing](), list[Listing]()
    for bucket, place in ranked(gate.triage.buckets, worse).items():
        listing, history = _listing(bucket, place, gate.baseline), gate.history
        before: Before = "failed"
        if bucket in worse:
            before = "passed"
        elif bucket in new and not new[bucket]:
            before = "untried"
        if history.exists:
            listing = replace(listing, before=before)
            if bucket in new:
                listing = replace(listing, history=_history_sentence(new[bucket], history.when))
        if bucket in new:
            findings.append(listing)
        else:
            known.append(listing)
    return findings, known


def _listing(bucket: Bucket, place: Place, baseline: Baseline) -> Listing:
    finding = bucket.finding
    entry = baseline.entry_for(finding) if baseline.failures else None
    reason, link = baseline.reason_and_link(entry) if entry else ("", "")
    return Listing(
        *(finding.verdict, finding.op, finding.features, finding.path()),
        observed=PRIVATE if finding.private else finding.reason,
        cases=bucket.cases,
        reason=reason,
        link=link,
        group=place.group,
        ordinary=place.ordinary,
        headline=sentences.headline(finding),
        needs=sentences.explanation(finding),
        origin=finding.origin,
        intermittent=finding.intermittent,
    )


def _history_sentence(regression: Difference | None, when: str) -> str:
    """Return a sentence on how a new finding's case fared in the history.

    `regression` is None if the case has no history. `when` is a phrase such as "when the baseline was
    written".
    """
    if not regression:
        return f"Never tried: this case was not judged {when}."
    if regression.direction == "changed":
        return f'A different failure: this case had the outcome "{regression.before}" {when}.'
    if regression.before.grade == Grade.PASS:
        return f"A regression: this case passed {when}."
    return f'A regression: this case had the outcome "{regression.before}" {when}.'


def grouped(listings: Iterable[Listing]) -> list[list[Listing]]:
    """Split ranked listings into their groups. The groups are ordered by their first listings."""
    groups: dict[str, list[Listing]] = {}
    for listing in listings:
        groups.setdefault(listing.group or listing.path, []).append(listing)
    return list(groups.values())


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """The result of a run. docs/reports.md describes its fields.

    - `findings` are new, and `known` findings are in the history. `recorded` has the paths of the known
      findings that this run has added to the baseline.
    - `problems` fail the run without being findings, and so do the `unjudged` outputs of a model.
    - `requests` counts the requests to the target, by purpose.
    - `pairs` counts the pairs of the ops' options, and `op_pairs` the ordered pairs of the run's common ops.
    - `reached` counts the coverage items that the target reported.
    - `share_judged` is set if --time has cut the run short.
    - `flaky` counts the cases that differed from their history on some attempts only.
    - `unreduced` counts the failing cases of the findings that were left unreduced.
    - `selected` has the ops of --ops, and `without` the features that were left out.
    - `testable_ops` counts the ops that have a strategy.
    - `indirect` has the ops without evidence of their own, which were judged by the results of other ops.
    """

    format: int = storage.FORMAT
    target: str
    source: str = "planned"
    versions: dict[str, str]
    options: dict[str, str] = {}
    seed: int
    strict: bool
    selected: list[str] = []
    without: list[str] = []
    ended_early: str = ""
    share_judged: float | None = None
    cases: int
    unreduced: int = 0
    requests: Counts = {}
    verdicts: Counts
    values_compared: int = 0
    values_left_out: Counts = {}
    pairs: int = 0
    pairs_covered: int = 0
    op_pairs: int = 0
    op_pairs_covered: int = 0
    reached: int = 0
    unjudged: list[str] = []
    wholes: list[str] = []
    first_divergences: list[str] = []
    outputs: list[Distance] = []
    layers: list[Distance] = []
    losses: list[Distance] = []
    findings: list[Listing]
    known: list[Listing]
    recorded: list[str] = []
    fixed: list[str]
    changes: list[ChangedCases] = []
    flaky: int = 0
    problems: list[str]
    advice: str = ""
    notes: list[str]
    untested: dict[str, str]
    indirect: list[str] = []
    testable_ops: int = 0
    undeclared: list[str] = []
    declined: dict[str, Counts] = {}
    gaps: list[Gap] = []
    ops: dict[str, OpTally]

    @property
    def passed(self) -> bool:
        return not (self.findings or self.problems or self.unjudged)

    @property
    def regressions(self) -> int:
        return sum(listing.before == "passed" for listing in self.findings)

    @property
    def declines(self) -> Declines:
        return Declines.of(*self.declined.values())

    def evidence_label(self, op: str) -> Literal["", "untested", "judged indirectly", "no evidence"]:
        """Return "untested", "judged indirectly" or "no evidence" for an op, or "" if it has evidence."""
        if op in self.untested or op in self.undeclared:
            return "untested"
        if op in self.indirect:
            return "judged indirectly"
        return "" if op in self.ops and self.ops[op].evidence else "no evidence"

    def limits(self) -> list[str]:
        """Return sentences on what the run left untested, so that a pass does not promise too much."""
        parts = [self.time_limit_sentence()]
        if self.selected:
            parts.append(f"--ops selected only {sentences.some(self.selected)}.")
        if self.undeclared:
            share = f"{len(self.undeclared)} of {self.testable_ops} ops"
            parts.append(f"{share} are untested, as the target does not declare them.")
        if self.without:
            parts.append(f"Features left out: {', '.join(self.without)}.")
        if not (self.values_compared or self.values_left_out):
            parts.append("No values were compared, only shapes.")
        return list(filter(None, parts))

    def declined_sentence(self) -> str:
        graphs, runs = self.declines
        parts = []
        if graphs:
            parts.append(sentences.counted(graphs, "valid graph"))
        if runs:
            parts.append(sentences.counted(runs, "run"))
        return f"The target declined {' and '.join(parts)}." if parts else ""

    def unjudged_sentence(self) -> str:
        return f"These outputs were not judged: {'; '.join(self.unjudged)}." if self.unjudged else ""

    def coverage_sentences(self) -> list[str]:
        """Return sentences on what the run covered: values, pairs of options or ops, and importer code."""
        parts = [sentences.values(self.values_compared, self.values_left_out)]
        if self.pairs:
            parts.append(
                f"The compared cases covered {self.pairs_covered:,} of {self.pairs:,} pairs of options."
            )
        if self.op_pairs:
            share = 100 * self.op_pairs_covered // self.op_pairs
            parts.append(
                f"Of the {self.op_pairs:,} ordered pairs of common ops, {share}% were adjacent in some case."
            )
        if self.reached:
            parts.append(f"Importer coverage: {sentences.counted(self.reached, 'item')}.")
        return list(filter(None, parts))

    def unreduced_sentence(self) -> str:
        if not self.unreduced:
            return ""
        cases = sentences.counted(self.unreduced, "failing case")
        return f"Left unreduced: {cases}, grouped by op or message. --reduce-all lifts the reduction budget."

    def flaky_sentence(self) -> str:
        if not self.flaky:
            return ""
        cases = sentences.counted(self.flaky, "case")
        return f"Flaky: {cases} differed from before, but not on every recheck."

    def time_limit_sentence(self) -> str:
        if self.share_judged is None:
            return ""
        return f"The time was up when {math.floor(100 * self.share_judged)}% of the run had been judged."

    def untested_by_reason(self) -> dict[str, list[str]]:
        """Return the untested ops, grouped by the reason why they are untested."""
        reasons = dict.fromkeys(self.untested.values())
        return {why: [op for op in self.untested if self.untested[op] == why] for why in reasons}

    def declined_by_reason(self) -> list[tuple[str, int, list[str]]]:
        """Return each reason for declining, with its number of cases and its ops, the commonest first."""
        found = defaultdict[str, Counter[str]](Counter)
        for op, reasons in self.declined.items():
            for reason, cases in reasons.items():
                found[reason][op] = cases
        rows = [(why, ops.total(), [op for op, _ in ops.most_common()]) for why, ops in found.items()]
        return sorted(rows, key=lambda row: -row[1])
