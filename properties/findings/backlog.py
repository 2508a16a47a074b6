"""The queue of failures that wait to be reduced. It chooses which goes next, within a budget of requests.

Reduction goes on in rounds while further cases are judged. In a round, each running reduction collects its
job and submits the next one, and then new reductions start. Failures that the budget does not reach are filed
unreduced when the run ends.

No decision here depends on the number of workers or on their speed. Jobs are collected in the order in which
they were submitted, and after a number of cases that is fixed beforehand. Only a --time that is short for the
target's speed brings a round forward.
"""

import heapq
import math
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Literal, NamedTuple

from shapesmith.properties.findings.triage import Assignment, Bucket, BucketFilter, Triage, kind_of
from shapesmith.properties.graph.traits import KINDS
from shapesmith.properties.verdicts.trial import Trial

# At most this many reductions run at once, and this many failures stay in the queue after a round.
MOST_AT_ONCE, MOST_WAITING = 32, 4000
# This many requests of the budget are reserved for each running reduction.
REQUESTS_A_REDUCTION = 100
# A round is due after this many cases. The interval grows, so that no worker has to wait for a slow job.
FEWEST_CASES_A_ROUND, MOST_CASES_A_ROUND = 256, 1024
# With --time there are at least this many rounds, however slow the target is.
FEWEST_ROUNDS_IN_TIME = 12

# How a failure stands against the history:
# - "known": it is no worse than its history.
# - "left": it is known too, and is not to be reduced. Usually the baseline has recorded it without a finding,
#   and only an update of the baseline will reduce it.
# - "worse": it is a regression.
# - "untried": its case has no history.
Standing = Literal["known", "left", "worse", "untried"]
Priority = tuple[bool, int, int]


class Budget(NamedTuple):
    """How many requests reduction may make: `for_each` times those of the cases, or `at_least` if more."""

    at_least: float
    for_each: float


UNLIMITED = Budget(math.inf, 0)


@dataclass(eq=False)
class Failure:
    """A failing trial in the backlog. `on_filed` is called with its bucket, once it has one.

    `must_prove` selects the buckets that the failure can join only by being reduced, as for
    `Triage.assignment`. `is_lookalike` is true if the failure resembled a finding when it was last compared
    with them.
    """

    trial: Trial
    standing: Standing
    must_prove: BucketFilter | None = None
    on_filed: Callable[[Bucket], None] = lambda bucket: None
    is_lookalike: bool = field(default=False, init=False)

    @cached_property
    def similarity_keys(self) -> list[object]:
        """Keys that hint at a common cause when two failures share one.

        They are the verdict with the error message or op, the op alone, and the set of the features that make
        the graph a corner, if it has any.
        """
        corners = frozenset(feature for feature in self.trial.features if KINDS[feature].is_corner)
        keys: list[object] = [kind_of(self.trial), self.trial.op]
        if corners:
            keys.append(corners)
        return keys

    @property
    def is_optional(self) -> bool:
        """True if the failure is unlikely to be new: it resembles a finding, or is known to the history."""
        return self.is_lookalike or self.standing == "known"


