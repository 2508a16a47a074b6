"""What a failure needs, found by taking each trait away alone.

Plain graphs have bugs of their own. A reducer that took every step after which the target still fails could
slide from one bug into another: take the window away, and the graph now fails without its stride too.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from shapesmith.properties.judging.judge import Judge
from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.traits import traits
from shapesmith.properties.reduction.smaller import with_larger_dims

# A trait that may take the place of a stronger one.
WEAKER = {"unknown-rank": "unknown-dim", "computed-operand": "dynamic-operand"}
MOST_TRIES = 8
# A tensor without dims or elements leaves little to get wrong, so to pass on one is no cure.
DEGENERATE = {"scalar", "zero-size"}


class Needs(NamedTuple):
    """One of each group of `traits` must stay, and so many `wrong_dims`. Each of `spare` can go alone."""

    traits: tuple[frozenset[str], ...] = ()
    wrong_dims: int = 0
    spare: frozenset[str] = frozenset()


NOTHING = Needs()


def is_plainer(new: frozenset[str], old: frozenset[str]) -> bool:
    return new <= old | {WEAKER[trait] for trait in old if trait in WEAKER}


def fails_alike(new: Trial, old: Trial, wrong_dims: int = 0) -> bool:
    """Less of the same discrepancy will do, since a smaller graph has fewer dims and nodes to get wrong."""
    is_part = new.discrepancy <= old.discrepancy and bool(new.discrepancy) == bool(old.discrepancy)
    return new.verdict == old.verdict and is_part and len(new.wrong_dims) >= wrong_dims


def by_lost_traits(failure: Trial, candidates: Iterable[Case]) -> dict[frozenset[str], list[Case]]:
    """The candidates that lack some of the failure's traits, and no more of them than they must."""
    own, without = traits(failure.case), dict[frozenset[str], list[Case]]()
    for case in candidates:
        if case.ops == failure.case.ops and is_plainer(left := traits(case), own) and own - left:
            without.setdefault(own - left, []).append(case)
    return {group: cases for group, cases in without.items() if not any(other < group for other in without)}


def needs(failure: Trial, candidates: Iterable[Case], judge: Judge) -> Needs:
    """`candidates` are plainer forms of the failing case."""
    needed, wrong_dims, spare = [], 0, frozenset[str]()
    for group, cases in by_lost_traits(failure, candidates).items():
        cured = _cured(failure, cases, judge)
        # A trait may cure by chance, at some sizes or where they are hidden.
        if cured is None or (cured and _cured(failure, _other_sizes(cured[0].case, group), judge) is None):
            spare |= group
        elif any(trial.verdict != "unsupported" for trial in cured):
            needed.append(group)
            # Where some dims stay wrong without the trait, those are another bug's.
            stay = min(len(trial.wrong_dims) for trial in cured)
            wrong_dims = max(wrong_dims, stay + 1 if 0 < stay < len(failure.wrong_dims) else 0)
    return Needs(tuple(needed), wrong_dims, spare)


def _cured(failure: Trial, cases: Iterable[Case], judge: Judge) -> list[Trial] | None:
    """The trials of the first few cases that TensorFlow takes. None if one still fails as `failure` does."""
    cured = []
    for trial in islice(
        filter(None, (judge.retrial(case, failure.truth.status) for case in cases)), MOST_TRIES
    ):
        if fails_alike(trial, failure, len(failure.wrong_dims)):
            return None
        if not (trial.features - failure.features) & DEGENERATE:
            cured.append(trial)
    return cured


def _other_sizes(case: Case, gone: frozenset[str]) -> Iterator[Case]:
    others = chain([case.revealed()] if case.hidden else [], with_larger_dims(case))
    return (other for other in others if not gone & traits(other))
