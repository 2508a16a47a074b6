"""What a run will generate, given what the target declares and what the user asks for."""

import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import cycle

from shapesmith.properties.judging.tally import Tally
from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.model import features, registry
from shapesmith.properties.model.errors import UsageError
from shapesmith.properties.model.ops import SOURCES
from shapesmith.properties.strategies.builder import FLOATS
from shapesmith.properties.strategies.choices import Choices
from shapesmith.properties.strategies.draft import COMPANY, Scope
from shapesmith.properties.strategies.graphs import RARITY, CaseSpec, smallest_size
from shapesmith.properties.strategies.idioms.repertoire import repertoire
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.strategies.seeds import CaseSeed
from shapesmith.properties.strategies.sources import INTEGERS
from shapesmith.properties.targets.protocol import Handshake

# Without --examples, the ops share this many cases by their weights, up to a limit for each unit of weight.
DEFAULT_CASES = 6500
MOST_PER_WEIGHT = 25
FEWEST_CASES = 8
PLAIN_CASES = 2
INVALID_RARITY = 4
# For so many cases of one op there is one graph of several, of one of these sizes.
WHOLE_GRAPH_RARITY = 9
SIZES = (2, 3, 3, 3, 4, 4, 5, 6, 8, 10, 14, 22)
# By default, so many cases of one op have one of idioms. One in so many of those joins several.
IDIOM_RARITY = 3
COMPOSITE_RARITY = 6
# For so many cases of an op there is one with another dtype that its kernels take.
DTYPE_RARITY = 16
MOST_IDIOM_CASES = 2200


