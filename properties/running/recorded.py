"""The source of `--recorded`: cases with TensorFlow's answers, for judging a target without TensorFlow."""

import re
from dataclasses import replace
from importlib.resources import files

import msgspec

from shapesmith.properties.findings.storage import FORMAT, Record
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.reduction.ordering import size
from shapesmith.properties.running.case_source import CaseSource, RunSoFar
from shapesmith.properties.running.plan import Plan
from shapesmith.properties.verdicts.trial import Trial

PARTS = ("single_ops", "invalid_graphs", "whole_graphs", "regressions")


class Header(msgspec.Struct, frozen=True):
    """The first line of each file of recorded cases. Every further line is a Record."""

    tensorflow: str
    format: int = FORMAT


def _lines(part: str) -> list[bytes]:
    return files("shapesmith.fixtures").joinpath(f"corpus/{part}.jsonl").read_bytes().splitlines()


def tensorflow_version() -> str:
    """Return the version of TensorFlow whose answers were recorded."""
    return msgspec.json.decode(_lines(PARTS[0])[0], type=Header).tensorflow


def records(part: str) -> list[Record]:
    return [msgspec.json.decode(line, type=Record) for line in _lines(part)[1:]]


def unasked(plan: Plan | None = None) -> list[Trial]:
    """Return the recorded cases within a plan, or all of them, as trials without a target's answer."""
    # Parsing text format is slow, so the ops are looked for in the text first.
    quoted = re.compile("|".join(f'"{op}"' for op in (plan.scope.ops if plan else ())))
    trials = (
        record.trial() for part in PARTS for record in records(part) if any(map(quoted.search, record.graph))
    )
    return [trial for trial in trials if plan is None or plan.includes(trial)]


def recorded(run: RunSoFar) -> CaseSource:
    """Return a CaseSource of the recorded cases that the run's plan includes, with the smallest first.

    Without TensorFlow nothing can be reduced, so the first failure stands for the larger failures that
    resemble it.
    """
    if run.judge.is_int8:
        raise UsageError(
            "The recorded cases have no tolerances for 8 bits, so run this target without --recorded."
        )
    stored, plan = sorted(unasked(run.plan), key=lambda trial: size(trial.case)), run.plan
    present = {op for trial in stored if trial.truth.status == "valid" for op in trial.case.ops or [trial.op]}
    absent = dict.fromkeys(sorted(set(plan.ops) - present), "no recorded case fits")
    for op in absent.keys() & run.settings.ops:
        raise UsageError(f"Cannot test {op}: {absent[op]}.")
    return CaseSource(
        "recorded",
        f"{len(stored)} recorded cases",
        replace(plan, required=plan.required - set(absent), untested=plan.untested | absent),
        (run.judge.again(one) for one in stored),
        lambda: (run.tally.cases / (len(stored) or 1), ""),
        tensorflow=tensorflow_version(),
    )
