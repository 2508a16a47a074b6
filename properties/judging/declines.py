"""Why a target declines valid graphs, op by op. That is its importer's list of things to do."""

import re

from shapesmith.properties.judging.complaints import wording
from shapesmith.properties.judging.trial import Trial

SEVERAL_OPS, OTHER_REASONS, MOST_REASONS = "several ops", "other reasons", 12


def count_decline(trial: Trial, declined: dict[str, dict[str, int]]) -> None:
    reasons = declined.setdefault(_declined_op(trial), {})
    # A node's name may be a plain word, such as `filter`, and then it is more likely meant as that.
    reason = wording(trial.answer.message, [name for name in trial.case.nodes if not name.isalpha()])
    if reason not in reasons and len(reasons) >= MOST_REASONS:
        reason = OTHER_REASONS
    reasons[reason] = reasons.get(reason, 0) + 1


def _declined_op(trial: Trial) -> str:
    """The graph's only op, or the only one that the message names, or the one that it was built for."""
    ops = set(trial.case.ops or [trial.op])
    named = ops.intersection(re.findall(r"\w+", trial.answer.message))
    aim = trial.seed.spec.chain if trial.seed and trial.seed.spec.size <= 1 else ()
    return next((op for some in (ops, named, aim) if len(some) == 1 for op in some), SEVERAL_OPS)
