"""The source of `--recorded`: cases with TensorFlow's answers, for judging a target without it."""

from collections.abc import Generator
from dataclasses import replace
from importlib.resources import files

import msgspec

from shapesmith.properties.findings.baseline import Entry
from shapesmith.properties.findings.storage import FORMAT, Record
from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.model.errors import UsageError
from shapesmith.properties.reduction.reducer import size
from shapesmith.properties.running.plan import Plan
from shapesmith.properties.running.run import Run, Source, mismatch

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
    return [trial for trial in (record.trial() for record in fitting) if plan is None or plan.includes(trial)]


def recorded(run: Run) -> Source:
    """The smallest first: nothing can be reduced, so a failure stands for larger ones that are like it."""
    stored, plan = sorted(unasked(run.plan), key=lambda trial: size(trial.case)), run.plan
    if run.comparison.baseline.cases is None and any(map(_was_reduced, run.comparison.baseline.failures)):
        raise mismatch(run.settings.baseline, "generated")
    present = {op for trial in stored if trial.truth.status == "valid" for op in trial.case.ops or [trial.op]}
    absent = dict.fromkeys(sorted(set(plan.ops) - present), "no recorded case fits")
    for op in absent.keys() & run.settings.ops:
        raise UsageError(f"Cannot test {op}: {absent[op]}.")
    run.plan = replace(plan, required=plan.required - set(absent), untested=plan.untested | absent)
    run.tensorflow = tensorflow_version()

    def trials() -> Generator[Trial]:
        for trial in stored:
            if run.hangs().cover(trial.case):
                run.tally.passed_over += 1
            else:
                yield run.judge.again(trial)

    return Source(
        f"{len(stored)} recorded cases", trials(), lambda: (run.tally.cases / (len(stored) or 1), "")
    )


def _was_reduced(entry: Entry) -> bool:
    """Format 1 does not say which cases it is of. But only the reducer names a node without a number."""
    is_renamed = any(not name[-1:].isdigit() for name in entry.case.case().nodes)
    return is_renamed and all(record.graph != entry.case.graph for record in records("regressions"))
