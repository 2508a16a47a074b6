"""The numbers that a target must compute: TensorFlow's results, each element with a tolerance from noise."""

from collections.abc import Collection
from contextlib import suppress
from math import prod

import numpy as np

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.array import (
    MOST_ELEMENTS,
    MOST_ELEMENTS_OF_A_MODEL,
    NUMPY_DTYPES,
    Array,
    is_within,
)
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import data_inputs
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.oracle import calls, trial_feeds
from shapesmith.properties.oracle.internals import shape_of
from shapesmith.properties.oracle.noise_bounds import expected_numbers
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.oracle.static import Refused
from shapesmith.properties.oracle.truth import LeftOut, Numbers, Truth
from shapesmith.properties.oracle.unspecified_results import WatchedExecution

# A streaming model may show an update only after its buffer has filled.
MOST_CALLS = 16
# The reasons for not judging a result that other made-up feeds may remove.
DUE_TO_THE_FEEDS = {"rounding decides", "NaN or overflow"}


def numbers(question: Question, truth: Truth) -> Numbers:
    """Return the feeds, expected results and tolerances for a valid case, or empty Numbers that say why not.

    "thorough" in `question.numbers` only widens the tolerances, so a result that passes the "quick" ones
    needs no thorough ones.
    """
    case = question.case
    if reason := _why_left_out(case, truth):
        return Numbers(left_out=reason)
    with np.errstate(all="ignore"):
        try:
            first = _on_usable_feeds(question, truth)
        except Refused:
            return Numbers(left_out="outside an op's domain")
        is_twice = trial_feeds.is_run_twice(case) if question.twice is None else question.twice
        # Other data would lie outside the calibrated ranges, or meet the state that the first call has left.
        is_possible = first.tolerances and not question.in_int8 and not case.has_state
        if is_twice and is_possible and (second := _second_execution(case, truth)):
            return first.but(
                second=expected_numbers(second, question).but(earlier_feeds=first.feeds, operands={})
            )
        return first


def _on_usable_feeds(question: Question, truth: Truth) -> Numbers:
    """Return the expected numbers for the first set of made-up feeds on which the outputs can be judged.

    A set is passed over if a result is all zeros, or if rounding, NaN or overflow decides it. If none of
    `question.sets_of_feeds` sets will do, return the numbers for the first.
    """
    first = _repeated_calls(_first_execution(question, truth, 0), question)
    is_made_up = not all(feed.data for feed in question.case.feeds.values())
    if not (is_made_up and _needs_other_feeds(first)):
        return first
    for feed_set in range(1, question.sets_of_feeds):
        with suppress(Refused):
            other = _repeated_calls(_first_execution(question, truth, feed_set), question)
            if other.shapes and not _needs_other_feeds(other):
                return other
    return first


def _needs_other_feeds(found: Numbers) -> bool:
    """True if a result is all zeros, or is not judged for a reason that other feeds might remove."""
    has_zeros = not all(result.numpy().any() for result in found.results.values())
    return has_zeros or not DUE_TO_THE_FEEDS.isdisjoint(found.unsettled.values())


def _repeated_calls(clean: WatchedExecution, question: Question) -> Numbers:
    """Return the expected numbers of a model's first call, with those of the further calls in `later`.

    `clean` is the finished execution of the first call, and `question.calls` is the number of calls. A model
    without state must give the same results on the same feeds in every call.
    """
    count = question.calls
    if clean.case.has_state and count > 1:
        runs = _calls_with_state(clean, question)
        calibration = [run.feeds for run in runs]
    else:
        runs, calibration = [expected_numbers(clean, question)] * count, []
    if not runs[0].shapes:
        runs, calibration = runs[:1], []
    if question.in_int8 and not calibration:
        calibration = [{name: Array.of(feed) for name, feed in clean.feeds.items()}]
    first, *later = (
        run.but(
            earlier_calls=[earlier.feeds for earlier in runs[:index]],
            calibration=calibration if question.in_int8 else [],
        )
        for index, run in enumerate(runs)
    )
    return first.but(later=[run.but(operands={}) for run in later])


def _calls_with_state(clean: WatchedExecution, question: Question) -> list[Numbers]:
    """Return the expected numbers of each consecutive call of a stateful model.

    If a target that drops the updates of the model's variables would pass `question.calls` calls, there are
    MOST_CALLS calls instead. If that target would still pass, the outputs that depend on the variables are
    listed in `unsettled`, as "state has no effect".
    """
    for count in (question.calls, MOST_CALLS):
        case, feeds = calls.unrolled(clean.case, clean.feeds, count)
        model_outputs = question.model_outputs and frozenset(case.outputs)
        found = expected_numbers(_execute(case, feeds), question._replace(model_outputs=model_outputs))
        stateless = _execute(*calls.unrolled(clean.case, clean.feeds, count, keeps_state=False))
        if found.unsettled or _would_fail(stateless, found):
            return calls.split(found, count)
    assert clean.case.saved_model
    stateful = graphdef.descendants(clean.case.graph_def.node, clean.case.saved_model.updates)
    unsettled = [name for name in case.outputs if graphdef.producer(calls.name_in_model(name)) in stateful]
    return calls.split(found.but(unsettled=dict.fromkeys(unsettled, "state has no effect")), count)


