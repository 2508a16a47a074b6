"""Building one case from a `CaseSpec` and random choices, and the Hypothesis strategies on top of that."""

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
from shapesmith.properties.strategies.draft import SCAFFOLDING, Scope
from shapesmith.properties.strategies.idioms import drawing
from shapesmith.properties.strategies.idioms.repertoire import Excerpt, repertoire
from shapesmith.properties.strategies.mutations import Variant, mutated
from shapesmith.properties.strategies.recipe import follow, retry
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.strategies.spellings import respelled

# The front end has chosen what an idiom computes. Only its encoding and its sizes are drawn.
IDIOM_FEATURES = SPELLINGS | {"unknown-dim", "real-size"}
# Adjacent ops get only the features that models have. A rare feature that an importer does not support would
# hide what the importer does with the pair.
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
    """A description of the case to build.

    The graph begins with two `adjacent` ops or with an `excerpt` of an idiom, if either is given. Then come
    the ops of `chain`, each consuming the result of the one before, and then any ops until there are `size`.

    - `room` is the most ops that the graph may have, helpers included.
    - `defect` makes the graph invalid. It is an index into the defects of a node's op, and wraps around.
    - A `plain` graph avoids all features. Any other graph may have `features`, and some more at random.
    - A `realistic` graph is made of idioms as far as they fit.
    - `dtype` and `rank` are those of the first operand. The rank applies only if the op allows it.
    - `variants` are mutations to apply to the finished graph. None stands for a random mutation.
    - `has_any_options` redraws the dtypes and operand forms of a single op, for a row of `option_pairs`.
    - With a `magnitude`, the inputs are fed the usual numbers times that factor.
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

    @property
    def is_single_op(self) -> bool:
        """True if the graph is to have only one op and the nodes that this op needs, and no mutation."""
        return len(self.chain) == 1 and self.size <= 1 and not self.variants


def build(below: Callable[[int], int], scope: Scope, spec: CaseSpec) -> Case:
    """Build a case that meets `spec`. Raises Unfit if no try succeeds.

    Every random choice comes from `below(limit)`, which returns an integer from `range(limit)`.
    """
    if spec.adjacent:
        tries = 1  # `adjacency.add` makes its own tries.
    elif any(spec.variants):
        tries = TRIES_OF_A_VARIANT
    else:
        tries = TRIES
    for tried in range(tries):
        with suppress(Unfit):
            case = _build(below, scope, spec, tried)
            return replace(case, built_for=spec.chain[0] if spec.is_single_op else "")
    raise Unfit


def _build(below: Callable[[int], int], scope: Scope, spec: CaseSpec, tried: int) -> Case:
    """Try once to build a case that meets `spec`, or raise Unfit. `tried` counts the earlier failures."""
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
        # Some ops always give a scalar, so later tries drop this requirement.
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
    """Draw the set of features that one graph may have."""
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
    elif SCAFFOLDING in enabled or spec.variants or REAL_SIZES_AT_ONCE in enabled:
        enabled -= {"zero-size", "unknown-rank", "constant-data"}
    if spec.realistic:
        enabled &= IDIOM_FEATURES | spec.features
    may_be_huge = spec.is_single_op and RECIPES[spec.chain[0]].scalable and "huge" not in scope.without
    if spec.defect is not None:
        # An importer need not look at nodes that no output needs.
        enabled -= {"control-input", "dead-node"}
        if not choices.one_in(8):  # Hiding a shape or a value tends to hide the defect too.
            enabled -= HIDING | {"computed-operand"}
    elif may_be_huge and REAL_SIZES_AT_ONCE not in enabled and choices.one_in(HUGE_RARITY):
        # A huge graph is judged by static inference alone, so nothing may be hidden from that.
        enabled -= HIDING | {"constant-data", "computed-operand", "zero-size", "real-size"}
        enabled.add("huge")
    return enabled - scope.without


def _add_anything(b: Builder, is_realistic: bool) -> None:
    """Add a random op or idiom: usually an idiom if `is_realistic`, and otherwise usually an op."""
    if b.scope.has_idioms and b.one_in(IDIOM_RARITY) != is_realistic:
        drawing.add_any(b)
    else:
        op = b.pick(_weighted_ops(b.scope))
        RECIPES[op].build(b, op)


@lru_cache
def _weighted_ops(scope: Scope) -> list[str]:
    """List the ops that can be built, each repeated by its weight. Ops that need no helper come first."""
    ops = sorted(
        scope.ops.difference(SOURCES) or scope.ops, key=lambda op: (smallest_size(op, scope) or 0, op)
    )
    return [op for op in ops if smallest_size(op, scope) is not None for _ in range(RECIPES[op].weight)]


def _finish(b: Builder, spec: CaseSpec, tried: int) -> Case:
    """Apply the spec's defect and the features that concern the whole graph, and return the case.

    `tried` counts the earlier, failed tries at this spec. After a few, another defect is chosen.
    """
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
        # If this defect suited none of the first few graphs, each further try takes the next defect.
        case = finishing.with_defect(b, added, defects[(spec.defect + max(0, tried - 3)) % len(defects)])
    else:
        case = respelled(b, finishing.with_dead_nodes(b) if "dead-node" in b.features else b.case())
    if "shuffled-nodes" in b.features:
        case = case.with_nodes(b.shuffled(case.graph_def.node[::-1]))
    return case


def smallest_size(op: str, scope: Scope) -> int | None:
    """Return the fewest ops seen in a few sample graphs of `op`, or None if the scope cannot build one."""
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
    """A Hypothesis strategy for the cases that `make` builds from Hypothesis's choices."""
    try:
        return make(Choices(lambda limit: draw(_integers_below(limit))))
    except Unfit:
        reject()


def graphs(
    ops: Iterable[str] | None = None, *, min_ops: int = 1, max_ops: int = 10, without: Iterable[str] = ()
) -> st.SearchStrategy[Case]:
    """Return a Hypothesis strategy for valid graphs that are made of `ops`, or by default of any ops.

    A graph has `min_ops` to `max_ops` ops, not counting Placeholders and Consts. `without` names features to
    leave out. Each example is a case, which has a `graph_def` and the names of its `outputs`.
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
            f"Cannot generate {', '.join(unbuildable)} with the given `ops`, `max_ops` and `without`. "
            "An op may need other ops as helpers, or a feature that is left out."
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
