"""The three sources of cases for `check`: the strategies, the recorded corpus, and the user's models."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from shapesmith.properties.cli.session import Session
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.judging.judge import Bench
from shapesmith.properties.judging.trial import Trial, fails
from shapesmith.properties.model.errors import UsageError
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.reports import terminal
from shapesmith.properties.running import models
from shapesmith.properties.running import recorded as corpus
from shapesmith.properties.running.planned import Search

MODEL_REDUCTION_SECONDS = 600


def generated(session: Session, oracle: Oracle, examples: int | None) -> None:
    search, tickets = _search(session, oracle), session.plan.tickets(session.seed, examples)
    session.announce(f"{len(session.plan.ops)} ops, {len(tickets)} cases, seed {session.seed}")
    needed = session.plan.required | session.ledger.expected
    trials = chain(search.run(tickets), search.run(search.second_chances(needed, session.seed)))
    for _ in _follow(session, trials, len(tickets)):
        pass


def recorded(session: Session) -> None:
    trials, ledger = corpus.unasked(session.plan), session.ledger
    present = {op for trial in trials if trial.truth.status == "valid" for op in trial.case.ops or [trial.op]}
    absent = dict.fromkeys(sorted(set(session.plan.ops) - present), "no recorded case fits")
    for op in absent.keys() & session.ops:
        raise UsageError(f"Cannot test {op}: {absent[op]}.")
    ledger.plan = replace(
        ledger.plan, required=ledger.plan.required - set(absent), untested=ledger.plan.untested | absent
    )
    session.announce(f"{len(trials)} recorded cases")
    failures = []
    try:
        for trial in _follow(session, corpus.replay(trials, session.target, ledger), len(trials)):
            if fails(trial.verdict, session.strict):
                failures.append(trial)
    finally:
        corpus.list_failures(failures, session.target, ledger)
        for finding in ledger.findings.values():
            session.record(finding)


def on_models(
    session: Session, oracle: Oracle, paths: list[Path], sizes: Mapping[str, Sequence[int]]
) -> None:
    cases = [
        case for path in paths for case in models.cases_of(path, sizes, oracle, session.plan.scope.without)
    ]
    for name in sizes.keys() - {name for case in cases for name in case.feeds}:
        raise UsageError(f"--input names {name}, which is no Placeholder of the model.")
    session.ledger.plan = replace(session.plan, required=frozenset(), untested={})
    session.ledger.expected = frozenset()
    declared = session.target.handshake.ops
    if declared and (others := sorted({op for case in cases for op in case.ops}.difference(declared))):
        session.ledger.notes.append(f"The target does not declare {', '.join(others)}.")
    session.announce(", ".join(map(str, paths)))
    search = _search(session, oracle)
    search.triage.seconds = MODEL_REDUCTION_SECONDS
    trials = (search.file(search.bench.trial(case)) for case in cases)
    for trial in trials:
        if trial.verdict == "unsupported":
            session.ledger.notes.append(f"The target declines: {trial.answer.message}")


def _search(session: Session, oracle: Oracle) -> Search:
    def on_finding(trial: Trial) -> None:
        session.record(Finding.of(trial, session.target, oracle.version))

    search = Search(Bench(oracle, session.target), session.plan, session.strict, on_finding)
    session.ledger.tally, session.ledger.hits = search.tally, search.triage.hits
    return search


def _follow(session: Session, trials: Iterable[Trial], total: int) -> Iterator[Trial]:
    with terminal.progress(total) as update:
        for count, trial in enumerate(trials, 1):
            update(count, f"{session.ledger.tally.cases} cases, {len(session.ledger.findings)} findings")
            yield trial
