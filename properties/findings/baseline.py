"""A target as it was accepted: its known failures, the cases that it passed, and what it supported."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.identity import Identity, coarse_identity, identity
from shapesmith.properties.findings.storage import Record
from shapesmith.properties.findings.support import Counts
from shapesmith.properties.judging.trial import Trial, Verdict
from shapesmith.properties.model.case import Case
from shapesmith.properties.targets.protocol import Answer

FORMAT = 2
DIGEST_BYTES = 5

Cases = Literal["generated", "recorded"]


class Entry(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`reason` and `link` are the user's to fill in. `op` and `observed` are there to be read.

    `digests` are those of the failures that were reduced to it. An entry of format 1 has no `answer`.
    """

    verdict: Verdict
    op: str
    observed: str
    reason: str = ""
    link: str = ""
    passed_before: bool = False
    answer: Answer | None = None
    digests: bytes = b""
    case: Record

    def identity(self) -> Identity:
        if self.answer is None:
            return coarse_identity(self.case.case(), self.verdict)
        return identity(self.case.trial(self.answer), self.passed_before)


class Baseline(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`without` is what the target's handshake left out, `passed` holds digests of cases and of runs."""

    format: int = FORMAT
    cases: Cases | None = None
    strict: bool = False
    runs: bool = False
    without: list[str] | None = None
    evidence: list[str]
    failures: list[Entry]
    support: dict[str, Counts] = {}
    passed: bytes = b""

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        return storage.read(path, cls, "baseline", FORMAT)

    def write(self, path: Path) -> None:
        storage.write(path, self, depth=5, flat={"answer": 0, "support": 1})


EMPTY = Baseline(evidence=[], failures=[])


def digest(case: Case, *more: object) -> bytes:
    content = case.serialized + msgspec.json.encode([case.outputs, case.feeds, *more], order="sorted")
    return hashlib.blake2b(content, digest_size=DIGEST_BYTES).digest()


def run_digest(case: Case) -> bytes:
    return digest(case, "run")


def failure_digest(failure: Trial) -> bytes:
    """It changes if the same case fails in another way."""
    return digest(failure.case, failure.verdict, sorted(failure.discrepancy), failure.answer.tensors)


def packed(digests: Iterable[bytes]) -> bytes:
    return b"".join(sorted(digests))


def unpacked(digests: bytes) -> frozenset[bytes]:
    return frozenset(digests[at : at + DIGEST_BYTES] for at in range(0, len(digests), DIGEST_BYTES))
