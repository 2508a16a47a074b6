"""Tries variants of a failing graph on the target, and works out which traits the failure requires.

Each experiment is a variant that lacks some of the failing graph's traits. If the variant fails too, all of
those traits are irrelevant. If it passes, at least one of them is required. The traits that a variant lacks,
and that are not yet known to be irrelevant, are its *suspects*.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Literal, NamedTuple

import numpy as np

from shapesmith.properties.graph import editing
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.classes import traits
from shapesmith.properties.graph.traits import DEGENERATE, Trait, Traits
from shapesmith.properties.reduction import shrink, slices
from shapesmith.properties.reduction.ablation import fails_alike
from shapesmith.properties.reduction.diagnosis import (
    of_arguments,
    of_axes,
    of_nodes,
    of_numbers,
    of_ranges,
    of_results,
    of_shapes,
    of_windows,
)
from shapesmith.properties.reduction.diagnosis.conditions import Condition, condition
from shapesmith.properties.reduction.engine import Engine, Propose
from shapesmith.properties.reduction.readable import out_of_the_corners
from shapesmith.properties.verdicts.corners import corners
from shapesmith.properties.verdicts.tally import COMPARED
from shapesmith.properties.verdicts.trial import Trial, fails

TRAIT_READERS = [
    module.traits
    for module in (of_shapes, of_numbers, of_ranges, of_nodes, of_arguments, of_axes, of_windows)
]
# A window along the channels, as LRN has one, may cover all of a few channels.
MORE_CHANNELS = 16
# A variant that has lost a trait of these kinds is larger, and may allow changes that were invalid before.
SMALL_SHAPE_KINDS = ("rank at most", "dim of 1")
# A variant may pass by accident, so each set of suspects is tried until MOST_CONFIRMATIONS variants have
# passed. Most variants are invalid, so up to MOST_CANDIDATES are tried in all.
MOST_CONFIRMATIONS, MOST_CANDIDATES = 4, 16
# Wrong numbers are a milder failure than others if their relative error is this many times smaller.
MILDER_BY = 10

# A variant "gets further" if the target passes the step at which the failure shows, such as loading the
# graph or giving its result the right rank, and then fails on the variant in another way.
Outcome = Literal["fails", "passes", "gets further", "in a corner", "shows nothing"]


class Variant(NamedTuple):
    """A changed copy of the failing case, which has `lost` some traits and `gained` a number of others.

    A variant that `is_resized` is a copy of another variant at other sizes.
    """

    case: Case
    lost: Traits
    gained: int
    is_resized: bool


class Remedy(NamedTuple):
    """A variant on which the failure is gone. `passes` is false if the target fails in another way there.

    `keeps_shapes` is true if TensorFlow gives the variant's outputs the shapes that it gives the failure's.
    """

    variant: Variant
    passes: bool
    keeps_shapes: bool

    def distance(self) -> tuple[int, bool]:
        """Return a sort key that puts the variant with the fewest changes first."""
        return len(self.variant.lost) + self.variant.gained, not self.keeps_shapes


def all_traits(case: Case) -> Traits:
    """Return the traits that reduction knows, together with the finer ones that only diagnosis reads."""
    return traits(case).union(*(read(case) for read in TRAIT_READERS))


class Experiments:
    """The experiments on the engine's best failure, and what they have shown so far.

    `failure_traits` are all traits of the failure, and `irrelevant` those that a failing variant has lacked.
    The reduced graph `smallest` is the first such variant. `larger_failures` has, for each of the
    `SMALL_SHAPE_KINDS`, a failing variant that lost such a trait. With `allows_milder`, a variant on which
    the target is far less wrong "gets further".
    """

    def __init__(self, engine: Engine, smallest: Trial, *, allows_milder: bool = False) -> None:
        self._engine, self._failure, self._allows_milder = engine, engine.best, allows_milder
        self.failure_traits = all_traits(engine.best.case)
        self.irrelevant = self.failure_traits - all_traits(smallest.case)
        if not engine.judge.is_int8:
            self.irrelevant |= {*of_ranges.traits(engine.best.case)}
        self._corners, self._remedies = corners(engine.best), list[Remedy]()
        self._candidates, self._confirmations = Counter[Traits](), Counter[tuple[Traits, bool]]()
        self.larger_failures = dict[str, Trial]()
        self._refused_without = set[Trait]()
        self._seen, self._pending = {engine.best.case.identity}, list[Variant]()

    def run(self, start: Trial, proposers: Sequence[Propose]) -> None:
        """Try the variants that `proposers` yield for `start`, for as long as any can show something.

        `start` is the failure, or a variant that fails too. A variant is used as a start only while some
        trait is undecided.
        """
        if start is not self._failure and not self._has_open_questions():
            return
        self._candidates.clear()
        self._propose(chain.from_iterable(propose(start) for propose in proposers))
        while variant := self._next_variant():
            suspects = variant.lost - self.irrelevant
            self._candidates[suspects] += 1
            trial = next(self._engine.trials(variant.case, "diagnosis"), None)
            if trial:
                lost_in_results = {*of_results.traits(self._failure)}.difference(of_results.traits(trial))
                variant = variant._replace(lost=variant.lost | lost_in_results)
            outcome = self._outcome(trial)
            if trial and outcome == "passes":
                outcome = self._outcome_of_executing(trial)
            if trial and outcome == "fails":
                self.irrelevant |= variant.lost
                self.larger_failures |= {
                    trait.kind: trial for trait in suspects if trait.kind in SMALL_SHAPE_KINDS
                }
            elif trial and outcome == "in a corner":
                self._propose(out_of_the_corners(trial))
            elif trial and outcome in ("passes", "gets further"):
                keeps_shapes = of_results.shapes(trial) == of_results.shapes(self._failure)
                self._remedies.append(Remedy(variant, outcome == "passes", keeps_shapes))
                self._confirmations[suspects, variant.is_resized] += 1
                if not variant.is_resized and self._confirmations[suspects, False] == 1:
                    self._propose(_at_other_sizes(variant.case), is_resized=True)
            elif trial and trial.verdict == "rejects-valid" and len(suspects) == 1:
                self._refused_without |= suspects

    def conditions(self) -> list[Condition]:
        """Return a condition for each required set of traits, with its workaround if a variant has passed."""
        required = [self._common_part(some) for some in self.required()]
        return sorted(condition(some, self._failure, self._workaround(some, required)) for some in required)

    def _workaround(self, some: Traits, required: Sequence[Traits]) -> Case | None:
        """Return the least changed variant that lacks the traits `some` and passes, if there is one.

        The variant must keep the other `required` sets, since it might otherwise pass for want of those.
        """
        others = [other for other in required if other != some]
        fitting = (
            remedy
            for remedy in self._remedies
            if remedy.passes and some <= remedy.variant.lost
            if not any(_overlap(other, remedy.variant.lost) for other in others)
        )
        closest = min(fitting, key=Remedy.distance, default=None)
        return closest.variant.case if closest else None

    def _common_part(self, suspects: Traits) -> Traits:
        """Return those of the `suspects` that other variants without the failure have lost too.

        If one variant passes without A and B, and another without A and C, then A alone explains both.
        """
        for remedy in self._remedies:
            if _overlap(suspects, remedy.variant.lost):
                suspects &= remedy.variant.lost
        return suspects

    def needed_to_be_accepted(self) -> Traits:
        """Return the traits of single ops without which a silent failure turns into a refusal.

        An attribute at its default is left out, since a refusal of its other values says nothing about this
        failure.
        """
        if self._failure.answer.kind != "tensors":
            return Traits()
        undecided = self._refused_without - self.irrelevant
        return frozenset(trait for trait in undecided if trait.op and trait.kind != "setting")

    def required(self) -> list[Traits]:
        """Return the required sets of traits. No two sets overlap.

        A set has several traits if no experiment could tell them apart.
        """

        def closeness(remedy: Remedy) -> tuple[int, bool, tuple[int, bool]]:
            return len(remedy.variant.lost - self.irrelevant), not remedy.passes, remedy.distance()

        found: list[Traits] = []
        for remedy in sorted(self._remedies, key=closeness):
            suspects = remedy.variant.lost - self.irrelevant
            if suspects and not any(_overlap(other, suspects) for other in found):
                found.append(suspects)
        return found

    def _has_open_questions(self) -> bool:
        """True if some trait of the failure is not yet known to be irrelevant or required.

        The finer traits that only diagnosis reads do not count.
        """
        return bool(traits(self._failure.case).difference(self.irrelevant, *self.required()))

    def _propose(self, cases: Iterator[Case], *, is_resized: bool = False) -> None:
        """Queue those of the cases that are new and have the failure's ops, as variants to try.

        `is_resized` says that they are copies of an earlier variant at other sizes.
        """
        for case in self._engine.within_limits(cases):
            if case.ops == self._failure.case.ops and case.identity not in self._seen:
                self._seen.add(case.identity)
                variant_traits = all_traits(case)
                self._pending.append(
                    Variant(
                        case,
                        self.failure_traits - variant_traits,
                        len(variant_traits - self.failure_traits),
                        is_resized,
                    )
                )

    def _next_variant(self) -> Variant | None:
        """Dequeue and return the next variant worth trying, or None if there is none.

        It is the one that lacks the fewest traits that may be required, and then gains the fewest.
        """
        required = self.required()

        def is_informative(variant: Variant) -> bool:
            suspects = variant.lost - self.irrelevant
            if not suspects or self._candidates[suspects] >= MOST_CANDIDATES:
                return False
            confirmations = self._confirmations[suspects, variant.is_resized]
            overlapping = [other for other in required if _overlap(other, suspects) and not suspects <= other]
            if not overlapping:
                return confirmations < MOST_CONFIRMATIONS
            # These suspects overlap sets that seem required, and are tried only if they could narrow them. A
            # set of their own kind may be an accident: a bug of square matrices passes with either dim of
            # [1,1] grown, and fails with both grown.
            return not confirmations and all(
                _kinds(other) == _kinds(suspects) or not other <= suspects for other in overlapping
            )

        def distance(variant: Variant) -> tuple[int, int]:
            return len(variant.lost - self.irrelevant), variant.gained

        if variant := min(filter(is_informative, self._pending), key=distance, default=None):
            self._pending.remove(variant)
        return variant

    def _outcome(self, trial: Trial | None) -> Outcome:
        """Return what a variant's trial shows about the failure. `trial` is None if it could not be tried."""
        failure = self._failure
        if trial is None:
            return "shows nothing"
        if self._is_in_a_new_corner(trial):
            return "in a corner"
        if self._allows_milder and _is_milder(trial, failure):
            return "gets further"
        if fails_alike(trial, failure) or _is_silently_wrong_too(trial, failure):
            return "fails"
        if passes(trial, failure):
            is_trivial = failure.mismatch and _is_all_zeros(trial) and not _is_all_zeros(failure)
            return "shows nothing" if is_trivial else "passes"
        if failure.verdict == "wrong" and trial.mismatch:
            return "gets further"
        is_accepted = trial.answer.kind == "tensors" and trial.answer.ran >= failure.answer.ran
        return "gets further" if is_accepted and failure.answer.kind != "tensors" else "shows nothing"

    def _outcome_of_executing(self, passed: Trial) -> Outcome:
        """Return what a variant shows once its numbers are judged too, if only its shapes have passed so far.

        A workaround is of no use if it gives the right shape and wrong numbers.
        """
        if passed.answer.was_asked_to_run or not self._engine.judge.asks_for_runs:
            return "passes"
        case = of_numbers.with_distinct_constants(passed.case)
        trial = next(self._engine.trials(case, "diagnosis", execute=True), None)
        if trial is None or not fails(trial.verdict, strict=False):
            return "passes"
        return (
            "fails"
            if self._failure.verdict == "wrong" and self._outcome(trial) == "fails"
            else "gets further"
        )

    def _is_in_a_new_corner(self, trial: Trial) -> bool:
        """True if the variant has a corner, a scalar or an empty tensor that the failure lacks.

        Its result then shows nothing, since the op may have nothing to do there, or may meet another bug.
        """
        is_degenerate = (trial.features - self._failure.features) & DEGENERATE
        return bool(is_degenerate or corners(trial) - self._corners)


