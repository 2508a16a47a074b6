"""The slots whose cases are idioms, either as they were recorded or mutated."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from shapesmith.properties.strategies.builder import REAL_SIZES_AT_ONCE
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.idioms.repertoire import PATTERNS, Excerpt, repertoire
from shapesmith.properties.strategies.mutations import (
    LAST_MUTATIONS,
    MUTATIONS,
    OP_REMOVING_MUTATIONS,
    Variant,
)
from shapesmith.properties.strategies.mutations.constants import BROADCASTS
from shapesmith.properties.strategies.seeds import Attempt, Slot
from shapesmith.properties.strategies.slots.of_ops import SIZES
from shapesmith.properties.strategies.slots.sampling import EXAMPLES_PER_ROUND, SPREAD, Sampling

# Each idiom is drawn once as it was recorded, and the number of rounds says how many mutants follow. A target
# whose ops can build few of the patterns gets more rounds, and so nearly every variant of those few.
FEWEST_ROUNDS, MOST_ROUNDS = 1.1, 5
COMPOSITE_RARITY = 6
MOST_TRACES = 8
# The cases in one round of a line. A whole line can be varied in more ways than a chain of three ops.
VARIANTS_OF_A_LINE, VARIANTS_OF_A_SMALL_LOOP, MOST_OPS_OF_A_SMALL_LOOP = 3, 4, 25
# For a pattern that importers rewrite, a round has this many variants of each mutation. Importers fold the
# ops next to a layer into its weights, so a layer gets every variant of `arithmetic`.
VARIANTS_OF_A_MUTATION, VARIANTS_OF_A_LAYER, MOST_OPS_OF_A_LAYER, MOST_OPS_AFTER_A_LAYER = 1.3, 120, 2, 2
VARIANTS_BEFORE_A_LAYER = {"arithmetic_first": 2 * len(BROADCASTS), "restoring_constant": 8}
VARIANTS_OF_OTHER_MUTATIONS = {
    "other_axes": 6,
    "constants_on_an_axis": 4,
    **dict.fromkeys(["rejoined", "computed_scalar"], 0),
    **dict.fromkeys(["restoring_constant", "hidden_size"], 0.4),
    "swapped": 4,
    **dict.fromkeys(
        ["on_strings", "on_complex_numbers", "limit_of_its_type", "arithmetic_first", "other_ending"], 0
    ),
    **dict.fromkeys(["merged_duplicates", "foldable_data", "control_edge", "other_data", "wider_index"], 0.4),
    **dict.fromkeys(["other_sizes", "other_rank", "nested", "twin", "identity_between", "other_dtype"], 1),
}
# A rewrite most often forgets a condition that one of these mutations breaks, and often only while another
# condition changes too. So a round has every two of them together, and each together with a random mutation.
PAIRED_MUTATIONS = ("swapped", "fed_constant", "second_use", "unit_dim")
MOST_OPS_TO_MERGE = 60


def series(sampling: Sampling) -> Iterator[Iterator[Slot]]:
    """Yield an iterator of slots for each recorded layer or function, and each recorded chain of three ops.

    An idiom that importers are known to rewrite gets a further iterator for each mutation, and one for pairs
    of mutations.
    """
    rounds, selected = _rounds(sampling), sampling.scope.ops
    for name, traces in repertoire(sampling.everything.ops).choices():
        idiom, can_be_made = traces[0].idiom, any(excerpt.ops <= selected for excerpt in traces)
        if can_be_made:
            yield _of_traces(sampling, name, traces, rounds)
        if name.startswith(PATTERNS):
            # A pattern with an op that is not selected can give a case only if a mutation removes that op.
            mutations = MUTATIONS if can_be_made else OP_REMOVING_MUTATIONS
            for mutation in mutations:
                yield _of_a_mutation(
                    sampling, name, traces, mutation, rounds * _variant_count(traces[0], mutation)
                )
            if can_be_made:
                yield _of_two_mutations(sampling, name, traces, rounds)
        elif can_be_made and "LoopCond" in idiom.ops and len(idiom.ops) <= MOST_OPS_TO_MERGE:
            yield _of_a_mutation(sampling, name, traces, "merged_duplicates", min(rounds, 1))


def composite_size(chooser: random.Random) -> int:
    """Draw the least number of ops for a graph that begins with an idiom: usually 0, for the idiom alone."""
    return chooser.choice(SIZES[:-2]) if chooser.randrange(COMPOSITE_RARITY) == 0 else 0


def _rounds(sampling: Sampling) -> float:
    """Return one factor, which may be fractional, by which a check scales its cases of every idiom.

    The factor grows with --examples. Without that flag, it is higher for a target whose ops can build few of
    the patterns that importers rewrite.
    """
    if sampling.examples:
        return min(sampling.examples / EXAMPLES_PER_ROUND, MOST_ROUNDS)
    lines, declared = repertoire(sampling.everything.ops).lines, sampling.scope.helpers
    patterns = [traces for traces in lines if traces[0].idiom.name.startswith(PATTERNS)]
    made = sum(any(excerpt.ops <= declared for excerpt in traces) for traces in patterns)
    return min(FEWEST_ROUNDS * len(patterns) / (made or 1), MOST_ROUNDS)


def _variant_count(pattern: Excerpt, mutation: str) -> float:
    """Return the mean number of variants of `mutation` for the idiom `pattern`, before `_rounds` applies."""
    ops = pattern.idiom.needed_ops
    has_a_layer = any("Conv" in op or "MatMul" in op for op in ops)
    if has_a_layer and mutation == "arithmetic" and len(ops) <= MOST_OPS_OF_A_LAYER:
        return VARIANTS_OF_A_LAYER
    if has_a_layer and mutation in VARIANTS_BEFORE_A_LAYER and len(ops) <= 1 + MOST_OPS_AFTER_A_LAYER:
        return VARIANTS_BEFORE_A_LAYER[mutation]
    return VARIANTS_OF_OTHER_MUTATIONS.get(mutation, VARIANTS_OF_A_MUTATION)


def _variants_of_a_line(excerpt: Excerpt) -> int:
    """Return how many cases an idiom or a chain of three ops gets, before `_rounds` scales that number.

    Short whole idioms and small loops get the most.
    """
    if excerpt.indices:
        return 1
    if excerpt.idiom.has_control_flow:
        return VARIANTS_OF_A_SMALL_LOOP if len(excerpt.idiom.ops) <= MOST_OPS_OF_A_SMALL_LOOP else 1
    return VARIANTS_OF_A_LINE if excerpt.idiom.is_short else 1


def _of_traces(sampling: Sampling, name: str, traces: list[Excerpt], rounds: float) -> Iterator[Slot]:
    """Yield the slots of the layer, function or chain `name`: first as recorded, then with random mutations.

    `traces` are its recordings, and `rounds` scales the number of slots. A short idiom that gets enough slots
    also has one with the sizes of real models.
    """
    chooser, is_a_chain = random.Random(f"{sampling.seed} {name}"), bool(traces[0].indices)
    is_short = traces[0].idiom.is_short and not is_a_chain
    count = int(_variants_of_a_line(traces[0]) * rounds + chooser.random())
    priority = chooser.random() * SPREAD if is_a_chain else 0
    for number in range(count):
        order = chooser.sample(traces, min(len(traces), MOST_TRACES))
        spec = CaseSpec(size=composite_size(chooser), variants=(None,) * chooser.choice([1, 1, 2]))
        if number == VARIANTS_OF_A_LINE and is_short:
            spec = CaseSpec(features=frozenset([REAL_SIZES_AT_ONCE]))
        yield _of_excerpts(sampling, f"{name} {number}", order, spec if number else CaseSpec(), priority)


def _of_a_mutation(
    sampling: Sampling, name: str, traces: list[Excerpt], mutation: str, variants: float
) -> Iterator[Slot]:
    """Yield about `variants` slots that each apply another variant of `mutation` to the idiom `name`.

    `traces` are the idiom's recordings.
    """
    chooser = random.Random(order := f"{sampling.seed} {name} {mutation}")
    count = min(int(variants + chooser.random()), VARIANTS_OF_A_LAYER)
    traces, priority = chooser.sample(traces, len(traces)), chooser.random() * SPREAD
    for number in range(count):
        spec = CaseSpec(variants=(Variant(mutation, number, order),))
        yield _of_excerpts(sampling, f"{name} {mutation} {number}", traces, spec, priority)


def _of_two_mutations(sampling: Sampling, name: str, traces: list[Excerpt], rounds: float) -> Iterator[Slot]:
    """Yield slots that apply two mutations to the idiom `name`, at least one from `PAIRED_MUTATIONS`.

    `traces` are the idiom's recordings, and `rounds` scales the number of slots.
    """
    chooser = random.Random(f"{sampling.seed} {name} two steps")
    pairs: list[Sequence[str | None]] = [*combinations(PAIRED_MUTATIONS, 2)]
    pairs += [
        (None, mutation) if mutation in LAST_MUTATIONS else (mutation, None) for mutation in PAIRED_MUTATIONS
    ]
    chooser.shuffle(pairs)
    for number in range(int(len(pairs) * rounds + chooser.random())):
        spec = CaseSpec(
            variants=tuple(Variant(mutation) if mutation else None for mutation in pairs[number % len(pairs)])
        )
        order = chooser.sample(traces, len(traces))
        yield _of_excerpts(sampling, f"{name} two steps {number}", order, spec, SPREAD / 2)


def _of_excerpts(
    sampling: Sampling, name: str, excerpts: list[Excerpt], spec: CaseSpec, priority: float
) -> Slot:
    """Return a slot that tries each of `excerpts` in turn as the start of a graph that meets `spec`.

    Each excerpt is first tried with any ops in scope, so that it can have all that the front end wrote.
    Unless `spec` names a mutation, it is then tried with only the ops that it needs.
    """
    may_lose_ops = any(variant and variant.mutation in OP_REMOVING_MUTATIONS for variant in spec.variants)
    attempts = []
    for excerpt in excerpts:
        ops = excerpt.ops
        own = replace(spec, realistic=True, excerpt=excerpt._replace(is_folded=bool(spec.variants)))
        attempts.append(Attempt(sampling.everything, own, frozenset() if may_lose_ops else ops))
        if not any(spec.variants):
            attempts.append(Attempt(sampling.everything.of(*ops), replace(own, size=0), ops))
    return sampling.slot(name, *attempts, priority=priority)
