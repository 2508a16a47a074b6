"""Why a target declines valid graphs, op by op. That is its importer's list of things to do."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from shapesmith.properties.verdicts.error_messages import shortened, wording
from shapesmith.properties.verdicts.trial import Trial

SEVERAL_OPS, OTHER_REASONS, MOST_REASONS = "several ops", "other reasons", 12
OF_A_RUN = "the run: "


class Declines(NamedTuple):
    """Numbers of valid cases. The target has declined their `graphs`, or only their `runs`."""

    graphs: int
    runs: int

    @classmethod
    def of(cls, *by_reason: Mapping[str, int]) -> "Declines":
        counts = [count for reasons in by_reason for count in reasons.items()]
        runs = sum(cases for reason, cases in counts if reason.startswith(OF_A_RUN))
        return cls(sum(cases for _, cases in counts) - runs, runs)


def refusal(trial: Trial) -> str:
    """Why the target declines the graph or its run. Empty if it does neither."""
    reason = trial.answer.message if trial.verdict == "unsupported" else trial.answer.declined
    return "" if reason is None else reason or "it gives no reason"


def count_decline(trial: Trial, declined: dict[str, dict[str, int]]) -> None:
    reasons = declined.setdefault(declined_op(trial), {})
    # A node's name may be a plain word, such as `filter`, and then it is more likely meant as that.
    reason = shortened(wording(refusal(trial), [name for name in trial.case.nodes if not name.isalpha()]))
    prefix = "" if trial.answer.declined is None else OF_A_RUN
    if prefix + reason not in reasons and len(reasons) >= MOST_REASONS:
        reason = OTHER_REASONS
    reasons[prefix + reason] = reasons.get(prefix + reason, 0) + 1


def declined_op(trial: Trial) -> str:
    """The graph's only op, or the only one that the message names, or the one that it was built for."""
    ops = set(trial.case.ops or [trial.op])
    named = ops.intersection(re.findall(r"\w+", refusal(trial)))
    built_for = [trial.case.built_for] if trial.case.built_for else []
    return next(
        (op for candidates in (ops, named, built_for) if len(candidates) == 1 for op in candidates),
        SEVERAL_OPS,
    )
