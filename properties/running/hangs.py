"""A hang costs a wait and a restart. Once one has been met often, graphs that could be it are passed over."""

from collections.abc import Iterable
from typing import NamedTuple

from shapesmith.properties.findings.cause import Cause
from shapesmith.properties.findings.past import label
from shapesmith.properties.findings.triage import Filed
from shapesmith.properties.graph.case import Case
from shapesmith.properties.verdicts.symptom import Symptom

MOST_HANGS = 3


class Hangs(NamedTuple):
    """Cases that `passed` for the baseline are still asked, or a known hang would hide their failures."""

    known: list[Cause]
    passed: frozenset[str]

    @classmethod
    def of(cls, findings: Iterable[Filed], passed: frozenset[str]) -> "Hangs":
        hangs = (
            filed
            for filed in findings
            if filed.finding.verdict == "timeout" and not filed.finding.intermittent
        )
        known = [filed.causes[0] for filed in hangs if filed.cases >= MOST_HANGS]
        return cls(known, passed if known else frozenset())

    def cover(self, case: Case) -> bool:
        if not self.known or label(case) in self.passed:
            return False
        return any(known.explains(Cause.of(case, Symptom("timeout"))) for known in self.known)
