"""Counts, op by op, why a target declines valid graphs. The result is a to-do list for its importer."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from shapesmith.properties.verdicts.error_messages import shortened, wording
from shapesmith.properties.verdicts.trial import Trial

SEVERAL_OPS, OTHER_REASONS, MOST_REASONS = "several ops", "other reasons", 12
# The prefix of a reason for declining only to execute a graph.
OF_A_RUN = "the run: "


class Declines(NamedTuple):
    """How many valid cases the target declined: as `graphs`, or only when asked to execute them (`runs`)."""

    graphs: int
    runs: int

    @classmethod
    def of(cls, *by_reason: Mapping[str, int]) -> "Declines":
        """Return the totals of tables that count declined cases by reason."""
        counts = [count for reasons in by_reason for count in reasons.items()]
        runs = sum(cases for reason, cases in counts if reason.startswith(OF_A_RUN))
        return cls(sum(cases for _, cases in counts) - runs, runs)


def refusal(trial: Trial) -> str:
    """Return the target's reason for declining the graph or its execution, or "" if it declined neither."""
    reason = trial.answer.message if trial.verdict == "unsupported" else trial.answer.declined
    if reason is None:
        return ""
    return reason or "it gives no reason"


def count_decline(trial: Trial, declined: dict[str, dict[str, int]]) -> None:
    """Count a declined trial in `declined`, in place. That table counts cases by op and then by reason."""
    reasons = declined.setdefault(declined_op(trial), {})
    # A node name that is a plain word, such as `filter`, is not blanked: the message probably means the word.
    reason = shortened(wording(refusal(trial), [name for name in trial.case.nodes if not name.isalpha()]))
    prefix = "" if trial.answer.declined is None else OF_A_RUN
    if prefix + reason not in reasons and len(reasons) >= MOST_REASONS:
        reason = OTHER_REASONS
    reasons[prefix + reason] = reasons.get(prefix + reason, 0) + 1


def declined_op(trial: Trial) -> str:
    """Return the op that a decline is attributed to.

    That is the graph's only op, or else the only one that the message names, or else the op that the case was
    built for, or else `SEVERAL_OPS`.
    """
    ops = set(trial.case.ops or [trial.op])
    named = ops.intersection(re.findall(r"\w+", refusal(trial)))
    for candidates in ops, named:
        if len(candidates) == 1:
            return candidates.pop()
    return trial.case.built_for or SEVERAL_OPS
