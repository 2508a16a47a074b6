"""A hang costs a wait and a restart. Once one has been met often, graphs that could be it are passed over."""

from collections.abc import Mapping
from typing import NamedTuple

from shapesmith.properties.findings.baseline import digest
from shapesmith.properties.findings.identity import Identity, coarse_identity
from shapesmith.properties.model.case import Case

MOST_HANGS = 3


class Hangs(NamedTuple):
    """Cases that `passed` for the baseline are still asked, or a known hang would hide their failures."""

    known: list[Identity]
    passed: frozenset[bytes]

    @classmethod
    def of(cls, hits: Mapping[Identity, int], passed: frozenset[bytes]) -> "Hangs":
        known = [key for key, count in hits.items() if key.verdict == "timeout" and count >= MOST_HANGS]
        return cls(known, passed if known else frozenset())

    def cover(self, case: Case) -> bool:
        if not self.known or digest(case) in self.passed:
            return False
        key = coarse_identity(case, "timeout")
        return any(known.might_explain(key) for known in self.known)
