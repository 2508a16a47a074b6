"""The cases of a check. Each follows from the seed and from what it is a case of, not from its place."""

import random
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from shapesmith.properties.graph import registry
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.trait_kinds import RARITY
from shapesmith.properties.strategies.builder import FLOATS
from shapesmith.properties.strategies.draft import COMPANY, Scope
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.idioms.repertoire import Excerpt, repertoire
from shapesmith.properties.strategies.motifs import MOTIFS
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.strategies.seeds import Slot, Way
from shapesmith.properties.strategies.sources import INTEGERS

# Without --examples, the declared ops share this many cases by their weights, up to a limit for each unit.
DEFAULT_CASES, MOST_PER_WEIGHT = 5600, 25
FEWEST_CASES, PLAIN_CASES = 8, 2
# Of so many cases of an op, one is invalid. So many bring another: with operands that other ops compute, in
# a graph of several ops, and with a rare dtype.
INVALID_RARITY = 4
HELPED_RARITY, WHOLE_GRAPH_RARITY, DTYPE_RARITY = 5, 9, 16
SIZES = (2, 3, 3, 3, 4, 4, 5, 6, 8, 10, 14, 22)
MOST_KINDS_OF_OP = 4
# An op that needs helpers draws again if the target lacks them.
TRIES = 8
# Idioms and motifs come in rounds. The first has each idiom as it was recorded, and the others vary them.
ROUNDS_PER_WEIGHT, ROUNDS_PER_EXAMPLE, MOST_ROUNDS = 0.08, 1 / 80, 3
MOTIFS_A_ROUND, COMPOSITE_RARITY = 8, 6
# A line has more ways to be varied than a run of three ops has.
TURNS_OF_A_LINE = 4
TAKEN_IN_TURN = sorted(feature for feature, rarity in RARITY.items() if rarity > 1)


