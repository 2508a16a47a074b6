"""The source of `--model`: a user's own models, whole and in pieces."""

import math
import time
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from shapesmith.properties.findings.finding import Origin
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import producer
from shapesmith.properties.models.pieces import Pieces
from shapesmith.properties.models.reading import read_models
from shapesmith.properties.models.selection import Selection
from shapesmith.properties.models.survey import Declined, Survey, blamed_node
from shapesmith.properties.reports import sentences, terminal
from shapesmith.properties.reports.sentences import some
from shapesmith.properties.running.source import Remarks, RunSoFar, Source
from shapesmith.properties.verdicts.distance import Distance, distance
from shapesmith.properties.verdicts.trial import Trial

MOST_OUTPUTS = 10
LONGEST_MESSAGE = 300


def models(run: RunSoFar, paths: list[Path], selection: Selection, seconds: float = math.inf) -> Source:
    deadline, remarks = time.monotonic() + seconds, Remarks()
    found = read_models(run, paths, selection, remarks, partial(_say_what_it_lacks, run))
    surveys = [
        Survey(
            Pieces(model.case, model.truth, run.judge.oracle),
            replace(run.judge, model_outputs=frozenset(model.case.outputs)),
            run.strict,
            deadline,
        )
        for model in found
    ]
    current, foremost = paths[0], list[Trial]()

    def trials() -> Generator[Trial]:
        """All wholes come first, so that each model has its verdict however short the time."""
        nonlocal current
        wholes = [_whole(path, survey, remarks) for path, survey in zip(paths, surveys, strict=True)]
        for current, survey, whole in zip(paths, surveys, wholes, strict=True):
            try:
                rest = survey.trials(whole)
                foremost[:] = [next(rest)]
                yield from chain(foremost, rest)
            finally:
                _remark_on(current, survey, remarks)
        if any(survey.is_late and survey.done < 1 for survey in surveys):
            remarks.share_judged = share_done()

    def share_done() -> float:
        return sum(survey.done for survey in surveys) / len(surveys)

    return Source(
        "model",
        ", ".join(map(str, paths)),
        replace(run.plan, required=frozenset(), untested={}, compared=frozenset()),
        trials(),
        lambda: (share_done(), ""),
        remarks,
        origin=lambda piece, reduced: Origin(str(current), blamed_node(piece, reduced)),
        is_foremost=lambda trial: any(trial is first for first in foremost),
        deadline=deadline,
        has_weights=True,
    )


def _say_what_it_lacks(run: RunSoFar, model: Case) -> None:
    if (declared := run.judge.target.handshake.ops) and (
        others := sorted(set(model.ops).difference(declared))
    ):
        terminal.say(f"The target does not declare {', '.join(others)}. It is asked all the same.")


def _whole(path: Path, survey: Survey, remarks: Remarks) -> Trial:
    """Its verdict is printed at once."""
    whole = survey.judge.trial(survey.pieces.model)
    outputs = [distance(str(path), whole, name) for name in whole.case.outputs]
    remarks.outputs += outputs
    remarks.wholes.append(f"{path} as a whole: {sentences.on_a_model(whole, survey.strict)}")
    terminal.say(remarks.wholes[-1], "bold")
    for output in (
        sorted(outputs, key=lambda one: not one.is_wrong)[:MOST_OUTPUTS] if whole.answer.results else ()
    ):
        terminal.say(f"  {output}")
    has_own_inputs = any(feed.data for feed in whole.case.feeds.values())
    if has_own_inputs and whole.answer.kind == "tensors" and not whole.compared:
        left_out = whole.truth.numbers.left_out if whole.truth.numbers else None
        why = left_out or ("" if survey.judge.asks_for_runs else "the target runs no graphs")
        remarks.problems += [f"No result of {path} on your inputs was compared: {why}."] * bool(why)
    return whole


def _remark_on(path: Path, survey: Survey, remarks: Remarks) -> None:
    remarks.problems.extend(_obstacles(path, survey.declined) if survey.is_obstructed else ())
    if survey.first_wrong_step:
        op = survey.pieces.model.nodes[survey.first_wrong_step].op
        remarks.notes.insert(
            0, f"The first layer of {path} that diverges is {survey.first_wrong_step} ({op})."
        )
    remarks.layers += _growth(path, survey)
    if survey.apart:
        said = dict.fromkeys(f"{node.op} ({trial.verdict})" for node, trial in survey.apart)
        remarks.notes.append(
            f"Set apart, as only our cuts of {path} bring them about: {some(list(said))}. "
            f"The first is at {survey.apart[0][0].name}."
        )
    if survey.is_late:
        remarks.notes.append(f"The time was up after {survey.done:.0%} of the pieces of {path}.")
    if survey.has_aborted:
        remarks.problems.append(
            f"TensorFlow aborted while it computed the numbers of {path}, so they are not judged."
        )
    if survey.unjudged_steps:
        remarks.notes.append(
            f"In no piece of {path} could these nodes' numbers be judged: {some(survey.unjudged_steps)}."
        )
    remarks.unjudged += [f"{name} ({why})" for name, why in survey.unjudged_outputs.items()]


def _growth(path: Path, survey: Survey) -> list[Distance]:
    """In the model's order."""
    places = {step: place for place, step in enumerate(survey.pieces.steps)}
    found = {
        name: distance(str(path), trial, name) for trial in survey.beginnings for name in trial.case.outputs
    }
    shown = (name for name, one in found.items() if one.judged or one.is_wrong)
    return [found[name] for name in sorted(shown, key=lambda name: places.get(producer(name), len(places)))]


def _obstacles(path: Path, declined: Sequence[Declined]) -> Iterator[str]:
    """One line for each op. They fail the run, which has not shown that the model imports."""
    for op in dict.fromkeys(node.op for node, _ in declined):
        (node, message), *others = (one for one in declined if one.node.op == op)
        more = f" and {len(others)} more" if others else ""
        reason = " ".join(message.split())[:LONGEST_MESSAGE]
        yield f"The target declines {op} in {path}, at {node.name}{more}: {reason}"
