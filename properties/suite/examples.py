"""The strategies of the properties. Each draws only the ops and features that the target supports."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from math import ceil

import pytest
from hypothesis import Phase, Verbosity, reject, settings
from hypothesis import strategies as st

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.features import features_of
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.strategies.choices import Choices
from shapesmith.properties.strategies.draft import SCAFFOLDING, Scope
from shapesmith.properties.strategies.finishing import defects_of
from shapesmith.properties.strategies.graphs import CaseSpec, build, from_choices
from shapesmith.properties.strategies.idioms.repertoire import repertoire
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.strategies.seeds import Slot
from shapesmith.properties.strategies.slots.of_ops import TAKEN_IN_TURN, of_pairs
from shapesmith.properties.suite import backend
from shapesmith.properties.suite.session import Suite

# The default profile's `max_examples`. A profile with more examples scales up every property alike.
DEFAULT_EXAMPLES = 120
# `_any_op` lists an op as many times as its recipe's weight divided by this, rounded up.
WEIGHT_PER_ENTRY = 5
INVALID_RARITY, OTHER_IDIOM_RARITY = 5, 5

# A function that makes a case from the declared ops, or returns None if it cannot.
Maker = Callable[[Choices, list[str]], Case | None]


def examples(count: int = DEFAULT_EXAMPLES, *, shrinks: bool = False) -> settings:
    """Return the Hypothesis settings of a property that draws `count` examples under the default profile.

    `shrinks` lets Hypothesis shrink a failure. Only the laws in test_laws.py set it. The other properties
    call `conforms`, which reduces a failure itself.
    """
    profile = settings()
    spread = settings(
        profile, max_examples=ceil(count * profile.max_examples / DEFAULT_EXAMPLES), backend=backend.NAME
    )
    if shrinks:
        return spread
    phases = [phase for phase in profile.phases if phase not in (Phase.shrink, Phase.explain)]
    return settings(spread, phases=phases, report_multiple_bugs=False, verbosity=Verbosity.quiet)


def family(name: str) -> list[str]:
    """Return the ops of one family of recipes, such as "pooling"."""
    return [op for op, recipe in RECIPES.items() if recipe.family == name]


def single_ops(*ops: str, having: str | None = None) -> st.SearchStrategy[Case]:
    """Draw valid graphs of one op, with the nodes that compute its parameters.

    The op is one of `ops`, or any op if none is given. If `having` names a feature, every graph has it.
    """
    return _for_target(ops, partial(_single_op, having), having)


def every_form_of(*ops: str, often: Sequence[str] = ()) -> st.SearchStrategy[Case]:
    """Draw graphs that cover every pair of options of these ops, and random ones, some of them invalid.

    The valid random graphs favour the features in `often`.
    """

    def make(choices: Choices, declared: list[str]) -> Case | None:
        scope = Suite.current.plan.scope
        rows = [row for op in declared for row in _pairwise_rows(scope, op)]
        # Hypothesis makes the first example itself. The backend gives each other example a distinct index.
        place = choices.below(max(len(rows), settings().max_examples - 1))
        if place < len(rows):
            return rows[place].case()
        op = declared[place % len(declared)]
        if place // len(declared) % INVALID_RARITY == 0 and "invalid" not in scope.without:
            defect = place // len(declared) // INVALID_RARITY
            return _built(choices, CaseSpec((op,), defect=_own_defect(op, defect)))
        return _built(choices, CaseSpec((op,), features=frozenset([*often, choices.pick(TAKEN_IN_TURN)])))

    return _for_target(ops, make)


def any_options() -> st.SearchStrategy[Case]:
    """Draw graphs of one op, with any dtypes that it allows, and each operand constant, fed or infinite."""
    return _for_target(
        (), lambda choices, ops: _built(choices, CaseSpec(_any_op(choices, ops), has_any_options=True))
    )


def ops_with_helpers() -> st.SearchStrategy[Case]:
    """Draw graphs of one op, with the ops that make its inputs from plain numbers and read its results."""
    company = frozenset([SCAFFOLDING])
    return _for_target(
        (), lambda choices, ops: _built(choices, CaseSpec(_any_op(choices, ops), features=company))
    )


def whole_graphs(min_ops: int = 2, max_ops: int = 12, having: str | None = None) -> st.SearchStrategy[Case]:
    """Draw valid graphs of several ops. If `having` names a feature, every graph has it."""

    def make(choices: Choices, _: list[str]) -> Case:
        features = frozenset([having] if having else [])
        return _built(choices, CaseSpec(size=choices.between(min_ops, max_ops), features=features))

    return _for_target((), make, having)


def realistic_graphs(mutations: int = 0) -> st.SearchStrategy[Case]:
    """Draw idioms, the graphs that Keras and TensorFlow write, with this number of `mutations` applied.

    Most examples take the short idioms in turn, and the others take any idiom.
    """

    def make(choices: Choices, _: list[str]) -> Case:
        known = repertoire(Suite.current.plan.scope.ops)
        if not known:
            pytest.skip("No idiom can be built from the target's ops.")
        lines = [traces for traces in known.lines if traces[0].idiom.is_short]
        is_short_idiom = bool(lines) and not choices.one_in(OTHER_IDIOM_RARITY)
        excerpt = choices.pick(choices.pick(lines)) if is_short_idiom else known.any(choices)
        excerpt = excerpt._replace(is_folded=bool(mutations) or choices.one_in(2))
        return _built(choices, CaseSpec(realistic=True, excerpt=excerpt, variants=(None,) * mutations))

    return _for_target((), make)


def mutated_ops() -> st.SearchStrategy[Case]:
    """Draw one op with two mutations, such as a second consumer, a following op or a hidden rank."""

    def make(choices: Choices, declared: list[str]) -> Case:
        ops = [op for op in declared if op not in SOURCES]
        return _built(choices, CaseSpec(_any_op(choices, ops), variants=(None, None)))

    return _for_target((), make)


def ops_with_a_defect() -> st.SearchStrategy[Case]:
    """Draw invalid graphs of one op, taking in turn each defect that is particular to an op."""

    def make(choices: Choices, declared: list[str]) -> Case:
        defects = [(op, number) for op in declared for number in range(len(RECIPES[op].defects) or 1)]
        op, number = choices.pick(defects)
        return _built(choices, CaseSpec((op,), defect=_own_defect(op, number)))

    return _for_target((), make, "invalid")


def invalid_graphs() -> st.SearchStrategy[Case]:
    """Draw graphs of up to three ops with any one defect, such as a missing attribute or a dangling input."""

    def make(choices: Choices, declared: list[str]) -> Case:
        (op,) = _any_op(choices, declared)
        defect = choices.below(len(defects_of(op)))
        return _built(choices, CaseSpec((op,), size=choices.between(0, 3), defect=defect))

    return _for_target((), make, "invalid")


def _for_target(ops: tuple[str, ...], make: Maker, having: str | None = None) -> st.SearchStrategy[Case]:
    """Return a strategy that calls `make` with those `ops` that the run tests, or with all if none is given.

    The strategy is deferred until a test runs, when the target's handshake is known. It skips the test if the
    run has none of the ops, or leaves out the feature `having`.
    """

    def strategy() -> st.SearchStrategy[Case]:
        plan = Suite.current.plan
        if not (declared := [op for op in ops or plan.ops if op in plan.ops]):
            pytest.skip("The run has none of this property's ops.")
        if having in plan.scope.without:
            pytest.skip(f"The run leaves out {having}.")

        def wanted(choices: Choices) -> Case:
            case = make(choices, declared) or reject()
            if having not in (None, "invalid") and having not in features_of(case, {}):
                reject()
            return case

        return from_choices(wanted)

    return st.deferred(strategy)


def _built(choices: Choices, spec: CaseSpec) -> Case:
    return build(choices.below, Suite.current.plan.scope, spec)


def _single_op(having: str | None, choices: Choices, declared: list[str]) -> Case:
    chain = _any_op(choices, declared)
    return _built(choices, CaseSpec(chain, features=frozenset([having or choices.pick(TAKEN_IN_TURN)])))


def _any_op(choices: Choices, ops: list[str]) -> tuple[str]:
    """Pick one of `ops`, and return it as a tuple of one. An op with many attributes is picked more often."""
    return (choices.pick([op for op in ops for _ in range(ceil(RECIPES[op].weight / WEIGHT_PER_ENTRY))]),)


@cache
def _pairwise_rows(scope: Scope, op: str) -> list[Slot]:
    """Return the slots that cover all pairs of an op's options. They are the same for every seed."""
    return list(of_pairs(scope, op))


def _own_defect(op: str, number: int) -> int:
    """Return the index in `defects_of(op)` of the defect `number` among those that the op's recipe lists.

    `number` is taken modulo their count. If the recipe lists none, `number` itself is returned.
    """
    own = RECIPES[op].defects
    return defects_of(op).index(own[number % len(own)]) if own else number
