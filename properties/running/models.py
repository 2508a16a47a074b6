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
from shapesmith.properties.models import layers
from shapesmith.properties.models.pieces import Pieces
from shapesmith.properties.models.reading import Model, Reader
from shapesmith.properties.models.selection import Selection
from shapesmith.properties.models.survey import Declined, Survey, blamed_node
from shapesmith.properties.models.verdict import decline, quoted, verdict
from shapesmith.properties.reports import terminal
from shapesmith.properties.reports.sentences import some
from shapesmith.properties.running.case_source import CaseSource, Remarks, RunSoFar
from shapesmith.properties.verdicts.trial import Trial

MOST_OUTPUTS = 10


def models(run: RunSoFar, paths: list[Path], selection: Selection, seconds: float = math.inf) -> CaseSource:
    """Read the models at `paths`, and return a CaseSource that judges each whole and then in subgraphs."""
    deadline, preview = time.monotonic() + seconds, partial(_warn_of_undeclared_ops, run, set[str]())
    reader = Reader(run.judge, selection, run.judge.hands_over_saved_models, preview)
    found = reader.read(paths)
    remarks = Remarks(reader.notes, unjudged=list(map(str, reader.unjudged)))
    surveys = list(_surveys(run, found, time.time() + deadline - time.monotonic()))
    current, foremost = found[0], list[Trial]()

    def trials() -> Generator[Trial]:
        """Yield each model's trials. All whole models are judged first, however short the time is."""
        nonlocal current
        wholes = [_judge_whole(model, survey, remarks) for model, survey in zip(found, surveys, strict=True)]
        for current, survey, whole in zip(found, surveys, wholes, strict=True):
            try:
                rest = survey.trials(whole)
                foremost[:] = [next(rest)]
                yield from chain(foremost, rest)
            finally:
                _add_remarks(current.name, survey, remarks)
        if any(survey.is_late and survey.done < 1 for survey in surveys):
            remarks.share_judged = share_done()

    def share_done() -> float:
        return sum(survey.done for survey in surveys) / len(surveys)

    return CaseSource(
        "model",
        ", ".join(map(str, paths)),
        replace(run.plan, required=frozenset(), untested={}, compared=frozenset()),
        trials(),
        lambda: (share_done(), ""),
        remarks,
        origin=lambda piece, reduced: Origin(current.name, blamed_node(piece, reduced)),
        is_foremost=lambda trial: any(trial is first for first in foremost),
        deadline=deadline,
        has_weights=True,
        is_of_a_model=True,
    )


def _surveys(run: RunSoFar, found: Sequence[Model], deadline: float) -> Iterator[Survey]:
    """Yield a Survey for each model in `found`, which tests its subgraphs until `deadline`, a `time.time()`.

    If an earlier model has the same graph, the subgraphs are skipped. That saves time because Keras exports
    one function under two signatures.
    """
    seen = set[tuple[bytes, ...]]()
    for model in found:
        pieces = Pieces(model.case.pruned(), model.truth, run.judge.oracle)
        judge = replace(run.judge, model_outputs=frozenset(model.case.outputs))
        digest = pieces.digest()
        yield Survey(pieces, judge, run.strict, deadline, is_duplicate_graph=digest in seen)
        seen.add(digest)


def _warn_of_undeclared_ops(run: RunSoFar, warned: set[str], model: Case) -> None:
    declared = run.judge.target.handshake.ops
    if declared and (others := sorted(set(model.ops).difference(declared, warned))):
        terminal.say(f"The target does not declare {', '.join(others)}. The model is tested anyway.")
        warned.update(others)


def _judge_whole(model: Model, survey: Survey, remarks: Remarks) -> Trial:
    """Judge a whole model, print its verdict at once, add that to `remarks`, and return the trial."""
    whole = replace(survey.judge, judges_whole_models=True).trial(model.case)
    sentence, outputs, unjudged = verdict(model, whole, survey.judge, survey.strict)
    remarks.wholes.append(sentence)
    remarks.outputs += outputs
    remarks.unjudged += map(str, unjudged)
    terminal.say(sentence, "bold")
    if whole.answer.results:
        for output in sorted(outputs, key=lambda one: not one.is_wrong)[:MOST_OUTPUTS]:
            terminal.say(f"  {output}")
    if whole.answer.warning:
        remarks.notes.append(
            f"On {model.name}, the importer gives a warning and continues: {quoted(whole.answer.warning)}"
        )
    if survey.judge.is_int8 and whole.answer.results and not survey.is_duplicate_graph and not survey.is_late:
        losses = layers.losses(model.name, survey, whole)
        remarks.losses += losses
        if worst := layers.greatest_losses(losses, survey.pieces):
            terminal.say(f"  In 8 bits, the error grows most at {', '.join(worst)}.")
    return whole


def _add_remarks(model: str, survey: Survey, remarks: Remarks) -> None:
    """Add the problems and the notes that the survey of one model has gathered to `remarks`."""
    if survey.is_obstructed:
        remarks.problems.extend(_declined_ops(model, survey.declined))
    if survey.first_wrong_step:
        op = survey.pieces.model.nodes[survey.first_wrong_step].op
        remarks.first_divergences.append(
            f"The first layer of {model} that diverges is {survey.first_wrong_step} ({op})."
        )
    remarks.layers += layers.errors_by_layer(model, survey)
    if survey.apart:
        failures = dict.fromkeys(f"{node.op} ({trial.verdict})" for node, trial in survey.apart)
        remarks.notes.append(
            f"These fail only when {model} is split, so they do not count: {some(list(failures))}. "
            f"The first is at {survey.apart[0][0].name}."
        )
    if survey.is_late:
        if percent_left := 100 - math.floor(100 * survey.done):
            undone = f"{percent_left}% of the pieces of {model} were not tested"
        else:
            undone = (
                f"some nodes of {model} may not have been retested alone, although every piece was tested"
            )
        remarks.notes.append(f"The time was up, so {undone}.")
    if survey.has_aborted:
        remarks.problems.append(f"TensorFlow aborted while it computed the numbers of a piece of {model}.")
    if survey.unjudged_steps:
        remarks.notes.append(
            f"The values of these nodes of {model} could not be judged: {some(survey.unjudged_steps)}."
        )


def _declined_ops(model: str, declined: Sequence[Declined]) -> Iterator[str]:
    """Yield a sentence for each op of the named `model` that the target declined. Each fails the run."""
    for op in dict.fromkeys(node.op for node, _ in declined):
        (node, trial), *others = (one for one in declined if one.node.op == op)
        more = f" and {len(others)} more" if others else ""
        sentence = decline(trial, op, f" in {model}, at {node.name}{more}")
        yield sentence[0].upper() + sentence[1:]
