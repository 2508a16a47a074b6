"""The recorded corpus: cases with TensorFlow's answers, for judging a target without TensorFlow."""

from collections.abc import Iterator
from importlib.resources import files

import msgspec

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.findings.identity import identity
from shapesmith.properties.findings.storage import FORMAT, Record
from shapesmith.properties.judging.judge import UNASKED, Importer, asked_again
from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.reduction.reducer import size
from shapesmith.properties.running.plan import Plan
from shapesmith.properties.running.planned import MOST_HANGS
from shapesmith.properties.running.run import Ledger

PARTS = ("single_ops", "invalid_graphs", "whole_graphs", "regressions")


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
    return [trial for trial in trials if plan is None or plan.includes(trial)]


def replay(trials: list[Trial], target: Importer, ledger: Ledger) -> Iterator[Trial]:
    """Yields each trial once it is counted. Pass those that fail to `list_failures`."""
    new_hangs = 0
    for unanswered in trials:
        trial = asked_again(unanswered, target)
        ledger.tally.count(trial)
        yield trial
        new_hangs += trial.verdict == "timeout" and identity(trial.case, "timeout") not in ledger.known
        if new_hangs == MOST_HANGS:
            ledger.problems.append(f"Stopped after {MOST_HANGS} timeouts.")
            return


def list_failures(failures: list[Trial], target: Importer, ledger: Ledger) -> None:
    """Reducing needs TensorFlow, so the smallest failure stands for those that it might explain."""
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
