"""What a run must give: TensorFlow's results, each element with a tolerance from how far noise moves it."""

from collections.abc import Collection
from contextlib import suppress
from math import prod

import numpy as np
import tensorflow as tf

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.array import MOST_ELEMENTS, NUMPY_DTYPES, Array, Elements
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import data_inputs, producer
from shapesmith.properties.graph.ops import SOURCES, facts
from shapesmith.properties.oracle import tolerances, trial_feeds
from shapesmith.properties.oracle.execution import Tensors
from shapesmith.properties.oracle.noise import noisy_runs
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.oracle.static import Refused
from shapesmith.properties.oracle.truth import LeftOut, Numbers, Truth
from shapesmith.properties.oracle.unsettled import Watched

THOROUGH_TURNS = 16
# A turn on a real model takes seconds. Its many elements show how far noise goes in fewer.
LARGE_TURNS, LARGE_ELEMENTS = 4, 1 << 19
LARGEST_HALF = 2**14
MOST_KEPT = 1 << 14


def numbers(question: Question, truth: Truth) -> Numbers:
    """For a valid case. More effort only widens tolerances, so a result that passes needs none."""
    case = question.case
    if obstacle := _obstacle(case, truth):
        return Numbers(left_out=obstacle)
    with np.errstate(all="ignore"):
        try:
            plain = _first_run(question, truth)
        except Refused:
            return Numbers(left_out="outside an op's domain")
        first = _settled(plain, question)
        is_twice = trial_feeds.is_run_twice(case) if question.twice is None else question.twice
        if is_twice and first.tolerances and (second := _second_run(case, truth)):
            return first.but(second=_settled(second, question).but(earlier_feeds=first.feeds, operands={}))
        return first


def _obstacle(case: Case, truth: Truth) -> LeftOut | None:
    if _reads_a_checkpoint(case):
        return "variables"
    shapes, exchanged = truth.runs[0].shapes, [*case.inputs, *case.outputs]
    if case.is_huge or max(_count(names, truth) for names in (case.inputs, case.outputs)) > MOST_ELEMENTS:
        return "too large"
    if any(name not in shapes or name not in truth.static for name in exchanged):
        return "quantised, or no numbers"
    return (
        None if all(truth.static[n].dtype in NUMPY_DTYPES for n in exchanged) else "quantised, or no numbers"
    )


def _reads_a_checkpoint(case: Case) -> bool:
    """Whether a node uses a variable before the graph has given it a value."""
    nodes, inner = case.graph_def.node, (n for f in case.graph_def.library.function for n in f.node_def)
    for variable in (node.name for node in nodes if facts(node.op).kind == "variable"):
        users = [node for node in nodes if f"{variable}:0" in data_inputs(node)]
        writers = [node.name for node in users if node.op in ("Assign", "AssignVariableOp")]
        if len(writers) != 1 or {node.name for node in users} - graphdef.descendants(nodes, writers):
            return True
    return any(facts(node.op).kind in ("variable", "input") for node in inner)


def _count(names: Collection[str], truth: Truth) -> int:
    """A complex element counts twice."""
    executed = (truth.runs[0].shapes[name] for name in names if name in truth.runs[0].shapes)
    is_complex = any(name in truth.static and "complex" in (truth.static[name].dtype or "") for name in names)
    return sum(map(prod, executed)) * (1 + is_complex)


def _watched(case: Case, feeds: trial_feeds.Feeds) -> Watched:
    (run := Watched(case, feeds)).run()
    return run


def _first_run(question: Question, truth: Truth) -> Watched:
    """With special numbers, if that leaves every tensor settled."""
    case, feeds = question.case, trial_feeds.ordinary(question.case, truth.runs[0].shapes)
    for special in trial_feeds.with_specials(case, feeds) if question.model_outputs is None else ():
        with suppress(Refused):
            if not (run := _watched(case, special)).unsettled:
                return run
    for spread in trial_feeds.with_ids(case, feeds, truth.executed()):
        with suppress(Refused):
            return _watched(case, spread)
    return _watched(case, feeds)


def _second_run(case: Case, truth: Truth) -> Watched | None:
    for other in trial_feeds.second_cases(case):
        with suppress(Refused):
            run = _watched(other, trial_feeds.ordinary(other, truth.runs[0].shapes, turn=1))
            shapes = {name: tensor._shape_tuple() for name, tensor in run.tensors.items()}
            fits = all(truth.static[name].admits(shapes[name]) for name in shapes.keys() & truth.static)
            if (
                fits
                and sum(prod(shapes[name]) for name in (*case.inputs, *case.outputs)) <= MOST_ELEMENTS // 2
            ):
                return run
    return None


