"""A finding: the smallest graph that shows one bug, with all three answers."""

import hashlib
import re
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


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    format: int = storage.FORMAT
    verdict: Verdict
    op: str
    features: list[str]
    reason: str
    target: str
    target_spec: str
    versions: dict[str, str]
    answer: Answer
    case: Record

    @classmethod
    def of(cls, trial: Trial, target: Importer, tensorflow: str) -> "Finding":
        versions = {"shapesmith": version("shapesmith"), "tensorflow": tensorflow}
        return cls(
            verdict=trial.verdict,
            op=trial.op,
            features=sorted(trial.features),
            reason=trial.reason(),
            target=target.handshake.name,
            target_spec=target.spec,
            versions=versions | {"target": target.handshake.version},
            answer=trial.answer,
            case=Record.of(trial.case, trial.truth),
        )

    @classmethod
    def read(cls, folder: Path) -> "Finding":
        return storage.read(folder if folder.name == FILE else folder / FILE, cls, "finding")

    def trial(self) -> Trial:
        return Trial(self.case.case(), self.case.truth, self.answer)

    def identity(self) -> Identity:
        return identity(self.case.case(), self.verdict)

    def path(self) -> str:
        """Relative to the run's folder. The same failure gets the same path, and no other does."""
        verdict, ops, traits = self.identity()
        digest = hashlib.sha256(repr((verdict, ops, sorted(traits))).encode()).hexdigest()[:8]
        return f"findings/{re.sub('[^a-z0-9]', '', self.op.lower())[:40]}-{verdict}-{digest}"
