"""A finding: the smallest graph that shows one bug, with all three answers."""

import hashlib
import re
from functools import cache
from importlib.metadata import version
from pathlib import Path

import msgspec

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.identity import Identity, identity
from shapesmith.properties.findings.storage import Record
from shapesmith.properties.judging.judge import Importer
from shapesmith.properties.judging.trial import Trial, Verdict
from shapesmith.properties.targets.protocol import Answer

FILE = "finding.json"


class Example(msgspec.Struct, frozen=True):
    case: Record
    answer: Answer


class Origin(msgspec.Struct, frozen=True):
    """Where in a user's model a failure was met: the name that the blamed node has there."""

    model: str
    node: str


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    """`id` names its folder. One that `passed_before` is a case that passed when the baseline was written.

    `telling` and `cures` only explain it: see `explanation.py`.
    """

    format: int = storage.FORMAT
    id: str = ""
    verdict: Verdict
    op: str
    features: list[str]
    reason: str
    passed_before: bool = False
    origin: Origin | None = None
    target: str
    target_spec: str
    versions: dict[str, str]
    answer: Answer
    case: Record
    telling: Example | None = None
    cures: list[list[str]] = []

    @classmethod
    def of(cls, trial: Trial, target: Importer, tensorflow: str, passed_before: bool = False) -> "Finding":
        return cls(
            id=_digest(identity(trial, passed_before)),
            verdict=trial.verdict,
            op=trial.op,
            features=sorted(trial.features),
            reason=trial.reason() + " This case passed when the baseline was written." * passed_before,
            passed_before=passed_before,
            target=target.handshake.name,
            target_spec=target.spec,
            versions=versions(target, tensorflow),
            answer=trial.answer,
            case=Record.of(trial.case, trial.truth),
        )

    @classmethod
    def read(cls, folder: Path) -> "Finding":
        return storage.read(folder if folder.name == FILE else folder / FILE, cls, "finding")

    def trial(self) -> Trial:
        return self.case.trial(self.answer)

    def telling_trial(self) -> Trial:
        return self.telling.case.trial(self.telling.answer) if self.telling else self.trial()

    def identity(self) -> Identity:
        return identity(self.trial(), self.passed_before)

    def path(self) -> str:
        """Relative to the run's folder. The same failure gets the same path, and no other does."""
        digest = re.sub(r"\W", "", self.id) or _digest(self.identity().coarse())
        return f"findings/{re.sub('[^a-z0-9]', '', self.op.lower())[:40]}-{self.verdict}-{digest}"


def versions(target: Importer, tensorflow: str) -> dict[str, str]:
    return {"shapesmith": _own_version(), "tensorflow": tensorflow, "target": target.handshake.version}


@cache
def _own_version() -> str:
    return version("shapesmith")


def _digest(key: Identity) -> str:
    parts = key.verdict, key.ops, sorted(key.traits), *sorted(key.discrepancy)
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]