def _settled(plain: Watched, question: Question) -> Numbers:
    # An importer that rightly differs on such a tensor might then be unable to run at all.
    if plain.shapeless:
        return Numbers(left_out=plain.unsettled[min(plain.shapeless)])
    case, is_thorough = plain.case, question.numbers == "thorough"
    is_large = sum(tensor._num_elements() for tensor in plain.tensors.values()) > LARGE_ELEMENTS
    most = LARGE_TURNS if is_large else THOROUGH_TURNS
    turns = (
        most
        if is_thorough
        else 1 + any(facts(op).has_open_ties or facts(op).needs_repeats for op in case.ops)
    )
    try:
        single = noisy_runs(plain, turns, False) if _may_round(plain) else ([plain.tensors], set[str]())
        half = noisy_runs(plain, turns, True) if question.in_half and _fits_half(plain) else ([], set[str]())
    except Refused:
        return Numbers(left_out="rounding decides")
    shapes = {
        name: plain.tensors[name]._shape_tuple()
        for name in case.outputs
        if all(run[name].shape == plain.tensors[name].shape for run in (*single[0], *half[0]))
    }
    filled = [name for name, shape in shapes.items() if 0 not in shape]
    results = {name: np.asarray(plain.tensors[name]) for name in filled if _is_settled(plain, name)}
    bounded = question.model_outputs or frozenset()
    allowed, loose = _tolerances(results, *single, tolerances.LEAST_SHARE, bounded)
    in_half, loose_in_half = _tolerances(results, *half, tolerances.LEAST_SHARE_IN_HALF, bounded)
    promises = {name: plain.promises[name] for name in filled if name in plain.promises}
    for name, (lowest, highest, _) in promises.items():
        results[name] = np.full(shapes[name], (lowest + highest) / 2)
        allowed[name] = in_half[name] = Array.of(np.asarray((highest - lowest) / 2))
    judged = in_half.keys() - loose_in_half if question.in_half else allowed.keys() - loose
    reasons: dict[str, LeftOut] = {
        name: plain.unsettled.get(name)
        or (
            "empty"
            if 0 in shapes.get(name, ())
            else "rounding decides"
            if _is_settled(plain, name)
            else "left open"
        )
        for name in case.outputs
    }
    return Numbers(
        feeds={name: Array.of(feed) for name, feed in plain.feeds.items()},
        shapes=shapes,
        results={name: Array.of(results[name]) for name in allowed | in_half},
        tolerances=allowed,
        half_tolerances=in_half if question.in_half else {},
        operands=_operands(plain) if is_thorough else {},
        left_out=None if allowed else reasons[case.outputs[0]],
        is_thorough=is_thorough,
        unsettled={name: reason for name, reason in reasons.items() if name not in judged},
        spreads={name: promise.spread for name, promise in promises.items()},
    )


def _is_settled(plain: Watched, name: str) -> bool:
    """The range of a quantised result is the importer's to choose. It is judged after a Dequantize."""
    node = plain.case.nodes[producer(name)]
    first = plain.tensors.get(f"{node.name}:0")
    is_a_range = (first is not None and first.dtype.is_quantized) or node.op == "RequantizationRange"
    return name not in plain.unsettled and not is_a_range


def _may_round(plain: Watched) -> bool:
    is_exact = all(facts(op).rounding == "none" and not facts(op).converts for op in plain.case.ops)
    return not is_exact or any(tensor.dtype == tf.float64 for tensor in plain.tensors.values())


def _operands(plain: Watched) -> dict[str, Array]:
    nodes = plain.case.nodes
    taken = {name for node in nodes.values() for name in data_inputs(node)} & plain.tensors.keys()
    return {
        name: Array.of(np.asarray(tensor))
        for name in sorted(taken - plain.unsettled.keys())
        if nodes[producer(name)].op not in SOURCES
        if (tensor := plain.tensors[name]).dtype.name in NUMPY_DTYPES and tensor._num_elements() <= MOST_KEPT
    }


def _fits_half(plain: Watched) -> bool:
    floats = (np.abs(tensor._numpy()) for tensor in plain.tensors.values() if tensor.dtype.is_floating)
    return not any(((sizes > LARGEST_HALF) & np.isfinite(sizes)).any() for sizes in floats)


def _tolerances(
    results: dict[str, Elements],
    runs: list[Tensors],
    shaky: set[str],
    least_share: float,
    bounded: Collection[str],
) -> tuple[dict[str, Array], set[str]]:
    """Also the names of those in which rounding decides most elements. Unless `bounded`, they have none."""
    found, loose = {}, set()
    for name, result in results.items() if runs else ():
        noisy, is_shaky = [np.asarray(run[name]._numpy()) for run in runs], producer(name) in shaky
        allowed = (
            np.full(result.shape, np.inf) if is_shaky else tolerances.tolerance(result, noisy, least_share)
        )
        if 2 * np.count_nonzero(np.isfinite(allowed)) <= result.size:
            loose.add(name)
        if name in bounded:
            allowed = np.where(np.isfinite(allowed), allowed, tolerances.bound(result, noisy, is_shaky))
        if name not in loose or (name in bounded and np.isfinite(allowed).any()):
            found[name] = Array.of(np.asarray(allowed if allowed.any() else 0, np.float32))
    return found, loose
