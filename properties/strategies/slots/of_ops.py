"""The slots of each op: alone, with a defect, mutated, and in graphs of several ops."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import nan

from shapesmith.properties.graph import registry
from shapesmith.properties.graph.ops import SOURCES, facts
from shapesmith.properties.graph.registry import index_types
from shapesmith.properties.graph.traits import RARITY
from shapesmith.properties.strategies import option_pairs
from shapesmith.properties.strategies.adjacency import may_be_adjacent
from shapesmith.properties.strategies.builder import FLOATS, REAL_SIZES_AT_ONCE
from shapesmith.properties.strategies.draft import SCAFFOLDING, Scope
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.mutations import Variant
from shapesmith.properties.strategies.mutations.dtypes import takes
from shapesmith.properties.strategies.mutations.numbers import UNBOUNDED
from shapesmith.properties.strategies.mutations.wiring import INVERSE_OPS
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.strategies.seeds import Attempt, Slot
from shapesmith.properties.strategies.slots.sampling import SPREAD, Sampling
from shapesmith.properties.strategies.sources import INTEGERS

# Without --examples, the declared ops share this many cases by weight, up to a limit for each unit of weight.
DEFAULT_CASES, MOST_PER_WEIGHT = 3000, 25
FEWEST_CASES, PLAIN_CASES = 6, 2
# One in this many of an op's random cases is invalid.
INVALID_RARITY = 4
# For this many random cases, an op gets one extra case of the given kind.
COMPUTED_OPERAND_RARITY = 6
WHOLE_GRAPH_RARITY = 7
DTYPE_RARITY = 10
MUTATION_RARITY = 8
REAL_SIZES_RARITY = 7
CONTROL_EDGE_RARITY = 12
# An op with this many cases for each unit of its weight gets every dtype.
CASES_FOR_EVERY_DTYPE = 6
# With --examples N, an op gets one row of its option pairs for every EXAMPLES_PER_ROW of N, and all its
# special cases once N reaches EXAMPLES_FOR_ALL_KINDS.
EXAMPLES_PER_ROW, EXAMPLES_FOR_ALL_KINDS = 4, 40
# The numbers of ops in whole graphs.
SIZES = (2, 3, 3, 3, 4, 4, 5, 6, 8, 10, 14, 22)
MOST_KINDS_OF_OP = 4
# An op that needs helpers is drawn again, up to this many times, if the target lacks those helpers.
TRIES = 8
# The features that not every graph may have. An op's cases cycle through them, so that each is tried.
TAKEN_IN_TURN = sorted(feature for feature, rarity in RARITY.items() if rarity > 1)
# The usual numbers reach 8, so these factors take them from 1e-30 to 1e30. Exp overflows above 88.
MAGNITUDES = (50, 1e-8, 1e29, 1e-30, 1e4, 1e-4, 1e10)
# Integers multiplied by this factor have more digits than a float32 holds, and still fit into 32 bits.
MAGNITUDE_OF_INTEGERS = 2**25 + 1
# Images and quantised models use these dtypes, so every op gets each one that it supports.
SMALL_INTEGERS = ("uint8", "int8", "int16")
FAMILIES_WITH_EXTREMES = ("elementwise", "reductions")

# Specs, each with the name that seeds it.
Specs = Iterator[tuple[str, CaseSpec]]


def series(sampling: Sampling, ops: Sequence[str]) -> Iterator[Iterator[Slot]]:
    """Yield up to three iterators of slots for each of `ops`.

    They have its random cases, its pairs of options, and its cases with chosen mutations, dtypes and numbers.
    """
    examples, total = sampling.examples, sum(RECIPES[op].weight for op in sampling.scope.helpers)
    per_weight = min(DEFAULT_CASES / total, MOST_PER_WEIGHT)
    for op in ops:
        count = examples or max(round(RECIPES[op].weight * per_weight), FEWEST_CASES)
        yield _random_slots(sampling, op, count, not examples and per_weight >= CASES_FOR_EVERY_DTYPE)
        yield of_pairs(sampling.scope, op, examples and examples // EXAMPLES_PER_ROW)
        if may_be_adjacent(op):
            yield _special_slots(sampling, op)


def second_chance(sampling: Sampling, op: str, number: int) -> Slot:
    """Return the extra slot `number` of `op` alone, for a check that still lacks evidence for that op."""
    return _single_op_slot(sampling, f"{op} again {number}", CaseSpec((op,), plain=number % 2 == 0))


def of_pairs(scope: Scope, op: str, count: int | None = None) -> Iterator[Slot]:
    """Yield the slots that cover every pair of the op's options, or only the first `count` of them."""
    for row in option_pairs.rows().get(op, [])[:count]:
        yield option_pairs.slot(op, row.draw, scope.without)._replace(
            declared=scope.helpers, selected=scope.helpers
        )


def whole_graph(chooser: random.Random, scope: Scope) -> CaseSpec:
    """Draw the spec of a graph of several random ops. One in eight has a defect, if the scope allows."""
    size, defect, is_invalid = chooser.choice(SIZES), chooser.randrange(1000), chooser.randrange(8) == 0
    return CaseSpec(size=size, defect=defect if is_invalid and "invalid" not in scope.without else None)


