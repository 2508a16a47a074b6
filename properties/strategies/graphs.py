"""From choices to a case, and the Hypothesis strategies on top of that."""

import random
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial

from hypothesis import reject
from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from shapesmith.properties.graph import features
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.traits import HIDING, RARITY, SPELLINGS
from shapesmith.properties.strategies import adjacency, finishing, options
from shapesmith.properties.strategies.adjacency import Adjacency
from shapesmith.properties.strategies.builder import CONSTANTS_BESIDE_DATA, REAL_SIZES_AT_ONCE, Builder
from shapesmith.properties.strategies.choices import Choices, Unfit, require
from shapesmith.properties.strategies.draft import COMPANY, Scope
from shapesmith.properties.strategies.idioms import drawing
from shapesmith.properties.strategies.idioms.repertoire import Excerpt, repertoire
from shapesmith.properties.strategies.mutations import Variant, mutated
from shapesmith.properties.strategies.recipe import follow, retry
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.strategies.spellings import respelled

# What an idiom computes is its front end's choice. Only its spelling and its sizes are drawn.
IDIOM_FEATURES = SPELLINGS | {"unknown-dim", "real-size"}
# Two ops meet as they do in models. A corner that an importer lacks would hide what it does with the pair.
ADJACENCY_FEATURES = {
    "unknown-dim",
    "scalar",
    "negative-axis",
    "int64-index",
    "multi-output",
    "equal-dims",
}
HUGE_RARITY = 12
REAL_SIZE_RARITY = 4
IDIOM_RARITY = 8
TRIES, TRIES_OF_A_VARIANT = 12, 2
HELPER_ROOM = 40


@dataclass(frozen=True)
class CaseSpec:
    """What to build: the ops of `chain`, each taking the one before, then any ops up to `size`.

    `defect` counts through the defects of a node's op. A `plain` graph avoids all features; any
    other aims at `features`, and at some more by chance. `dtype` is that of the first operand.

    A `realistic` graph is made of idioms as far as they fit. It begins with the `excerpt`, if there is one.
    With `variants` the graph becomes a near miss. One op that `has_any_options` gets those of a row of pairs.

    A graph may also begin with two `adjacent` ops. `rank` is that of the first operand, if its op allows.
    With a `magnitude`, the inputs are fed the usual numbers times that.
    """

    chain: tuple[str, ...] = ()
    size: int = 0
    room: int | None = None
    defect: int | None = None
    plain: bool = False
    features: frozenset[str] = frozenset()
    realistic: bool = False
    excerpt: Excerpt | None = None
    dtype: str | None = None
    variants: tuple[Variant | None, ...] = ()
    has_any_options: bool = False
    adjacent: Adjacency | None = None
    rank: int | None = None
    magnitude: float | None = None


def build(below: Callable[[int], int], scope: Scope, spec: CaseSpec) -> Case:
    """Raises Unfit if the spec cannot be met."""
    for tried in range(1 if spec.adjacent else TRIES_OF_A_VARIANT if any(spec.variants) else TRIES):
        with suppress(Unfit):
            case = _build(below, scope, spec, tried)
            is_single_op = len(spec.chain) == 1 and spec.size <= 1 and not spec.variants
            return replace(case, built_for=spec.chain[0] if is_single_op else "")
    raise Unfit


def _build(below: Callable[[int], int], scope: Scope, spec: CaseSpec, tried: int) -> Case:
    first = spec.excerpt.idiom.ops if spec.excerpt else spec.chain
    room = spec.size + len(first) + HELPER_ROOM if spec.room is None else spec.room
    b = Builder(below, scope, _draw_features(Choices(below), scope, spec), room)
    b.first_dtype, b.first_rank = spec.dtype, spec.rank
    if spec.adjacent:
        adjacency.add(b, spec.adjacent)
    if spec.excerpt:
        retry(b, partial(drawing.add, b, spec.excerpt), tries=1)
    for op in spec.chain:
        retry(b, partial(follow, b, [op]), tries=3 if b.results else 1)
    size = spec.size if scope.ops.difference(SOURCES) else 0
    while b.op_count < size or not b.results:
        retry(b, partial(_add_anything, b, spec.realistic), tries=2 * TRIES)
    if spec.plain and spec.rank != 0 and tried < TRIES // 2:
        # Some ops cannot help giving a scalar, so later tries do without this.
        require(all(0 < value.rank < 6 and value.size for value in b.results if value.known))
    case = _finish(b, spec, tried)
    if spec.has_any_options:
        case = options.with_any_options(b, case, spec.chain[0])
    if spec.magnitude:
        case = finishing.with_scaled_feeds(b, case, spec.magnitude)
    if spec.adjacent:
        case = replace(case, is_tentative=True)
    if spec.variants:
        case = mutated(case, b.tensors(), below, scope, spec.variants)
    require(not (scope.without and features.has_any(case, b.tensors(), scope.without)))
    return case


