"""Choosing what to build next."""

import os
import random
from itertools import accumulate

from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.running.coverage import Coverage, chain, combination
from shapesmith.properties.running.plan import Plan
from shapesmith.properties.strategies.choices import Choices
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.idioms.repertoire import repertoire
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.strategies.slots.of_idioms import composite_size
from shapesmith.properties.strategies.slots.of_ops import TAKEN_IN_TURN, whole_graph

LOOKS = 12


class Steering:
    """Of a few random specs, it takes the first that was neither seen nor asked for before.

    Some specs cannot be met, so asking is remembered apart from seeing.
    """

    def __init__(self, plan: Plan, seen: Coverage, chooser: random.Random) -> None:
        self._plan, self._seen, self._chooser = plan, seen, chooser
        self._ops = [op for op in plan.ops if op not in SOURCES] or list(plan.ops)
        self._weights = list(accumulate(RECIPES[op].weight for op in self._ops))
        self._features = sorted(set(TAKEN_IN_TURN) - plan.scope.without)

    def next_spec(self) -> CaseSpec:
        propose = self._chooser.choice(
            [self._combination, self._chain] * 3 + [self._defect, self._whole_graph, self._idiom, self._idiom]
        )
        for _ in range(LOOKS):
            item, spec = propose()
            if (
                os.environ.get("NOSTEER")
                or not item
                or (item not in self._seen and self._seen.add(f"asked {item}"))
            ):
                break
        return spec

    def _some_ops(self, count: int) -> tuple[str, ...]:
        return tuple(self._chooser.choices(self._ops, cum_weights=self._weights, k=count))

    def _combination(self) -> tuple[str, CaseSpec]:
        (op,) = self._some_ops(1)
        features = self._chooser.sample(self._features, min(2, len(self._features)))
        return combination(op, *features), CaseSpec((op,), features=frozenset(features))

    def _chain(self) -> tuple[str, CaseSpec]:
        ops = self._some_ops(self._chooser.choice([2, 3, 3]))
        return chain(*ops), CaseSpec(ops)

    def _defect(self) -> tuple[str, CaseSpec]:
        defect = None if "invalid" in self._plan.scope.without else self._chooser.randrange(1000)
        return "", CaseSpec(self._some_ops(1), defect=defect)

    def _whole_graph(self) -> tuple[str, CaseSpec]:
        return "", whole_graph(self._chooser, self._plan.scope)

    def _idiom(self) -> tuple[str, CaseSpec]:
        if not (known := repertoire(self._plan.scope.ops)):
            return self._whole_graph()
        size = composite_size(self._chooser)
        excerpt = known.any(Choices(self._chooser.randrange))
        return "", CaseSpec(
            size=size, realistic=True, excerpt=excerpt, turns=(None,) * self._chooser.randrange(3)
        )