class Backlog:
    """Queues failures, and has triage reduce the most novel ones first, as far as the budget allows.

    Call `add` for each failure and `count_case` for each case. At the end, call `finish` and then
    `leave_the_rest`.

    A failure without a history fails the run unless it reduces to a known finding. That reduction is its
    *proof*. Proofs ignore the budget for as long as `may_pass` says that the run can still pass. `unproved`
    counts the failures that needed a proof, but joined a finding without one.
    """

    def __init__(self, triage: Triage, budget: Budget, may_pass: Callable[[], bool]) -> None:
        self._triage, self._budget, self._may_pass = triage, budget, may_pass
        self._waiting, self._arrivals = list[tuple[Priority, int, Failure]](), count()
        self._running = deque[tuple[Failure, Assignment]]()
        self.unproved, self._has_proofs = 0, False
        self._reductions, self._given_up = Counter[object](), list[Failure]()
        self._cases, self._next_round, self._last_round_time = 0, FEWEST_CASES_A_ROUND, time.monotonic()
        self._seconds_a_round = (triage.deadline - time.monotonic()) / FEWEST_ROUNDS_IN_TIME

    def add(self, failure: Failure) -> None:
        """Queue a failure, or file it at once if it duplicates a finding.

        A failure whose `standing` is "left" is set aside, and is later filed without being reduced.
        """
        if failure.standing == "left":
            self._given_up.append(failure)
        elif not self._is_filed_as_a_duplicate(failure):
            self._enqueue(failure)

    def count_case(self) -> None:
        """Count one judged case, and advance the running reductions and start new ones if that is due.

        That goes on for as long as the run may pass and a waiting failure has to be reduced to show that it
        is known. If the queue has grown too long, the failures with the lowest priority are filed unreduced.
        """
        self._cases += 1
        if self._cases >= self._next_round:
            self._next_round += min(max(self._cases // 4, FEWEST_CASES_A_ROUND), MOST_CASES_A_ROUND)
        elif time.monotonic() < self._last_round_time + self._seconds_a_round:
            return
        self._run_round()
        while self.owes_proofs:
            self._run_round()
        if len(self._waiting) > MOST_WAITING:
            self._waiting.sort()
            self._given_up += [self._waiting.pop()[-1] for _ in range(MOST_WAITING // 2)]
            self._file_given_up()
        self._last_round_time = time.monotonic()

    def finish(self) -> None:
        """Reduce as many of the waiting failures as the budget and the time allow."""
        self._triage.allow_grace()
        self._start_reductions()
        while self._running:
            self._advance_the_oldest()
            self._start_reductions()

    def close_the_budget(self) -> None:
        """Set the budget to 0, so that only reductions on which the exit status depends are still started."""
        self._budget = Budget(0, 0)

    def leave_the_rest(self) -> None:
        """Give up all running and waiting reductions, and file their failures without asking the target."""
        self._given_up += [failure for failure, _ in self._running]
        self._given_up += [failure for _, _, failure in self._waiting]
        self._running.clear()
        self._waiting.clear()
        self._file_given_up()

    @property
    def owes_proofs(self) -> bool:
        """True if the run may still pass, and a waiting failure must be reduced to show that it is known."""
        return any(failure.must_prove for _, _, failure in self._waiting) and self._may_pass()

    @property
    def is_overdrawn(self) -> bool:
        """True if the run may still pass, and showing that failures are known has overspent the budget."""
        return self._has_proofs and self._requests_left() < 0 and self._may_pass()

    def _requests_left(self, share: float = 1) -> float:
        """Return how many requests are left of this `share` of the budget, which may be fewer than 0.

        Some requests are reserved for each running reduction, and count as spent.
        """
        allowed = max(self._budget.at_least, self._budget.for_each * self._triage.requests["cases"])
        spent = self._triage.requests_for_reduction + REQUESTS_A_REDUCTION * len(self._running)
        return share * allowed - spent

    def _can_afford(self, failure: Failure) -> bool:
        """True if the budget and the deadline allow the failure to be reduced.

        A failure that resembles a finding or is known gets only half of the budget. The rest is kept for
        failures that look new, which may come late in the run.
        """
        share = 0.5 if failure.is_optional else 1
        return self._requests_left(share) > 0 and time.monotonic() < self._triage.deadline

    def _priority(self, failure: Failure) -> Priority:
        """Return the failure's sort key in the queue, where the lowest key goes first.

        Failures that resemble a finding or are known go last. Apart from that, the failure that has the least
        in common with earlier reductions goes first, and then the one with the fewest ops.
        """
        likeness = sum(self._reductions[key] for key in failure.similarity_keys)
        return failure.is_optional, likeness, len(failure.trial.case.ops)

    def _enqueue(self, failure: Failure) -> None:
        heapq.heappush(self._waiting, (self._priority(failure), next(self._arrivals), failure))

    def _is_filed_as_a_duplicate(self, failure: Failure) -> bool:
        """File the failure under a finding that it resembles, unless reducing it is required or worthwhile.

        Return True if it was filed. Either way, update its `is_lookalike`.
        """
        lookalike = self._triage.lookalike(failure.trial)
        failure.is_lookalike = bool(lookalike)
        if not lookalike or self._triage.needs_proof(lookalike, failure.must_prove):
            return False
        if self._triage.is_worth_reducing(failure.trial, lookalike):
            return False
        failure.on_filed(lookalike)
        return True

    def _run_round(self) -> None:
        """Advance each running reduction by one job, and then start new reductions."""
        for _ in range(len(self._running)):
            self._advance_the_oldest()
        self._start_reductions()

    def _start_reductions(self) -> None:
        """Start reducing waiting failures by priority, as far as the budget and `MOST_AT_ONCE` allow."""
        postponed = []
        try:
            while self._waiting and len(self._running) < MOST_AT_ONCE:
                priority, _, failure = self._waiting[0]
                if not (self._can_afford(failure) or self.owes_proofs):
                    return
                # The failure stays in `postponed`, and so returns to the queue, unless a branch takes it out.
                postponed.append(heapq.heappop(self._waiting)[-1])
                is_proof = bool(failure.must_prove) and self._may_pass()
                if self._priority(failure) != priority:  # The priority has changed since it was queued.
                    self._enqueue(postponed.pop())
                elif self._is_filed_as_a_duplicate(failure):
                    postponed.pop()
                elif (is_proof or self._can_afford(failure)) and not self._waits_for_its_kind(failure):
                    self._reductions.update(failure.similarity_keys)
                    self._has_proofs |= is_proof
                    assignment = self._triage.assignment(failure.trial, failure.must_prove, is_proof)
                    self._advance(postponed.pop(), assignment)
        finally:
            for failure in postponed:
                self._enqueue(failure)

    def _waits_for_its_kind(self, failure: Failure) -> bool:
        """True if the failure resembles no finding yet, but a similar failure is being reduced.

        A similar failure has the same verdict, and the same error message or else op. This one should then
        wait, since it may turn out to duplicate the finding that the other becomes.
        """
        kind = kind_of(failure.trial)
        return not failure.is_lookalike and any(kind in other.similarity_keys for other, _ in self._running)

    def _advance_the_oldest(self) -> None:
        self._advance(*self._running.popleft())

    def _advance(self, failure: Failure, assignment: Assignment) -> None:
        """Resume a reduction until it has submitted its next job, or has ended and filed its failure."""
        try:
            next(assignment)
        except StopIteration as end:
            failure.on_filed(end.value)
        except BaseException:  # The run is ending, and must still report this failure.
            self._enqueue(failure)
            raise
        else:
            self._running.append((failure, assignment))

    def _file_given_up(self) -> None:
        """File the failures that will not be reduced, under a finding that they resemble or as unreduced.

        The smallest goes first, so that its graph is the one that an unreduced finding shows. A failure stays
        in the list until it has a bucket, so an interruption loses none.
        """
        self._given_up.sort(
            key=lambda one: (len(one.trial.case.ops), len(one.trial.features), one.trial.case.identity)
        )
        self._given_up.reverse()
        while self._given_up:
            failure = self._given_up[-1]
            lookalike = failure.standing != "left" and self._triage.lookalike(failure.trial, _is_reduced)
            bucket = lookalike or self._triage.file_unreduced(failure.trial, failure.standing)
            if lookalike and failure.must_prove:
                self.unproved += 1
            self._given_up.pop().on_filed(bucket)


def _is_reduced(bucket: Bucket) -> bool:
    return not bucket.finding.is_left_unreduced
