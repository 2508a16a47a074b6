"""What a case came to before: in a baseline, or with the target of `--against`."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from shapesmith.properties.findings.baseline import Baseline
from shapesmith.properties.graph import features
from shapesmith.properties.graph.case import Case
from shapesmith.properties.verdicts.complaints import shortened
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.trial import PASSED_OVER, STRICTLY_FAILING, Trial, fails

PASSED, SHAPES_PASSED, RUN_DECLINED, DECLINED = "passed", "shapes passed", "run declined", "declined"
DIGEST_BYTES, MOST_OPS_NAMED = 5, 3

Before = Literal["passed", "failed", "untried"]


class Recalled(NamedTuple):
    """`is_alike` if the case came to just what it does now."""

    before: Before
    is_alike: bool = False


class Past(Protocol):
    def outcome(self, trial: Trial) -> str | None:
        """None if the case was never judged."""

    def passes(self, case: Case) -> bool:
        """Whether a graph that a search has made is known to have passed."""


def label(case: Case) -> str:
    """A case's name in a baseline."""
    ops = list(dict.fromkeys(case.ops or [node.op for node in case.graph_def.node]))
    return f"{'+'.join(ops[:MOST_OPS_NAMED])} {case.digest(size=DIGEST_BYTES).hex()}"


def outcome(trial: Trial, strict: bool) -> str | None:
    """In words for the reader of a diff. They change if the case fails in another way."""
    if trial.verdict == "disputed" or trial.answer == PASSED_OVER:
        return None
    if fails(trial.verdict, strict):
        is_misshapen = trial.verdict in ("wrong", "vaguer")
        how = str(trial.claim(trial.tensor)) if is_misshapen else shortened(trial.symptom.said)
        return f"{trial.verdict}{' in a run' * trial.answer.ran}{how and ': '}{how}"
    if trial.verdict == "unsupported":
        return DECLINED
    return (
        RUN_DECLINED if trial.answer.declined is not None else PASSED if trial.answer.ran else SHAPES_PASSED
    )


def recall(past: Past, trial: Trial, strict: bool) -> Recalled:
    """For a trial that fails or is declined."""
    then, is_of_the_run = past.outcome(trial), trial.answer.was_asked_to_run
    if then == PASSED or (then in (SHAPES_PASSED, RUN_DECLINED) and not is_of_the_run):
        return Recalled("passed")
    before: Before = "untried" if then in (None, DECLINED, SHAPES_PASSED, RUN_DECLINED) else "failed"
    return Recalled(before, then == outcome(trial, strict))


class Recorded:
    def __init__(self, baseline: Baseline) -> None:
        self._is_strict, self._unnamed = baseline.strict, frozenset(baseline.unnamed_passes)
        failed = {
            name: how for entry in (*baseline.fixed, *baseline.failures) for name, how in entry.cases.items()
        }
        self._outcomes = failed | baseline.outcomes
        self.passed = frozenset(
            name for name, how in self._outcomes.items() if how in (PASSED, SHAPES_PASSED, RUN_DECLINED)
        )

    def outcome(self, trial: Trial) -> str | None:
        name = label(trial.case)
        if trial.verdict in STRICTLY_FAILING and not self._is_strict and name in self.passed:
            return None
        if name in self._outcomes or not self._unnamed:
            return self._outcomes.get(name)
        shapes, run = (
            trial.case.digest(*more, size=DIGEST_BYTES).hex() in self._unnamed for more in ([], ["run"])
        )
        return PASSED if run else SHAPES_PASSED if shapes else None

    def passes(self, case: Case) -> bool:
        return False


@dataclass(frozen=True)
class Rival:
    """It is asked only where the target fails or declines, and only what its handshake allows."""

    judge: Judge
    strict: bool

    def outcome(self, trial: Trial) -> str | None:
        handshake = self.judge.target.handshake
        if features.parse(handshake.without) & trial.features or set(trial.case.ops).difference(
            handshake.ops or trial.case.ops
        ):
            return None
        theirs = self.judge.again(trial)
        if theirs.verdict == "timeout" != trial.verdict:
            theirs = self.judge.again(trial, pace="patient")
        return outcome(theirs, self.strict)

    def passes(self, case: Case) -> bool:
        return outcome(self.judge.trial(case), self.strict) in (PASSED, SHAPES_PASSED)