@dataclass(frozen=True)
class Slots:
    """`scope` has the selected ops, and the declared ones as its helpers."""

    scope: Scope
    seed: int

    @cached_property
    def _everything(self) -> Scope:
        return Scope(frozenset(RECIPES), frozenset(RECIPES), self.scope.without)

    def of_a_check(self, ops: Sequence[str], examples: int | None) -> list[Slot]:
        """The plain cases come first. The rest are mixed, so that an interrupted run has seen every op."""
        per_weight = min(
            DEFAULT_CASES / sum(RECIPES[op].weight for op in self.scope.helpers), MOST_PER_WEIGHT
        )
        rounds = examples * ROUNDS_PER_EXAMPLE if examples else 1 + per_weight * ROUNDS_PER_WEIGHT
        slots = [*self._idioms(min(rounds, MOST_ROUNDS)), *self._motifs(min(rounds, MOST_ROUNDS))]
        for op in ops:
            slots += self._of_op(op, examples or max(round(RECIPES[op].weight * per_weight), FEWEST_CASES))
        possible = (slot for slot in slots if any(way.ops <= slot.selected for way in slot.ways))
        return sorted(possible, key=lambda slot: (not slot.spec.plain, zlib.crc32(slot.seed.encode())))

    def second_chance(self, op: str, number: int) -> Slot:
        return self._alone(
            f"{op} again {number}", self._everything.of(op), CaseSpec((op,), plain=number % 2 == 0)
        )

    def _slot(self, name: str, *ways: Way) -> Slot:
        return Slot(ways, f"{self.seed} {name}", self.scope.helpers, self.scope.ops.union(SOURCES))

    def _alone(self, name: str, scope: Scope, spec: CaseSpec) -> Slot:
        """The helpers that an op cannot do without need not be selected."""
        slot = self._slot(name, Way(scope, spec, frozenset(spec.chain), TRIES))
        return slot._replace(selected=slot.declared)

    def _of_op(self, op: str, count: int) -> Iterator[Slot]:
        """The defects take turns, and so do the features, so that each is tried."""
        chooser, alone, without = (
            random.Random(f"{self.seed} {op}"),
            self._everything.of(op),
            self.scope.without,
        )
        first, features = chooser.randrange(1000), chooser.sample(TAKEN_IN_TURN, len(TAKEN_IN_TURN))
        rare = [dtype for dtype in registry.kernel_dtypes(op) if dtype not in FLOATS + INTEGERS]
        chooser.shuffle(rare)
        for number in range(count):
            name, (turn, place) = f"{op} {number}", divmod(number, INVALID_RARITY)
            feature = frozenset([features[(number - turn) % len(features)]])
            spec = CaseSpec((op,), plain=number < PLAIN_CASES, features=feature)
            if place == INVALID_RARITY - 1 and "invalid" not in without:
                spec = CaseSpec((op,), defect=first + turn)
            yield self._alone(name, alone, spec)
            if RECIPES[op].needs_company and number % 2 == 0:
                yield self._alone(f"{name} company", alone, CaseSpec((op,), features=frozenset([COMPANY])))
            if (first + number) % DTYPE_RARITY == 0 and rare and "non-float32" not in without:
                yield self._alone(f"{name} dtype", alone, CaseSpec((op,), dtype=rare.pop()))
            if number % HELPED_RARITY == PLAIN_CASES and op not in SOURCES:
                helped = CaseSpec((op,), features=frozenset(["computed-operand"]))
                yield self._slot(f"{name} helped", Way(self._everything, helped, frozenset([op]), 3))
            if (first + number) % WHOLE_GRAPH_RARITY == 0 and op not in SOURCES:
                yield self._whole_graph(f"{name} whole", op)

    def _whole_graph(self, name: str, op: str) -> Slot:
        """Of any ops, or else of the declared ones that stand first in this slot's own order of all ops."""
        chooser = random.Random(f"{self.seed} {name}")
        spec = replace(whole_graph(chooser, self.scope), chain=(op,))
        places = {other: chooser.expovariate(RECIPES[other].weight) for other in sorted(RECIPES)}
        others = sorted(self.scope.helpers.difference(SOURCES, [op]), key=places.__getitem__)
        few = (op, *others[: min(spec.size, MOST_KINDS_OF_OP) - 1])
        among_few = Way(self._everything.of(*few), spec, frozenset(few), 3)
        in_a_row = among_few._replace(spec=replace(spec, chain=few), tries=1)
        return self._slot(name, Way(self._everything, spec, frozenset([op])), in_a_row, among_few)

    def _motifs(self, rounds: float) -> Iterator[Slot]:
        for place, motif in enumerate(MOTIFS):
            for number in range(int(rounds * MOTIFS_A_ROUND + place / len(MOTIFS))):
                spec = CaseSpec(size=number % 2 * 5, motif=motif)
                ways = Way(self._everything, spec), Way(self._everything, replace(spec, size=0), tries=4)
                yield self._slot(f"motif {place} {number}", *ways)

    def _idioms(self, rounds: float) -> Iterator[Slot]:
        """One for each line of the front ends, and for each run of three ops, from any trace that has it."""
        for name, traces in repertoire(self._everything.ops).choices():
            chooser = random.Random(f"{self.seed} {name}")
            turns = 1 if traces[0].places or not traces[0].idiom.is_short else TURNS_OF_A_LINE
            for number in range(int(turns * rounds + chooser.random())):
                order = chooser.sample(traces, min(len(traces), TRIES))
                size = composite_size(chooser) if number else 0
                if any(excerpt.ops <= self.scope.ops for excerpt in order):
                    ways = [
                        way
                        for excerpt in order
                        for way in self._ways(excerpt._replace(is_varied=number > 0), size)
                    ]
                    yield self._slot(f"{name} {number}", *ways)

    def _ways(self, excerpt: Excerpt, size: int) -> tuple[Way, Way]:
        """With all that the front end wrote, or else with no more ops than it takes."""
        spec = CaseSpec(realistic=True, excerpt=excerpt)
        return (
            Way(self._everything, replace(spec, size=size), excerpt.ops),
            Way(self._everything.of(*excerpt.ops), spec, excerpt.ops),
        )


def whole_graph(chooser: random.Random, scope: Scope) -> CaseSpec:
    size, defect, is_invalid = chooser.choice(SIZES), chooser.randrange(1000), chooser.randrange(8) == 0
    return CaseSpec(size=size, defect=defect if is_invalid and "invalid" not in scope.without else None)


def composite_size(chooser: random.Random) -> int:
    """Now and then, more idioms join the first."""
    return chooser.choice(SIZES[:-2]) if chooser.randrange(COMPOSITE_RARITY) == 0 else 0
