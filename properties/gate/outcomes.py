"""The outcomes of a case: one for its shapes and, if the target executes the graph, one for the execution."""

from enum import IntEnum
from typing import Literal, NamedTuple

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.text import printable
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.verdicts.declines import refusal
from shapesmith.properties.verdicts.error_messages import are_worded_alike
from shapesmith.properties.verdicts.symptom import may_be_one_file, wording_about
from shapesmith.properties.verdicts.trial import ALWAYS_FAILING, PROCESS_ENDED, Trial

MOST_OPS_NAMED = 3
# A signature keeps this many words from each end of a long message, and this many letters of each word.
WORDS_AT_EACH_END, LONGEST_WORD = 30, 24
# A signature has this in place of a detail that was not recorded.
UNKNOWN = "?"
AFTER_OTHERS = "only after other requests"

Part = Literal["shapes", "run"]


class Grade(IntEnum):
    """How good an outcome is, from best to worst. `--strict` does not change this order."""

    PASS, WEAKER, DECLINED, FAIL = range(4)


GRADES = {
    "passed": Grade.PASS,
    "rejected": Grade.PASS,
    "answered": Grade.WEAKER,  # A pass or a weaker outcome: an old baseline does not say which.
    "vaguer": Grade.WEAKER,
    "accepts-invalid": Grade.WEAKER,
    "not compared": Grade.WEAKER,
    "declined": Grade.DECLINED,
    **dict.fromkeys(ALWAYS_FAILING, Grade.FAIL),
}


class Signature(NamedTuple):
    """What identifies an outcome across runs and builds.

    `detail` is the blamed op or the normalised message, and `file` is the source file of a crash.
    """

    verdict: str
    detail: str = ""
    file: str = ""

    def matches(self, other: "Signature") -> bool:
        """True if the verdicts are equal, and the details and files are alike or were not recorded."""
        is_alike = UNKNOWN in (self.detail, other.detail) or are_worded_alike(self.detail, other.detail)
        return self.verdict == other.verdict and is_alike and may_be_one_file(self.file, other.file)

    @property
    def is_fatal_crash(self) -> bool:
        """True if the crash ended the target's process, as opposed to an error that the adapter caught."""
        return self.verdict == "crash" and self.detail.startswith(PROCESS_ENDED)

    def __str__(self) -> str:
        return f"{self.verdict}: {self.detail}" if self.detail else self.verdict


class Outcome(NamedTuple):
    """The result of one part of a case. For wrong values, `error` is the largest error of an element."""

    signature: Signature
    error: float | None = None

    @property
    def grade(self) -> Grade:
        return GRADES[self.signature.verdict]

    def __str__(self) -> str:
        verdict, detail, file = self.signature
        text = verdict if detail == UNKNOWN else str(self.signature)
        if self.error is not None:
            return f"{text}, off by {self.error:.2g}"
        return f"{text} (in {file})" if file else text


class Outcomes(NamedTuple):
    """The outcomes of a case's shapes and of its execution (`run`). A part that was not judged has None."""

    shapes: Outcome | None = None
    run: Outcome | None = None

    @property
    def grade(self) -> Grade:
        """The worse of the grades of the shapes and of the execution, or PASS if neither was judged."""
        return max((outcome.grade for outcome in self if outcome), default=Grade.PASS)

    @property
    def failing_part(self) -> Part:
        """What a finding on the case is about: "run" if the execution fails, and otherwise "shapes".

        Under `--strict`, vague shapes and an accepted invalid graph make a finding too.
        """
        return "run" if self.run and self.run.grade == Grade.FAIL else "shapes"

    @property
    def failure(self) -> Outcome:
        """The outcome of the execution if that fails, or else that of the shapes, which must have one."""
        failure = self.of(self.failing_part)
        assert failure
        return failure

    def of(self, part: Part) -> Outcome | None:
        return self.run if part == "run" else self.shapes


def label(case: Case) -> str:
    """Return a case's name, such as "Tanh 5d0e1f9a27". The digest identifies it; the ops help a reader."""
    ops = list(dict.fromkeys(case.ops or [node.op for node in case.graph_def.node]))
    return f"{'+'.join(ops[:MOST_OPS_NAMED])} {case.short_digest}"


def digest_in(label: str) -> str:
    return label.rpartition(" ")[2]


def outcomes_of(trial: Trial) -> Outcomes:
    if not trial.answer.was_asked_to_run:
        return Outcomes(_shapes_outcome(trial))
    shapes = _shapes_outcome(Trial(trial.case, trial.truth, Answer("tensors", trial.answer.tensors)))
    if shapes and shapes.grade == Grade.FAIL:
        return Outcomes(shapes)
    return Outcomes(shapes, _execution_outcome(trial))


def failure_of(trial: Trial) -> Outcome:
    return outcomes_of(trial).failure


def _shapes_outcome(trial: Trial) -> Outcome | None:
    """Return the outcome of the target's shapes, or None for a disputed or a declined invalid graph."""
    is_valid = trial.truth.status == "valid"
    match trial.verdict:
        case "disputed":
            return None
        case "unsupported":  # Declining an invalid graph is neither right nor wrong.
            return _declined_outcome(trial) if is_valid else None
        case "agree" | "sharper" | "unconfirmed":
            return Outcome(Signature("passed" if is_valid else "rejected"))
    return _outcome_with_signature(trial)


def _execution_outcome(trial: Trial) -> Outcome | None:
    """Return the outcome of the target's execution of the graph.

    Return None if no numbers were compared because rounding decides them.
    """
    if trial.answer.declined is not None:
        return _declined_outcome(trial)
    if trial.verdict in ALWAYS_FAILING:
        return _outcome_with_signature(trial)
    if trial.compared:
        return Outcome(Signature("passed"))
    # If the thorough analysis found that rounding decides the results, the target is not to blame.
    is_excused = trial.truth.numbers and trial.truth.numbers.is_thorough
    return None if is_excused else Outcome(Signature("not compared"))


def _declined_outcome(trial: Trial) -> Outcome:
    return Outcome(Signature("declined", _shortened(wording_about(trial.case, refusal(trial)))))


def _outcome_with_signature(trial: Trial) -> Outcome:
    """Return the outcome of a trial that does not pass, identified by the blamed op or the error message."""
    if trial.answer.after:
        return Outcome(Signature(trial.verdict, AFTER_OTHERS))
    if trial.answer.kind == "tensors":
        error = trial.largest_error if trial.verdict == "wrong-values" else None
        return Outcome(Signature(trial.verdict, trial.op), error)
    return Outcome(Signature(trial.verdict, _shortened(trial.symptom.said), trial.symptom.file))


def _shortened(wording: str) -> str:
    """Return a message that fits on a line of a baseline, and has nothing that JSON must escape."""
    words = printable(wording).replace('"', "'").replace("\\", "/").split()
    del words[WORDS_AT_EACH_END:-WORDS_AT_EACH_END]
    return " ".join(word[:LONGEST_WORD] for word in words)
