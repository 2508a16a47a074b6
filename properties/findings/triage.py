"""From many failures to few findings: one for each cause."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from shapesmith.properties.findings.baseline import Entry
from shapesmith.properties.findings.cause import Cause
from shapesmith.properties.findings.finding import Example, Finding
from shapesmith.properties.findings.past import Before
from shapesmith.properties.findings.storage import Record
from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.traits import Traits, traits
from shapesmith.properties.reduction.investigation import Investigation
from shapesmith.properties.reduction.needs import NOTHING, Needs, fails_alike
from shapesmith.properties.targets.importer import Remembering
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.trial import Trial

# Look-alikes are looked into until the searches have made so many requests, and this share of the cases'.
SPARE_REQUESTS, SPARE_SHARE = 1500, 0.4
TRIES_OF_AN_INTERMITTENT = 8
FEWEST_SECONDS = 10
# Nobody reads a larger graph, whatever its dims.
MOST_OPS_TO_EXPLAIN = 60


@dataclass(eq=False)
class Filed:
    """A finding in a run. `causes` are its own, and then those of larger graphs that were reduced to it."""

    finding: Finding
    causes: list[Cause]
    cases: int = 0
    looked_into: list[Traits] = field(default_factory=list)
    is_known: bool = False
    is_foremost: bool = False
    entry: Entry | None = None
    before: Before | None = None


@dataclass
class Triage:
    """A failure that has all that a finding needs is a look-alike, and most likely the same bug.

    A new finding is asked about so many `repeats`, to see if it always fails. One search may take `seconds`.
    """

    judge: Judge
    helpers: frozenset[str]
    tensorflow: str = ""
    repeats: int = 2
    seconds: float = 60
    deadline: float = math.inf
    has_weights: bool = False
    filed: list[Filed] = field(default_factory=list)
    requests: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self._remembering = replace(self.judge, target=Remembering(self.judge.target))

    def file(self, failure: Trial, *, distrusts_known: bool = False) -> Filed | None:
        """None if a hang turns out to be a slow answer. A known finding could hide a new bug, if trusted."""
        suspect = self.suspect(failure)
        if suspect and not self._deserves_a_look(suspect, failure, distrusts_known):
            return suspect
        if suspect:
            suspect.looked_into.append(traits(failure.case))
        return self._searched(failure, lambda one: suspect is None and not (distrusts_known and one.is_known))

    def suspect(self, failure: Trial, among: Callable[[Filed], bool] = lambda filed: True) -> Filed | None:
        """Of the findings that explain it, the one that needs the most."""
        own = Cause.of(failure.case, failure.symptom)
        fitting = (
            ((failure.op in cause.ops, len(cause.needs), len(cause.ops)), filed)
            for filed in filter(among, self.filed)
            for cause in filed.causes
            if cause.explains(own) and _fits_blame(cause, failure)
        )
        return max(fitting, key=lambda pair: pair[0], default=(None, None))[1]

    def _deserves_a_look(self, suspect: Filed, failure: Trial, distrusts_known: bool) -> bool:
        if failure.verdict == "timeout" or self.judge.oracle is None or suspect.finding.intermittent:
            return False
        if distrusts_known and suspect.is_known:
            return True
        searching = self.requests.total() - self.requests["cases"]
        has_room = searching < SPARE_REQUESTS + SPARE_SHARE * self.requests["cases"]
        return has_room and not any(traits(failure.case) <= seen for seen in suspect.looked_into)

    def _searched(self, failure: Trial, trusts: Callable[[Filed], bool]) -> Filed | None:
        """It stops as soon as it is plain that this is a finding that it has."""
        if self.judge.oracle is None or failure.answer.after:
            return self._confirmed(failure, self._investigation(failure))
        search = self._investigation(failure)
        try:
            if earlier := search.cut():
                return self._searched(earlier, trusts)
            if twin := self.suspect(search.best, trusts):
                return twin
            needs = search.learn_needs()
            cut = Cause.of(search.best.case, search.best.symptom, needs.spare)
            twin = next(
                (one for one in self.filed for cause in one.causes if _is_twin(cause, cut, needs)), None
            )
            if twin is None:
                search.shrink()
                smallest = Cause.of(search.best.case, search.best.symptom, search.needs.spare)
                twin = self.same(smallest) or self._confirmed(failure, search)
                if twin and not twin.finding.intermittent and not twin.causes[0].explains(cut):
                    twin.causes.append(cut)
        except (KeyboardInterrupt, UsageError):  # The run ends, and keeps what it has.
            with suppress(UsageError):
                last = (
                    self.judge.again(search.best, pace="patient")
                    if failure.verdict == "timeout"
                    else search.best
                )
                if fails_alike(last, search.best) and not self.suspect(last):
                    self.add(last, private=not search.is_public)
            raise
        return twin

    def apart(self, failure: Trial, may_be: Callable[[Case], bool]) -> Filed:
        """A regression that would reduce to a known finding. It is reduced only to what it `may_be`."""
        search = self._investigation(failure, may_be=may_be)
        if self.judge.oracle and failure.verdict != "timeout":
            search.cut()
            search.learn_needs()
            search.shrink()
        last = self.judge.again(search.best, pace="patient")
        if not fails_alike(last, search.best):
            return self.add(failure, passed_before=True, private=self.has_weights)
        return self.add(last, search.needs, passed_before=True, private=not search.is_public)

    def _investigation(self, failure: Trial, tries: int = 1, **how: Any) -> Investigation:
        """Several tries make it costly, and it may never settle, so then it gets less time."""
        judge, now = self._remembering if tries == 1 else self.judge, time.monotonic()
        deadline = now + min(self.seconds, max(self.deadline - now, FEWEST_SECONDS)) / tries
        return Investigation(
            judge, failure, deadline, tries, self.requests, self.helpers, not self.has_weights, **how
        )

    def _confirmed(self, failure: Trial, search: Investigation) -> Filed | None:
        """A search asks in haste. Here a hang must outlast the whole timeout, and any failure show again."""
        if failure.answer.after:
            return self.add(failure, intermittent=True, private=self.has_weights)
        before = self.judge.target.requests
        later = list(self.judge.repeats(search.best, 1 if failure.verdict == "timeout" else self.repeats))
        self.requests["repeats"] += self.judge.target.requests - before
        alike = [trial for trial in later if fails_alike(search.best, trial)]
        if len(alike) == len(later):
            filed = self.add(alike[0] if alike else search.best, search.needs, private=not search.is_public)
            return (
                self._explained(filed, search)
                if self.judge.oracle and failure.verdict != "timeout"
                else filed
            )
        if not alike and search.best is not failure:  # The search has gone astray.
            return self._confirmed(failure, self._investigation(failure))
        return None if failure.verdict == "timeout" else self._intermittent(failure)

    def _intermittent(self, failure: Trial) -> Filed:
        """What it seemed to need was noise, so it needs nothing."""
        search = self._investigation(failure, TRIES_OF_AN_INTERMITTENT)
        if self.judge.oracle:
            search.cut()
            search.shrink()
        spare = traits(search.best.case)
        twin = self.same(Cause.of(search.best.case, search.best.symptom, spare), intermittent=True)
        return twin or self.add(
            search.best, Needs(spare=spare), intermittent=True, private=not search.is_public
        )

    def _explained(self, filed: Filed, search: Investigation) -> Filed:
        if search.best.truth.status == "valid" and len(search.best.case.ops) <= MOST_OPS_TO_EXPLAIN:
            # These graphs are no part of the run, and must not decide how it ends.
            with suppress(UsageError):
                shown = search.explain()
                shown = shown and self.judge.completed(shown)
                telling = shown and Example(Record.of(shown.case, shown.truth), shown.answer)
                filed.finding = filed.finding.but(telling=telling, cures=_names(search.needs.cures))
        return filed

    def same(self, cause: Cause, intermittent: bool = False) -> Filed | None:
        alike = (one for one in self.filed if not one.finding.passed_before and one.causes[0].is_same(cause))
        return next((one for one in alike if one.finding.intermittent or not intermittent), None)

    def add(self, trial: Trial, needs: Needs = NOTHING, **fields: Any) -> Filed:
        fields = {"spare": sorted(map(str, needs.spare)), "cures": _names(needs.cures)} | fields
        fields["reduced"] = self.judge.oracle is not None and not trial.answer.after
        return self.adopt(
            Finding.of(self.judge.completed(trial), self.judge.target, self.tensorflow, **fields)
        )

    def adopt(self, finding: Finding) -> Filed:
        if not (filed := next((one for one in self.filed if one.finding.path() == finding.path()), None)):
            self.filed.append(filed := Filed(finding, [finding.cause()]))
        return filed


def _names(cures: Iterable[Traits]) -> list[list[str]]:
    return sorted(sorted(map(str, cure)) for cure in cures)


def _is_twin(known: Cause, cut: Cause, needs: Needs) -> bool:
    """Whether a graph that is cut and not yet shrunk was seen to need no more than a finding does."""
    return known.ops == cut.ops and known.explains(cut) and needs.traits <= known.needs


def _fits_blame(known: Cause, failure: Trial) -> bool:
    """Where the target's own shapes show which op went wrong, a finding in other ops is not this one."""
    if failure.verdict not in ("wrong", "vaguer") or {*known.ops} <= {"Identity"} or failure.op in known.ops:
        return True
    nodes = failure.case.nodes
    inputs = graphdef.data_inputs(nodes[graphdef.producer(failure.tensor)])
    return any(
        name not in failure.answer.tensors and nodes[graphdef.producer(name)].op not in SOURCES
        for name in inputs
    )
