"""Where a case meets TensorFlow and the target."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Protocol

import msgspec

from shapesmith.properties.judging.trial import UNASKED, Trial
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.errors import UsageError
from shapesmith.properties.model.ops import facts
from shapesmith.properties.model.tensor import Tensor
from shapesmith.properties.oracle.client import Oracle, OracleBug
from shapesmith.properties.oracle.questions import Question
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
        self, graph: bytes, inputs: dict[str, Tensor], outputs: list[str], *, patiently: bool = False
    ) -> Answer: ...


def ask(target: Importer, case: Case, *, patiently: bool = False) -> Answer:
    return target.ask(case.serialized, case.inputs, list(case.outputs), patiently=patiently)


@dataclass
class Judge:
    """`without` are the features that are left out. Without an oracle, it judges only stored cases."""

    target: Importer
    oracle: Oracle | None = None
    without: frozenset[str] = frozenset()
    _retried: dict[bytes, Trial | None] = field(default_factory=dict)
    _retried_bytes: int = 0

    def trial(self, case: Case) -> Trial:
        (trial,) = self.trials([case])
        return trial

    def again(self, trial: Trial, *, patiently: bool = False) -> Trial:
        """A new answer from the target, judged by the truth that the trial has."""
        answer, seconds = self._timed(trial.case, patiently)
        return Trial(trial.case, self._fair(trial.truth), answer, seconds, trial.seed)

    def completed(self, trial: Trial) -> Trial:
        """With every further run, so that whatever a target says later can be judged without TensorFlow."""
        if self.oracle is None:
            return trial
        complete = replace(trial, truth=self._fair(self.oracle.examine(trial.case)))
        return complete if complete.verdict == trial.verdict else trial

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
            waiting.append((asked, self.oracle.submit(Question(c, a.tensors) for c, a, _ in asked)))
            # A hang is judged at once, so that the caller can steer clear of the next.
            ahead = 0 if is_done or asked[-1][1].kind == "timeout" else MOST_BATCHES_AHEAD
            while waiting and (len(waiting) > ahead or waiting[0][1].done()):
                asked, truths = waiting.popleft()
                for (case, answer, seconds), truth in zip(asked, truths.result(), strict=True):
                    yield Trial(case, self._fair(truth), answer, seconds)
        if breach:
            raise breach

    def retrial(self, case: Case, status: str) -> Trial | None:
        """For the reducer, which meets the same small graphs again and again. None unless it has `status`."""
        key = case.serialized + msgspec.json.encode([case.feeds, case.outputs, case.defect, status])
        if key not in self._retried:
            if self._retried_bytes > REMEMBERED_BYTES:
                self._retried, self._retried_bytes = {}, 0
            self._retried_bytes += len(key)
            try:
                self._retried[key] = self._retrial(case, status)
            except OracleBug:  # No verdict hangs on a step of reduction, which can be any garbage.
                self._retried[key] = None
        return self._retried[key]

    def _retrial(self, case: Case, status: str) -> Trial | None:
        assert self.oracle
        question = Question(case, {})
        if any(facts(op).kind == "loop" for op in case.ops):
            question = question._replace(cpu_seconds=LOOP_SECONDS + len(case.serialized) / BYTES_A_SECOND)
        (truth,) = self.oracle.submit([question]).result()
        # A target is asked only for data tensors with a defined shape.
        if truth.status != status or (
            truth.runs and set(case.outputs) - (truth.executed().keys() & truth.static)
        ):
            return None
        trial = self.again(Trial(case, truth, UNASKED))
        if "unconfirmed" in trial.tensor_verdicts.values() or trial.verdict == "vaguer":
            (truth,) = self.oracle.submit([question._replace(claims=trial.answer.tensors)]).result()
            return Trial(case, self._fair(truth), trial.answer)
        return trial

    def _timed(self, case: Case, patiently: bool = False) -> tuple[Answer, float]:
        began = time.monotonic()
        return ask(self.target, case, patiently=patiently), time.monotonic() - began

    def _fair(self, truth: Truth) -> Truth:
        return truth.without_empty_feeds() if "zero-size" in self.without else truth
