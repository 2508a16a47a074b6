"""What a campaign draws next: a case of a check, a random graph, or a mutation of a case in its corpus."""

import random
import zlib
from collections import Counter
from itertools import accumulate
from typing import NamedTuple

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.running.check import Check
from shapesmith.properties.running.corpus import Corpus
from shapesmith.properties.running.plan import Plan
from shapesmith.properties.running.worker_jobs import Seed
from shapesmith.properties.strategies.choices import Choices
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.idioms.repertoire import repertoire
from shapesmith.properties.strategies.mutations import WEIGHTED_MUTATIONS
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.strategies.seeds import CaseSeed, MutationSeed
from shapesmith.properties.strategies.slots.of_idioms import composite_size
from shapesmith.properties.strategies.slots.of_ops import TAKEN_IN_TURN, whole_graph

# The initial share of each kind of draw, before some kinds prove to gain more than others. Mutations have
# half. Only a further op takes a graph deeper into a rewrite, so `other_ending` has the largest share of it.
NEW_DRAWS = {"check": 0.2, "features": 0.1, "chain": 0.1, "defect": 0.02, "whole graph": 0.04, "idiom": 0.04}
MUTATIONS = {
    mutation: 0.35 * count / len(WEIGHTED_MUTATIONS)
    for mutation, count in Counter(WEIGHTED_MUTATIONS).items()
}
MUTATIONS["other_ending"] = 0.15
# Draws of the kind "check" move on to a check with another seed after this many seeds.
SEEDS_PER_CHECK = 5000
# All counts are halved after this many cases, since the kinds that pay off change as a campaign goes on.
HALF_LIFE = 2000


class GainRates:
    """Counts, for each kind of draw, how many of its recent cases have gained something new."""

    def __init__(self) -> None:
        self._cases, self._gains, self._counted = Counter[str](), Counter[str](), 0

    def count(self, kind: str, is_new: bool) -> None:
        self._cases[kind] += 1
        self._gains[kind] += int(is_new)
        self._counted += 1
        if self._counted % HALF_LIFE == 0:
            for counts in (self._cases, self._gains):
                counts.subtract({kind: count // 2 for kind, count in counts.items()})

    def weight(self, kind: str) -> float:
        """Return the factor by which to scale how often this `kind` of draw is chosen.

        A gain is a case that found something new. The factor is the kind's gains, divided by the gains of an
        average kind in as many cases, with 1 added to both. So it is above 1 for a kind that gains more than
        the average.
        """
        rate = self._gains.total() / (self._cases.total() or 1)
        return (self._gains[kind] + 1) / (self._cases[kind] * rate + 1)


def _family(kind: str) -> str:
    """Return "mutation" if this `kind` of draw is a mutation's name, and otherwise `kind` itself.

    New failures are rare, so those of all mutations are counted together.
    """
    return "mutation" if kind in MUTATIONS else kind


class SeedFromCheck(NamedTuple):
    """A seed that picks a random case of a check."""

    check: Check
    seed: str

    def case(self) -> Case | None:
        return self.check.any_case(self.seed)


class Proposals:
    """Draws a campaign's seeds, and favours the kinds of draw that have lately gained something new.

    `first` is the number of seeds that earlier runs of a resumed campaign have drawn.
    """

    def __init__(self, plan: Plan, corpus: Corpus, run_seed: int, first: int) -> None:
        self._plan, self._corpus, self._run_seed = plan, corpus, run_seed
        self._chooser = random.Random(f"{run_seed} {first}")
        self._coverage, self._failures = GainRates(), GainRates()
        self._undrawn_ops = list(plan.ops)
        self._ops = [op for op in plan.ops if op not in SOURCES] or list(plan.ops)
        self._weights = list(accumulate(RECIPES[op].weight for op in self._ops))
        self._features = sorted(set(TAKEN_IN_TURN) - plan.scope.without)

    def learn(self, kind: str, *, has_new_coverage: bool, is_new_failure: bool) -> None:
        """Record whether a draw of this kind has gained new coverage, or a new kind of failure.

        Failures count too because mutations start from graphs that pass, so coverage alone would lead away
        from the bugs.
        """
        self._coverage.count(kind, has_new_coverage)
        self._failures.count(_family(kind), is_new_failure)

    def draw(self, number: int) -> tuple[str, Seed]:
        """Draw the campaign's seed `number`, and return the kind of draw with the seed.

        The kind is a key of `NEW_DRAWS` or of `MUTATIONS`. The first draws give each op in its plainest form,
        and their kind is "".
        """
        scope, seed = self._plan.scope, f"{self._run_seed} {number}"
        if self._undrawn_ops:
            return "", CaseSeed(scope, CaseSpec((self._undrawn_ops.pop(0),), plain=True), seed)
        shares = NEW_DRAWS | MUTATIONS if self._corpus.entries else NEW_DRAWS
        weights = [
            share * self._coverage.weight(kind) * self._failures.weight(_family(kind))
            for kind, share in shares.items()
        ]
        (kind,) = self._chooser.choices(list(shares), weights)
        if kind in MUTATIONS:
            start = self._corpus.pick(self._chooser)
            return kind, MutationSeed(scope, start.case, start.tensors, kind, seed)
        if kind == "check":
            check_seed = zlib.crc32(f"{self._run_seed} {number // SEEDS_PER_CHECK}".encode())
            check = Check(scope, self._plan.ops, check_seed, None, has_saved_models=False)
            return kind, SeedFromCheck(check, seed)
        return kind, CaseSeed(scope, self._spec(kind), seed)

    def _spec(self, kind: str) -> CaseSpec:
        """Draw a CaseSpec for a `kind` in `NEW_DRAWS`, or for random ops if the scope rules that out."""
        chooser, scope = self._chooser, self._plan.scope
        if kind == "features":
            features = chooser.sample(self._features, min(2, len(self._features)))
            return CaseSpec(self._some_ops(1), features=frozenset(features))
        if kind == "chain":
            return CaseSpec(self._some_ops(chooser.choice([2, 3, 3])))
        if kind == "defect" and "invalid" not in scope.without:
            return CaseSpec(self._some_ops(1), defect=chooser.randrange(1000))
        if kind == "idiom" and (known := repertoire(scope.ops)):
            excerpt, variants = known.any(Choices(chooser.randrange)), (None,) * chooser.randrange(3)
            return CaseSpec(size=composite_size(chooser), realistic=True, excerpt=excerpt, variants=variants)
        return whole_graph(chooser, scope)

    def _some_ops(self, count: int) -> tuple[str, ...]:
        return tuple(self._chooser.choices(self._ops, cum_weights=self._weights, k=count))
