"""Building cases from seeds, with the same code as the properties use, but without Hypothesis."""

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
    """Everything that is needed to build the same case again."""

    scope: Scope
    spec: CaseSpec
    seed: str

    def case(self) -> Case | None:
        """Build the case, or return None if the spec cannot be met."""
        with suppress(Unfit):
            return build(random.Random(self.seed).randrange, self.scope, self.spec)
        return None


class MutationSeed(NamedTuple):
    """Everything that is needed to build the same mutant of the case `start` again.

    Up to two random mutations are applied, and then `mutation`. `tensors` are those of an execution of
    `start`.
    """

    scope: Scope
    start: Case
    tensors: dict[str, Tensor]
    mutation: str
    seed: str

    def case(self) -> Case | None:
        """Build the mutant, or return None if a mutation does not apply or adds an excluded feature."""
        chooser = random.Random(self.seed)
        with suppress(Unfit):
            variants = (*[None] * (chooser.choice(MUTATIONS_AT_ONCE) - 1), Variant(self.mutation))
            case = mutated(self.start, self.tensors, chooser.randrange, self.scope, variants)
            return None if self.scope.without & features_of(case, {}) else case
        return None


class Attempt(NamedTuple):
    """One way to fill a slot: up to `tries` draws from `spec`, for a case that contains each of `ops`."""

    scope: Scope
    spec: CaseSpec
    ops: frozenset[str] = frozenset()
    tries: int = 1


class Slot(NamedTuple):
    """One entry in the list of a check's cases, which draws its case on demand.

    Its case is the first that its `attempts` produce and that has only `declared` ops. The draws do not
    depend on the declared ops, so declaring another op can only add cases that contain that op. If the case
    has ops that are not `selected`, it is left out, and no other case replaces it.

    A check takes slots with a lower `priority` first. See `slots.of_a_check`.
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
        """Draw the slot's case, or return None if the slot stays empty."""
        with suppress(NoSuchVariant):
            for attempt, case in self._candidates():
                if attempt.ops.difference(SOURCES) <= set(case.ops) <= self.declared:
                    return case if self.selected.issuperset(case.ops) else None
        return None

    def chance(self) -> float:
        """Estimate the probability that `case` returns a case, to forecast the length of a check.

        The factors are measured, not derived.
        """
        if self.spec.adjacent:
            return 0.85
        if not (self.spec.excerpt or self.spec.variants or self.spec.size > 1):
            return 1
        selected_share = len(self.selected) / len(self.declared)
        # An attempt that demands no ops is of an idiom that may have to lose some ops through a mutation.
        return 0.1 + 0.75 * selected_share if self.attempts[0].ops else 0.5 * selected_share

    def _candidates(self) -> Iterator[tuple[Attempt, Case]]:
        """Yield the cases that the attempts produce. An attempt that needs undeclared ops is skipped."""
        for number, attempt in enumerate(self.attempts):
            if not attempt.ops <= self.declared:
                continue
            for tried in range(attempt.tries):
                if case := CaseSeed(attempt.scope, attempt.spec, f"{self.seed} {number} {tried}").case():
                    yield attempt, case
