"""Triage: files each failure in a bucket, one for each cause, and reduces the failure where that is needed.

A failure is a *look-alike* of a finding if it has that finding's symptom, ops and required traits. It is most
likely the same bug, so it usually joins the finding's bucket without being reduced. Any other failure is
reduced, and then either turns out to duplicate a finding or becomes a new one.

Whether a finding is new to the history is decided by the gate, and not here.
"""

import math
import time
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

from shapesmith.properties.findings.finding import Example, Finding
from shapesmith.properties.findings.storage import Record
from shapesmith.properties.graph.classes import traits
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.traits import Traits
from shapesmith.properties.reduction import stages
from shapesmith.properties.reduction.cause import Cause
from shapesmith.properties.reduction.stages import Limits, Reduction
from shapesmith.properties.verdicts.corners import corners
from shapesmith.properties.verdicts.jobs import Jobs, Result
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.trial import Trial

# Look-alikes are reduced until reduction has made this many requests, plus this share of the cases' requests.
LOOKALIKE_REQUESTS, LOOKALIKE_SHARE = 1500, 0.4
# Once --time is up, a failure is still reduced for this long.
GRACE_SECONDS = 10
# Unreduced failures make one finding for each kind, up to this many. The rest make one for each verdict.
MOST_UNREDUCED_KINDS = 30
# If none of a finding's first cases is ordinary, up to this many, its further cases are taken to be corners.
MOST_CASES_TO_INSPECT = 50


@dataclass(eq=False)
class Bucket:
    """A finding during a run, with the number of failing `cases` that were assigned to it.

    - `causes` has the finding's own cause first, and then those of larger graphs that were reduced to it.
    - `reduced_lookalikes` has the traits of each look-alike that was reduced in spite of the resemblance.
    - `is_foremost` is true if the bucket holds the failure of a whole model, which reports list first.
    """

    finding: Finding
    causes: list[Cause]
    cases: int = 0
    reduced_lookalikes: list[Traits] = field(default_factory=list)
    is_foremost: bool = False

    def count(self, failure: Trial) -> None:
        """Count a failing case, and mark the finding as having an ordinary case if this one has no corner.

        Reduction may end in a corner although the bug shows on ordinary graphs, so the cases are looked at
        too.
        """
        self.cases += 1
        finding = self.finding
        if self.cases > MOST_CASES_TO_INSPECT or finding.has_ordinary_case or finding.requires_a_corner():
            return
        if not corners(failure):
            self.finding = finding.but(has_ordinary_case=True)


BucketFilter = Callable[[Bucket], bool]
# A generator of this type pauses after each job that it submits, so that the caller can do other work.
Steps = Generator[None, None, Result]
Assignment = Steps[Bucket | None]


def _any_bucket(bucket: Bucket) -> bool:
    return True


def kind_of(failure: Trial) -> tuple[str, str]:
    """Return a rough key for an unreduced failure: its verdict, and its error message or else its op."""
    return failure.verdict, failure.symptom.said or failure.op