def _single_op_slot(sampling: Sampling, name: str, spec: CaseSpec) -> Slot:
    """Return a slot for one op alone. Other ops that it needs must be declared, but need not be in --ops."""
    slot = sampling.slot(
        name, Attempt(sampling.everything.of(*spec.chain), spec, frozenset(spec.chain), TRIES)
    )
    return slot._replace(selected=slot.declared)


def _any_ops_slot(sampling: Sampling, name: str, spec: CaseSpec) -> Slot:
    """Return a slot for an op whose graph may gain any other ops, as computed operands or by a mutation."""
    return sampling.slot(name, Attempt(sampling.everything, spec, frozenset(spec.chain), 3))


def _random_slots(sampling: Sampling, op: str, count: int, has_every_dtype: bool) -> Iterator[Slot]:
    """Yield `count` slots for random cases of `op` alone, and at fixed intervals slots of other kinds.

    The cases cycle through the op's defects and through the features, so that each is tried. With
    `has_every_dtype`, the last slots have the op's rare dtypes that no earlier slot had.
    """
    chooser, without = random.Random(f"{sampling.seed} {op}"), sampling.scope.without
    first, features = chooser.randrange(1000), chooser.sample(TAKEN_IN_TURN, len(TAKEN_IN_TURN))
    rare = [dtype for dtype in registry.kernel_dtypes(op) if dtype not in FLOATS + INTEGERS + SMALL_INTEGERS]
    chooser.shuffle(rare)
    if "non-float32" in without:
        rare.clear()
    for number in range(count):
        name = f"{op} {number}"
        earlier_defects, position = divmod(number, INVALID_RARITY)
        feature = frozenset([features[(number - earlier_defects) % len(features)]])
        spec = CaseSpec((op,), plain=number < PLAIN_CASES, features=feature)
        if position == INVALID_RARITY - 1 and "invalid" not in without:
            spec = CaseSpec((op,), defect=first + earlier_defects)
        yield _single_op_slot(sampling, name, spec)
        if RECIPES[op].needs_scaffolding and number % 2 == 0:
            yield _single_op_slot(
                sampling, f"{name} company", CaseSpec((op,), features=frozenset([SCAFFOLDING]))
            )
        if rare and (first + number) % DTYPE_RARITY == 0:
            yield _single_op_slot(sampling, f"{op} {rare[-1]}", CaseSpec((op,), dtype=rare.pop()))
        if op not in SOURCES:
            yield from _extra_slots(sampling, op, number, first + number)
    if has_every_dtype:
        for dtype in rare:
            yield _single_op_slot(sampling, f"{op} {dtype}", CaseSpec((op,), dtype=dtype))


def _extra_slots(sampling: Sampling, op: str, number: int, shifted: int) -> Iterator[Slot]:
    """Yield the further slots, such as mutants or larger graphs, that follow the op's random case `number`.

    Each kind comes at a fixed interval of `number` or of `shifted`, which is `number` plus an offset that
    depends on the seed and the op.
    """
    name, spec = f"{op} {number}", CaseSpec((op,))
    if number % COMPUTED_OPERAND_RARITY == PLAIN_CASES:
        yield _any_ops_slot(
            sampling, f"{name} helped", replace(spec, features=frozenset(["computed-operand"]))
        )
    if shifted % WHOLE_GRAPH_RARITY == 0:
        yield _whole_graph(sampling, f"{name} whole", op)
    if shifted % MUTATION_RARITY == 0:
        yield _any_ops_slot(sampling, f"{name} near", replace(spec, variants=(None, None)))
    if shifted % REAL_SIZES_RARITY == 1 and RECIPES[op].weight > 1:
        yield _single_op_slot(
            sampling, f"{name} real", replace(spec, features=frozenset([REAL_SIZES_AT_ONCE]))
        )
    if shifted % CONTROL_EDGE_RARITY == 2:
        yield _any_ops_slot(sampling, f"{name} waiting", replace(spec, variants=(Variant("control_edge"),)))
    if op in INVERSE_OPS and number % INVALID_RARITY == 0:
        yield _any_ops_slot(sampling, f"{name} undone", replace(spec, variants=(Variant("nearly_undone"),)))
    if op in UNBOUNDED and number % 2 == 0:
        yield _any_ops_slot(sampling, f"{name} limit", _at_a_limit(op, is_wide=number % 6 != 4))


def _at_a_limit(op: str, is_wide: bool) -> CaseSpec:
    """Return the spec of `op` with an operand at the limit of int64 if `is_wide`, or else of int32."""
    limit = Variant("limit_of_its_type")
    if not index_types(op) and "int64" in registry.kernel_dtypes(op):  # The bounds are the op's data.
        return CaseSpec((op,), dtype="int64" if is_wide else "int32", variants=(limit,))
    is_widened = is_wide and index_types(op)
    return CaseSpec((op,), plain=True, variants=(Variant("wider_index"), limit) if is_widened else (limit,))


