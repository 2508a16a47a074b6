"""What has become of a stored failure."""

from typing import Literal, NamedTuple

from shapesmith.properties.findings.finding import Example, Finding
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.symptom import WRONG_DTYPE, Symptom
from shapesmith.properties.verdicts.trial import ALWAYS_FAILING, Trial, fails

# Before a failure counts as gone, its graph is asked about so many more times, or if it was intermittent.
REPEATS, REPEATS_OF_AN_INTERMITTENT = 6, 30

# To decline is never a fix. One that had only refused, crashed or hung has "withdrawn", at no loss.
Fate = Literal["same", "changed", "fixed", "declined", "withdrawn", "unjudged"]


class Revisit(NamedTuple):
    fate: Fate
    trial: Trial
    is_intermittent: bool


def revisit(
    judge: Judge,
    stored: Trial,
    was: Symptom,
    strict: bool,
    *,
    telling: Example | None,
    is_intermittent: bool,
    cold: int = 0,
) -> Revisit:
    """A fix may hold only where all dims are 1, so the `telling` graph has to pass too."""

    def is_same(now: Trial) -> bool:
        return now.symptom.is_part_of(was) and was.is_part_of(now.symptom)

    now = judge.again(stored, pace="usual" if was.verdict == "timeout" and judge.oracle else "patient")
    if is_same(now):
        return Revisit("same", now, is_intermittent)
    times = REPEATS_OF_AN_INTERMITTENT if is_intermittent else REPEATS
    if now.verdict != "timeout" and (
        later := next(filter(is_same, judge.repeats(stored, times, cold)), None)
    ):
        return Revisit("same", later, True)
    fate = _fate(stored, was, now, strict)
    if (
        fate == "fixed"
        and telling
        and fails((larger := judge.again(telling.trial(), pace="patient")).verdict, strict)
    ):
        return Revisit("changed", larger, is_intermittent)
    return Revisit(fate, now, is_intermittent)


def revisit_finding(judge: Judge, finding: Finding, strict: bool) -> Revisit:
    stored = finding.trial()
    return revisit(
        judge, stored, stored.symptom, strict, telling=finding.telling, is_intermittent=finding.intermittent
    )


def _fate(stored: Trial, was: Symptom, now: Trial, strict: bool) -> Fate:
    is_unrun = stored.answer.ran and not now.answer.ran and now.verdict not in ALWAYS_FAILING
    if now.verdict == "unsupported" or is_unrun:
        return "declined" if was.verdict in ("wrong", "wrong-values", "vaguer") else "withdrawn"
    if fails(now.verdict, strict):
        return "changed"
    if was.verdict == "wrong-values":
        return "fixed" if stored.tensor in now.compared else "unjudged"
    return "unjudged" if was.verdict == "wrong" and _says_nothing(now, was) else "fixed"


def _says_nothing(now: Trial, was: Symptom) -> bool:
    """Of what it had got wrong: the dtype, or a shape whose rank static inference knows."""
    claims = {name: now.answer.tensors[name] for name in now.case.outputs if name in now.tensor_verdicts}
    if was.ways == frozenset([WRONG_DTYPE]):
        return all(claim.dtype is None for claim in claims.values())
    return not now.answer.results and any(
        claim.shape is None and now.truth.static[name].shape is not None for name, claim in claims.items()
    )
