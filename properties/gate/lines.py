"""How a case's outcomes and a finding's graphs are written in a baseline."""

import msgspec

from shapesmith.properties.gate.entry import Graphs
from shapesmith.properties.gate.outcomes import GRADES, Grade, Outcome, Outcomes, Signature

PACKED_LINE = 1600


class CaseLine(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """`file` and `error` belong to the part that fails, and `finding` is the id of its finding.

    The error is text, since JSON has no NaN.
    """

    shapes: str = ""
    run: str = ""
    file: str = ""
    error: str = ""
    finding: str = ""

    def __post_init__(self) -> None:
        self.outcomes()  # A line that cannot be read is refused with the file.

    @classmethod
    def of(cls, outcomes: Outcomes, finding: str = "") -> "CaseLine":
        shapes, run = (str(outcome.signature) if outcome else "" for outcome in outcomes)
        failure = outcomes.of(outcomes.failing_part)
        error = "" if not failure or failure.error is None else f"{failure.error:.3g}"
        return cls(shapes, run, failure.signature.file if failure else "", error, finding)

    def outcomes(self) -> Outcomes:
        return Outcomes(self._outcome(self.shapes), self._outcome(self.run))

    def _outcome(self, text: str) -> Outcome | None:
        if not text:
            return None
        verdict, _, detail = text.partition(": ")
        if verdict not in GRADES:
            raise ValueError(f"{verdict!r} is no outcome")
        if GRADES[verdict] != Grade.FAIL:
            return Outcome(Signature(verdict, detail))
        return Outcome(Signature(verdict, detail, self.file), float(self.error) if self.error else None)


def graph_lines(finding: str, graphs: Graphs) -> dict[str, str]:
    text = graphs.packed()
    starts = range(0, len(text), PACKED_LINE)
    return {
        f"{finding} {number:06}": text[start : start + PACKED_LINE] for number, start in enumerate(starts)
    }