def _overlap(required: Traits, lost: Traits) -> bool:
    """True if the `required` traits could be the reason why a variant that has `lost` these traits passes.

    A spelling, such as `tensor_content`, is lost by many changes to a Const, so it alone links no two sets.
    """
    return required <= lost or not all(trait.row.is_spelling for trait in required & lost)


def _kinds(some: Traits) -> set[str]:
    return {trait.kind for trait in some}


def _is_silently_wrong_too(trial: Trial, failure: Trial) -> bool:
    """True if both have wrong shapes, or if `failure` has a wrong dim and `trial` has wrong numbers.

    That counts as the same failure. How a shape is wrong depends on the dims, and a dim may be right by
    accident: an importer that ignores dilations still gets the shape of a SAME convolution right.
    """
    if trial.verdict == "wrong-values":
        return bool(failure.wrong_dims)
    return trial.verdict == failure.verdict == "wrong"


def _is_milder(trial: Trial, failure: Trial) -> bool:
    """True if `trial` has wrong numbers, where `failure` has a wrong shape or far worse numbers."""
    if not trial.mismatch:
        return False
    if failure.mismatch:
        return MILDER_BY * _relative_error(trial) < _relative_error(failure)
    return failure.verdict == "wrong"


def _relative_error(trial: Trial) -> float:
    """Return the largest error in the blamed tensor, relative to TensorFlow's largest number in it."""
    assert trial.truth.numbers
    assert trial.mismatch
    scale = float(np.abs(trial.truth.numbers.results[trial.tensor].numpy()).max())
    return trial.mismatch.largest_error / (scale or 1)


