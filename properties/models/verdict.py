"""The verdict on a whole model, in words that reveal none of its numbers.

A model passes if every output was compared. For a target that executes graphs, the tolerance must also be one
that a wrong result would exceed. A failure is a finding. Anything else is not judged, which fails the run
too.
"""

import re
from typing import NamedTuple

from shapesmith.properties.graph.array import MOST_ELEMENTS_OF_A_MODEL
from shapesmith.properties.graph.graphdef import descendants, producer
from shapesmith.properties.models.reading import Model, Unjudged
from shapesmith.properties.oracle.truth import LeftOut, Numbers
from shapesmith.properties.verdicts.declines import refusal
from shapesmith.properties.verdicts.distance import Distance, distance
from shapesmith.properties.verdicts.error_messages import advice, main_message, without_data
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.trial import Trial, fails

REASONS: dict[LeftOut, str] = {
    "random": "it is computed from random numbers",
    "variables": "it needs a variable whose updates cannot be followed, or that no checkpoint holds",
    "state has no effect": "on this input a target that drops the updates of its variables would pass",
    "left open": "TensorFlow's documentation does not specify its numbers",
    "NaN or overflow": "on this input a tensor has a NaN, or may overflow in the target's precision",
    "rounding decides": "on this input rounding may move it so far that a wrong result would pass",
    "outside an op's domain": "TensorFlow cannot compute it on this input",
    "inside control flow": "it comes from a loop or a branch whose rounding cannot be bounded",
    "quantised, or no numbers": "the model takes or gives strings, bfloat16 or quantised numbers",
    "empty": "it is empty on this input",
    "too large": f"the model's inputs or outputs have more than {MOST_ELEMENTS_OF_A_MODEL:,} elements",
    "TensorFlow aborted": "TensorFlow aborted while it computed the numbers",
    "releases differ": "TensorFlow's releases give different results for one of its ops",
}
OUT_OF_MEMORY = re.compile(
    r"killed by SIGKILL|MemoryError|bad_alloc|\bOOM\b|(?i:out of memory|allocate memory)"
)


class Verdict(NamedTuple):
    """A `sentence` for the user, the error of each output, and the outputs that were not judged."""

    sentence: str
    outputs: list[Distance]
    unjudged: list[Unjudged]


def verdict(model: Model, whole: Trial, judge: Judge, strict: bool) -> Verdict:
    """Return the verdict on a model, given the trial of the `whole` model.

    `strict` is the flag --strict, with which further verdicts count as failures.
    """
    reasons = {name: _why_not_judged(model, whole, name, judge, strict) for name in whole.case.outputs}
    unjudged = [
        Unjudged(model.name, [model.labels[name] for name in reasons if reasons[name] == why], why)
        for why in dict.fromkeys(filter(None, reasons.values()))
    ]
    outputs = [distance(model.name, whole, name, model.labels[name]) for name in whole.case.outputs]
    route = "as a SavedModel" if whole.case.saved_model else "as one graph"
    said = _failure_summary(model, whole, strict) or _agreement_summary(whole, bool(unjudged))
    return Verdict(f"{model.name}, {route}: {said}", outputs, unjudged)


def decline(trial: Trial, what: str, place: str = "") -> str:
    """Return a sentence such as "the target declines it: <message>", for a trial that was declined.

    `what` names what was declined, and `place`, if given, is appended to it. If the adapter worded the
    message itself, the limit is the adapter's, and the sentence does not blame the importer.
    """
    who = "the target" if trial.answer.is_quoted else "the adapter, and not the importer,"
    verb = "declines" if trial.answer.declined is None or place else "declines to run"
    return f"{who} {verb} {what}{place}: {quoted(refusal(trial))}"


def quoted(message: str) -> str:
    """Return the main error message and the advice in an importer's output, without any model data."""
    sentences = (f"{said.rstrip('.')}." for said in (main_message(message), advice(message)) if said)
    return without_data(" ".join(sentences))


def _why_not_judged(model: Model, whole: Trial, name: str, judge: Judge, strict: bool) -> str:
    """Return why the model's output `name` was not judged in the `whole` model's trial, or "" if it was."""
    if model.obstacle:
        return model.obstacle
    if fails(whole.verdict, strict):  # A baseline may excuse a failure, but not an unjudged output.
        is_wrong = fails(whole.tensor_verdicts.get(name, "agree"), strict)
        return _why_unspecified(whole, name) if judge.asks_for_runs and not is_wrong else ""
    if refusal(whole):
        return f"{'the target' if whole.answer.is_quoted else 'the adapter'} declines the model"
    if whole.truth.status != "valid":
        return "TensorFlow runs the model only some of the time"
    if "wrong" in whole.truth.doubts:
        return REASONS["releases differ"]
    if judge.asks_for_runs:
        if why := _why_unspecified(whole, name):
            return why
        return "" if name in whole.compared else "the adapter sent it without its data"
    if any(feed.data for feed in whole.case.feeds.values()):
        return "you gave an input, and the target runs no graphs"
    is_stated = name in whole.tensor_verdicts and whole.answer.tensors[name].shape is not None
    return "" if is_stated else "the target states no shape for it"


def _why_unspecified(whole: Trial, name: str) -> str:
    """Return why TensorFlow's numbers for the output `name` could not prove a target wrong, or else ""."""
    numbers, case = whole.truth.numbers or Numbers(), whole.case
    calls = numbers, *numbers.later
    for call in calls:
        is_near = name in whole.near and call.unsettled.get(name) == "rounding decides"
        if (name in call.unsettled and not is_near) or name not in call.tolerances:
            return REASONS[call.unsettled.get(name) or call.left_out or "left open"]
    varies = producer(name) in descendants(case.graph_def.node, map(producer, case.inputs))
    if varies and not any(call.results[name].numpy().any() for call in calls):
        return "on this input it is all zeros, so a target that computes nothing would pass"
    return ""


def _failure_summary(model: Model, whole: Trial, strict: bool) -> str:
    """Return a sentence on how the target declines the model or fails on it, or "" if it does neither."""
    if refusal(whole):
        return decline(whole, "it")
    if not fails(whole.verdict, strict):
        return ""
    output, message = model.labels.get(whole.tensor, whole.tensor), whole.answer.message
    action = {
        "wrong": f"gives {output} a wrong shape or dtype",
        "wrong-values": "computes wrong numbers",
        "vaguer": f"knows less of {output} than TensorFlow infers",
        "crash": "crashes",
        "timeout": "hangs",
    }.get(whole.verdict, "refuses to run it" if whole.answer.ran else "refuses it")
    if whole.call > 1:
        action += f" in call {whole.call} of one loaded model"
    if OUT_OF_MEMORY.search(message):
        action += ", most likely for lack of memory"
    return f"the target {action}: {quoted(message)}" if message else f"the target {action}."


def _agreement_summary(whole: Trial, has_unjudged_outputs: bool) -> str:
    if has_unjudged_outputs:
        return "no failure was found, but some outputs were not judged."
    if not whole.compared:
        return "the target's shapes agree with TensorFlow's."
    calls = 1 + len((whole.truth.numbers or Numbers()).later)
    in_a_row = f" in {calls} calls in a row" if calls > 1 else ""
    return f"the target's numbers agree with TensorFlow's{in_a_row}."
