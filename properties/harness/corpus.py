"""The recorded corpus: cases with TensorFlow's answers, for judging a target without TensorFlow."""

from collections.abc import Iterator
from dataclasses import replace
from importlib.resources import files

import msgspec

from shapesmith.properties.harness.bench import Importer, ask
from shapesmith.properties.harness.findings import Finding
from shapesmith.properties.harness.identity import identity
from shapesmith.properties.harness.judge import Trial, fails
from shapesmith.properties.harness.ledger import Ledger
from shapesmith.properties.harness.plan import Plan
from shapesmith.properties.harness.reduction.reducer import size
from shapesmith.properties.harness.search import MOST_HANGS
from shapesmith.properties.harness.storage import FORMAT, Record
from shapesmith.properties.targets.protocol import Answer

PARTS = ("single_ops", "invalid_graphs", "whole_graphs", "regressions")
UNASKED = Answer("unsupported")


class Header(msgspec.Struct, frozen=True):
    """The first line of a part. Each further line is a Record."""

    tensorflow: str
    format: int = FORMAT


def _lines(part: str) -> list[bytes]:
    return files("shapesmith.fixtures").joinpath(f"corpus/{part}.jsonl").read_bytes().splitlines()


def tensorflow_version() -> str:
    return msgspec.json.decode(_lines(PARTS[0])[0], type=Header).tensorflow


def records(part: str) -> list[Record]:
    return [msgspec.json.decode(line, type=Record) for line in _lines(part)[1:]]


def unasked(plan: Plan | None = None) -> list[Trial]:
    """The recorded cases that lie within a plan, as trials that await their answers."""
    # Parsing text format is slow, so the ops are looked for in the text first.
    fitting = (r for part in PARTS for r in records(part) if not plan or plan.scope.ops & r.mentioned_ops())
    trials = [Trial(record.case(), record.truth, UNASKED) for record in fitting]
    return [trial for trial in trials if plan is None or _is_within(trial, plan)]


def _is_within(trial: Trial, plan: Plan) -> bool:
    ops, scope = set(trial.case.ops or [trial.op]), plan.scope
    return ops <= scope.helpers and bool(ops & scope.ops) and not scope.without & trial.features


def replay(trials: list[Trial], target: Importer, ledger: Ledger, strict: bool) -> Iterator[Trial]:
    """Reducing needs TensorFlow, so the smallest failure stands for those that it might explain."""
    failures: list[Trial] = []
    for unanswered in trials:
        if sum(failure.verdict == "timeout" for failure in failures) >= MOST_HANGS:
            ledger.problems.append(f"Stopped after {MOST_HANGS} timeouts.")
            break
        trial = replace(unanswered, answer=ask(target, unanswered.case))
        ledger.tally.count(trial)
        if fails(trial.verdict, strict):
            failures.append(trial)
        yield trial
    version = tensorflow_version()
    for failure in sorted(failures, key=lambda failure: size(failure.case)):
        key, finding = identity(failure.case, failure.verdict), Finding.of(failure, target, version)
        # A known failure covers itself alone, so that it cannot hide a new one.
        others = (
            [] if key in ledger.known else [other for other in ledger.findings if other not in ledger.known]
        )
        listed = next((other for other in others if other.might_explain(key)), key)
        ledger.findings.setdefault(listed, finding)
        ledger.hits[listed] += 1
        ledger.unlisted.append(finding)
