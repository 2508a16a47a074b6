"""What helps a reader with a finding: a telling graph, and the changes after which the target passes."""

import time
from contextlib import suppress
from itertools import islice

import msgspec

from shapesmith.properties.findings.finding import Example, Finding
from shapesmith.properties.findings.storage import Record
from shapesmith.properties.judging.corners import corners
from shapesmith.properties.judging.judge import Judge
from shapesmith.properties.judging.tally import COMPARED
from shapesmith.properties.judging.trial import Trial, fails
from shapesmith.properties.model.errors import UsageError
from shapesmith.properties.reduction.needs import by_lost_traits
from shapesmith.properties.reduction.plainer import with_elements_as_bytes
from shapesmith.properties.reduction.reducer import PASSES
from shapesmith.properties.reduction.telling import telling

# For the telling graph, and as much for the cures. Only a target that is slow to restart comes near it.
SECONDS = 5
TRIES_OF_A_CURE = 2
# The plainest form of a Const, and so no trait. But a failure may need it.
LISTED_VALUES = "listed-values"


def explained(finding: Finding, judge: Judge, *, is_known: bool = False) -> Finding:
    """A known finding is only moved out of its corner, if it can be. A hang is too costly to explore."""
    smallest = finding.trial()
    is_done = finding.telling or finding.cures or (is_known and not corners(smallest))
    if is_done or judge.oracle is None or smallest.truth.status != "valid" or finding.verdict == "timeout":
        return finding
    judge = judge.suited_to(smallest)
    with suppress(UsageError):  # These graphs are no part of the run, and must not decide how it ends.
        shown = telling(smallest, judge, time.monotonic() + SECONDS)
        if shown is not smallest:
            example = Example(Record.of(shown.case, shown.truth), shown.answer)
            finding = msgspec.structs.replace(finding, telling=example)
        if not is_known:
            finding = msgspec.structs.replace(finding, cures=_cures(shown, smallest, judge))
    return finding


def _cures(shown: Trial, smallest: Trial, judge: Judge) -> list[list[str]]:
    """Each is a list of traits that go together, without which the target was seen to pass.

    Where distinct dims leave no valid graph without them, as with a transposition, the smallest one decides.
    """
    deadline, is_cure = time.monotonic() + SECONDS, dict[frozenset[str], bool]()
    for failure in [shown] if shown is smallest else [shown, smallest]:
        candidates = (case for simplify in PASSES for case in simplify(failure))
        for lost, cases in by_lost_traits(failure, candidates).items():
            trials = (judge.retrial(case, "valid") for case in cases if time.monotonic() < deadline)
            for trial in islice(filter(None, trials), 0 if lost in is_cure else TRIES_OF_A_CURE):
                is_cure[lost] = _passes(trial, failure)
                if not is_cure[lost]:
                    break
    if "compact-const" not in shown.features and "tensor-content" not in judge.without:
        packed = with_elements_as_bytes(shown.case)
        if packed != shown.case and (retried := judge.retrial(packed, "valid")):
            is_cure[frozenset({LISTED_VALUES})] = _passes(retried, shown)
    return sorted(sorted(lost) for lost in is_cure if is_cure[lost])


def _passes(trial: Trial, failure: Trial) -> bool:
    is_as_tested = trial.has_values_compared if failure.mismatch else trial.answer.ran >= failure.answer.ran
    return (
        is_as_tested
        and trial.verdict in COMPARED
        and not fails(trial.verdict, strict=failure.verdict == "vaguer")
    )
