"""What a failure needs, found by taking each trait away alone.

Plain graphs have bugs of their own. A search that took every step after which the target still fails could
slide from one bug into another: take the window away, and the graph now fails without its stride too.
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

# So many graphs without a trait are put to TensorFlow, to find one that it takes.
MOST_CANDIDATES = 12


class RequiredTraits(NamedTuple):
    """Without any one of the `groups` of traits, the target fails no longer, or in another way.

    Each of `irrelevant` can go alone. Where some dims stay wrong without a trait, those are another bug's,
    and so `min_wrong_dims` must stay.
    """

    groups: frozenset[Traits] = frozenset()
    irrelevant: Traits = frozenset()
    min_wrong_dims: int = 0

    @property
    def traits(self) -> Traits:
        return frozenset(chain(*self.groups))

    def are_kept(self, new: Traits, old: Traits) -> bool:
        return all(new & group for group in self.groups if group & old)

    def restricted_to(self, left: Traits) -> "RequiredTraits":
        """For a later graph with these traits."""
        groups = frozenset(group & left for group in self.groups) - {frozenset()}
        return RequiredTraits(groups, frozenset(), self.min_wrong_dims)


NOTHING_REQUIRED = RequiredTraits()


def fails_alike(new: Trial, old: Trial, min_wrong_dims: int = 0) -> bool:
    return new.symptom.is_part_of(old.symptom) and len(new.wrong_dims) >= min_wrong_dims


def ablation(engine: Engine, known: RequiredTraits = NOTHING_REQUIRED) -> RequiredTraits:
    """Of the search's best failure. The traits that it is `known` to need are not tried again."""
    failure, (groups, irrelevant, min_wrong_dims) = engine.best, known
    for group, cases in _by_lost_traits(
        failure, engine.within_limits(_simpler_cases(failure)), known.traits
    ).items():
        ablated = _first_informative_trials(engine, cases)
        if ablated and not _any_fails_alike(ablated, failure):
            # A trait may cure by chance, at some sizes or where they are hidden.
            ablated += _first_informative_trials(engine, _at_other_sizes(ablated[0].case, group))
        if _any_fails_alike(ablated, failure):
            irrelevant |= group
        elif not all(map(refusal, ablated)):
            groups |= {group}
            still_wrong = min(len(trial.wrong_dims) for trial in ablated)
            min_wrong_dims = max(
                min_wrong_dims, still_wrong + 1 if 0 < still_wrong < len(failure.wrong_dims) else 0
            )
    return RequiredTraits(groups, irrelevant, min_wrong_dims)


def with_traits_traded_for_dims(trial: Trial) -> Iterator[Case]:
    for group, cases in _by_lost_traits(trial, _simpler_cases(trial), frozenset()).items():
        yield from (other for case in cases[:2] for other in islice(_at_other_sizes(case, group), 3))


TRADING_TRAITS_FOR_DIMS = Pass("with_traits_traded_for_dims", with_traits_traded_for_dims)


def _simpler_cases(failure: Trial) -> Iterator[Case]:
    return (case for simplify in TRAIT_PASSES for case in simplify.propose(failure))


def _by_lost_traits(failure: Trial, cases: Iterator[Case], decided: Traits) -> dict[Traits, list[Case]]:
    """The graphs that lack some of the failure's traits, and no more of them than they must.

    Those that keep the ranks of its inputs go first, since a rank is no trait and may be what it needs.
    """
    own, without = traits(failure.case), dict[Traits, list[Case]]()
    for case in cases if own - decided else ():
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
    return sorted(len(feed.shape) for feed in case.feeds.values() if feed.values is None)


def _first_informative_trials(engine: Engine, cases: Iterable[Case]) -> list[Trial]:
    """Those of the first graph that TensorFlow takes, and that leaves something to get wrong."""
    for case in islice(cases, MOST_CANDIDATES):
        trials = list(engine.trials(case, "ablation"))
        if _any_fails_alike(trials, engine.best) or (
            trials and not (trials[0].features - engine.best.features) & DEGENERATE
        ):
            return trials
    return []


def _any_fails_alike(trials: list[Trial], failure: Trial) -> bool:
    return any(fails_alike(trial, failure, len(failure.wrong_dims)) for trial in trials)


def _at_other_sizes(case: Case, removed: Traits) -> Iterator[Case]:
    others = chain([case.revealed()] if case.hidden else [], shrink.with_larger_dims(case))
    return (other for other in others if not removed & traits(other))