def _would_fail(run: WatchedExecution, right: Numbers) -> bool:
    """True if a target that gave the results of `run` would exceed the tolerances in `right`."""
    for name, allowed in (right.half_tolerances or right.tolerances).items():
        result, expected = np.asarray(run.tensors[name]), right.results[name].numpy()
        if not is_within(result, expected, allowed.numpy()):
            return True
    return False


def _why_left_out(case: Case, truth: Truth) -> LeftOut | None:
    """Return why the case's numbers cannot be judged on any feeds, or None if they may be."""
    if _reads_a_checkpoint(case):
        return "variables"
    shapes, exchanged = truth.runs[0].shapes, [*case.inputs, *case.outputs]
    most = MOST_ELEMENTS_OF_A_MODEL if case.built_for is None else MOST_ELEMENTS
    if case.is_huge or max(_element_count(names, truth) for names in (case.inputs, case.outputs)) > most:
        return "too large"
    if any(name not in shapes or name not in truth.static for name in exchanged):
        return "quantised, or no numbers"
    if any(truth.static[name].dtype not in NUMPY_DTYPES for name in exchanged):
        return "quantised, or no numbers"
    return None


def _reads_a_checkpoint(case: Case) -> bool:
    """True if a node may use a variable before the graph has given it a value."""
    nodes, inner = case.graph_def.node, (n for f in case.graph_def.library.function for n in f.node_def)
    for variable in (node.name for node in nodes if facts(node.op).kind == "variable"):
        users = [node for node in nodes if f"{variable}:0" in data_inputs(node)]
        writers = [node.name for node in users if node.op in ("Assign", "AssignVariableOp")]
        if len(writers) != 1 or {node.name for node in users} - graphdef.descendants(nodes, writers):
            return True
    return any(facts(node.op).kind in ("variable", "input") for node in inner)


def _element_count(names: Collection[str], truth: Truth) -> int:
    """Return the total number of elements in the named tensors, doubled if any of them is complex."""
    executed = (truth.runs[0].shapes[name] for name in names if name in truth.runs[0].shapes)
    is_complex = any(name in truth.static and "complex" in (truth.static[name].dtype or "") for name in names)
    return sum(map(prod, executed)) * (2 if is_complex else 1)


def _execute(case: Case, feeds: trial_feeds.Feeds) -> WatchedExecution:
    execution = WatchedExecution(case, feeds)
    execution.run()
    return execution


def _first_execution(question: Question, truth: Truth, feed_set: int) -> WatchedExecution:
    """Return a finished execution of the case on the feeds whose results will be judged.

    `feed_set` chooses among sets of made-up numbers. Some generated graphs are first tried with NaN and
    infinities, which are kept if TensorFlow specifies every tensor. Next come feeds whose indices span their
    lookup tables, and then plain finite numbers. Raises Refused if those fail too.
    """
    case, feeds = question.case, trial_feeds.ordinary(question.case, truth.runs[0].shapes, feed_set)
    is_ordinary = question.model_outputs is not None or question.in_int8 or case.saved_model
    if not is_ordinary:
        for special in trial_feeds.with_specials(case, feeds):
            with suppress(Refused):
                if not (run := _execute(case, special)).unspecified:
                    return run
    for with_ids in trial_feeds.with_ids(case, feeds, truth.executed()):
        with suppress(Refused):
            return _execute(case, with_ids)
    return _execute(case, feeds)


def _second_execution(case: Case, truth: Truth) -> WatchedExecution | None:
    """Return an execution of the case on other numbers, at other sizes if possible, or None if all fail."""
    for other in trial_feeds.second_cases(case):
        with suppress(Refused):
            run = _execute(other, trial_feeds.ordinary(other, truth.runs[0].shapes, feed_set=1))
            shapes = {name: shape_of(tensor) for name, tensor in run.tensors.items()}
            fits = all(truth.static[name].admits(shapes[name]) for name in shapes.keys() & truth.static)
            if (
                fits
                and sum(prod(shapes[name]) for name in (*case.inputs, *case.outputs)) <= MOST_ELEMENTS // 2
            ):
                return run
    return None
