"""The stages that a failure goes through: `classify`, `minimise` and `conclude`.

Each stage is a function of its arguments and knows nothing of the run. Its result and all of its arguments
but the judge can be pickled, so a worker with a judge of its own can run it.
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from shapesmith.properties.graph import editing
from shapesmith.properties.graph.classes import traits
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.reduction.ablation import NOTHING_REQUIRED, RequiredTraits, fails_alike
from shapesmith.properties.reduction.cause import Cause
from shapesmith.properties.reduction.diagnosis import diagnosis
from shapesmith.properties.reduction.diagnosis.conditions import Condition, condition
from shapesmith.properties.reduction.diagnosis.of_shapes import MOST_ELEMENTS
from shapesmith.properties.reduction.engine import CutShort
from shapesmith.properties.reduction.numbers import pinned
from shapesmith.properties.reduction.readable import make_readable
from shapesmith.properties.reduction.reducer import Reducer
from shapesmith.properties.targets.importer import CachedTarget
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.retries import (
    TRIES_OF_A_FLAKY_CANDIDATE,
    repeats_of,
    without_varying_words,
)
from shapesmith.properties.verdicts.trial import Trial

# A graph with more ops gets no readable example, since nobody would read it whatever its dims.
MOST_OPS_TO_EXPLAIN = 60


def _any_trial(trial: Trial) -> bool:
    return True


@dataclass(frozen=True)
class Limits:
    """The limits on a stage. A candidate may add only the ops of `helpers`, and must satisfy `accept`.

    The `deadline` is a value of `time.time()` and not of a monotonic clock, since a stage may run on another
    machine.
    """

    helpers: frozenset[str]
    deadline: float = math.inf
    accept: Callable[[Trial], bool] = _any_trial


@dataclass(frozen=True)
class Reduction:
    """A failure, as far as it has been reduced. A stage takes one of these and returns a new one.

    - `trial` is the smallest failing graph so far, and `required` is what ablation has found.
    - `is_public` is true once the graph has no weights of a user's model.
    - `example` is a larger and more readable graph that fails in the same way, if one was found.
    - `cut_short` names the limit that ended the reduction early, if one did.
    - `requests` counts, by purpose, the requests of the stage that returned this reduction.
    - `conditions` are what the example, or else the trial, needs in order to fail.
    """

    trial: Trial
    is_public: bool = True
    required: RequiredTraits = NOTHING_REQUIRED
    is_flaky: bool = False
    example: Trial | None = None
    cut_short: CutShort = ""
    requests: Counter[str] = field(default_factory=Counter)
    conditions: Sequence[Condition] = ()

    @property
    def cause(self) -> Cause:
        return Cause.of(self.trial.case, self.trial.symptom, self.required.irrelevant)


def as_a_graph(judge: Judge, failure: Trial) -> Trial | None:
    """Return the trial of a failing SavedModel's frozen graph if that fails in the same way, or else None.

    Only a graph can be reduced.
    """
    frozen = judge.variant(pinned(failure).case.pruned(), failure)
    without_files = replace(failure, case=replace(failure.case, saved_model=None))
    return frozen if frozen and fails_alike(without_files, frozen) else None


def classify(judge: Judge, failure: Reduction, limits: Limits, known: Sequence[Cause] = ()) -> Reduction:
    """Remove the nodes that the failure does not need, and find which traits it requires.

    This is usually enough to tell whether the failure duplicates a finding. Ablation is skipped if one of the
    `known` causes covers the graph that is left. If the failure follows from the wrong shape of an earlier
    tensor, the failure on that tensor is classified instead.
    """
    reducer = _reducer(judge, failure, limits)
    if failure.trial.symptom.said:
        reducer.best = without_varying_words(failure.trial, _repeats(reducer, 1))
    if earlier := reducer.remove_nodes():
        classified = classify(judge, _result(failure, reducer, trial=earlier), limits, known)
        return replace(classified, requests=classified.requests + reducer.requests)
    if not any(cause.covers(reducer.best) for cause in known):
        reducer.find_required_traits()
    return _result(failure, reducer)


def minimise(judge: Judge, classified: Reduction, limits: Limits) -> Reduction:
    """Remove the traits that the failure does not require, and shrink its ranks, dims and numbers."""
    reducer = _reducer(judge, classified, limits)
    reducer.shrink()
    return _result(classified, reducer)


def conclude(judge: Judge, smallest: Reduction, failure: Reduction, limits: Limits) -> Reduction | None:
    """Prepare the `smallest` graph for its finding: confirm that it fails, explain it and complete its truth.

    If that graph never fails again, reduction has gone astray, and the original `failure` takes its place. A
    flaky failure is reduced anew from the original, with several tries for each candidate, and is not
    explained. Return None if the failure was a timeout that turns out to be only a slow answer.
    """
    before = judge.target.requests
    reduction = confirm(judge, smallest, limits)
    if not reduction and smallest is not failure:
        reduction = confirm(judge, failure, limits)
    if not reduction and failure.trial.verdict == "timeout":
        return None
    repeats = Counter(repeats=judge.target.requests - before)
    if not reduction or reduction.is_flaky:
        reduction = minimise_flaky(judge, failure, limits)
    else:
        reduction = replace(reduction, requests=Counter())
        # The experiments are not cases of the run, so a protocol error on one of them must not end the run.
        with suppress(UsageError):
            reduction = explain(judge, reduction, limits)
    return replace(completed(judge, reduction), requests=reduction.requests + repeats)


def completed(judge: Judge, reduction: Reduction) -> Reduction:
    """Return the reduction with a truth by which later answers can be judged without TensorFlow."""
    return replace(
        reduction, trial=judge.completed(reduction.trial, is_reduced=reduction.cut_short != "budget")
    )


def confirm(judge: Judge, reduced: Reduction, limits: Limits) -> Reduction | None:
    """Ask the target about the graph again, and return the reduction, marked as flaky if a repeat differs.

    Return None if no repeat shows the failure. A hang gets the full timeout. If words of the error message
    change between repeats, the returned trial leaves them out of its symptom.
    """
    reducer = _reducer(judge, reduced, limits)
    repeats = _repeats(reducer, repeats_of(reduced.trial) if time.time() < limits.deadline else 1)
    failure = without_varying_words(reduced.trial, repeats)
    alike = [trial for trial in repeats if fails_alike(failure, trial)]
    if repeats and not alike:
        return None
    # A timeout's message says how long the wait was, so the repeat with the full timeout is kept.
    reducer.best = alike[0] if alike and failure.verdict == "timeout" else failure
    return _result(reduced, reducer, is_flaky=len(alike) < len(repeats))


def minimise_flaky(judge: Judge, failure: Reduction, limits: Limits) -> Reduction:
    """Reduce a flaky failure, giving each candidate several tries to fail.

    A flaky failure makes ablation unreliable, so no trait counts as required.
    """
    reducer = _reducer(judge, failure, limits, TRIES_OF_A_FLAKY_CANDIDATE)
    if judge.oracle:
        reducer.remove_nodes()
        reducer.shrink()
    return _result(
        failure, reducer, is_flaky=True, required=RequiredTraits(irrelevant=traits(reducer.best.case))
    )


def explain(judge: Judge, smallest: Reduction, limits: Limits) -> Reduction:
    """Return the reduction with a readable example, and with the conditions under which the example fails.

    Nothing is added for an invalid graph, or without TensorFlow. A timeout or a very large graph gets no
    example, and only the conditions that ablation has found.
    """
    trial = smallest.trial
    if not judge.oracle or trial.truth.status != "valid":
        return smallest
    # Where experiments would cost too much, the conditions are those that ablation has found.
    # A private finding gets no conditions, since they may quote a learned number.
    groups = smallest.required.restricted_to(traits(trial.case)).groups
    known = sorted(condition(group, trial) for group in groups if smallest.is_public)
    if trial.verdict == "timeout" or len(trial.case.ops) > MOST_OPS_TO_EXPLAIN:
        return replace(smallest, conditions=known)
    reducer = _reducer(judge, smallest, limits)
    readable = make_readable(reducer)
    example = None if readable is trial else judge.completed(readable)
    is_small = sum(source.size for source in editing.sources(readable.case)) <= MOST_ELEMENTS
    conditions = diagnosis(reducer, trial, groups) if smallest.is_public and is_small else known
    return _result(smallest, reducer, trial=trial, example=example, conditions=conditions)


def _reducer(judge: Judge, start: Reduction, limits: Limits, tries: int = 1) -> Reducer:
    """Return a reducer that goes on from `start`. It caches the target's answers if `tries` is 1."""
    return Reducer(
        replace(judge, target=CachedTarget(judge.target)) if tries == 1 else judge,
        start.trial,
        limits.deadline,
        tries,
        limits.accept,
        helpers=limits.helpers,
        is_public=start.is_public,
        required=start.required,
        cut_short=start.cut_short,
    )


def _repeats(reducer: Reducer, times: int) -> list[Trial]:
    """Ask the target about the best graph up to `times` more times, and count those requests."""
    judge = reducer.judge
    before = judge.target.requests
    repeats = list(judge.repeats(reducer.best, times))
    reducer.requests["repeats"] += judge.target.requests - before
    return repeats


def _result(start: Reduction, reducer: Reducer, **changes: Any) -> Reduction:
    """Return the reducer's state as a Reduction, with `changes` applied. `is_flaky` comes from `start`."""
    reached = Reduction(
        reducer.best,
        reducer.is_public,
        reducer.required,
        start.is_flaky,
        None,
        reducer.cut_short,
        reducer.requests,
    )
    return replace(reached, **changes)
