"""Cases from seeds. They are built as those of the properties are, but without Hypothesis."""

import random
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.features import features_of
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.strategies.choices import Unfit
from shapesmith.properties.strategies.draft import Scope
from shapesmith.properties.strategies.graphs import CaseSpec, build
from shapesmith.properties.strategies.mutations import NoSuchVariant, Variant, mutated

MUTATIONS_AT_ONCE = (1, 1, 1, 2, 2, 3)


class CaseSeed(NamedTuple):
    """All that it takes to make a case again."""

    scope: Scope
    spec: CaseSpec
    seed: str

    def case(self) -> Case | None:
        """None if the spec cannot be met."""
        with suppress(Unfit):
            return build(random.Random(self.seed).randrange, self.scope, self.spec)
        return None


class MutationSeed(NamedTuple):
    """For a case a few steps from the `start`, whose `tensors` are those of a run. `mutation` is the last."""

    scope: Scope
    start: Case
    tensors: dict[str, Tensor]
    mutation: str
    seed: str

    def case(self) -> Case | None:
        chooser = random.Random(self.seed)
        with suppress(Unfit):
            variants = (*[None] * (chooser.choice(MUTATIONS_AT_ONCE) - 1), Variant(self.mutation))
            case = mutated(self.start, self.tensors, chooser.randrange, self.scope, variants)
            return None if self.scope.without & features_of(case, {}) else case
        return None


class Attempt(NamedTuple):
    """So many `tries` at a case that holds each of `ops`."""

    scope: Scope
    spec: CaseSpec
    ops: frozenset[str] = frozenset()
    tries: int = 1


class Slot(NamedTuple):
    """A place in a check. Its case is the first that its `attempts` lead to and that has only `declared` ops.

    What is drawn does not depend on the declared ops, so another op can only bring in cases that hold it.
    A case with other ops than the `selected` ones is left out, and nothing takes its place.
    The `priority` counts the slots of its kind that should come before it.
    """

    attempts: tuple[Attempt, ...]
    seed: str
    declared: frozenset[str]
    selected: frozenset[str]
    priority: float = 0

    @property
    def spec(self) -> CaseSpec:
        return self.attempts[0].spec

    def case(self) -> Case | None:
        with suppress(NoSuchVariant):
            for attempt, case in self._candidates():
                if attempt.ops.difference(SOURCES) <= set(case.ops) <= self.declared:
                    return case if self.selected.issuperset(case.ops) else None
        return None

    def chance(self) -> float:
        """About how likely it is to give a case, for a forecast. The factors are measured, not derived."""
        if self.spec.adjacent:
            return 0.85
        if not (self.spec.excerpt or self.spec.variants or self.spec.size > 1):
            return 1
        selected_share = len(self.selected) / len(self.declared)
        # An idiom that is drawn without the ops that it needs has to lose them by a mutation.
        return 0.1 + 0.75 * selected_share if self.attempts[0].ops else 0.5 * selected_share

    def _candidates(self) -> Iterator[tuple[Attempt, Case]]:
        for number, attempt in enumerate(self.attempts):
            for tried in range(attempt.tries if attempt.ops <= self.declared else 0):
                if case := CaseSeed(attempt.scope, attempt.spec, f"{self.seed} {number} {tried}").case():
                    yield attempt, case
