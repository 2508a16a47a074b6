"""From many failures to few findings: one for each distinct bug."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from shapesmith.properties.findings.identity import Identity, identity
from shapesmith.properties.judging.judge import Judge
from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.model import graphdef
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.errors import UsageError
from shapesmith.properties.model.ops import SOURCES
from shapesmith.properties.model.traits import traits
from shapesmith.properties.reduction.needs import fails_alike
from shapesmith.properties.reduction.reducer import CAUSES, Reducer, is_trivial
from shapesmith.properties.strategies.draft import Scope

SHRINK_TRIES = 80
# So many look-alikes are reduced in any case, shared among the findings. See `_deserves_a_look`.
LOOK_ALIKES = 60


@dataclass
class Triage:
    """`on_finding` is called once for each distinct failure, with its smallest trial.

    A failure that has all that a finding needs is a look-alike, and most likely the same bug. Most are only
    counted, unless the finding `is_guarded`: then it could hide a new bug, and each is looked into.
    """

    judge: Judge
    scope: Scope
    on_finding: Callable[[Trial], object]
    is_guarded: Callable[[Identity], bool]
    hits: Counter[Identity] = field(default_factory=Counter)
    # Known failures of format 1, by coarse identity. They cover all that a careless reduction leads to.
    coarsely_known: dict[Identity, Identity] = field(default_factory=dict)
    # For the reduction of one failure. Only crashes, hangs and large models come near it.
    seconds: float = 60
    # What reductions came to: by what their failures needed, and by where a quick reduction ended.
    _outcomes: dict[Identity, Identity] = field(default_factory=dict)
    _quick_outcomes: dict[Identity, Identity] = field(default_factory=dict)

    def file(self, failure: Trial) -> Identity | None:
        """The finding that a failure belongs to. None if a hang turns out to be a slow answer."""
        unreduced = identity(failure)
        suspects = [
            known
            for known in self.hits
            if known.might_explain(unreduced) and _fits_blame(known, failure)
            if known.verdict == "timeout" or not self.is_guarded(known)
        ]
        found = max(suspects, key=lambda known: (failure.op in known.ops, len(known.traits)), default=None)
        if found is None or self._deserves_a_look(found):
            found = self._coarsely_known(failure) or self._reduce(failure)
        if found:
            self.hits[found] += 1
        return found

    def _deserves_a_look(self, suspect: Identity) -> bool:
        """Ever fewer are reduced. A hang takes too long, and without TensorFlow nothing can be."""
        hits = self.hits[suspect]
        if suspect.verdict == "timeout" or self.judge.oracle is None:
            return False
        return hits <= LOOK_ALIKES // len(self.hits) or hits.bit_count() == 1

    def _coarsely_known(self, failure: Trial) -> Identity | None:
        if not any(
            known.verdict in (failure.verdict, *CAUSES.get(failure.verdict, ()))
            for known in self.coarsely_known
        ):
            return None
        reducer = Reducer(self.judge, self.scope, failure, time.monotonic() + self.seconds, careless=True)
        if self.judge.oracle and identity(reducer.reduce()).coarse() not in self.coarsely_known:
            if cause := reducer.earlier_divergence():
                return self._coarsely_known(cause)
            self._finish(reducer, failure)
        return self.coarsely_known.get(identity(reducer.best).coarse())

    def _reduce(self, failure: Trial) -> Identity | None:
        """It stops as soon as it stands where an earlier reduction stood."""
        if self.judge.oracle is None:
            return self._confirmed(failure, failure)
        reducer = Reducer(self.judge, self.scope, failure, time.monotonic() + self.seconds)
        try:
            cut = identity(reducer.cut())
            if cause := reducer.earlier_divergence():
                return self._reduce(cause)
            essence = cut._replace(traits=cut.traits - reducer.needs.spare)
            if (outcome := self._outcomes.get(essence)) and outcome.might_explain(cut):
                return outcome
            quick = identity(reducer.reduce())
            outcome = quick if quick in self.hits else self._quick_outcomes.get(quick)
            outcome = outcome or self._confirmed(self._finish(reducer, failure), failure)
        except (KeyboardInterrupt, UsageError):  # The run ends, and keeps what it has.
            if not any(known.might_explain(identity(reducer.best)) for known in self.hits):
                self._report(reducer.best)
            raise
        if outcome:
            self._outcomes[essence] = self._quick_outcomes[quick] = outcome
        return outcome

    def _finish(self, reducer: Reducer, failure: Trial) -> Trial:
        if failure.seed and not is_trivial(reducer.best.case):
            self._let_hypothesis_try(reducer, failure)
        return reducer.reduce(thoroughly=True)

    def _let_hypothesis_try(self, reducer: Reducer, failure: Trial) -> None:
        """It changes the choices behind a graph, so dims that are tied to each other shrink together."""
        assert failure.seed
        shrunk, allowed = failure, traits(failure.case)

        def still_fails(case: Case) -> bool:
            nonlocal shrunk
            if time.monotonic() > reducer.deadline or not traits(case) <= allowed:
                return False
            trial = reducer.judge.retrial(case, failure.truth.status)
            is_same = trial and fails_alike(trial, failure) and {*reducer.best.case.ops} <= {*case.ops}
            shrunk = trial if trial and is_same else shrunk
            return bool(is_same)

        failure.seed.shrink(still_fails, SHRINK_TRIES)
        if shrunk is not failure:
            other = Reducer(self.judge, self.scope, shrunk, reducer.deadline, reducer.careless, reducer.needs)
            reducer.offer(other.reduce().case)

    def _confirmed(self, smallest: Trial, failure: Trial) -> Identity | None:
        """A hang has to outlast the whole timeout once more, since the reducer waits only briefly."""
        for trial in [smallest] if smallest is failure else [smallest, failure]:
            if trial.verdict == "timeout" and identity(trial) not in self.hits:
                trial = self.judge.again(trial, patiently=True)
            if trial.verdict == failure.verdict:
                return self._report(self.judge.completed(trial))
        return None

    def _report(self, trial: Trial) -> Identity:
        if (found := identity(trial)) not in self.hits:
            self.hits[found] = 0
            self.on_finding(trial)
        return found


def _fits_blame(known: Identity, failure: Trial) -> bool:
    """Where the target's own shapes show which op went wrong, a finding in other ops is not this one."""
    if failure.verdict not in ("wrong", "vaguer") or {*known.ops} <= {"Identity"} or failure.op in known.ops:
        return True
    nodes = failure.case.nodes
    inputs = graphdef.data_inputs(nodes[graphdef.producer(failure.tensor)])
    return any(
        name not in failure.answer.tensors and nodes[graphdef.producer(name)].op not in SOURCES
        for name in inputs
    )
