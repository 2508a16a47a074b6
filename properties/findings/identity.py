"""When two failures are the same. It is worked out from graph and answer each time, and never stored."""

from typing import Literal, NamedTuple

from shapesmith.properties.judging.trial import ALWAYS_FAILING, Trial, fails
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.traits import traits
from shapesmith.properties.strategies.malformed import WIRING

WIRING_DEFECTS = {defect.label for defect in WIRING}
PASSED_BEFORE = "passed before"

Outcome = Literal["same", "changed", "fixed", "declined", "withdrawn"]


class Identity(NamedTuple):
    verdict: str
    ops: tuple[str, ...]
    traits: frozenset[str]
    discrepancy: frozenset[str] = frozenset()

    def might_explain(self, other: "Identity") -> bool:
        """Whether an unreduced failure has all that this one needs."""
        has_graph = {*self.ops} <= {*other.ops} and self.traits <= other.traits
        return has_graph and self.verdict == other.verdict and self.discrepancy <= other.discrepancy

    def coarse(self) -> "Identity":
        """As far as it is known without the target's answer."""
        return self._replace(discrepancy=frozenset())


def coarse_identity(case: Case, verdict: str) -> Identity:
    if case.defect in WIRING_DEFECTS:
        return Identity(verdict, (), frozenset({f"defect {case.defect}"}))
    return Identity(verdict, tuple(sorted(case.ops)), traits(case))


def identity(failure: Trial, passed_before: bool = False) -> Identity:
    """A case that once passed is never the same as a failure that was known then."""
    discrepancy = failure.discrepancy | {PASSED_BEFORE} if passed_before else failure.discrepancy
    return coarse_identity(failure.case, failure.verdict)._replace(discrepancy=discrepancy)


def outcome(was: Identity, now: Trial, strict: bool, needs_a_run: bool = False) -> Outcome:
    """What has become of a failure, given a new answer on its graph.

    To decline is never a fix. Where the target had only refused, crashed or hung, it has lost nothing by it.
    """
    if now.verdict == was.verdict and (
        not was.discrepancy or now.discrepancy == was.discrepancy - {PASSED_BEFORE}
    ):
        return "same"
    if now.verdict == "unsupported" or (
        needs_a_run and not now.answer.ran and now.verdict not in ALWAYS_FAILING
    ):
        return "declined" if was.verdict in ("wrong", "wrong-values", "vaguer") else "withdrawn"
    return "changed" if fails(now.verdict, strict) else "fixed"