def _draw_features(choices: Choices, scope: Scope, spec: CaseSpec) -> set[str]:
    if spec.plain:
        return set()
    if spec.has_any_options:
        return {"scalar", *choices.subset(options.FEATURES)} - scope.without
    enabled = {"equal-dims", *spec.features}
    enabled |= {feature for feature, rarity in RARITY.items() if choices.one_in(rarity)}
    if spec.defect is None and choices.one_in(REAL_SIZE_RARITY):
        enabled.add("real-size")
    if spec.adjacent:
        enabled &= ADJACENCY_FEATURES | spec.features
        if "constant-data" not in scope.without:
            enabled.add(CONSTANTS_BESIDE_DATA)
    elif COMPANY in enabled or spec.variants or REAL_SIZES_AT_ONCE in enabled:
        enabled -= {"zero-size", "unknown-rank", "constant-data"}
    if spec.realistic:
        enabled &= IDIOM_FEATURES | spec.features
    is_single_op = len(spec.chain) == 1 and spec.size <= 1 and not spec.variants
    may_be_huge = is_single_op and RECIPES[spec.chain[0]].scalable and "huge" not in scope.without
    if spec.defect is not None:
        # Hiding tends to hide the defect, and an importer need not look at what no output needs.
        enabled -= {
            "control-input",
            "dead-node",
            *(() if choices.one_in(8) else HIDING | {"computed-operand"}),
        }
    elif may_be_huge and REAL_SIZES_AT_ONCE not in enabled and choices.one_in(HUGE_RARITY):
        # Only static inference can speak for such a graph, so it must be shown everything.
        enabled -= HIDING | {"constant-data", "computed-operand", "zero-size", "real-size"}
        enabled.add("huge")
    return enabled - scope.without


def _add_anything(b: Builder, is_realistic: bool) -> None:
    if b.scope.has_idioms and b.one_in(IDIOM_RARITY) != is_realistic:
        drawing.add_any(b)
    else:
        op = b.pick(_weighted_ops(b.scope))
        RECIPES[op].build(b, op)


@lru_cache
def _weighted_ops(scope: Scope) -> list[str]:
    """Each op as often as its weight, with the ones that need no helper first."""
    ops = sorted(
        scope.ops.difference(SOURCES) or scope.ops, key=lambda op: (smallest_size(op, scope) or 0, op)
    )
    return [op for op in ops if smallest_size(op, scope) is not None for _ in range(RECIPES[op].weight)]


def _finish(b: Builder, spec: CaseSpec, tried: int) -> Case:
    if "huge" in b.features:
        finishing.scale_up(b)
    if "multi-output" in b.features:
        finishing.consume_higher_ports(b)
    if "control-input" in b.features:
        finishing.add_control_inputs(b)
    if spec.defect is not None:
        candidates = [
            added for added in b.defect_candidates[::-1] if added.node.op in (spec.chain[-1:] or RECIPES)
        ]
        added = b.pick(candidates)
        defects = finishing.defects_of(added.node.op)
        # Where no node of several graphs could take this defect, the next one is tried.
        case = finishing.with_defect(b, added, defects[(spec.defect + max(0, tried - 3)) % len(defects)])
    else:
        case = respelled(b, finishing.with_dead_nodes(b) if "dead-node" in b.features else b.case())
    if "shuffled-nodes" in b.features:
        case = case.with_nodes(b.shuffled(case.graph_def.node[::-1]))
    return case


def smallest_size(op: str, scope: Scope) -> int | None:
    """The fewest ops seen in a graph that has `op`, or None if the scope leaves no way to build one."""
    return _smallest_size(op, scope.of(op))


@cache
def _smallest_size(op: str, scope: Scope) -> int | None:
    below, sizes = random.Random(0).randrange, []
    for plain in (True, True, False, False):
        with suppress(Unfit):
            sizes.append(len(build(below, scope, CaseSpec((op,), plain=plain)).ops))
            if sizes[-1] <= 1:
                break
    return min(sizes, default=None)


@cache
def _integers_below(limit: int) -> st.SearchStrategy[int]:
    return st.integers(0, limit - 1)


@st.composite
def from_choices(draw: st.DrawFn, make: Callable[[Choices], Case]) -> Case:
    """The cases that `make` builds from Hypothesis's choices."""
    try:
        return make(Choices(lambda limit: draw(_integers_below(limit))))
    except Unfit:
        reject()


def graphs(
    ops: Iterable[str] | None = None, *, min_ops: int = 1, max_ops: int = 10, without: Iterable[str] = ()
) -> st.SearchStrategy[Case]:
    """Valid graphs of `min_ops` to `max_ops` of the given ops, not counting Placeholders and Consts.

    A case has a `graph_def` and the names of its `outputs`. `without` names features to leave out.
    """
    chosen = frozenset(RECIPES if ops is None else ops)
    if unknown := sorted(chosen - set(RECIPES)):
        raise InvalidArgument(f"There is no strategy for {', '.join(unknown)}.")
    if not 0 <= min_ops <= max_ops:
        raise InvalidArgument(f"Expected 0 <= min_ops <= max_ops, not {min_ops} and {max_ops}.")
    try:
        scope = Scope(chosen.union(SOURCES), chosen, features.parse(without))
    except UsageError as error:
        raise InvalidArgument(str(error)) from None
    sizes = {op: smallest_size(op, scope) for op in sorted(chosen)}
    first_ops = [op for op, size in sizes.items() if size is not None and size <= max_ops]
    if ops is not None and (unbuildable := [op for op in sizes if op not in first_ops]):
        raise InvalidArgument(
            f"{', '.join(unbuildable)} cannot be built from these ops, in this size, without these."
        )
    if not first_ops or (min_ops and not set(first_ops).difference(SOURCES)):
        raise InvalidArgument("Expected at least one op other than Placeholder and Const.")
    first_ops.sort(key=lambda op: sizes[op] or 0)

    has_idioms = bool(max_ops and repertoire(scope.ops))

    def make(choices: Choices) -> Case:
        is_realistic, size = has_idioms and choices.one_in(2), choices.between(min_ops, max_ops)
        chain = () if is_realistic else (choices.pick(first_ops),)
        return build(choices.below, scope, CaseSpec(chain, size, max_ops, realistic=is_realistic))

    return from_choices(make)
