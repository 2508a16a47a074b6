"""Pure functions that compare the outcomes of a case with its history, by rules 1 and 2."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from shapesmith.properties.gate.outcomes import Grade, Outcome, Outcomes, Part, Signature

PARTS: tuple[Part, ...] = ("shapes", "run")
LARGEST_GROWTH = 10
# Two errors count as the same if their relative difference is below this.
ERROR_NOISE = 0.2

# A case is "worse" by rule 1, and has "changed" by rule 2. Only a failure that now passes is "fixed".
Direction = Literal["worse", "changed", "fixed", "better"]
IsInHistory = Callable[[Signature], bool]


class Difference(NamedTuple):
    """A change in the outcome of one part of a case, from the history (`before`) to this run (`now`)."""

    direction: Direction
    part: Part
    before: Outcome
    now: Outcome

    @property
    def is_regression(self) -> bool:
        return self.direction in ("worse", "changed")


def earlier_outcome(before: Outcomes, now: Outcomes, part: Part) -> Outcome | None:
    """Return the outcome in `before` to compare the shapes or the execution of `now` with, or None.

    `part` is "shapes" or "run". If the graph failed to load or was declined before, its execution is compared
    with that outcome. If it is declined now, that is compared with an earlier failure of the execution, if
    there was one.
    """
    if part == "run":  # A graph that failed to load, or was declined, was never executed.
        return before.shapes if before.shapes and before.shapes.grade >= Grade.DECLINED else before.run
    # Declining a graph also declines its execution, so a decline is compared with the part that failed.
    is_declined = now.shapes and now.shapes.grade == Grade.DECLINED
    return before.of(before.failing_part) if is_declined else before.shapes


def compare(before: Outcomes, now: Outcomes, is_in_history: IsInHistory) -> Difference | None:
    """Return how a case's outcomes `now` differ from those `before`, or None if they do not.

    A regression in the shapes or in the execution takes precedence. An improvement counts only if the case
    does not fail now. `is_in_history` tells whether any earlier case had a signature, in which case failing
    with it instead of another is no change.
    """
    differences = [
        Difference(direction, part, earlier, outcome)
        for part in PARTS
        if (outcome := now.of(part)) and (earlier := earlier_outcome(before, now, part))
        if (direction := _direction(earlier, outcome, is_in_history))
    ]
    if regressions := [difference for difference in differences if difference.is_regression]:
        return max(regressions, key=lambda regression: regression.now.grade)
    if now.grade == Grade.FAIL:
        return None
    return max(differences, key=lambda improvement: improvement.before.grade, default=None)


def _direction(before: Outcome, now: Outcome, is_in_history: IsInHistory) -> Direction | None:
    """Return "worse", "changed", "fixed" or "better" for two outcomes, or None if they count as the same.

    "changed" means that both fail, and that the signature is new to the history, or the error has grown
    tenfold or become NaN. "fixed" means that a failure has become a pass.
    """
    if now.grade > before.grade:
        return "worse"
    if now.grade == Grade.FAIL:
        is_known = before.signature.matches(now.signature) or is_in_history(now.signature)
        return None if is_known and not has_grown(before.error, now.error) else "changed"
    if now.grade == before.grade or before.signature.verdict == "answered":
        return None
    return "fixed" if (before.grade, now.grade) == (Grade.FAIL, Grade.PASS) else "better"


def has_grown(before: float | None, now: float | None) -> bool:
    """True if a numerical error has grown at least tenfold, or has become NaN. False if either is None."""
    if before is None or now is None or math.isnan(before):
        return False
    return math.isnan(now) or (now >= LARGEST_GROWTH * before and now > before)


def are_close(one: float | None, other: float | None) -> bool:
    """True if two numerical errors are about the same. None is close only to None, and NaN only to NaN."""
    if one is None or other is None:
        return one is other
    return math.isclose(one, other, rel_tol=ERROR_NOISE) or (math.isnan(one) and math.isnan(other))


def are_alike(one: Outcomes, other: Outcomes) -> bool:
    """True if going from either of a case's outcomes to the other would be no change for better or worse.

    No other case's signature excuses a different failure here.
    """
    return not any(compare(a, b, lambda signature: False) for a, b in ((one, other), (other, one)))


def is_flaky(before: Outcomes, seen: Sequence[Outcomes], is_in_history: IsInHistory) -> bool:
    """True if the attempts `seen` disagree on whether a case is worse than `before`, better or unchanged."""
    differences = (compare(before, now, is_in_history) for now in seen)
    return len({difference and difference.is_regression for difference in differences}) > 1


def counted_difference(
    before: Outcomes, seen: Sequence[Outcomes], is_in_history: IsInHistory, is_known_as_flaky: bool
) -> Difference | None:
    """Return how a case that was tried several times differs from `before`, or None if nothing counts.

    `seen` has the outcomes of each attempt, and the first attempt decides. If the attempts disagree, an
    improvement does not count, and a regression counts unless the history has its signature or a similar one
    from another attempt. An error of NaN is excused only if the case sometimes has a better outcome, or is
    known to be flaky.
    """
    difference = compare(before, seen[0], is_in_history)
    if not difference or not is_flaky(before, seen, is_in_history):
        return difference
    if not difference.is_regression:
        return None
    first, outcomes = difference.now, [outcome for now in seen if (outcome := now.of(difference.part))]
    passes_at_times = any(outcome.grade < first.grade for outcome in outcomes)
    if math.isnan(first.error or 0) and not (passes_at_times or is_known_as_flaky):
        return difference

    # An importer that reads uninitialised memory gives another error size or message on each attempt.
    def is_similar(other: Signature) -> bool:
        begins_alike = other.detail.split()[:1] == first.signature.detail.split()[:1]
        return other.verdict == first.signature.verdict and (begins_alike or is_known_as_flaky)

    similar = filter(is_similar, (outcome.signature for outcome in outcomes))
    return None if any(map(is_in_history, similar)) else difference
