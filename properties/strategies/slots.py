"""The cases of a check. Each follows from the seed and from what it is a case of, not from its place."""

import random
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from shapesmith.properties.graph import registry
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.trait_kinds import RARITY
from shapesmith.properties.strategies import rows
from shapesmith.properties.strategies.builder import FLOATS
from shapesmith.properties.strategies.draft import COMPANY, Scope
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.idioms.repertoire import PATTERNS, Excerpt, repertoire
from shapesmith.properties.strategies.near_misses import LOSING_OPS, STEPS, Turn
from shapesmith.properties.strategies.near_misses.wiring import UNDOING
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.strategies.seeds import Slot, Way
from shapesmith.properties.strategies.sources import INTEGERS

# Without --examples, the declared ops share this many cases by their weights, up to a limit for each unit.
DEFAULT_CASES, MOST_PER_WEIGHT = 4800, 25
FEWEST_CASES, PLAIN_CASES = 8, 2
# Of so many cases of an op, one is invalid. So many bring another: with operands that other ops compute, in
# a graph of several ops, with a rare dtype, and as a near miss.
INVALID_RARITY = 4
HELPED_RARITY, WHOLE_GRAPH_RARITY, DTYPE_RARITY, NEAR_MISS_RARITY = 5, 9, 16, 12
# With --examples, so many bring one row of the op's pairs.
EXAMPLES_A_ROW = 4
SIZES = (2, 3, 3, 3, 4, 4, 5, 6, 8, 10, 14, 22)
MOST_KINDS_OF_OP = 4
# An op that needs helpers draws again if the target lacks them.
TRIES = 8
# Idioms come in rounds. The first has each as it was recorded, and the others have near misses.
ROUNDS_PER_WEIGHT, ROUNDS_PER_EXAMPLE, MOST_ROUNDS = 0.08, 1 / 80, 3
COMPOSITE_RARITY = 6
# A line has more ways to be varied than a run of three ops has.
TURNS_OF_A_LINE = 4
# A round has so many variants of each step for a pattern that importers rewrite. What stands next to a layer
# is folded into its weights, so a layer has all that arithmetic can do.
TURNS_OF_A_STEP, TURNS_OF_A_LAYER, MOST_OPS_OF_A_LAYER = 2.5, 120, 2
MOST_OPS_TO_MERGE = 60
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
        """The most different come first: each op, each line and each step once, and then each once more."""
        per_weight = min(
            DEFAULT_CASES / sum(RECIPES[op].weight for op in self.scope.helpers), MOST_PER_WEIGHT
        )
        rounds = examples * ROUNDS_PER_EXAMPLE if examples else 1 + per_weight * ROUNDS_PER_WEIGHT
        kinds = list(self._of_idioms(min(rounds, MOST_ROUNDS)))
        for op in ops:
            count = examples or max(round(RECIPES[op].weight * per_weight), FEWEST_CASES)
            kinds += [self._of_op(op, count), self.of_pairs(op, examples and examples // EXAMPLES_A_ROW)]
        slots = [
            slot._replace(urgency=slot.urgency + place) for kind in kinds for place, slot in enumerate(kind)
        ]
        possible = (slot for slot in slots if any(way.ops <= slot.selected for way in slot.ways))
        return sorted(possible, key=lambda s: (not s.spec.plain, s.urgency, zlib.crc32(s.seed.encode())))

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
            if (first + number) % NEAR_MISS_RARITY == 0 and op not in SOURCES:
                yield self._near_miss(f"{name} near", op, None)
            if op in UNDOING and number % INVALID_RARITY == 0:
                yield self._near_miss(
                    f"{name} undone", op, Turn("nearly_undone", order=f"{self.seed} {name}")
                )

    def _near_miss(self, name: str, op: str, turn: Turn | None) -> Slot:
        spec = CaseSpec((op,), turns=(turn,) if turn else (None, None))
        return self._slot(name, Way(self._everything, spec, frozenset([op]), 3))

    def of_pairs(self, op: str, count: int | None = None) -> Iterator[Slot]:
        for row in rows.rows().get(op, [])[:count]:
            slot = rows.slot(op, row.draw, self.scope.without)
            yield slot._replace(declared=self.scope.helpers, selected=self.scope.helpers)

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

    def _of_idioms(self, rounds: float) -> Iterator[Iterator[Slot]]:
        """For each line of the front ends, and for each run of three ops, from any trace that has it."""
        for name, traces in repertoire(self._everything.ops).choices():
            idiom, can_be_made = traces[0].idiom, any(excerpt.ops <= self.scope.ops for excerpt in traces)
            if can_be_made:
                yield self._of_traces(name, traces, rounds)
            if name.startswith(PATTERNS):
                steps = STEPS if can_be_made else LOSING_OPS
                yield from (self._of_a_step(name, traces, step, rounds) for step in steps)
            elif can_be_made and "LoopCond" in idiom.ops and len(idiom.ops) <= MOST_OPS_TO_MERGE:
                yield self._of_a_step(name, traces, "merged_duplicates", min(rounds, 1))

    def _of_traces(self, name: str, traces: list[Excerpt], rounds: float) -> Iterator[Slot]:
        chooser, is_a_run = random.Random(f"{self.seed} {name}"), bool(traces[0].places)
        turns = TURNS_OF_A_LINE if traces[0].idiom.is_short and not is_a_run else 1
        count, urgency = int(turns * rounds + chooser.random()), chooser.random() * FEWEST_CASES * is_a_run
        for number in range(count):
            order = chooser.sample(traces, min(len(traces), TRIES))
            spec = CaseSpec(size=composite_size(chooser), turns=(None,) * chooser.choice([1, 1, 2]))
            yield self._of_excerpts(f"{name} {number}", order, spec if number else CaseSpec())._replace(
                urgency=urgency
            )

    def _of_a_step(self, name: str, traces: list[Excerpt], step: str, rounds: float) -> Iterator[Slot]:
        """Its variants in turn, so that none comes twice."""
        chooser, ops = random.Random(order := f"{self.seed} {name} {step}"), traces[0].idiom.needed_ops
        is_a_layer = len(ops) <= MOST_OPS_OF_A_LAYER and any("Conv" in op or "MatMul" in op for op in ops)
        turns = TURNS_OF_A_LAYER if is_a_layer and step == "arithmetic" else TURNS_OF_A_STEP
        count = int((1 if step == "merged_duplicates" else turns) * rounds + chooser.random())
        traces, urgency = chooser.sample(traces, len(traces)), chooser.random() * FEWEST_CASES
        for number in range(min(count, TURNS_OF_A_LAYER)):
            spec = CaseSpec(turns=(Turn(step, number, order),))
            yield self._of_excerpts(f"{name} {step} {number}", traces, spec)._replace(urgency=urgency)

    def _of_excerpts(self, name: str, excerpts: list[Excerpt], spec: CaseSpec) -> Slot:
        """With all that the front end wrote, or else with no more ops than it takes."""
        ways, keeps_ops = [], not any(turn and turn.step in LOSING_OPS for turn in spec.turns)
        for excerpt in excerpts:
            own = replace(spec, realistic=True, excerpt=excerpt._replace(is_folded=bool(spec.turns)))
            ways.append(Way(self._everything, own, excerpt.ops if keeps_ops else frozenset()))
            if not any(spec.turns):
                ways.append(Way(self._everything.of(*excerpt.ops), replace(own, size=0), excerpt.ops))
        return self._slot(name, *ways)


def whole_graph(chooser: random.Random, scope: Scope) -> CaseSpec:
    size, defect, is_invalid = chooser.choice(SIZES), chooser.randrange(1000), chooser.randrange(8) == 0
    return CaseSpec(size=size, defect=defect if is_invalid and "invalid" not in scope.without else None)


def composite_size(chooser: random.Random) -> int:
    """Now and then, more idioms join the first."""
    return chooser.choice(SIZES[:-2]) if chooser.randrange(COMPOSITE_RARITY) == 0 else 0