@dataclass
class Triage:
    """Holds the buckets of a run, and assigns failures to them. The stages of reduction run as `jobs`.

    - `helpers` are the only ops that reduction may add to a graph.
    - `tensorflow` is the version of TensorFlow that findings record.
    - `deadline` is the value of `time.monotonic()` after which reductions are cut short.
    - `has_weights` is true if the cases may hold numbers of a user's model.
    - `requests` counts requests to the target by purpose. The run adds its own under "cases".
    """

    jobs: Jobs
    helpers: frozenset[str]
    tensorflow: str = ""
    deadline: float = math.inf
    has_weights: bool = False
    buckets: list[Bucket] = field(default_factory=list)
    requests: Counter[str] = field(default_factory=Counter)

    _unreduced: dict[tuple[str, ...], Bucket] = field(default_factory=dict)

    @property
    def judge(self) -> Judge:
        return self.jobs.judge

    @property
    def requests_for_reduction(self) -> int:
        return self.requests.total() - self.requests["cases"]

    def allow_grace(self) -> None:
        """Move the deadline so that reduction has at least its grace period from now."""
        self.deadline = max(self.deadline, time.monotonic() + GRACE_SECONDS)

    def file(self, failure: Trial, must_prove: BucketFilter | None = None) -> Bucket | None:
        """Find or create the bucket of a failure, reducing the failure if need be, and return that bucket.

        Return None if a timeout turns out to be only a slow answer. `must_prove` selects the buckets that the
        failure can join only by being reduced. If the run is interrupted meanwhile, the failure is kept as an
        unreduced finding, unless it is a timeout or resembles a finding.
        """
        self.allow_grace()
        try:
            return _run_to_completion(self.assignment(failure, must_prove, is_proof=bool(must_prove)))
        except (KeyboardInterrupt, UsageError):  # The run is ending, and must still report this failure.
            if failure.verdict != "timeout" and not self.lookalike(failure):
                with suppress(UsageError):
                    self.file_unreduced(failure, "interrupted")
            raise

    def assignment(self, failure: Trial, must_prove: BucketFilter | None, is_proof: bool) -> Assignment:
        """Find or create the bucket of a failure, as a generator that pauses after each job that it submits.

        The generator returns the bucket, or None if a timeout turns out to be only a slow answer.
        `must_prove` selects the buckets that the failure can join only by being reduced, and not by merely
        resembling their finding. `is_proof` says that the exit status depends on this reduction, so the
        deadline does not cut it short.
        """
        if failure.answer.after:  # Earlier requests to the same process caused the failure.
            return self.file_as_flaky(failure)
        if failure.case.saved_model:
            if not (frozen := (yield from self._job(stages.as_a_graph, failure))):
                return (yield from self._file_saved_model(failure))
            failure = frozen
        if lookalike := self.lookalike(failure):
            if not (self.needs_proof(lookalike, must_prove) or self.is_worth_reducing(failure, lookalike)):
                return lookalike
            lookalike.reduced_lookalikes.append(traits(failure.case))

        def is_trusted(bucket: Bucket) -> bool:
            """True if resembling this bucket after `classify` is enough to end the reduction."""
            return not lookalike and not (must_prove and must_prove(bucket))

        start = Reduction(failure, is_public=not self.has_weights)
        if not self.judge.oracle:
            return (yield from self._conclude(start, start))
        return (yield from self._reduce(start, is_trusted, is_proof))

    def _file_saved_model(self, failure: Trial) -> Assignment:
        """File a failure that shows only on a SavedModel, which cannot be reduced, and return its bucket.

        Return None if it was a timeout that does not happen again.
        """
        whole = Reduction(failure, is_public=not self.has_weights)
        if bucket := self.same(whole.cause):
            return bucket
        if confirmed := (yield from self._job(stages.confirm, whole, self._limits())):
            return self._add(self._completed(confirmed), reduced=False)
        return None if failure.verdict == "timeout" else self.file_as_flaky(failure)

    def lookalike(self, failure: Trial, among: BucketFilter = _any_bucket) -> Bucket | None:
        """Return a bucket whose symptom, ops and required traits the failure has, or None.

        Only buckets that satisfy `among` are considered. If several fit, a cause that has the blamed op wins,
        and then the cause that requires the most.
        """
        own = Cause.of(failure.case, failure.symptom)
        fitting = (
            ((failure.op in cause.ops, len(cause.required), len(cause.ops)), bucket)
            for bucket in self.buckets
            for cause in bucket.causes
            if cause.explains(own) and cause.covers(failure) and among(bucket)
        )
        return max(fitting, key=lambda pair: pair[0], default=(None, None))[1]

    def file_unreduced(self, failure: Trial, standing: str) -> Bucket:
        """File a failure without reducing it, and return its bucket.

        Failures share a bucket if they have the same verdict, the same error message or else op, and the same
        `standing` against the history, such as "known" or "worse". Once there are many such buckets, the
        message and the op are ignored.
        """
        key = standing, *kind_of(failure)
        if key not in self._unreduced and len(self._unreduced) >= MOST_UNREDUCED_KINDS:
            key = standing, failure.verdict, ""
        if bucket := self._unreduced.get(key):
            return bucket
        unreduced = Reduction(failure, is_public=not self.has_weights, cut_short="budget")
        # A regression must not share the folder of known failures that have the same traits.
        own_id = ""
        if standing == "worse":
            own_id = unreduced.cause.digest(self.judge.target.handshake.name, standing)
        self._unreduced[key] = self._add(self._completed(unreduced), reduced=False, id=own_id)
        return self._unreduced[key]

    def stop_asking(self) -> None:
        """Stop using TensorFlow and the workers, since their failure may be what has ended the run."""
        self.jobs = Jobs(replace(self.judge, oracle=None))

    def file_as_flaky(self, failure: Trial) -> Bucket:
        """File a failure that does not show again on its own graph, and so cannot be reduced.

        It joins a flaky finding that it resembles, or else becomes a new one.
        """
        unreduced = Reduction(failure, is_public=not self.has_weights, is_flaky=True)
        flaky = self.lookalike(failure, lambda one: one.finding.intermittent)
        return flaky or self._add(self._completed(unreduced), reduced=False)

    def file_apart(self, failure: Trial, accept: Callable[[Trial], bool], is_flaky: bool) -> Bucket:
        """Give a regression a finding of its own, although it would reduce to a known one. Return its bucket.

        The regression is reduced only to graphs that satisfy `accept`. That does not run as a job, since only
        this process has the history that `accept` looks at.
        """
        self.allow_grace()
        limits = replace(self._limits(), accept=accept)
        reduction = Reduction(failure, is_public=not self.has_weights, is_flaky=is_flaky)
        is_reducible = failure.verdict != "timeout" and not is_flaky and not failure.case.saved_model
        if self.judge.oracle and is_reducible:
            classified = stages.classify(self.judge, reduction, limits)
            reduction = stages.minimise(self.judge, classified, limits)
            self.requests += classified.requests + reduction.requests
        return self._add(self._completed(reduction), passed_before=True)

    def adopt(self, finding: Finding) -> Bucket:
        """Return the bucket whose finding has the same folder as `finding`. Add a bucket if there is none."""
        if not (bucket := next((one for one in self.buckets if one.finding.path() == finding.path()), None)):
            self.buckets.append(bucket := Bucket(finding, [finding.cause()]))
        return bucket

    def same(self, cause: Cause, among: BucketFilter = _any_bucket) -> Bucket | None:
        """Return the bucket whose finding has the same cause, or None. `among` limits the choice.

        The bucket of a regression that is kept apart from a known finding is never returned.
        """
        alike = (
            one for one in self.buckets if not one.finding.passed_before and one.causes[0].is_same(cause)
        )
        return next(filter(among, alike), None)

    def is_worth_reducing(self, failure: Trial, lookalike: Bucket) -> bool:
        """True if a failure should be reduced although it resembles the finding of `lookalike`.

        With further traits, it may have a cause of its own. So it is reduced unless an earlier failure that
        resembled the finding and was reduced had all of its traits, the requests for such reductions are used
        up, or it is a timeout. It is never reduced without TensorFlow, or if the finding is flaky.
        """
        can_afford = (
            self.requests_for_reduction < LOOKALIKE_REQUESTS + LOOKALIKE_SHARE * self.requests["cases"]
        )
        is_new = not any(traits(failure.case) <= seen for seen in lookalike.reduced_lookalikes)
        return self._can_reduce_to(lookalike) and can_afford and is_new and failure.verdict != "timeout"

    def needs_proof(self, lookalike: Bucket, must_prove: BucketFilter | None) -> bool:
        """True if a failure that resembles the bucket `lookalike` can join it only by being reduced.

        That is so if `must_prove` selects the bucket, its finding is not flaky, and TensorFlow is at hand.
        """
        return bool(must_prove and self._can_reduce_to(lookalike) and must_prove(lookalike))

    def _can_reduce_to(self, bucket: Bucket) -> bool:
        """True if TensorFlow is at hand and the finding is not flaky, so a failure can be reduced to it."""
        return self.judge.oracle is not None and not bucket.finding.intermittent

    def _reduce(self, failure: Reduction, is_trusted: BucketFilter, is_proof: bool) -> Assignment:
        """Reduce a failure and return its bucket, or None if a timeout was only a slow answer.

        The reduction stops after `classify` if the failure duplicates a finding, or resembles one whose
        bucket satisfies `is_trusted`. If it goes on, the bucket also remembers the cause as it stood after
        `classify`, so that later failures like this one resemble the bucket. With `is_proof`, the deadline
        does not cut the reduction short.
        """
        verdict = failure.trial.verdict
        trusted = (
            bucket for bucket in self.buckets if bucket.finding.verdict == verdict and is_trusted(bucket)
        )
        known = [cause for bucket in trusted for cause in bucket.causes]
        classified = yield from self._stage(stages.classify, failure, self._limits(is_proof), known)
        if duplicate := self.lookalike(classified.trial, is_trusted) or self._duplicate_of(classified):
            return duplicate
        smallest = yield from self._stage(stages.minimise, classified, self._limits(is_proof))
        bucket = self.same(smallest.cause) or (yield from self._conclude(smallest, failure))
        if bucket and not bucket.finding.intermittent and not bucket.causes[0].explains(classified.cause):
            bucket.causes.append(classified.cause)
        return bucket

    def _duplicate_of(self, classified: Reduction) -> Bucket | None:
        """Return the bucket that a classified failure duplicates, or None.

        One of its causes must have the same ops, explain the failure, and require all that the failure
        requires.
        """
        own, required = classified.cause, classified.required.traits
        for bucket in self.buckets:
            if any(
                one.ops == own.ops and one.explains(own) and required <= one.required for one in bucket.causes
            ):
                return bucket
        return None

    def _conclude(self, smallest: Reduction, failure: Reduction) -> Assignment:
        """Confirm and explain the reduced graph `smallest` of a `failure`, and return its finding's bucket.

        Return None if a timeout was only a slow answer.
        """
        if not (concluded := (yield from self._job(stages.conclude, smallest, failure, self._limits()))):
            return None
        self.requests += concluded.requests
        # Another reduction may have arrived at the same cause meanwhile.
        same = self.same(concluded.cause, lambda one: one.finding.intermittent == concluded.is_flaky)
        return same or self._add(concluded)

    def _limits(self, is_proof: bool = False) -> Limits:
        """Return the ops that one stage of reduction may add, and the wall-clock time at which it must stop.

        `is_proof` says that the exit status depends on this reduction, which then has no deadline.
        """
        seconds = math.inf if is_proof else self.deadline - time.monotonic()
        return Limits(self.helpers, time.time() + seconds)

    def _job(self, stage: Callable[..., Result], *arguments: Any) -> Steps[Result]:
        """Submit `stage(judge, *arguments)` as a job, yield once, and then return the job's result."""
        result = self.jobs.submit(partial(_call_with_judge, stage, arguments))
        yield
        return result()

    def _stage(self, stage: Callable[..., Reduction], *arguments: Any) -> Steps[Reduction]:
        """Run a stage of reduction as a job, yielding once. Count its requests, and return its result."""
        reduction = yield from self._job(stage, *arguments)
        self.requests += reduction.requests
        return reduction

    def _completed(self, reduction: Reduction) -> Reduction:
        return _run_to_completion(self._job(stages.completed, reduction))

    def _add(self, reduction: Reduction, **fields: Any) -> Bucket:
        """Make a finding from a reduction and further `fields`, and return its bucket."""
        example, required = reduction.example, reduction.required
        conditions = list(reduction.conditions)
        finding = Finding.of(
            reduction.trial,
            self.judge.target,
            self.tensorflow,
            intermittent=reduction.is_flaky,
            private=not reduction.is_public,
            cut_short=reduction.cut_short,
            telling=example and Example(Record.of(example.case, example.truth), example.answer),
            conditions=conditions,
            cures=[sorted(map(str, one.traits)) for one in conditions if one.workaround],
            spare=sorted(map(str, required.irrelevant)),
            **{"reduced": self.judge.oracle is not None} | fields,
        )
        return self.adopt(finding)


def _call_with_judge(stage: Callable[..., Result], arguments: tuple[Any, ...], judge: Judge) -> Result:
    return stage(judge, *arguments)


def _run_to_completion(steps: Steps[Result]) -> Result:
    """Resume the generator until it ends, and return its result."""
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return cast(Result, end.value)
