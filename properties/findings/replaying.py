"""Tells whether a stored finding still fails, for `replay` and for a campaign that is resumed."""

from typing import Literal

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.retries import repeats_of
from shapesmith.properties.verdicts.symptom import WRONG_DTYPE
from shapesmith.properties.verdicts.trial import ALWAYS_FAILING, Trial, fails

Result = Literal["same", "changed", "fixed", "declined", "unjudged"]
# Each of these completes a sentence whose subject is the target.
SENTENCES: dict[Result, str] = {
    "same": "still fails",
    "changed": "still fails, in another way",
    "fixed": "does not fail",
    "declined": "declines the graph, which shows no fix",
    "unjudged": "gives nothing that can be compared, which shows no fix",
}


def replayed(judge: Judge, finding: Finding, strict: bool) -> tuple[Result, Trial]:
    """Put a stored finding to the target again, and return the result with the trial that shows it.

    The result is "same", "changed" (it fails in another way), "fixed", "declined" or "unjudged" (the answer
    cannot be compared). A finding that does not fail in the same way at once is tried several more times, in
    case it is flaky. A fix may hold only where all dims are 1, so the readable example has to pass too.
    """
    stored = finding.trial()

    def is_same(now: Trial) -> bool:
        return now.symptom.is_part_of(stored.symptom) and stored.symptom.is_part_of(now.symptom)

    if is_same(now := judge.again(stored, pace="full")):
        return "same", now
    times = 0 if now.verdict == "timeout" else repeats_of(now, finding.intermittent)
    if later := next(filter(is_same, judge.repeats(stored, times)), None):
        return "same", later
    result = _result(stored, now, strict)
    # The truth of an unreduced graph can refute only the claims that the target made at the time.
    claims_more = {"sharper", "unconfirmed"}.intersection(now.tensor_verdicts.values())
    if result == "fixed" and finding.is_left_unreduced and claims_more:
        return "unjudged", now
    if result == "fixed" and finding.telling:
        example = judge.again(finding.telling.trial(), pace="full")
        if fails(example.verdict, strict):
            return "changed", example
    return result, now


def _result(stored: Trial, now: Trial, strict: bool) -> Result:
    """Return "changed", "fixed", "declined" or "unjudged" for a graph that no longer fails as `stored` did.

    `now` is its new trial. With `strict`, the verdicts that fail only under `--strict` give "changed" too.
    """
    declines_execution = stored.answer.ran and not now.answer.ran and now.verdict not in ALWAYS_FAILING
    if now.verdict == "unsupported" or declines_execution:
        return "declined"
    if fails(now.verdict, strict):
        return "changed"
    if stored.verdict == "wrong-values":
        return "fixed" if stored.tensor in now.compared else "unjudged"
    return "unjudged" if stored.verdict == "wrong" and _omits_the_wrong_part(now, stored) else "fixed"


def _omits_the_wrong_part(now: Trial, stored: Trial) -> bool:
    """True if the target now leaves open what it had got wrong, which is not a fix.

    That is the dtype, or the shape of an output whose rank static inference knows.
    """
    claims = {name: now.answer.tensors[name] for name in now.case.outputs if name in now.tensor_verdicts}
    if stored.symptom.ways == {WRONG_DTYPE}:
        return all(claim.dtype is None for claim in claims.values())
    return not now.answer.results and any(
        claim.shape is None and now.truth.static[name].shape is not None for name, claim in claims.items()
    )
