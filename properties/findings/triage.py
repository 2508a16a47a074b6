"""From many failures to few findings: one for each cause. Whether a finding is new is not decided here."""

import math
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from shapesmith.properties.findings.finding import Example, Finding
from shapesmith.properties.findings.storage import Record
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.traits import Traits, traits
from shapesmith.properties.reduction import stages
from shapesmith.properties.reduction.cause import Cause
from shapesmith.properties.reduction.stages import Limits, Reduction
from shapesmith.properties.targets.importer import Remembering
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.trial import Trial

# Look-alikes are reduced until reduction has made so many requests, and this share of the cases'.
SPARE_REQUESTS, SPARE_SHARE = 1500, 0.4
# Once --time is up, a failure is still reduced for this long.
GRACE_SECONDS = 10


@dataclass(eq=False)
class Bucket:
    """A finding in a run, with the number of `cases` that were put down to it.

    `causes` are its own, and then those of larger graphs that were reduced to it.
    """

    finding: Finding
    causes: list[Cause]
    cases: int = 0
    reduced_lookalikes: list[Traits] = field(default_factory=list)
    is_foremost: bool = False


Among = Callable[[Bucket], bool]


def _any_bucket(bucket: Bucket) -> bool:
    return True


@dataclass
class Triage:
    """A failure that has all that a finding requires is a look-alike, and most likely the same bug."""

    judge: Judge
    helpers: frozenset[str]
    tensorflow: str = ""
    deadline: float = math.inf
    has_weights: bool = False
    buckets: list[Bucket] = field(default_factory=list)
    requests: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self._remembering = replace(self.judge, target=Remembering(self.judge.target))

    def file(self, failure: Trial, must_prove: Among | None = None) -> Bucket | None:
        """The failure's bucket, or None if a timeout turns out to be a slow answer.

        A failure goes to a bucket that it `must_prove` only by being reduced to it, however long that takes.
        """
        if failure.answer.after:
            return self.file_as_flaky(failure)
        if failure.case.saved_model:
            if not (frozen := stages.as_a_graph(self._remembering, failure)):
                return self._file_saved_model(failure)
            failure = frozen
        lookalike = self.lookalike(failure)
        if lookalike and not self._is_worth_reducing(failure, lookalike, must_prove):
            return lookalike
        if lookalike:
            lookalike.reduced_lookalikes.append(traits(failure.case))
        trusted = [one for one in self.buckets if not lookalike and not (must_prove and must_prove(one))]
        limits = Limits(self.helpers) if must_prove else self._limits()
        start = Reduction(failure, is_public=not self.has_weights)
        try:
            return (
                self._reduced(start, limits, trusted)
                if self.judge.oracle
                else self._new(start, start, limits)
            )
        except (KeyboardInterrupt, UsageError):  # The run ends, and keeps what it has.
            if failure.verdict != "timeout" and not self.lookalike(failure):
                with suppress(UsageError):
                    self._add(start, reduced=False)
            raise

    def _file_saved_model(self, failure: Trial) -> Bucket | None:
        """Nothing can be cut out of a SavedModel, so the failure stands as it is."""
        whole = Reduction(failure, is_public=not self.has_weights)
        if bucket := self.same(whole.cause):
            return bucket
        if confirmed := stages.confirm(self.judge, whole, self._limits()):
            return self._add(confirmed, reduced=False)
        return None if failure.verdict == "timeout" else self.file_as_flaky(failure)

    def lookalike(self, failure: Trial, among: Among = _any_bucket) -> Bucket | None:
        """Of the findings that cover the failure, the one that requires the most."""
        own = Cause.of(failure.case, failure.symptom)
        fitting = (
            ((failure.op in cause.ops, len(cause.needs), len(cause.ops)), bucket)
            for bucket in self.buckets
            for cause in bucket.causes
            if cause.explains(own) and cause.covers(failure) and among(bucket)
        )
        return max(fitting, key=lambda pair: pair[0], default=(None, None))[1]

    def file_unreduced(self, failure: Trial) -> Bucket:
        return self.lookalike(failure) or self._add(Reduction(failure, not self.has_weights), reduced=False)

    def file_as_flaky(self, failure: Trial) -> Bucket:
        """For a failure that does not show again on its own graph, and so cannot be reduced."""
        unreduced = Reduction(failure, is_public=not self.has_weights, is_flaky=True)
        flaky = self.lookalike(failure, lambda one: one.finding.intermittent)
        return flaky or self._add(unreduced, reduced=False)

    def file_apart(self, failure: Trial, accept: Callable[[Trial], bool], is_flaky: bool) -> Bucket:
        """Give a regression a finding of its own, although it would reduce to another one."""
        limits = replace(self._limits(), accept=accept)
        reduction = Reduction(failure, is_public=not self.has_weights, is_flaky=is_flaky)
        is_reducible = failure.verdict != "timeout" and not is_flaky and not failure.case.saved_model
        if self.judge.oracle and is_reducible:
            reduction = self._run(stages.minimise, self._run(stages.classify, reduction, limits), limits)
        return self._add(reduction, passed_before=True)

    def adopt(self, finding: Finding) -> Bucket:
        if not (bucket := next((one for one in self.buckets if one.finding.path() == finding.path()), None)):
            self.buckets.append(bucket := Bucket(finding, [finding.cause()]))
        return bucket

    def same(self, cause: Cause, among: Among = _any_bucket) -> Bucket | None:
        alike = (
            one for one in self.buckets if not one.finding.passed_before and one.causes[0].is_same(cause)
        )
        return next(filter(among, alike), None)

    def _is_worth_reducing(self, failure: Trial, lookalike: Bucket, must_prove: Among | None) -> bool:
        if self.judge.oracle is None or lookalike.finding.intermittent:
            return False
        if must_prove and must_prove(lookalike):
            return True
        spent = self.requests.total() - self.requests["cases"]
        has_room = spent < SPARE_REQUESTS + SPARE_SHARE * self.requests["cases"]
        is_new = not any(traits(failure.case) <= seen for seen in lookalike.reduced_lookalikes)
        return has_room and is_new and failure.verdict != "timeout"

    def _reduced(self, failure: Reduction, limits: Limits, trusted: list[Bucket]) -> Bucket | None:
        """Reduce a failure. Stop early if it duplicates an existing finding."""
        known = [cause for bucket in trusted for cause in bucket.causes]
        classified = self._run(stages.classify, failure, limits, known)
        if duplicate := self.lookalike(classified.trial, trusted.__contains__) or self._duplicate(classified):
            return duplicate
        smallest = self._run(stages.minimise, classified, limits)
        bucket = self.same(smallest.cause) or self._new(smallest, failure, limits)
        if bucket and not bucket.finding.intermittent and not bucket.causes[0].explains(classified.cause):
            bucket.causes.append(classified.cause)
        return bucket

    def _duplicate(self, classified: Reduction) -> Bucket | None:
        """The finding that has the same ops, and requires all that this failure was seen to require."""
        own, required = classified.cause, classified.needs.traits
        for bucket in self.buckets:
            if any(
                one.ops == own.ops and one.explains(own) and required <= one.needs for one in bucket.causes
            ):
                return bucket
        return None

    def _new(self, smallest: Reduction, failure: Reduction, limits: Limits) -> Bucket | None:
        """If the `smallest` graph never fails again, reduction went astray, and the `failure` stands in."""
        confirmed = stages.confirm(self.judge, smallest, limits)
        if not confirmed and smallest is not failure:
            return self._new(failure, failure, limits)
        self.requests += confirmed.requests if confirmed else Counter()
        if not confirmed and failure.trial.verdict == "timeout":
            return None
        if not confirmed or confirmed.is_flaky:
            flaky = stages.minimise_flaky(self.judge, failure, limits)
            self.requests += flaky.requests
            return self.same(flaky.cause, lambda one: one.finding.intermittent) or self._add(flaky)
        if self.judge.oracle:
            with suppress(
                UsageError
            ):  # These graphs are no part of the run, and must not decide how it ends.
                confirmed = self._run(stages.explain, confirmed, self._limits())
        return self._add(confirmed)

    def _limits(self) -> Limits:
        return Limits(self.helpers, max(self.deadline, time.monotonic() + GRACE_SECONDS))

    def _run(self, stage: Callable[..., Reduction], *arguments: Any) -> Reduction:
        result = stage(self._remembering, *arguments)
        self.requests += result.requests
        return result

    def _add(self, reduction: Reduction, **fields: Any) -> Bucket:
        example, needs = reduction.example, reduction.needs
        finding = Finding.of(
            self.judge.completed(reduction.trial),
            self.judge.target,
            self.tensorflow,
            intermittent=reduction.is_flaky,
            private=not reduction.is_public,
            cut_short=reduction.cut_short,
            telling=example and Example(Record.of(example.case, example.truth), example.answer),
            cures=sorted(sorted(map(str, cure)) for cure in needs.cures),
            spare=sorted(map(str, needs.spare)),
            **{"reduced": self.judge.oracle is not None} | fields,
        )
        return self.adopt(finding)
