"""The update of a baseline. An update changes only what its run has judged."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from shapesmith.properties.findings.groups import ranked
from shapesmith.properties.findings.triage import Bucket
from shapesmith.properties.gate.baseline import Baseline
from shapesmith.properties.gate.entry import PRIVATE, Entry, Graphs, one_line
from shapesmith.properties.gate.gate import Gate
from shapesmith.properties.gate.lines import CaseLine
from shapesmith.properties.gate.outcomes import (
    UNKNOWN,
    Grade,
    Outcome,
    Outcomes,
    digest_in,
    failure_of,
    label,
    outcomes_of,
)
from shapesmith.properties.gate.rule import are_alike, are_close
from shapesmith.properties.gate.unstable_messages import Variation


class Seen(NamedTuple):
    """The outcomes of one case of the run, and the bucket of its failure."""

    outcomes: Outcomes
    bucket: Bucket | None


def updated(
    old: Baseline, gate: Gate, judged: Mapping[str, Seen], variations: Mapping[str, Variation], **fields: Any
) -> Baseline:
    """Return the baseline `old` with the run's findings and outcomes merged in, and with `fields` replaced.

    `old` is the file as it is now, which another run or the user may have changed since this run began.
    `judged` has the outcomes of the run's cases, and `variations` how their failures vary between attempts,
    both by the name of the case.
    """
    entries, graphs, ids = dict(old.entries), dict[str, Graphs](), dict[Bucket, str]()
    for entry in gate.fixed():
        if entry.id in entries:
            entries[entry.id] = entries[entry.id].but(fixed=True)
    cases = dict(judged)
    for bucket, (known, group) in _known_entries(old, gate).items():
        finding, entry = bucket.finding, entries[known.id] if known else _entry(bucket)
        if not (finding.private or entry.id in graphs or _keeps_its_graphs(entry, old, gate)):
            graphs[entry.id] = Graphs.of(finding)
            entry = _entry(bucket).but(id=entry.id, reason=entry.reason, link=entry.link, group=entry.group)
            for trial in (finding.trial(), finding.example_trial()):
                if not trial.answer.after:
                    cases.setdefault(label(trial.case), Seen(outcomes_of(trial), bucket))
        entries[entry.id], ids[bucket] = entry.but(fixed=False, group=entry.group or group), entry.id
    lines = _case_lines(old, gate, cases, ids)
    return replace(
        old,
        failures=sorted(entries.values(), key=lambda entry: (entry.group, entry.op, entry.id)),
        outcomes={name: line.with_variation(variations.get(name)) for name, line in lines.items()},
        graphs=old.graphs_with(graphs),
        **fields,
    )


def _keeps_its_graphs(entry: Entry, old: Baseline, gate: Gate) -> bool:
    """True if the entry's stored graphs should stay, because they still fail or are known to be flaky."""
    has_an_answer = entry.id in old.stored and old.stored[entry.id].answer is not None
    return has_an_answer and (
        entry.id in gate.stored.still_failing or (entry.intermittent and not entry.fixed)
    )


def _known_entries(old: Baseline, gate: Gate) -> dict[Bucket, tuple[Entry | None, str]]:
    """Map each bucket to its entry in the old baseline, or None, and to the name of its group.

    A group that contains a known finding keeps that finding's group name. Unreduced buckets are left out and
    get no entry, so that the next update goes on reducing their cases.
    """
    buckets = [bucket for bucket in gate.triage.buckets if not bucket.finding.is_left_unreduced]
    places, known = ranked(buckets), {bucket: old.entry_for(bucket.finding) for bucket in buckets}
    group_names = {
        places[bucket].group: entry.group for bucket, entry in known.items() if entry and entry.group
    }
    return {
        one: (entry, group_names.get(places[one].group, places[one].group)) for one, entry in known.items()
    }


def _entry(bucket: Bucket) -> Entry:
    finding = bucket.finding
    return Entry(
        id=finding.id,
        op=finding.op,
        verdict=finding.verdict,
        intermittent=finding.intermittent,
        found_in=one_line(finding.versions["target"]),
        observed=PRIVATE if finding.private else one_line(finding.reason),
        graph="" if finding.private else Graphs.of(finding).outline(),
    )


def _case_lines(
    old: Baseline, gate: Gate, cases: Mapping[str, Seen], ids: dict[Bucket, str]
) -> dict[str, CaseLine]:
    """Return the baseline's `outcomes`, with the lines of the judged `cases` updated.

    `ids` has the id of each bucket's entry. A flaky case whose change does not count keeps its line.
    """
    lines = {digest_in(name): (name, line) for name, line in old.outcomes.items()}
    stable = {one: failure_of(one.finding.trial()) for one in ids if one.finding.answer.varying}
    for name, (now, bucket) in cases.items():
        _, line = lines.get(digest_in(name), (name, CaseLine()))
        if change := gate.changes.by_label.get(name):
            if gate.changes.is_flaky(change) and not gate.changes.difference(change):
                continue
            now, bucket = change.seen[0], gate.bucket_of(change)
        if not now.shapes:  # The case is no longer judged, so its old outcome is dropped.
            lines.pop(digest_in(name), None)
            continue
        is_unreduced = bucket and bucket.finding.is_left_unreduced
        messages = [message for owner, message in stable.items() if is_unreduced or owner is bucket]
        merged = _merged(line.outcomes(), _with_stable_wording(now, messages))
        # Without --strict, values or reduction, a case may keep its outcome and yet have no entry.
        kept = line.finding if are_alike(merged, line.outcomes()) else ""
        finding = ids.get(bucket, kept) if bucket else kept
        new = CaseLine.of(merged, finding)
        # A few repeats can miss a variation, so the line keeps it for as long as the case fails alike.
        if (new.shapes, new.run) == (line.shapes, line.run):
            new = new.with_variation(line.variation())
        lines[digest_in(name)] = name, new
    return dict(sorted(lines.values(), key=lambda pair: pair[0]))


def _with_stable_wording(now: Outcomes, stable: list[Outcome]) -> Outcomes:
    """Return the outcomes `now`, each replaced by a matching one from `stable` if there is one.

    The `stable` outcomes come from findings, and have underscores for the words of their messages that vary
    between attempts. A case with the same message must not record those words.
    """

    def blanked(outcome: Outcome) -> Outcome:
        return next((one for one in stable if outcome.signature.matches(one.signature)), outcome)

    return Outcomes(*(outcome and blanked(outcome) for outcome in now))


def _merged(before: Outcomes, now: Outcomes) -> Outcomes:
    """Return the outcomes to store for a case, given those in the baseline (`before`) and the run's.

    If the shapes or the execution were not judged `now`, or came out alike, their old outcome stays. A case
    whose shapes fail or are declined has no outcome for its execution.
    """
    shapes = _kept_if_alike(before.shapes, now.shapes)
    can_be_run = not shapes or shapes.grade < Grade.DECLINED
    return Outcomes(shapes, _kept_if_alike(before.run, now.run) if can_be_run else None)


def _kept_if_alike(before: Outcome | None, now: Outcome | None) -> Outcome | None:
    """Return the old outcome if the new one is missing or alike, and otherwise the new one.

    This way a line is not rewritten for a slightly different error, or for new wording in a decline.
    """
    if not before or not now:
        return now or before
    if before.signature.verdict != now.signature.verdict or before.signature.detail == UNKNOWN:
        return now
    if now.grade != Grade.FAIL:
        return before
    has_gained_a_file = now.signature.file and not before.signature.file
    is_alike = before.signature.matches(now.signature) and are_close(before.error, now.error)
    return before if is_alike and not has_gained_a_file else now
