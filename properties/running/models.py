"""The source of `--model`: a user's own models, whole and in pieces."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from shapesmith.properties.findings.finding import Origin
from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.running.model_files import Selection, read_models
from shapesmith.properties.running.obstacles import Declined, Survey, blamed_node
from shapesmith.properties.running.pieces import Pieces
from shapesmith.properties.running.run import Run, Source

REDUCTION_SECONDS = 600
LONGEST_MESSAGE = 300


def models(run: Run, paths: list[Path], selection: Selection) -> Source:
    found = read_models(run, paths, selection)
    run.plan = replace(run.plan, required=frozenset(), untested={}, expected=frozenset())
    run.triage.seconds = REDUCTION_SECONDS
    declared = run.target.handshake.ops
    if declared and (others := sorted({op for model in found for op in model.case.ops}.difference(declared))):
        run.notes.append(f"The target does not declare {', '.join(others)}.")
    surveys = [Survey(Pieces(model.case, model.truth), run.judge, run.strict) for model in found]

    def trials() -> Generator[Trial]:
        for path, survey in zip(paths, surveys, strict=True):
            try:
                for trial in survey.trials():
                    run.origin_of = partial(_origin, path, trial)
                    yield trial
            finally:
                if survey.is_obstructed:
                    run.problems.extend(_obstacles(path, survey.declined))
                elif survey.declined:
                    ops = ", ".join(sorted({node.op for node, _ in survey.declined}))
                    run.notes.append(
                        f"The target takes {path}, but declines to answer for pieces of it: {ops}."
                    )

    def progress() -> tuple[float, str]:
        return sum(survey.done for survey in surveys) / len(surveys), ""

    return Source(", ".join(map(str, paths)), trials(), progress)


def _origin(path: Path, piece: Trial, reduced: Trial) -> Origin:
    return Origin(str(path), blamed_node(piece, reduced))


def _obstacles(path: Path, declined: Sequence[Declined]) -> Iterator[str]:
    """One line for each op. They fail the run, which has not shown that the model imports."""
    for op in dict.fromkeys(node.op for node, _ in declined):
        (node, message), *others = (one for one in declined if one.node.op == op)
        more = f" and {len(others)} more" if others else ""
        reason = " ".join(message.split())[:LONGEST_MESSAGE]
        yield f"The target declines {op} in {path}, at {node.name}{more}: {reason}"
