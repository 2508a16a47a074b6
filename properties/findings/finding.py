"""A finding: the smallest graph that shows one bug, with TensorFlow's answers and the target's."""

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
    """A readable example: a larger graph that fails as the finding's own does, with the target's answer."""

    case: Record
    answer: Answer

    def trial(self) -> Trial:
        return self.case.trial(self.answer)


class Origin(msgspec.Struct, frozen=True):
    """The place in a user's model where a failure was met: the model, and the blamed node's name in it."""

    model: str
    node: str


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    """One bug of a target, as it is stored in `finding.json`.

    - `id` is a part of the name of the finding's folder.
    - `passed_before` marks a regression that would reduce to a known finding, and so is kept apart from it.
    - `intermittent` marks a flaky failure.
    - `private` marks a failure that shows only with numbers of the user's model, and holds those numbers.
    - `reduced` is false if the graph has not been through reduction. `cut_short` names the limit that ended
      or prevented the reduction, if one did.
    - `case` is the reduced graph with TensorFlow's answers, and `answer` is the target's.
    - `telling` is the readable example, and `conditions` are what that example needs in order to fail.
    - `has_ordinary_case` is true if the bug has also been seen on a graph without corners.
    - `cures` are the workarounds. Each is a list of traits without which the target passes.
    - `spare` are the irrelevant traits: the graph has them, but fails without them too.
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
        """Return the finding for a failing trial, with further `fields`.

        `tensorflow` is the version that gave the truth. Unless `fields` has an `id`, the id is derived from
        the cause, so that it is the same in every run.
        """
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
        """Read a finding, given its folder or its `finding.json`. Raises UsageError if that fails."""
        return storage.read(folder if folder.name == FILE else folder / FILE, cls, "finding")

    def but(self, **changes: Any) -> "Finding":
        return msgspec.structs.replace(self, **changes)

    @property
    def is_left_unreduced(self) -> bool:
        """True if the failure was filed without being reduced, for lack of budget or time.

        Such a finding stands for all unreduced failures with its verdict and its message or op, whatever
        their causes.
        """
        return self.cut_short == "budget"

    def trial(self) -> Trial:
        return self.case.trial(self.answer)

    def example_trial(self) -> Trial:
        """Return the trial of the readable example, or of the reduced graph if there is no example."""
        return self.telling.trial() if self.telling else self.trial()

    def cause(self) -> Cause:
        trial = self.trial()
        return Cause.of(trial.case, trial.symptom, named(self.spare, trial.case))

    def known_conditions(self) -> list[Condition]:
        """Return what a graph must have in order to fail as this finding does. The list may be empty.

        An earlier release stored only the workarounds, in `cures`. The conditions are then rebuilt from
        those, unless the finding is private.
        """
        if self.conditions or not self.cures or self.private:
            return self.conditions
        example = self.example_trial()
        return [condition(found, example) for cure in self.cures if (found := named(cure, example.case))]

    def required_traits(self) -> Traits:
        """Return the traits that the failure is known to need: those in the finding's conditions."""
        return frozenset(trait for one in self.known_conditions() for trait in one.traits)

    def requires_a_corner(self) -> bool:
        """True if the failure requires a trait that no front end writes for a model."""
        return any(trait.row.is_corner for trait in self.required_traits())

    def path(self) -> str:
        """Return the finding's folder, relative to the run's. Only the same failure gets the same path."""
        op = re.sub("[^a-z0-9]", "", self.op.lower())[:40]
        digest = re.sub(r"\W", "", self.id) or self.cause().digest()
        suffix = "-private-weights" if self.private else ""
        return f"findings/{op}-{self.verdict}-{digest}{suffix}"


def named(names: Collection[str], *cases: Case) -> Traits:
    """Turn the `names` of traits in a stored file back into traits, by looking for them in the cases."""
    if not names:
        return frozenset()
    known = {LISTED_VALUES, *(trait for case in cases for trait in traits(case))}
    return frozenset(trait for trait in known if str(trait) in names)


def versions(target: Importer, tensorflow: str) -> dict[str, str]:
    """Return the versions of shapesmith, TensorFlow and the target, as stored files record them."""
    return {"shapesmith": _own_version(), "tensorflow": tensorflow, "target": target.handshake.version}


@cache
def _own_version() -> str:
    return version("shapesmith")