def passes(trial: Trial, failure: Trial) -> bool:
    """True if the target passes on `trial`, and was tested far enough for `failure` to have shown.

    If `failure` has wrong numbers, numbers must have been compared. If the target executed the graph of
    `failure`, it must have executed this one.
    """
    is_as_tested = bool(trial.compared) if failure.mismatch else trial.answer.ran >= failure.answer.ran
    return (
        is_as_tested and trial.verdict in COMPARED and not fails(trial.verdict, failure.verdict == "vaguer")
    )


def _is_all_zeros(trial: Trial) -> bool:
    """True if TensorFlow's compared results are all zeros. Most wrong computations then give zeros too."""
    assert trial.truth.numbers
    return not any(trial.truth.numbers.results[name].numpy().any() for name in trial.compared)


def _at_other_sizes(case: Case) -> Iterator[Case]:
    """Yield the case with what its Placeholders hide revealed, and a few copies of it with larger dims.

    A failure may vanish by accident at some sizes, where the sizes are hidden, or where a slice is trivial.
    """
    if case.hidden:
        yield case.revealed()
    yield from slices.less_trivial(case)
    sources = editing.sources(case)
    channels = {source.shape[-1] for source in sources if source.rank and not source.roles} - {0, 1}
    wider = shrink.with_mapped_dims(
        case, sources, lambda size: size + MORE_CHANNELS if size in channels else size
    )
    if sum(source.size for source in editing.sources(wider)) <= of_shapes.MOST_ELEMENTS:
        yield wider
    yield from islice(shrink.with_larger_dims(case), 3)
