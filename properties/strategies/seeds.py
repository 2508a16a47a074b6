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
from shapesmith.properties.strategies.near_misses import Exhausted, Turn, near_miss

STEPS_AT_ONCE = (1, 1, 1, 2, 2, 3)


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


class NearMissSeed(NamedTuple):
    """For a case a few steps from the `start`, whose `tensors` are those of a run. `step` is the last."""

    scope: Scope
    start: Case
    tensors: dict[str, Tensor]
    step: str
    seed: str

    def case(self) -> Case | None:
        chooser = random.Random(self.seed)
        with suppress(Unfit):
            turns = (*[None] * (chooser.choice(STEPS_AT_ONCE) - 1), Turn(self.step))
            case = near_miss(self.start, self.tensors, chooser.randrange, self.scope, turns)
            return None if self.scope.without & features_of(case, {}) else case
        return None


class Way(NamedTuple):
    """So many `tries` at a case that holds each of `ops`."""

    scope: Scope
    spec: CaseSpec
    ops: frozenset[str] = frozenset()
    tries: int = 1


class Slot(NamedTuple):
    """A place in a check. Its case is the first that its `ways` lead to and that has only `declared` ops.

    What is drawn does not depend on the declared ops, so another op can only bring in cases that hold it.
    A case with other ops than the `selected` ones is left out, and nothing takes its place.
    The `urgency` counts the slots of its kind that should come before it.
    """

    ways: tuple[Way, ...]
    seed: str
    declared: frozenset[str]
    selected: frozenset[str]
    urgency: float = 0

    @property
    def spec(self) -> CaseSpec:
        return self.ways[0].spec

    def case(self) -> Case | None:
        with suppress(Exhausted):
            for way, case in self._drawn():
                if way.ops.difference(SOURCES) <= set(case.ops) <= self.declared:
                    return case if self.selected.issuperset(case.ops) else None
        return None

    def chance(self) -> float:
        """About how likely it is to give a case, for a forecast. The factors are measured, not derived."""
        if self.spec.adjacent:
            return 0.85
        if not (self.spec.excerpt or self.spec.turns or self.spec.size > 1):
            return 1
        selected_share = len(self.selected) / len(self.declared)
        # An idiom that is drawn without the ops that it needs has to lose them by a mutation.
        return 0.1 + 0.75 * selected_share if self.ways[0].ops else 0.5 * selected_share

    def _drawn(self) -> Iterator[tuple[Way, Case]]:
        for number, way in enumerate(self.ways):
            for turn in range(way.tries if way.ops <= self.declared else 0):
                if case := CaseSeed(way.scope, way.spec, f"{self.seed} {number} {turn}").case():
                    yield way, case
