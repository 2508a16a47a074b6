"""Where a case meets TensorFlow and the target."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Protocol

import msgspec

from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.tensor import Tensor
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.oracle.truth import Truth
from shapesmith.properties.targets.protocol import Answer, Handshake

BATCH = 32
REMEMBERED_BYTES = 4 << 20
UNASKED = Answer("unsupported")

Asked = list[tuple[Case, Answer]]


class Importer(Protocol):
    """What the harness needs of a target."""

    spec: str
    handshake: Handshake

    def ask(self, graph: bytes, inputs: dict[str, Tensor], outputs: list[str]) -> Answer: ...


def ask(target: Importer, case: Case) -> Answer:
    """A busy machine can stall anybody once, so only a second timeout counts."""
    answer = _ask_once(target, case)
    return _ask_once(target, case) if answer.kind == "timeout" else answer


def asked_again(trial: Trial, target: Importer) -> Trial:
    """With the truth that it already has."""
    return replace(trial, answer=ask(target, trial.case))


def _ask_once(target: Importer, case: Case) -> Answer:
    return target.ask(case.serialized, case.inputs, list(case.outputs))


@dataclass
class Bench:
    oracle: Oracle
    target: Importer
    _retried: dict[bytes, Trial | None] = field(default_factory=dict)
    _retried_bytes: int = 0

    def trial(self, case: Case) -> Trial:
        answer = ask(self.target, case)
        return Trial(case, self.oracle.examine(case, answer.tensors), answer)

    def trials(self, cases: Iterable[Case]) -> Iterator[Trial]:
        """TensorFlow works on one batch while the next is generated and put to the target."""
        waiting: list[tuple[Asked, Future[list[Truth]]]] = []
        for asked in self._batches(cases):
            waiting.append((asked, self.oracle.submit([(case, answer.tensors) for case, answer in asked])))
            # A hang is judged at once, so that the caller can steer clear of the next.
            while len(waiting) > (asked[-1][1].kind != "timeout"):
                yield from _judged(*waiting.pop(0))
        for batch in waiting:
            yield from _judged(*batch)

    def _batches(self, cases: Iterable[Case]) -> Iterator[Asked]:
        asked: Asked = []
        for case in cases:
            asked.append((case, ask(self.target, case)))
            if len(asked) == BATCH or asked[-1][1].kind == "timeout":
                yield asked
                asked = []
        if asked:
            yield asked

    def retrial(self, case: Case, status: str) -> Trial | None:
        """For the reducer, which meets the same small graphs again and again. None unless it has `status`."""
        key = case.serialized + msgspec.json.encode([case.feeds, case.outputs, case.defect, status])
        if key not in self._retried:
            if self._retried_bytes > REMEMBERED_BYTES:
                self._retried, self._retried_bytes = {}, 0
            self._retried_bytes += len(key)
            self._retried[key] = self._retrial(case, status)
        return self._retried[key]

    def _retrial(self, case: Case, status: str) -> Trial | None:
        truth = self.oracle.examine(case, {})
        # A target is asked only for data tensors with a defined shape.
        if truth.status != status or (
            truth.runs and set(case.outputs) - (truth.executed().keys() & truth.static)
        ):
            return None
        trial = Trial(case, truth, _ask_once(self.target, case))
        claims = trial.answer.tensors
        if any(claims[name].knows_more_than(truth.static[name]) for name in trial.tensor_verdicts):
            return Trial(case, self.oracle.examine(case, claims), trial.answer)
        return trial


def _judged(asked: Asked, truths: Future[list[Truth]]) -> Iterator[Trial]:
    for (case, answer), truth in zip(asked, truths.result(), strict=True):
        yield Trial(case, truth, answer)
