"""The slots in which one op consumes the result of another: every pair of common ops, and some others."""

from collections.abc import Iterator, Sequence
from itertools import product

from shapesmith.properties.strategies.adjacency import (
    COMMON_OPS,
    LIST,
    PARAMETERS,
    Adjacency,
    may_be_adjacent,
    outputs_a_mask,
    positions,
)
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.mutations import Variant
from shapesmith.properties.strategies.recipes.tensor_lists import LIST_CONSUMERS, LIST_PRODUCERS
from shapesmith.properties.strategies.seeds import Attempt, Slot
from shapesmith.properties.strategies.slots.sampling import EXAMPLES_PER_ROUND, SPREAD, Sampling

# Each op has a share. A round draws a pair, in each position, as often as the product of its two shares.
LESS_COMMON_OPS = """Add FusedBatchNorm Conv2DBackpropInput Max Equal ArgMax Floor Less Pow Log Unpack
    FloorDiv Exp LeakyRelu Abs Slice ResizeNearestNeighbor Select"""
SHARES = dict.fromkeys(COMMON_OPS, 1.0) | dict.fromkeys(LESS_COMMON_OPS.split(), 0.3)
# All the other declared ops have this share between them.
SHARE_OF_THE_REST = 3.5
# If the shares of the declared ops add up to less than SHARES_OF_A_CHECK, further rounds make up for that.
# Otherwise a default check has one round.
SHARES_OF_A_CHECK, MOST_DRAWS_PER_PAIR = 50, 5
# Few ops output a mask, so each of them is paired with each of these consumers, this many times.
MASK_CONSUMERS = {"SelectV2": 4, "Select": 2, "Where": 1, "Cast": 1, "LogicalNot": 1}
# Importers fuse or cancel these ops, so a pair of them gets further cases, each with one of the mutations.
REWRITTEN_OPS = {
    *("Conv2D", "DepthwiseConv2dNative", "MatMul", "BatchMatMulV2", "BiasAdd", "AddV2", "Mul", "Relu"),
    *("Transpose", "Reshape", "Pad", "Cast", "ConcatV2", "StridedSlice", "Mean"),
}
MUTATIONS_OF_A_PAIR = ("unit_dim", "second_use", "nested", "fed_constant", "other_rank", "other_broadcast")
# The most variants that the mutation `nested` has.
KINDS_OF_BODY = 6
# Importers move these ops past the ops that follow, until they meet their inverses.
SINKING_OPS = ("Transpose", "Reshape", "ExpandDims")
# The pairs are spread over this range of priorities, so that a check that is cut short has had more of the
# other kinds of case.
SPREAD_OF_PAIRS = 4 * SPREAD


def series(sampling: Sampling, ops: Sequence[str]) -> Iterator[Iterator[Slot]]:
    """Yield an iterator of slots for each drawn pair of `ops` in which one consumes the other's result."""
    shares = _shares(sorted(filter(may_be_adjacent, sampling.scope.helpers)))
    rounds = max(1, SHARES_OF_A_CHECK / (sum(shares.values()) or 1)) ** 2
    rounds = sampling.examples / EXAMPLES_PER_ROUND if sampling.examples else rounds
    for first, second in product(filter(may_be_adjacent, ops), repeat=2):
        count = min(rounds * shares[first] * shares[second], MOST_DRAWS_PER_PAIR)
        if second in MASK_CONSUMERS and outputs_a_mask(first):
            yield _of_a_mask(sampling, first, second, min(rounds, 1) * MASK_CONSUMERS[second])
        if sampling.rounded(f"{first} {second}", count):
            yield _of_a_pair(sampling, first, second, count)
    for producer, consumer in product(LIST_PRODUCERS, LIST_CONSUMERS):
        if producer in ops and consumer in ops and sampling.rounded(f"{producer} {consumer}", min(rounds, 1)):
            yield _of_a_list(sampling, producer, consumer)


def _shares(declared: list[str]) -> dict[str, float]:
    """Return a weight for each declared op. A pair is drawn in proportion to the product of its two weights.

    The ops that `SHARES` does not list divide `SHARE_OF_THE_REST` among themselves, up to 1 each.
    """
    others = sum(op not in SHARES for op in declared)
    return {op: SHARES.get(op) or min(SHARE_OF_THE_REST / others, 1) for op in declared}


def _of_a_pair(sampling: Sampling, first: str, second: str, count: float) -> Iterator[Slot]:
    """Yield about `count` slots for each position in which `second` can consume `first`, and some mutants."""
    name, ops = f"{first} {second}", frozenset([first, second])
    alone = sampling.everything.of(first, second)
    priority = SPREAD_OF_PAIRS * sampling.fraction(f"{name} place")
    pairs = [Adjacency(first, second, position) for position in positions(first, second)]
    for number, pair in product(range(sampling.rounded(name, count)), pairs):
        features = frozenset(["computed-operand", "dynamic-operand"] if pair.position == PARAMETERS else [])
        if "computed-operand" not in sampling.scope.without & features:
            attempt = Attempt(alone, CaseSpec(adjacent=pair, features=features), ops)
            yield sampling.slot(f"{name} {pair.position} {number}", attempt, priority=priority)
        if pair == pairs[0] and pair.position != PARAMETERS:
            for variant in _variants(sampling, pair, number):
                attempt = Attempt(sampling.everything, CaseSpec(adjacent=pair, variants=(variant,)), ops, 2)
                yield sampling.slot(
                    f"{name} {variant.mutation} {variant.number} {number}", attempt, priority=priority
                )


def _of_a_mask(sampling: Sampling, first: str, second: str, count: float) -> Iterator[Slot]:
    """Yield about `count` slots in which the op `second` takes the bool result of `first` as operand 0."""
    spec, name = CaseSpec(adjacent=Adjacency(first, second, 0)), f"{first} {second} mask"
    attempt = Attempt(sampling.everything.of(first, second), spec, frozenset([first, second]))
    for number in range(sampling.rounded(name, count)):
        yield sampling.slot(
            f"{name} {number}", attempt, priority=SPREAD_OF_PAIRS * sampling.fraction(f"{name} place")
        )


def _variants(sampling: Sampling, pair: Adjacency, number: int) -> Iterator[Variant]:
    """Yield the mutations for case `number` of two adjacent ops. Each is applied in a case of its own."""
    if pair.first in SINKING_OPS:
        yield Variant("nearly_undone")
    if not REWRITTEN_OPS.issuperset([pair.first, pair.second]):
        return
    count = len(MUTATIONS_OF_A_PAIR)
    start = int(sampling.fraction(f"{pair.first} {pair.second} steps") * count) + 2 * number
    for index in (start, start + 1):
        yield Variant(MUTATIONS_OF_A_PAIR[index % count])
    # Nearly every importer merges an op that follows itself, in whichever kind of body the two are.
    if pair.first == pair.second:
        yield from (Variant("nested", kind) for kind in range(KINDS_OF_BODY))


def _of_a_list(sampling: Sampling, producer: str, consumer: str) -> Iterator[Slot]:
    """Yield the slot in which `consumer` takes the TensorList of `producer`.

    The other ops that are needed to fill and to read the list must be declared, but need not be selected.
    """
    spec, name = CaseSpec(adjacent=Adjacency(producer, consumer, LIST)), f"{producer} {consumer}"
    attempt = Attempt(sampling.everything.of(producer, consumer), spec, frozenset([producer, consumer]), 3)
    slot = sampling.slot(name, attempt, priority=SPREAD_OF_PAIRS * sampling.fraction(f"{name} place"))
    yield slot._replace(selected=slot.declared)
