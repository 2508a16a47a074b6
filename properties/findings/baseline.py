"""A target as it was accepted: what each case came to, the known findings, and the fixed ones."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import msgspec

from shapesmith.properties.findings import migrations, storage
from shapesmith.properties.findings.cause import Cause
from shapesmith.properties.findings.finding import Example, Finding, named
from shapesmith.properties.findings.storage import Record
from shapesmith.properties.findings.support import Forms
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.verdicts.symptom import Symptom
from shapesmith.properties.verdicts.trial import UNASKED, Trial, Verdict

FORMAT = 3
PRIVATE = "It shows only with the weights of a model, which are not kept here."

Cases = Literal["generated", "recorded"]


class Entry(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A finding, with a `reason` and a `link` that are the user's to fill in. `cases` fail because of it.

    An earlier release did not always keep how the target failed, so its entry may cover `any_way`. A private
    finding has no `case`.
    """

    verdict: Verdict
    op: str
    observed: str
    reason: str = ""
    link: str = ""
    id: str = ""
    intermittent: bool = False
    any_way: bool = False
    cures: list[list[str]] = []
    spare: list[str] = []
    cases: dict[str, str] = {}
    answer: Answer | None = None
    case: Record | None = None
    telling: Example | None = None

    @classmethod
    def of(cls, finding: Finding) -> "Entry":
        entry = cls(verdict=finding.verdict, op=finding.op, observed=PRIVATE, id=finding.id)
        if finding.private:
            return entry
        telling = finding.telling and Example(finding.telling.case, finding.telling.answer.but(chatter=""))
        return entry.but(
            observed=finding.reason,
            intermittent=finding.intermittent,
            cures=finding.cures,
            spare=finding.spare,
            answer=finding.answer.but(chatter=""),
            case=finding.case,
            telling=telling,
        )

    def but(self, **changes: Any) -> "Entry":
        return msgspec.structs.replace(self, **changes)

    @property
    def key(self) -> tuple[str, ...]:
        return self.id, self.verdict, *(self.case.graph if self.case else ())

    def trial(self) -> Trial:
        assert self.case
        return self.case.trial(self.answer or UNASKED)

    def cause(self) -> Cause:
        trial = self.trial()
        symptom = Symptom(self.verdict, None, trial.symptom.said) if self.any_way else trial.symptom
        return Cause.of(trial.case, symptom, named(self.spare, trial.case))

    def __str__(self) -> str:
        return f"{self.op} {self.verdict}: {self.observed}"


class Baseline(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`outcomes` has the cases that do not fail.

    `options`, `runs`, `precision` and `without` are the handshake's. `tested` are the ops that were checked.
    `answered` and `declined` count the forms of each op. `unnamed_passes` come from format 2.
    """

    format: int = FORMAT
    cases: Cases | None = None
    seed: int | None = None
    versions: dict[str, str] = {}
    options: dict[str, str] = {}
    strict: bool = False
    runs: bool = False
    precision: Literal["single", "half"] | None = None
    without: list[str] | None = None
    tested: list[str] = []
    evidence: list[str]
    failures: list[Entry]
    fixed: list[Entry] = []
    outcomes: dict[str, str] = {}
    answered: Forms = {}
    declined: Forms = {}
    unnamed_passes: list[str] = []

    @classmethod
    def read(cls, path: Path) -> "Baseline":
        return storage.read(path, cls, "baseline", FORMAT, migrations.baseline)

    def other_options(self, in_force: dict[str, str]) -> Iterator[str]:
        for name, then in self.options.items():
            if (now := in_force.get(name, then)) != then:
                yield f"The baseline was written with --option {name}={then}, and this run has {name}={now}."


EMPTY = Baseline(evidence=[], failures=[])
