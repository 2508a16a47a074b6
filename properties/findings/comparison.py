"""A run against its baseline: what is known, what is new, what was lost, and the next baseline."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import msgspec

from shapesmith.properties.findings.baseline import (
    Baseline,
    Cases,
    Entry,
    digest,
    failure_digest,
    packed,
    run_digest,
    unpacked,
)
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.findings.identity import Identity
from shapesmith.properties.findings.support import Support
from shapesmith.properties.judging.tally import COMPARED
from shapesmith.properties.judging.trial import ALWAYS_FAILING, Trial

# A baseline remembers at most so many cases, however long the run.
MOST_DIGESTS = 30_000


class Comparison:
    """`gone` are the entries that leave the baseline at an update. `skips_values` is the user's own wish."""

    def __init__(self, baseline: Baseline, skips_values: bool = False) -> None:
        self._expects_runs, self._has_run = baseline.runs and not skips_values, baseline.runs and skips_values
        self.baseline, self.gone = baseline, list[Entry]()
        self.passed = unpacked(baseline.passed)
        self._entries = {entry.identity(): entry for entry in baseline.failures}
        self._failed = {one: key for key, entry in self._entries.items() for one in unpacked(entry.digests)}
        self._support = Support(baseline.support)
        self._passes, self._failures = set[bytes](), defaultdict[Identity, set[bytes]](set)

    def entry(self, key: Identity) -> Entry | None:
        """One of format 1 does not say how the target failed, so it covers every way."""
        coarse = self._entries.get(key.coarse())
        return self._entries.get(key) or (coarse if coarse and coarse.answer is None else None)

    def seen_as(self, failure: Trial) -> Identity | None:
        """What this very failure was reduced to when the baseline was written."""
        return self._failed.get(failure_digest(failure)) if self._failed else None

    def passed_before(self, failure: Trial) -> bool:
        counted_then = failure.verdict in ALWAYS_FAILING or self.baseline.strict
        return counted_then and (run_digest if failure.answer.ran else digest)(failure.case) in self.passed

    def count(self, trial: Trial, finding: Identity | None) -> None:
        self._support.count(trial, digest(trial.case) in self.passed)
        if trial.answer.ran or trial.answer.declined is not None:
            self._support.count_run(trial, run_digest(trial.case) in self.passed)
            self._has_run |= trial.answer.ran
        if finding and len(self._failures[finding]) < MOST_DIGESTS // 10:
            self._failures[finding].add(failure_digest(trial))
        elif not finding and trial.verdict in COMPARED and len(self._passes) < MOST_DIGESTS:
            self._passes.update([digest(trial.case), *[run_digest(trial.case)] * trial.answer.ran])

    def losses(self, without: Iterable[str], runs: bool) -> Iterator[str]:
        """`without` is what the target's handshake leaves out now, and `runs` whether it runs graphs."""
        if self._expects_runs and not runs:
            yield "Lost support for values: its handshake no longer says that it runs graphs."
        if self.baseline.without is not None and (lost := sorted(set(without) - set(self.baseline.without))):
            yield f"Lost support for {', '.join(lost)}: the target's handshake did not leave that out before."
        yield from self._support.losses()

    def updated(
        self,
        findings: Mapping[Identity, Finding],
        evidence: set[str],
        without: Iterable[str],
        cases: Cases,
        strict: bool,
    ) -> Baseline:
        """Entries that were not shown to be gone stay, and each keeps what the user wrote in it."""
        met = {key: self.entry(key) for key in findings}
        failures = [entry for entry in self.baseline.failures if entry not in (*self.gone, *met.values())]
        for key, finding in findings.items():
            old = met[key]
            failures.append(
                Entry(
                    verdict=finding.verdict,
                    op=finding.op,
                    observed=finding.reason,
                    reason=old.reason if old else "",
                    link=old.link if old else "",
                    passed_before=finding.passed_before,
                    answer=msgspec.structs.replace(finding.answer, chatter=""),
                    digests=packed(self._failures[key]) or (old.digests if old else b""),
                    case=finding.case,
                )
            )
        return Baseline(
            cases=cases,
            strict=strict,
            runs=self._has_run,
            without=sorted(without),
            evidence=sorted(evidence),
            failures=sorted(failures, key=lambda entry: (entry.op, entry.verdict, entry.case.graph)),
            support=self._support.updated(),
            passed=packed(self._passes),
        )
