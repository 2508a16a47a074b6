"""Decides whether a case is valid, invalid or disputed, from static inference and from execution."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec
import tensorflow as tf

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.oracle import releases, static
from shapesmith.properties.oracle.branches import other_branches
from shapesmith.properties.oracle.execution import execute
from shapesmith.properties.oracle.feed_variations import Feeds, variations
from shapesmith.properties.oracle.internals import op_def, shape_of, size_of
from shapesmith.properties.oracle.numbers import numbers
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.oracle.sessions import NotExecuted
from shapesmith.properties.oracle.static import Refused
from shapesmith.properties.oracle.truth import DATA, Numbers, Run, Truth
from shapesmith.properties.oracle.unsound_inference import has_arbitrary_size, unsound_assumptions

MOST_VALUES = 16


def examine(question: Question) -> Iterator[Truth]:
    """Yield the truth about a case several times, each time more complete. The last is the answer.

    If a later execution crashes the process, the previous truth stands, so only that execution is lost. The
    question's `claims` only save work: further executions are made only for the claims that go beyond static
    inference.
    """
    case = question.case
    truth = _first_run(case, question.only_valid)
    if truth.status == "valid" and question.numbers:
        # This reason stands if the process crashes before the numbers have been computed.
        truth = truth.with_numbers(Numbers(left_out="TensorFlow aborted"))
    yield truth
    if truth.status == "valid" and not case.is_huge:
        for fuller in _further_runs(case, truth, question.claims):
            truth = fuller
            yield truth
    if truth.status == "valid" and question.numbers:
        yield truth.with_numbers(numbers(question, truth))


def _first_run(case: Case, only_valid: bool) -> Truth:
    """Return the truth from static inference and from an execution on the case's own feeds.

    With `only_valid`, a graph that static inference refuses is not executed, and is called disputed unless it
    cannot even be loaded.
    """
    if change := next(releases.changed_signatures(case.graph_def, op_def), None):
        message = f"{releases.OF_ONE_RELEASE} {change}, of {tf.__version__} and {releases.RECORDED}"
        return Truth("disputed", static_error=message)
    shapes, static_error = _infer(case)
    if static.UNLOADABLE.search(static_error):
        return Truth("invalid", shapes, [], static_error, static_error)
    if static_error and only_valid:
        return Truth("disputed", static_error=static_error)
    concrete, concrete_error = _infer(case.revealed()) if case.hidden else (shapes, static_error)
    try:
        tensors = execute(case)
        for forced in other_branches(case, tensors):
            execute(forced)
    except Refused as error:
        is_invalid = static_error and concrete_error and not isinstance(error, NotExecuted)
        return Truth("invalid" if is_invalid else "disputed", shapes, [], static_error, str(error))
    run = _shapes_of(tensors)
    if static_error or concrete_error:
        return Truth("disputed", shapes, [run], static_error or concrete_error)
    if not _fits(run, concrete) or not (case.is_huge or _fits(run, shapes)):
        return Truth("disputed", shapes, [run], run_error="the run contradicts the static shapes")
    if guess := next(unsound_assumptions(case, shapes), None):
        return Truth("disputed", shapes, [run], f"static inference guesses that {guess}")
    if case.is_huge:
        return _truth_of_huge_graph(shapes)
    return Truth("valid", shapes, [run], values=_small_values(case, tensors))


def _infer(case: Case) -> tuple[dict[str, Tensor], str]:
    try:
        return static.infer(case.graph_def), ""
    except Refused as error:
        return {}, str(error)


def _shapes_of(tensors: dict[str, tf.Tensor]) -> Run:
    return Run({name: shape_of(tensor) for name, tensor in tensors.items()})


def _fits(run: Run, shapes: dict[str, Tensor]) -> bool:
    """True if the shapes of the execution agree with the partial `shapes`."""
    return all(shapes[name].admits(shape) for name, shape in run.shapes.items() if name in shapes)


def _truth_of_huge_graph(shapes: dict[str, Tensor]) -> Truth:
    """Return the truth for a valid graph that is too large to execute, given its static `shapes`.

    Those that are fully known take the place of executed shapes.
    """
    known = {n: t.shape for n, t in shapes.items() if t.shape is not None and None not in t.shape}
    return Truth(
        "valid", shapes, [Run({name: tuple(size or 0 for size in shape) for name, shape in known.items()})]
    )


def _further_runs(case: Case, truth: Truth, claims: dict[str, Tensor] | None) -> Iterator[Truth]:
    """Execute the case on other feeds, to test the shapes in `claims` that go beyond static inference.

    `claims` are the shapes that a target has stated. With None, the shapes of the first execution are tested.
    An execution is added to the truth only if it is valid itself, and refutes a claim that the earlier ones
    allow. A new truth is yielded whenever its `runs` or its `retried` have grown.
    """
    shapes, executed, nodes = truth.static, truth.executed(), case.graph_def.node
    unproven = {
        name: claim
        for name, claim in (executed if claims is None else claims).items()
        if name in shapes and name in executed and claim.knows_more_than(shapes[name])
    }
    if not unproven or not _fits(truth.runs[0], unproven):
        return
    # Most variations confirm the claims. Executing only the part that leads to the claims shows that sooner.
    part = replace(case, outputs=tuple(unproven)).pruned()
    confirming: list[tuple[Feeds, int]] = [({}, 0)]
    attempts: list[tuple[Feeds, int]] = [({}, pattern) for pattern in range(1, len(DATA))]
    attempts += [(feeds, 0) for feeds in variations(case)]
    for feeds, pattern in attempts:
        own_feeds = {name: feed for name, feed in feeds.items() if name in part.feeds}
        if not unproven or (own_feeds, pattern) in confirming:
            continue
        varied, runs = replace(case, feeds=case.feeds | feeds), truth.runs
        try:
            if _fits(_shapes_of(execute(replace(part, feeds=part.feeds | own_feeds), pattern)), unproven):
                confirming.append((own_feeds, pattern))
            else:
                tensors = execute(varied, pattern)
                run = Run(_shapes_of(tensors).shapes, feeds)
                if has_arbitrary_size(case, tensors) or not (
                    _fits(run, shapes) and _fits(run, static.infer(varied.revealed().graph_def))
                ):
                    continue
                runs = [*runs, run]
        except Refused:
            continue
        # Other data says nothing about a tensor that depends on something hidden.
        changed = (
            graphdef.descendants(nodes, feeds)
            if feeds
            else case.nodes.keys() - graphdef.descendants(nodes, case.hidden)
        )
        retried = {*truth.retried, *(name for name in unproven if graphdef.producer(name) in changed)}
        if runs is not truth.runs:
            common = {name: claim.loosened(run.shapes[name]) for name, claim in unproven.items()}
            unproven = {name: claim for name, claim in common.items() if claim.knows_more_than(shapes[name])}
        if runs is not truth.runs or len(retried) > len(truth.retried):
            truth = msgspec.structs.replace(truth, runs=runs, retried=tuple(sorted(retried)))
            yield truth


def _small_values(case: Case, tensors: dict[str, tf.Tensor]) -> dict[str, tuple[bool | int | float, ...]]:
    """Return the elements of the small computed tensors that other nodes take."""
    consumed = {name for node in case.graph_def.node for name in graphdef.data_inputs(node)}
    return {
        name: tuple(tensor.numpy().ravel().tolist())
        for name, tensor in tensors.items()
        if name in consumed and case.nodes[graphdef.producer(name)].op not in SOURCES
        if tensor.dtype.name in graphdef.VALUE_FIELDS and size_of(tensor) <= MOST_VALUES
    }
