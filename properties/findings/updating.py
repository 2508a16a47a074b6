"""The next baseline. An update changes only what its run has looked at."""

from typing import Any

from msgspec.structs import replace

from shapesmith.properties.findings.baseline import Baseline, Entry
from shapesmith.properties.findings.gate import Gate
from shapesmith.properties.findings.past import PASSED, RUN_DECLINED, SHAPES_PASSED
from shapesmith.properties.findings.triage import Filed
from shapesmith.properties.verdicts.trial import fails


def updated(old: Baseline, gate: Gate, skips_values: bool, **fields: Any) -> Baseline:
    """`old` is the file as it is now, which another run or the user may have changed meanwhile."""
    failures, fixed = ({entry.key: entry for entry in entries} for entries in (old.failures, old.fixed))
    for key in (entry.key for entry in gate.fixed() if entry.key in failures):
        fixed[key] = failures.pop(key)
    keys = {filed: _enter(filed, failures, fixed) for filed in gate.triage.filed}
    cases = {key: dict(entry.cases) for key, entry in (fixed | failures).items()}
    holders, outcomes = {name: key for key in cases for name in cases[key]}, dict(old.outcomes)

    def is_unseen(entry: Entry) -> bool:
        """That a case passes then says nothing of the failure."""
        needs_a_run = bool(entry.answer and entry.answer.ran)
        return entry.intermittent or (skips_values and needs_a_run) or not fails(entry.verdict, gate.strict)

    for name, (now, filed) in gate.outcomes.items():
        holder = failures.get(holders.get(name, ()))
        is_less = skips_values and now == SHAPES_PASSED and outcomes.get(name) in (PASSED, RUN_DECLINED)
        if is_less or (holder and now in (PASSED, SHAPES_PASSED) and is_unseen(holder)):
            continue
        for earlier in (outcomes, cases.get(holders.get(name, ()), {})):
            earlier.pop(name, None)
        (cases[keys[filed]] if filed else outcomes)[name] = now

    def listed(entries: dict[tuple[str, ...], Entry]) -> list[Entry]:
        whole = (entry.but(cases=dict(sorted(cases[key].items()))) for key, entry in entries.items())
        return sorted(whole, key=lambda entry: (entry.op, entry.verdict, entry.key))

    answered, declined = gate.support.merged(old.answered, old.declined)
    fields |= {
        "failures": listed(failures),
        "fixed": listed(fixed),
        "outcomes": dict(sorted(outcomes.items())),
    }
    return replace(old, answered=answered, declined=declined, **fields)


def _enter(
    filed: Filed, failures: dict[tuple[str, ...], Entry], fixed: dict[tuple[str, ...], Entry]
) -> tuple[str, ...]:
    """A known finding keeps its entry, and one that has come back gets its reason and its link again."""
    new = Entry.of(filed.finding)
    back = (key for key, entry in fixed.items() if entry.case and entry.cause().is_same(filed.causes[0]))
    key = (filed.entry or new).key
    if old := failures.pop(key, None) or fixed.pop(next(back, ()), None):
        is_current = filed.entry and old.id and not old.any_way and old.intermittent == new.intermittent
        new = old if is_current else new.but(reason=old.reason, link=old.link, cases=old.cases)
    failures[new.key] = filed.entry = new
    return new.key
