"""The conversion of baselines of formats 1 to 3 as they are read. No other code knows those formats.

Their counts of each op's forms, and their list of tested ops, served rules that no longer exist.
"""

import hashlib
import re
from typing import Any

import msgspec

from shapesmith.properties.findings.finding import Example
from shapesmith.properties.findings.storage import Record
from shapesmith.properties.gate.entry import Entry, Graphs, one_line
from shapesmith.properties.gate.lines import CaseLine, graph_lines
from shapesmith.properties.gate.outcomes import UNKNOWN, Outcomes, Signature, failure_of, label
from shapesmith.properties.graph.case import SHORT_DIGEST_BYTES
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.verdicts.trial import Verdict

Content = dict[str, Any]
UNCHANGED_FIELDS = ("cases", "seed", "versions", "options", "runs", "precision", "without", "evidence")
DECLINED = f"declined: {UNKNOWN}"


class _OldEntry(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A finding in a baseline of format 1 to 3.

    `digests` and `passed_before` are ignored, since they only saved the release that wrote them some work.
    `telling`, `cures` and `spare` are as in `Graphs`.
    """

    verdict: Verdict
    op: str
    observed: str
    reason: str = ""
    link: str = ""
    id: str = ""
    intermittent: bool = False
    any_way: bool = False
    cures: list[list[str]] = []
    spare: list[str] = []
    cases: dict[str, str] = {}
    answer: Answer | None = None
    case: Record | None = None
    telling: Example | None = None
    digests: str = ""
    passed_before: bool = False


class _OldBaseline(msgspec.Struct, kw_only=True):
    """A baseline of format 1 to 3. `passed` and `unnamed_passes` are the digests of cases that passed."""

    format: int
    versions: dict[str, str] = {}
    strict: bool = False
    evidence: list[str]
    tested: list[str] = []
    failures: list[_OldEntry]
    fixed: list[_OldEntry] = []
    outcomes: dict[str, str] = {}
    passed: bytes = b""
    unnamed_passes: list[str] = []


def migrated(content: Content) -> Content:
    """Return the JSON content of a baseline in the current format."""
    if content["format"] >= 4:
        return content
    old = msgspec.convert(content, _OldBaseline)
    # Only a strict run distinguished a pass from a weaker outcome.
    passed = "passed" if old.strict else "answered"
    unnamed = [
        old.passed[at : at + SHORT_DIGEST_BYTES].hex() for at in range(0, len(old.passed), SHORT_DIGEST_BYTES)
    ]
    outcomes = {f"{UNKNOWN} {digest}": CaseLine("answered") for digest in (*unnamed, *old.unnamed_passes)}
    entries, graphs = dict[str, Entry](), dict[str, str]()
    for is_fixed, listed in ((True, old.fixed), (False, old.failures)):
        for one in listed:
            stored = _graphs(one, old.format)
            entry = _entry(one, stored, entries).but(fixed=is_fixed, found_in=old.versions.get("target", ""))
            entries[entry.id] = entry
            outcomes |= {name: _failing_line(text, entry, stored) for name, text in one.cases.items()}
            if stored:
                outcomes |= _lines_of_graphs(entry, stored)
                graphs |= graph_lines(entry.id, stored)
    lines = {
        "passed": CaseLine(passed, "answered"),
        "shapes passed": CaseLine(passed),
        "run declined": CaseLine(passed, DECLINED),
        "declined": CaseLine(DECLINED),
    }
    outcomes |= {
        name: lines.get(text) or _failing_line(text, None, None) for name, text in old.outcomes.items()
    }
    # An op whose loss was accepted stayed among the tested ones. Which ops were partial was not recorded.
    declared = sorted(set(old.tested).intersection(old.evidence))
    changed: Content = {"ops": declared, "partial_ops": declared, "failures": list(entries.values())}
    changed |= {"outcomes": outcomes, "graphs": graphs}
    return {name: content[name] for name in UNCHANGED_FIELDS if name in content} | dict(
        msgspec.to_builtins(changed)
    )


def _graphs(old: _OldEntry, version: int) -> Graphs | None:
    """Return the graphs of an old entry, or None if it has none.

    The answer is dropped if it is too vague to identify the failure. Format 1 kept no answer, and of a fatal
    crash format 2 kept only the signal or the exit status.
    """
    if not old.case:
        return None
    message = old.answer.message if old.answer else ""
    is_vague = old.any_way or (version < 3 and re.fullmatch(r"killed by \w+|exited with status \d+", message))
    answer = None if is_vague else old.answer
    if answer and (verdict := old.case.trial(answer).verdict) != old.verdict:
        raise ValueError(f"the entry for {old.op} says {old.verdict}, and its graph's answer is {verdict}")
    return Graphs(
        case=old.case,
        answer=answer,
        observed=old.observed,
        telling=old.telling,
        cures=old.cures,
        spare=old.spare,
    )


def _entry(old: _OldEntry, graphs: Graphs | None, earlier: dict[str, Entry]) -> Entry:
    """Convert an old entry. It gets a new id if it has none, or if an `earlier` entry has the same."""
    name = old.id
    while not name or name in earlier:
        name = hashlib.sha256(msgspec.json.encode([name, old.verdict, old.case])).hexdigest()[:8]
    return Entry(
        id=name,
        op=old.op,
        verdict=old.verdict,
        intermittent=old.intermittent,
        reason=old.reason,
        link=old.link,
        observed=one_line(old.observed),
        graph=graphs.outline() if graphs else "",
    )


def _failing_line(text: str, entry: Entry | None, graphs: Graphs | None) -> CaseLine:
    """Convert an old baseline's `text` for a failing case, such as "crash in a run: …", to a CaseLine.

    `entry` and `graphs` are those of the case's finding, if it has one. A crash or a refusal takes its
    message from those. The blamed op of a case was not recorded.
    """
    verdict, is_in_a_run, _ = text.partition(":")[0].partition(" in a run")
    signature = Signature(verdict, UNKNOWN)
    if graphs and entry and entry.verdict == verdict and verdict in ("crash", "rejects-valid"):
        signature = graphs.signature() or signature
    # A wrong shape "in a run" may have been declared before the graph was executed.
    if is_in_a_run and verdict not in ("wrong", "vaguer"):
        return CaseLine("answered", str(signature), finding=entry.id if entry else "")
    return CaseLine(str(signature), finding=entry.id if entry else "")


def _lines_of_graphs(entry: Entry, graphs: Graphs) -> dict[str, CaseLine]:
    """Return the outcomes to store for an old entry's reduced graph and readable example, by case name.

    An old entry kept its first answer when its graph began to fail in another known way. That answer
    therefore cannot show that the shapes still passed, so the failure is recorded for the whole case.
    """
    trials = [graphs.trial()]
    if graphs.telling:
        trials.append(graphs.telling.trial())
    if entry.fixed:
        return {label(one.case): CaseLine("answered", "answered" if one.answer.ran else "") for one in trials}
    if not graphs.answer:
        return {label(trials[0].case): CaseLine(str(Signature(entry.verdict, UNKNOWN)), finding=entry.id)}
    failures = {label(one.case): failure_of(one) for one in trials if not one.answer.after}
    return {name: CaseLine.of(Outcomes(failure), entry.id) for name, failure in failures.items()}