def _special_slots(sampling: Sampling, op: str) -> Iterator[Slot]:
    """Yield the slots of `op` with chosen mutations, scalars, dtypes, and huge, tiny or NaN numbers.

    An op gets them however many random cases it has. A check with few `--examples` gets only a share of them.
    """
    share = min((sampling.examples or EXAMPLES_FOR_ALL_KINDS) / EXAMPLES_FOR_ALL_KINDS, 1)
    for name, spec in _special_specs(sampling.scope, op):
        if (fraction := sampling.fraction(name := f"{op} {name}")) < share:
            slot = (
                _any_ops_slot(sampling, name, spec)
                if spec.variants
                else _single_op_slot(sampling, name, spec)
            )
            yield slot._replace(priority=fraction * SPREAD)


def _special_specs(scope: Scope, op: str) -> Specs:
    """Yield named specs of `op` with chosen mutations, scalars, dtypes, and huge, tiny or NaN numbers."""

    def changed(mutation: str, count: int, variants: int = 0, rank: int | None = None) -> Specs:
        """Yield `count` named specs of the op with `mutation` applied, on a first operand of `rank`.

        The specs cycle through the mutation's first `variants` variants, or take random ones if that is 0.
        """
        for number in range(count):
            variant = Variant(mutation, number % variants if variants else None)
            yield f"{mutation} {rank} {number}", CaseSpec((op,), plain=True, variants=(variant,), rank=rank)

    signature, recipe = registry.signature(op), RECIPES[op]
    assert signature
    is_elementwise = recipe.family in FAMILIES_WITH_EXTREMES
    # NumPy treats a scalar as another type than an array, and importers fold constants with NumPy.
    if is_elementwise and len(signature.inputs) == 1:
        yield from changed("foldable_data", 4, variants=2, rank=0)
    yield from changed("foldable_data", 1)
    switches = sum(
        kind == "bool" or (kind == "string" and name in signature.allowed)
        for name, kind in signature.kinds.items()
    )
    if switches:
        yield from changed("foldable_data", 2 * min(switches, 2), rank=3)
    elif not is_elementwise:
        yield from changed("foldable_data", 1, rank=3)
    yield from changed("hidden_size", recipe.weight // 5)
    if recipe.weight >= 8 and index_types(op):
        yield from changed("twin", recipe.weight // 3)
    if signature.outputs[0].number_attr:
        yield from changed("rejoined", 2 * recipe.weight)
    if recipe.weight > 2:
        yield from changed("wider_index", 2 * len(index_types(op)), variants=len(index_types(op)))
        if "scalar" not in scope.without:
            for number in range(2):
                yield f"scalar {number}", CaseSpec((op,), plain=True, rank=0)
            yield from changed("computed_scalar", min(recipe.weight // 3, 6), rank=0)
    if "non-float32" not in scope.without:
        for dtype in (dtype for dtype in SMALL_INTEGERS if dtype in registry.kernel_dtypes(op)):
            yield dtype, CaseSpec((op,), plain=True, dtype=dtype)
        if takes(op, "string"):
            yield from changed("on_strings", 3 if recipe.weight < 10 else 6)
        if "complex64" in registry.kernel_dtypes(op):
            yield from changed("on_complex_numbers", 1 if recipe.weight < 10 else 3)
    if is_elementwise and "float32" in registry.kernel_dtypes(op):
        if len(signature.inputs) == 2 and recipe.weight >= 10:
            yield from changed("other_data", 8, variants=4)
        if scope.has_extreme_numbers and (facts(op).rounding != "none" or facts(op).jumps):
            passes_nan_on = not facts(op).jumps and not index_types(op) and "Softmax" not in op
            magnitudes = (*MAGNITUDES, nan) if passes_nan_on else MAGNITUDES
            for magnitude in magnitudes:
                yield f"times {magnitude}", CaseSpec((op,), plain=True, magnitude=magnitude)
    if is_elementwise and scope.has_extreme_numbers and "non-float32" not in scope.without:
        for dtype in (dtype for dtype in INTEGERS if dtype in registry.kernel_dtypes(op)):
            yield f"large {dtype}", CaseSpec((op,), plain=True, dtype=dtype, magnitude=MAGNITUDE_OF_INTEGERS)


def _whole_graph(sampling: Sampling, name: str, op: str) -> Slot:
    """Return a slot for a graph of several ops that begins with `op`.

    The first attempt draws from all ops. If that graph has an undeclared op, the later attempts use a few
    declared ops: those that come first in a random order of all ops, which depends only on this slot.
    """
    chooser, everything = random.Random(f"{sampling.seed} {name}"), sampling.everything
    spec = replace(whole_graph(chooser, sampling.scope), chain=(op,))
    order = {other: chooser.expovariate(RECIPES[other].weight) for other in sorted(RECIPES)}
    others = sorted(sampling.scope.helpers.difference(SOURCES, [op]), key=order.__getitem__)
    few = (op, *others[: min(spec.size, MOST_KINDS_OF_OP) - 1])
    among_few = Attempt(everything.of(*few), spec, frozenset(few), 3)
    in_a_row = among_few._replace(spec=replace(spec, chain=few), tries=1)
    return sampling.slot(name, Attempt(everything, spec, frozenset([op])), in_a_row, among_few)
