"""A finding: the smallest graph that shows one bug, with all three answers."""

import re
from collections.abc import Collection
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.storage import Record
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.classes import traits
from shapesmith.properties.graph.traits import LISTED_VALUES, Traits
from shapesmith.properties.reduction.cause import Cause
from shapesmith.properties.reduction.diagnosis.conditions import Condition, condition
from shapesmith.properties.reduction.engine import CutShort
from shapesmith.properties.targets.importer import Importer
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.verdicts.trial import Trial, Verdict

FILE = "finding.json"


class Example(msgspec.Struct, frozen=True):
    """A larger graph that fails in the same way, and that is easier to read."""

    case: Record
    answer: Answer

    def trial(self) -> Trial:
        return self.case.trial(self.answer)


class Origin(msgspec.Struct, frozen=True):
    """Where in a user's model a failure was met: the name that the blamed node has there."""

    model: str
    node: str


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    """`id` names its folder. One that `passed_before` is a regression that reduces to a known finding.

    `conditions` are what its example requires in order to fail. Without one of the `cures` the target passes.
    `spare` are the traits of its graph that it does not need.
    A `private` one shows only with numbers of the user's model, and holds them.
    `cut_short` names the limit that has ended its reduction, if one has.
    """

    format: int = storage.FORMAT
    id: str = ""
    verdict: Verdict
    op: str
    features: list[str]
    reason: str
    passed_before: bool = False
    intermittent: bool = False
    private: bool = False
    reduced: bool = True
    cut_short: CutShort = ""
    origin: Origin | None = None
    target: str
    target_spec: str
    versions: dict[str, str]
    options: dict[str, str] = {}
    answer: Answer
    case: Record
    telling: Example | None = None
    conditions: list[Condition] = []
    has_ordinary_case: bool = False
    cures: list[list[str]] = []
    spare: list[str] = []

    @classmethod
    def of(cls, trial: Trial, target: Importer, tensorflow: str, **fields: Any) -> "Finding":
        finding = cls(
            verdict=trial.verdict,
            op=trial.op,
            features=sorted(trial.features),
            reason=trial.reason(),
            target=target.handshake.name,
            target_spec=target.spec,
            versions=versions(target, tensorflow),
            options=target.handshake.options,
            answer=trial.answer,
            case=Record.of(trial.case, trial.truth),
            **fields,
        )
        own = finding.cause().digest(finding.target, finding.passed_before, finding.intermittent)
        return finding.but(id=finding.id or own)

    @classmethod
    def read(cls, folder: Path) -> "Finding":
        return storage.read(folder if folder.name == FILE else folder / FILE, cls, "finding")

    def but(self, **changes: Any) -> "Finding":
        return msgspec.structs.replace(self, **changes)

    @property
    def is_left_unreduced(self) -> bool:
        """It then stands for all failures of its kind, whatever their causes."""
        return self.cut_short == "budget"

    def trial(self) -> Trial:
        return self.case.trial(self.answer)

    def example_trial(self) -> Trial:
        return self.telling.trial() if self.telling else self.trial()

    def cause(self) -> Cause:
        trial = self.trial()
        return Cause.of(trial.case, trial.symptom, named(self.spare, trial.case))

    def known_conditions(self) -> list[Condition]:
        """An earlier release stored only the cures."""
        if self.conditions or not self.cures or self.private:
            return self.conditions
        example = self.example_trial()
        return [condition(found, example) for cure in self.cures if (found := named(cure, example.case))]

    def required_traits(self) -> Traits:
        return frozenset(trait for one in self.known_conditions() for trait in one.traits)

    def requires_a_corner(self) -> bool:
        return any(trait.row.is_corner for trait in self.required_traits())

    def path(self) -> str:
        """Relative to the run's folder. The same failure gets the same path, and no other does."""
        op, digest = (
            re.sub("[^a-z0-9]", "", self.op.lower())[:40],
            re.sub(r"\W", "", self.id) or self.cause().digest(),
        )
        return f"findings/{op}-{self.verdict}-{digest}{'-private-weights' * self.private}"


def named(names: Collection[str], *cases: Case) -> Traits:
    """Those traits of the cases that a stored file names."""
    known = {LISTED_VALUES, *(trait for case in cases for trait in traits(case))} if names else set()
    return frozenset(trait for trait in known if str(trait) in names)


def versions(target: Importer, tensorflow: str) -> dict[str, str]:
    return {"shapesmith": _own_version(), "tensorflow": tensorflow, "target": target.handshake.version}


@cache
def _own_version() -> str:
    return version("shapesmith")
