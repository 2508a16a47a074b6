"""How a case's outcomes and a finding's graphs are written in a baseline."""

import msgspec

from shapesmith.properties.gate.entry import Graphs
from shapesmith.properties.gate.outcomes import GRADES, Grade, Outcome, Outcomes, Signature
from shapesmith.properties.gate.unstable_messages import Variation

PACKED_LINE_LENGTH = 1600
VARIES = "varies"


class CaseLine(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The line of one case in a baseline. `shapes` and `run` are the signatures of its two outcomes.

    `file` and `error` belong to the part that fails. `error` is text, since JSON has no NaN, and is "varies"
    if the error has no steady size. `finding` is the id of the case's finding. `at_times` has the signatures
    of the other ways in which the case sometimes fails.
    """

    shapes: str = ""
    run: str = ""
    file: str = ""
    error: str = ""
    finding: str = ""
    at_times: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # Parse the fields now, so that a bad line is an error while the file is being read.
        self.outcomes()
        self.variation()

    @classmethod
    def of(cls, outcomes: Outcomes, finding: str = "") -> "CaseLine":
        shapes, run = (str(outcome.signature) if outcome else "" for outcome in outcomes)
        failure = outcomes.of(outcomes.failing_part)
        error = "" if not failure or failure.error is None else f"{failure.error:.3g}"
        return cls(shapes, run, failure.signature.file if failure else "", error, finding)

    def outcomes(self) -> Outcomes:
        return Outcomes(self._outcome(self.shapes), self._outcome(self.run))

    def variation(self) -> Variation:
        return Variation(self.error == VARIES, tuple(map(_signature, self.at_times)))

    def with_variation(self, variation_seen: Variation | None) -> "CaseLine":
        """Return this line, extended by how the case's failure has been seen to vary between attempts.

        The line is returned as it is if `variation_seen` is None, or if the case does not fail.
        """
        if not variation_seen or self.outcomes().grade != Grade.FAIL:
            return self
        others = {
            one.verdict: str(one)
            for one in (*variation_seen.other_failures, *self.variation().other_failures)
        }
        error = VARIES if self.error and variation_seen.error_varies else self.error
        return msgspec.structs.replace(self, error=error, at_times=tuple(sorted(others.values())))

    def _outcome(self, text: str) -> Outcome | None:
        if not text:
            return None
        if GRADES[(signature := _signature(text)).verdict] != Grade.FAIL:
            return Outcome(signature)
        error = None if self.error in ("", VARIES) else float(self.error)
        return Outcome(signature._replace(file=self.file), error)


def _signature(text: str) -> Signature:
    verdict, _, detail = text.partition(": ")
    if verdict not in GRADES:
        raise ValueError(f"{verdict!r} is not an outcome")
    return Signature(verdict, detail)


def graph_lines(finding: str, graphs: Graphs) -> dict[str, str]:
    """Return the lines that hold a finding's compressed graphs in a baseline.

    `finding` is the finding's id. Each line is keyed by that id and a number.
    """
    text = graphs.packed()
    starts = range(0, len(text), PACKED_LINE_LENGTH)
    return {
        f"{finding} {number:06}": text[start : start + PACKED_LINE_LENGTH]
        for number, start in enumerate(starts)
    }
