"""Ablation: finds the traits that a failure requires, by removing one trait at a time from the same graph.

Simple graphs have bugs of their own. A reducer that took every step after which the target still fails could
slip from one bug into another: once the window is gone, say, the graph fails without its stride too. So the
required traits are found first, and shrinking has to keep them.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.classes import traits
from shapesmith.properties.graph.traits import DEGENERATE, Traits, is_simpler
from shapesmith.properties.reduction import shrink
from shapesmith.properties.reduction.engine import Engine, Pass
from shapesmith.properties.reduction.passes import TRAIT_PASSES
from shapesmith.properties.verdicts.declines import refusal
from shapesmith.properties.verdicts.trial import Trial

# For each trait, up to this many graphs without it are tried in order to find a usable one.
MOST_CANDIDATES = 12


class RequiredTraits(NamedTuple):
    """The result of ablation: which traits a failure requires, and which it does not.

    - `groups` are the required traits. Without any one group, the target passes or fails in another way. A
      group has several traits if no candidate could remove fewer of them.
    - `irrelevant` are the traits without which the target still fails in the same way. They were removed one
      at a time, and not all together.
    - `min_wrong_dims` is how many dims a candidate must get wrong. Dims that stay wrong without a required
      trait are due to another bug, so a candidate must get more dims wrong than those.
    """

    groups: frozenset[Traits] = frozenset()
    irrelevant: Traits = frozenset()
    min_wrong_dims: int = 0

    @property
    def traits(self) -> Traits:
        """The traits of all required groups."""
        return frozenset(chain(*self.groups))

    def are_kept(self, new: Traits, old: Traits) -> bool:
        """True if a graph whose traits change from `old` to `new` loses no required group entirely."""
        return all(new & group for group in self.groups if group & old)

    def restricted_to(self, left: Traits) -> "RequiredTraits":
        """Return the requirements for a smaller graph that has only the traits `left`.

        The irrelevant traits are forgotten, since they were tested on another graph.
        """
        groups = frozenset(group & left for group in self.groups) - {frozenset()}
        return RequiredTraits(groups, frozenset(), self.min_wrong_dims)


NOTHING_REQUIRED = RequiredTraits()


def fails_alike(new: Trial, old: Trial, min_wrong_dims: int = 0) -> bool:
    """True if `new` has the symptom of `old`, or a part of it, and at least `min_wrong_dims` wrong dims.

    A part has only some of the symptom's `ways`, such as "dim too large" without "dim too small".
    """
    return new.symptom.is_part_of(old.symptom) and len(new.wrong_dims) >= min_wrong_dims


def ablation(engine: Engine, known: RequiredTraits = NOTHING_REQUIRED) -> RequiredTraits:
    """Remove each trait in turn from the engine's best failure, and return which traits are required.

    The engine stays at its best trial. The result extends `known`, whose required traits are not tried again.
    A trait counts as neither required nor irrelevant if no usable graph without it is found, or if the target
    declines those graphs.
    """
    failure = engine.best
    groups, irrelevant, min_wrong_dims = known
    candidates = engine.within_limits(_simpler_cases(failure))
    for group, cases in _by_lost_traits(failure, candidates, known.traits).items():
        ablated = _first_informative_trials(engine, cases)
        if ablated and not _any_fails_alike(ablated, failure):
            # The failure may have vanished by accident, at these sizes or because they are hidden.
            ablated += _first_informative_trials(engine, _at_other_sizes(ablated[0].case, group))
        if _any_fails_alike(ablated, failure):
            irrelevant |= group
        elif not all(map(refusal, ablated)):
            groups |= {group}
            still_wrong = min(len(trial.wrong_dims) for trial in ablated)
            if 0 < still_wrong < len(failure.wrong_dims):
                min_wrong_dims = max(min_wrong_dims, still_wrong + 1)
    return RequiredTraits(groups, irrelevant, min_wrong_dims)


def with_traits_traded_for_dims(trial: Trial) -> Iterator[Case]:
    """Yield candidates that lack a trait, and instead have larger dims or Placeholders that hide nothing.

    Once the dims have shrunk, the failure may show only with a trait that it did not need at larger dims.
    """
    for group, cases in _by_lost_traits(trial, _simpler_cases(trial), frozenset()).items():
        for case in cases[:2]:
            yield from islice(_at_other_sizes(case, group), 3)


TRADING_TRAITS_FOR_DIMS = Pass("with_traits_traded_for_dims", with_traits_traded_for_dims)


def _simpler_cases(failure: Trial) -> Iterator[Case]:
    """Yield the candidates of all passes that remove traits."""
    return (case for simplify in TRAIT_PASSES for case in simplify.propose(failure))


def _by_lost_traits(failure: Trial, cases: Iterator[Case], decided: Traits) -> dict[Traits, list[Case]]:
    """Map each minimal set of the failure's traits that some of the `cases` lack to those cases.

    A case counts only if it has the failure's ops and adds no trait. A set is left out if another is a subset
    of it, or if it has a trait that is already `decided`. Among a set's cases, those that keep the ranks of
    the inputs come first, since a rank is not a trait and the failure may depend on it.
    """
    own, without = traits(failure.case), dict[Traits, list[Case]]()
    if own <= decided:
        return {}
    for case in cases:
        if case.ops == failure.case.ops and is_simpler(left := traits(case), own) and own - left:
            without.setdefault(own - left, []).append(case)
    minimal = (group for group in without if not any(other < group for other in without))
    ranks = _ranks(failure.case)
    return {
        group: sorted(without[group], key=lambda case: _ranks(case) != ranks)
        for group in minimal
        if not group & decided
    }


def _ranks(case: Case) -> list[int]:
    """Return the sorted ranks of the Placeholders, except those that are fed fixed values, such as axes."""
    return sorted(len(feed.shape) for feed in case.feeds.values() if feed.values is None)


def _first_informative_trials(engine: Engine, cases: Iterable[Case]) -> list[Trial]:
    """Return the trials of the first case that shows whether the failure is still there, or else no trials.

    A case shows nothing if the engine cannot try it. Nor does a case that has gained a scalar or an empty
    tensor and no longer fails alike, since such a graph leaves little to get wrong.
    """
    for case in islice(cases, MOST_CANDIDATES):
        trials = list(engine.trials(case, "ablation"))
        if not trials:
            continue
        if _any_fails_alike(trials, engine.best):
            return trials
        if not (trials[0].features - engine.best.features) & DEGENERATE:
            return trials
    return []


def _any_fails_alike(trials: list[Trial], failure: Trial) -> bool:
    """True if any of the trials fails as `failure` does, with at least as many wrong dims."""
    return any(fails_alike(trial, failure, len(failure.wrong_dims)) for trial in trials)


def _at_other_sizes(case: Case, removed: Traits) -> Iterator[Case]:
    """Yield the case with the shapes and values that its Placeholders hide revealed, then with larger dims.

    A copy that has one of the `removed` traits is left out.
    """
    others = chain([case.revealed()] if case.hidden else [], shrink.with_larger_dims(case))
    return (other for other in others if not removed & traits(other))
