"""A finding as a baseline stores it: one readable line, and its graphs in compressed form."""

import base64
import zlib
from typing import Any

import msgspec

from shapesmith.properties.findings.finding import Example, Finding, named
from shapesmith.properties.findings.storage import Record
from shapesmith.properties.gate.outcomes import Part, Signature, failure_of
from shapesmith.properties.graph import notation
from shapesmith.properties.graph.text import printable
from shapesmith.properties.reduction.cause import Cause
from shapesmith.properties.reduction.diagnosis.conditions import Condition
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.verdicts.trial import UNASKED, Trial, Verdict

PRIVATE = "It shows only with the weights of a model, which are not kept here."
LONGEST_TEXT, MOST_UNPACKED_BYTES = 240, 1 << 28


class Entry(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The readable line of a finding in a baseline.

    The user may edit `reason`, `link` and `group`. `found_in` is a version of the target. `intermittent`
    means flaky. `graph` is an outline of the reduced graph, and is empty for a private finding, which needs a
    model's weights.
    """

    id: str
    op: str
    verdict: Verdict
    fixed: bool = False
    intermittent: bool = False
    reason: str = ""
    link: str = ""
    group: str = ""
    found_in: str = ""
    observed: str
    graph: str = ""

    def but(self, **changes: Any) -> "Entry":
        return msgspec.structs.replace(self, **changes)

    def __str__(self) -> str:
        return f"{self.op} {self.verdict} ({self.id}). The baseline had recorded: {self.observed}"


class Graphs(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The graphs and answers that are needed to recheck a finding.

    `case` is the reduced graph, and `answer` is the target's answer on it, or None if that was not recorded.
    `telling` is the readable example. `cures` are the workarounds: sets of traits without which the target
    passed. `spare` are the irrelevant traits.
    """

    case: Record
    answer: Answer | None = None
    observed: str = ""
    telling: Example | None = None
    conditions: list[Condition] = []
    cures: list[list[str]] = []
    spare: list[str] = []

    @classmethod
    def of(cls, finding: Finding) -> "Graphs":
        """Return a finding's graphs, without what the target printed, which may hold the user's paths."""
        example = finding.telling
        return cls(
            case=finding.case,
            answer=finding.answer.but(chatter=""),
            telling=example and Example(example.case, example.answer.but(chatter="")),
            conditions=finding.conditions,
            cures=finding.cures,
            spare=finding.spare,
        )

    @classmethod
    def unpacked(cls, text: str) -> "Graphs":
        """Decode the text that `packed` returned. Raise ValueError or zlib.error if it is damaged."""
        stream = zlib.decompressobj()
        content = stream.decompress(base64.b64decode(text, validate=True), MOST_UNPACKED_BYTES)
        if not stream.eof or stream.unused_data:
            raise ValueError("it is cut off, or too long")
        return msgspec.json.decode(content, type=cls)

    def packed(self) -> str:
        """Return these graphs as compressed JSON in base64."""
        return base64.b64encode(zlib.compress(msgspec.json.encode(self), 9)).decode()

    def trial(self) -> Trial:
        return self.case.trial(self.answer or UNASKED)

    @property
    def failing_part(self) -> Part:
        """Where the stored failure lies: "run" for the execution of the graph, or else "shapes"."""
        return "run" if self.answer and self.answer.ran and self.trial().verdict != "vaguer" else "shapes"

    def signature(self) -> Signature | None:
        return failure_of(self.trial()).signature if self.answer else None

    def cause(self) -> Cause | None:
        trial = self.trial()
        return Cause.of(trial.case, trial.symptom, named(self.spare, trial.case)) if self.answer else None

    def outline(self) -> str:
        """Return the reduced graph on one line. A long graph keeps its end, which is where it fails."""
        line = printable(
            "; ".join(" ".join(row.split()) for row in notation.lines(self.case.case().graph_def))
        )
        return line if len(line) <= LONGEST_TEXT else f"…{line[-LONGEST_TEXT:]}"


def one_line(text: str) -> str:
    """Return the text on one printable line, truncated if it is long."""
    line = printable(" ".join(text.split()))
    return line if len(line) <= LONGEST_TEXT else f"{line[:LONGEST_TEXT]}…"
