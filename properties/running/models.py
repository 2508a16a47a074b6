"""The source of `--model`: a user's own models, whole and in pieces."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from shapesmith.properties.findings.finding import Origin
from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.reports.sentences import some
from shapesmith.properties.running.model_files import Selection, read_models
from shapesmith.properties.running.obstacles import Declined, Survey, blamed_node
from shapesmith.properties.running.pieces import Pieces
from shapesmith.properties.running.source import Remarks, RunSoFar, Source

LONGEST_MESSAGE = 300


def models(run: RunSoFar, paths: list[Path], selection: Selection) -> Source:
    found, declared = read_models(run, paths, selection, remarks := Remarks()), run.judge.target.handshake.ops
    if declared and (others := sorted({op for model in found for op in model.case.ops}.difference(declared))):
        remarks.notes.append(f"The target does not declare {', '.join(others)}.")
    surveys = [
        Survey(
            Pieces(model.case, model.truth),
            replace(run.judge, model_outputs=frozenset(model.case.outputs)),
            run.strict,
        )
        for model in found
    ]
    current = paths[0]

    def trials() -> Generator[Trial]:
        nonlocal current
        for current, survey in zip(paths, surveys, strict=True):
            try:
                yield from survey.trials()
            finally:
                _remark_on(current, survey, remarks)

    return Source(
        "model",
        ", ".join(map(str, paths)),
        replace(run.plan, required=frozenset(), untested={}, expected=frozenset()),
        trials(),
        lambda: (sum(survey.done for survey in surveys) / len(surveys), ""),
        remarks,
        has_weights=True,
        origin=lambda piece, reduced: Origin(str(current), blamed_node(piece, reduced)),
    )


def _remark_on(path: Path, survey: Survey, remarks: Remarks) -> None:
    if survey.is_obstructed:
        remarks.problems.extend(_obstacles(path, survey.declined))
    elif survey.declined:
        ops = ", ".join(sorted({node.op for node, _ in survey.declined}))
        remarks.notes.append(f"The target takes {path}, but declines to answer for pieces of it: {ops}.")
    if survey.has_aborted:
        remarks.problems.append(
            f"TensorFlow aborted while it computed the numbers of {path}, so they are not judged."
        )
    if survey.unjudged_steps:
        remarks.notes.append(
            f"In no piece of {path} could these nodes' numbers be judged: {some(survey.unjudged_steps)}."
        )
    remarks.unjudged += [f"{name} ({why})" for name, why in survey.unjudged_outputs.items()]


def _obstacles(path: Path, declined: Sequence[Declined]) -> Iterator[str]:
    """One line for each op. They fail the run, which has not shown that the model imports."""
    for op in dict.fromkeys(node.op for node, _ in declined):
        (node, message), *others = (one for one in declined if one.node.op == op)
        more = f" and {len(others)} more" if others else ""
        reason = " ".join(message.split())[:LONGEST_MESSAGE]
        yield f"The target declines {op} in {path}, at {node.name}{more}: {reason}"