@dataclass(frozen=True)
class Plan:
    """`ops` are generated, the `required` must earn evidence, and `untested` says why the others cannot.

    The `expected` have evidence in the baseline, and must earn it again.
    """

    scope: Scope
    ops: tuple[str, ...]
    required: frozenset[str]
    untested: dict[str, str]
    expected: frozenset[str] = frozenset()

    def includes(self, trial: Trial) -> bool:
        """Whether a stored case is one that this plan might have generated."""
        ops = set(trial.case.ops or [trial.op])
        return (
            ops <= self.scope.helpers
            and bool(ops & self.scope.ops)
            and not self.scope.without & trial.features
        )

    def undeclared(self) -> list[str]:
        return sorted(RECIPES.keys() - self.scope.helpers)

    def seeds(self, seed: int, examples: int | None) -> list[CaseSeed]:
        """The plain cases come first. The rest are mixed, so that an interrupted run has seen every op."""
        chooser = random.Random(seed)
        per_weight = min(DEFAULT_CASES / sum(RECIPES[op].weight for op in self.ops), MOST_PER_WEIGHT)
        counts = {
            op: examples or max(round(RECIPES[op].weight * per_weight), FEWEST_CASES) for op in self.ops
        }
        specs = [spec for op, count in counts.items() for spec in self._single_ops(op, count, chooser)]
        specs += [self.whole_graph(chooser) for _ in range(sum(counts.values()) // WHOLE_GRAPH_RARITY)]
        specs += self._idioms(sum(counts.values()), examples is None, chooser)
        specs += self._rare_dtypes(counts, chooser)
        chooser.shuffle(specs)
        specs.sort(key=lambda spec: not spec.plain)
        return [CaseSeed(self.scope, spec, f"{seed} {number}") for number, spec in enumerate(specs)]

    def _single_ops(self, op: str, count: int, chooser: random.Random) -> Iterator[CaseSpec]:
        """The defects take turns, and so do the features, so that each is tried."""
        first_defect, corners = chooser.randrange(1000), cycle(chooser.sample(sorted(RARITY), len(RARITY)))
        for number in range(count):
            turn, place = divmod(number, INVALID_RARITY)
            if place == INVALID_RARITY - 1 and "invalid" not in self.scope.without:
                yield CaseSpec((op,), defect=first_defect + turn)
            else:
                yield CaseSpec((op,), plain=number < PLAIN_CASES, features=frozenset([next(corners)]))
            if RECIPES[op].needs_company and number % 2 == 0:
                yield CaseSpec((op,), features=frozenset([COMPANY]))

    def _rare_dtypes(self, counts: dict[str, int], chooser: random.Random) -> Iterator[CaseSpec]:
        for op, count in counts.items() if "non-float32" not in self.scope.without else ():
            dtypes = registry.kernel_dtypes(op)
            rare = [dtype for dtype in dtypes if dtype not in FLOATS + INTEGERS]
            share = min(len(rare), int(count / DTYPE_RARITY + chooser.random()))
            yield from (CaseSpec((op,), dtype=dtype) for dtype in chooser.sample(rare, share))

    def _idioms(self, single_ops: int, is_default: bool, chooser: random.Random) -> list[CaseSpec]:
        """Every line and every run of three ops once, and then any. --examples gives a sample of those."""
        known = repertoire(self.scope.ops)
        once = [CaseSpec(realistic=True, excerpt=excerpt) for excerpt in known.everything_once(chooser)]
        count = single_ops // WHOLE_GRAPH_RARITY
        if is_default:
            count = min(max(single_ops // IDIOM_RARITY, 2 * len(once)), MOST_IDIOM_CASES, 3 * len(known))
        more = [self.realistic_graph(chooser) for _ in range(count - len(once) if known else 0)]
        return chooser.sample(once, min(count, len(once))) + more

    def realistic_graph(self, chooser: random.Random) -> CaseSpec:
        if not (known := repertoire(self.scope.ops)):
            return self.whole_graph(chooser)
        size = chooser.choice(SIZES[:-2]) if chooser.randrange(COMPOSITE_RARITY) == 0 else 0
        return CaseSpec(size=size, realistic=True, excerpt=known.any(Choices(chooser.randrange)))

    def whole_graph(self, chooser: random.Random) -> CaseSpec:
        is_invalid = chooser.randrange(8) == 0 and "invalid" not in self.scope.without
        return CaseSpec(size=chooser.choice(SIZES), defect=chooser.randrange(1000) if is_invalid else None)

    def lack_of_any_evidence(self, tally: Tally) -> str | None:
        """Repeating what a Placeholder declares shows nothing, unless that is all that was asked."""
        evidence = tally.evidence()
        only_sources_asked = self.required and self.required.issubset(SOURCES)
        if evidence if only_sources_asked else evidence.difference(SOURCES):
            return None
        seen = ", ".join(f"{count} {verdict}" for verdict, count in tally.verdicts.items()) or "no cases"
        return f"No evidence at all: the target never rightly stated the rank of an op's output ({seen})."

    def missing_evidence(self, tally: Tally) -> Iterator[str]:
        if problem := self.lack_of_any_evidence(tally):
            yield problem
            return
        if missing := sorted(self.required - tally.evidence()):
            yield f"No evidence for {', '.join(missing)}: no rank of its output was rightly stated."
        if lost := sorted(self.expected - self.required - tally.evidence()):
            yield f"Lost evidence for {', '.join(lost)}: the baseline records some, and this run found none."


def plan(handshake: Handshake, selected: Iterable[str] = (), without: Iterable[str] = ()) -> Plan:
    """Raises UsageError if a selected op cannot be tested."""
    named, declared = set(selected), {*(RECIPES if handshake.ops is None else handshake.ops), *SOURCES}
    for op in sorted(named - declared):
        if op in RECIPES:
            raise UsageError(f"Cannot test {op}: {handshake.name} does not declare it.")
        hint = f" Did you mean {' or '.join(near)}?" if (near := similar_ops(op)) else ""
        raise UsageError(f"Cannot test {op}: there is no strategy for it.{hint}")
    wanted = named or declared
    known = frozenset(RECIPES)
    scope = Scope(known & wanted, known & declared, features.parse([*without, *handshake.without]))
    untested = {op: reason for op in sorted(wanted) if (reason := _obstacle(op, scope))}
    for op in sorted(named & set(untested)):
        raise UsageError(f"Cannot test {op}: {untested[op]}.")
    ops = tuple(op for op in sorted(scope.ops) if smallest_size(op, scope) is not None)
    if not ops:
        raise UsageError("Nothing is left to generate.")
    required = named or set(handshake.ops or ()).difference(handshake.partial_ops)
    return Plan(scope, ops, frozenset(required).difference(untested), untested)


def similar_ops(name: str) -> list[str]:
    """Whatever its case and underscores, and also where a version or a suffix is left off."""
    plain = name.rpartition(".")[2].replace("_", "").lower()
    ops = {op.lower(): op for op in sorted(RECIPES, key=lambda op: (len(op), op))}
    if plain in ops:
        return [ops[plain]]
    longer = [op for op in ops if len(plain) > 3 and plain in op]
    longer.sort(key=lambda op: not op.startswith(plain))
    return [ops[op] for op in longer[:3] or get_close_matches(plain, ops, 1, cutoff=0.7)]


def _obstacle(op: str, scope: Scope) -> str | None:
    if op not in RECIPES:
        return "there is no strategy for it"
    if not RECIPES[op].observable:
        return "it has no output with a defined shape"
    if smallest_size(op, scope) is not None:
        return None
    if smallest_size(op, Scope(scope.ops, scope.helpers)) is None:
        return "it needs helper ops that the target does not declare"
    return "it needs a feature that is left out"
