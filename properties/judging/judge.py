"""Where a case meets TensorFlow and the target."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Protocol

import msgspec

from shapesmith.properties.judging.trial import ALWAYS_FAILING, UNASKED, Trial
from shapesmith.properties.model.array import Array
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.errors import UsageError
from shapesmith.properties.model.ops import facts
from shapesmith.properties.model.tensor import Tensor
from shapesmith.properties.oracle.client import NoTruth, Oracle
from shapesmith.properties.oracle.questions import Effort, Question
from shapesmith.properties.oracle.truth import Truth
from shapesmith.properties.targets.protocol import Answer, Handshake

BATCH, BATCH_SECONDS = 32, 0.5
# How far the target may run ahead of TensorFlow, which takes some seconds to load.
MOST_BATCHES_AHEAD = 100
REMEMBERED_BYTES = 4 << 20
# A step of reduction may have made a loop endless. It gets this much CPU time, and more for its size.
LOOP_SECONDS, BYTES_A_SECOND = 0.5, 100_000


class Importer(Protocol):
    """What the suite needs of a target."""

    spec: str
    handshake: Handshake
    stray_deaths: int

    def ask(
        self,
        graph: bytes,
        inputs: dict[str, Tensor],
        outputs: list[str],
        *,
        feeds: dict[str, Array] | None = None,
        patiently: bool = False,
    ) -> Answer: ...


def ask(
    target: Importer, case: Case, *, feeds: dict[str, Array] | None = None, patiently: bool = False
) -> Answer:
    return target.ask(case.serialized, case.inputs, list(case.outputs), feeds=feeds, patiently=patiently)


@dataclass
class Judge:
    """`without` are the features that are left out. Without an oracle, it judges only stored cases."""

    target: Importer
    oracle: Oracle | None = None
    without: frozenset[str] = frozenset()
    half_precision: bool = False
    _retried: dict[bytes, Trial | None] = field(default_factory=dict, init=False)
    _retried_bytes: int = field(default=0, init=False)

    @property
    def asks_for_runs(self) -> bool:
        return self.target.handshake.runs and "values" not in self.without

    def suited_to(self, failure: Trial) -> "Judge":
        """To look into a failure that needs no run, none is asked for."""
        return self._of_shapes if self.asks_for_runs and not failure.answer.ran else self

    @cached_property
    def _of_shapes(self) -> "Judge":
        return replace(self, without=self.without | {"values"})

    def trial(self, case: Case) -> Trial:
        (trial,) = self.trials([case])
        return trial

    def again(self, trial: Trial, *, patiently: bool = False) -> Trial:
        """A new answer from the target, judged by the truth that the trial has."""
        answer, seconds = self._timed(trial.case, patiently)
        return self._with_run(
            Trial(trial.case, self._fair(trial.truth), answer, seconds, trial.seed), patiently
        )

    def completed(self, trial: Trial) -> Trial:
        """With every further run, so that whatever a target says later can be judged without TensorFlow."""
        if self.oracle is None:
            return trial
        numbers = trial.truth.numbers if trial.answer.ran else None
        complete = replace(trial, truth=self._fair(self.oracle.examine(trial.case).with_numbers(numbers)))
        is_alike = complete.verdict == trial.verdict
        return complete if is_alike else replace(trial, truth=trial.truth.with_numbers(numbers))

    def trials(self, cases: Iterable[Case]) -> Iterator[Trial]:
        """In order. TensorFlow works on earlier cases while later ones are made and put to the target."""
        assert self.oracle
        waiting: deque[tuple[list[tuple[Case, Answer, float]], Future[list[Truth]]]] = deque()
        breach, is_done, pending = None, False, iter(cases)
        while not is_done:
            asked, is_done, deadline = [], True, time.monotonic() + BATCH_SECONDS
            try:
                for case in pending:
                    asked.append((case, *self._timed(case)))
                    if len(asked) == BATCH or time.monotonic() > deadline:
                        is_done = False
                        break
            except UsageError as error:
                breach = error  # What the target said before it broke the protocol still counts.
            questions = (self._question(c, a.tensors, "quick" if a.tensors else None) for c, a, _ in asked)
            waiting.append((asked, self.oracle.submit(questions)))
            # A hang is judged at once, so that the caller can steer clear of the next.
            ahead = 0 if is_done or asked[-1][1].kind == "timeout" else MOST_BATCHES_AHEAD
            while waiting and (len(waiting) > ahead or waiting[0][1].done()):
                asked, truths = waiting.popleft()
                for (case, answer, seconds), truth in zip(asked, truths.result(), strict=True):
                    yield self._with_run(Trial(case, self._fair(truth), answer, seconds))
        if breach:
            raise breach

    def retrial(self, case: Case, status: str) -> Trial | None:
        """For the reducer, which meets the same small graphs again and again. None unless it has `status`."""
        key = case.serialized + msgspec.json.encode([case.feeds, case.outputs, case.defect, status])
        if key not in self._retried:
            if self._retried_bytes > REMEMBERED_BYTES:
                self._retried, self._retried_bytes = {}, 0
            try:
                self._retried[key] = self._retrial(case, status)
            except NoTruth:  # No verdict hangs on a step of reduction, which can be any garbage.
                self._retried[key] = None
            results = trial.answer.results.values() if (trial := self._retried[key]) else ()
            self._retried_bytes += len(key) + sum(len(result.data) for result in results)
        return self._retried[key]

    def _retrial(self, case: Case, status: str) -> Trial | None:
        assert self.oracle
        question = self._question(case, {}, "quick")
        if any(facts(op).kind == "loop" for op in case.ops):
            question = question._replace(loop_seconds=LOOP_SECONDS + len(case.serialized) / BYTES_A_SECOND)
        (truth,) = self.oracle.submit([question]).result()
        # A target is asked only for data tensors with a defined shape.
        if truth.status != status or (
            truth.runs and set(case.outputs) - (truth.executed().keys() & truth.static)
        ):
            return None
        trial = self.again(Trial(case, truth, UNASKED))
        if "unconfirmed" in trial.tensor_verdicts.values() or trial.verdict == "vaguer":
            (truth,) = self.oracle.submit(
                [question._replace(claims=trial.answer.tensors, numbers=None)]
            ).result()
            return Trial(case, self._fair(truth.with_numbers(trial.truth.numbers)), trial.answer)
        return trial

    def _with_run(self, first: Trial, patiently: bool = False) -> Trial:
        """The second request. Before a run is held against the target, TensorFlow takes a closer look."""
        case, numbers = first.case, first.truth.numbers
        if not (self.asks_for_runs and numbers and numbers.shapes) or first.answer.kind != "tensors":
            return first
        if first.verdict == "wrong":
            return first
        run, seconds = self._timed(case, patiently, numbers.feeds)
        trial = replace(first, answer=first.answer.then(run), seconds=first.seconds + seconds)
        if trial.verdict not in ALWAYS_FAILING or numbers.is_thorough or not self.oracle:
            return trial
        (closer,) = self.oracle.submit([self._question(case, {}, "thorough")]).result()
        truth = self._fair(first.truth.with_numbers(closer.numbers))
        return replace(trial if truth.numbers and truth.numbers.shapes else first, truth=truth)

    def _question(self, case: Case, claims: dict[str, Tensor], effort: Effort | None) -> Question:
        return Question(case, claims, numbers=effort if self.asks_for_runs else None, in_half=self._is_half)

    @property
    def _is_half(self) -> bool:
        return self.half_precision or self.target.handshake.precision == "half"

    def _timed(
        self, case: Case, patiently: bool = False, feeds: dict[str, Array] | None = None
    ) -> tuple[Answer, float]:
        began = time.monotonic()
        return ask(self.target, case, feeds=feeds, patiently=patiently), time.monotonic() - began

    def _fair(self, truth: Truth) -> Truth:
        if truth.numbers and self._is_half:
            truth = truth.with_numbers(truth.numbers.in_half_precision())
        return truth.without_empty_feeds() if "zero-size" in self.without else truth
