"""From many failures to few findings: one for each distinct bug."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from shapesmith.properties.findings.identity import Identity, identity, traits
from shapesmith.properties.judging.judge import Bench
from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.model import graphdef
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.graphdef import SOURCES
from shapesmith.properties.reduction.reducer import Reducer, is_trivial
from shapesmith.properties.strategies.draft import Scope
from shapesmith.properties.strategies.seeds import Generator, Ticket

SHRINK_TRIES = 80
# So many look-alikes are reduced in any case, shared among the findings. See `_deserves_a_look`.
LOOK_ALIKES = 60


@dataclass
class Triage:
    """`on_finding` is called once for each distinct failure, with its smallest trial."""

    bench: Bench
    scope: Scope
    on_finding: Callable[[Trial], None]
    hits: Counter[Identity] = field(default_factory=Counter)
    # For the reduction of one failure. Only crashes, hangs and large models come near it.
    seconds: float = 60
    # What a quick reduction ended with, and what the thorough one made of that.
    _outcomes: dict[Identity, Identity] = field(default_factory=dict)

    def file(self, failure: Trial, origin: tuple[Generator, Ticket] | None = None) -> Identity:
        """The finding that a failure belongs to."""
        unreduced = identity(failure.case, failure.verdict)
        suspects = [
            known for known in self.hits if known.might_explain(unreduced) and _fits_blame(known, failure)
        ]
        suspect = max(suspects, key=lambda known: (failure.op in known.ops, len(known.traits)), default=None)
        if suspect is None or self._deserves_a_look(suspect):
            suspect = self._reduce(failure, origin)
        self.hits[suspect] += 1
        return suspect

    def _deserves_a_look(self, suspect: Identity) -> bool:
        """A failure that has all that a finding needs may still be another bug. Ever fewer are reduced."""
        hits = self.hits[suspect]
        if suspect.verdict == "timeout":
            return False
        return hits <= LOOK_ALIKES // len(self.hits) or hits.bit_count() == 1

    def _reduce(self, failure: Trial, origin: tuple[Generator, Ticket] | None) -> Identity:
        reducer = Reducer(self.bench, self.scope, failure, time.monotonic() + self.seconds)
        try:
            reducer.reduce()
            if cause := reducer.earlier_divergence():
                return self._reduce(cause, None)
            quick = identity(reducer.best.case, failure.verdict)
            if quick in self._outcomes or quick in self.hits:
                return self._outcomes.get(quick, quick)
            if origin and not is_trivial(reducer.best.case):
                self._let_hypothesis_try(reducer, failure, *origin)
            reducer.reduce(thoroughly=True)
        except KeyboardInterrupt:
            self._report(reducer.best)
            raise
        self._outcomes[quick] = self._report(reducer.best)
        return self._outcomes[quick]

    def _let_hypothesis_try(
        self, reducer: Reducer, failure: Trial, generator: Generator, ticket: Ticket
    ) -> None:
        """It changes the choices behind a graph, so dims that are tied to each other shrink together."""
        shrunk, allowed = failure, traits(generator.generate(ticket) or failure.case)

        def still_fails(case: Case) -> bool:
            nonlocal shrunk
            if time.monotonic() > reducer.deadline or not traits(case) <= allowed:
                return False
            trial = self.bench.retrial(case, failure.truth.status)
            is_same = trial and trial.verdict == failure.verdict and {*reducer.best.case.ops} <= {*case.ops}
            shrunk = trial if trial and is_same else shrunk
            return bool(is_same)

        generator.shrink(ticket, still_fails, SHRINK_TRIES)
        if shrunk is not failure:
            reducer.offer(Reducer(self.bench, self.scope, shrunk, reducer.deadline).reduce().case)

    def _report(self, trial: Trial) -> Identity:
        found = identity(trial.case, trial.verdict)
        if found not in self.hits:
            self.hits[found] = 0
            # With every further run, so that a replay can judge whatever the target says then.
            complete = replace(trial, truth=self.bench.oracle.examine(trial.case))
            self.on_finding(complete if complete.verdict == trial.verdict else trial)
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
