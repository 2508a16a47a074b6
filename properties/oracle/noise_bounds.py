"""From one run to its tolerances: the same run is made again with noise, as the importer's precision asks."""

from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from shapesmith.properties.graph.array import NUMPY_DTYPES, Array, Elements
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import data_inputs, descendants, producer
from shapesmith.properties.graph.ops import SOURCES, facts
from shapesmith.properties.oracle import tolerances
from shapesmith.properties.oracle.execution import Tensors
from shapesmith.properties.oracle.internals import elements_of, shape_of, size_of
from shapesmith.properties.oracle.noise import Noisy
from shapesmith.properties.oracle.quantisation import Quantised, steps_of
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.oracle.static import Refused
from shapesmith.properties.oracle.tolerances import Margin
from shapesmith.properties.oracle.truth import LeftOut, Numbers
from shapesmith.properties.oracle.unspecified_results import Watched

THOROUGH_TURNS = 16
# A turn on a real model takes seconds. Its many elements show how far noise goes in fewer.
LARGE_TURNS, LARGE_ELEMENTS = 4, 1 << 19
LARGEST_HALF = 2**14
MOST_KEPT = 1 << 14
# For a model's output that the usual noise leaves unsettled. At the last, it is as large as real rounding.
FINER_SCALES, FINER_SCALES_IN_HALF = (1 / 4, 1 / 16, 1 / 64), (1 / 2, 1 / 4)


class Noise(NamedTuple):
    """`make` gives the run of a turn."""

    make: Callable[[int], Noisy]
    margin: Margin


class Bounds(NamedTuple):
    """Of the outputs whose shape no noise has changed. Rounding decides too much of the `loose` ones."""

    allowed: dict[str, Array]
    loose: set[str]
    steady: set[str]

    @property
    def judged(self) -> set[str]:
        return self.allowed.keys() - self.loose


def settled(plain: Watched, question: Question) -> Numbers:
    # An importer that rightly differs on such a tensor might then be unable to run at all.
    if plain.shapeless:
        return Numbers(left_out=plain.unsettled[min(plain.shapeless)])
    case, is_thorough = plain.case, question.numbers == "thorough"
    turns, of_a_model = _turns(plain, is_thorough), question.model_outputs or frozenset()
    results = {
        name: np.asarray(plain.tensors[name])
        for name in case.outputs
        if size_of(plain.tensors[name]) and _is_settled(plain, name)
    }
    bounds = partial(_first_useful, plain, results, turns, of_a_model)
    try:
        usual = bounds(_in_int8(plain) if question.in_int8 else _in_single(plain))
        is_in_half = question.in_half and _fits_half(plain)
        half = bounds(_in_half(plain)) if is_in_half else Bounds({}, set(), usual.steady)
    except Refused:
        return Numbers(left_out="rounding decides")
    shapes = {
        name: shape_of(plain.tensors[name]) for name in case.outputs if name in usual.steady & half.steady
    }
    allowed, in_half = ({n: one for n, one in each.allowed.items() if n in shapes} for each in (usual, half))
    promises = {n: plain.promises[n] for n in shapes if n in plain.promises and 0 not in shapes[n]}
    for name, (lowest, highest, _) in promises.items():
        results[name] = np.full(shapes[name], (lowest + highest) / 2)
        allowed[name] = in_half[name] = Array.of(np.asarray((highest - lowest) / 2))
    judged = ((half if question.in_half else usual).judged & shapes.keys()) | promises.keys()
    reasons = {name: _reason(plain, name, name in shapes) for name in case.outputs}
    unsettled = {name: reason for name, reason in reasons.items() if name not in judged}
    if question.in_half and not is_in_half:
        unsettled = dict.fromkeys(unsettled, "NaN or overflow")
    # What each layer of a model loses in 8 bits is shown, even where that is not judged.
    kept = results.keys() & shapes if question.in_int8 and of_a_model else allowed | in_half
    return Numbers(
        feeds={name: Array.of(feed) for name, feed in plain.feeds.items()},
        shapes=shapes,
        results={name: Array.of(results[name]) for name in case.outputs if name in kept},
        tolerances=allowed,
        half_tolerances=in_half if question.in_half else {},
        operands=_operands(plain) if is_thorough else {},
        left_out=None if allowed else reasons[case.outputs[0]],
        is_thorough=is_thorough,
        unsettled=unsettled,
        spreads={name: promise.spread for name, promise in promises.items()},
    )


def _turns(plain: Watched, is_thorough: bool) -> int:
    if not is_thorough:
        return 1 + any(facts(op).has_open_ties or facts(op).needs_repeats for op in plain.case.ops)
    is_large = sum(size_of(tensor) for tensor in plain.tensors.values()) > LARGE_ELEMENTS
    return LARGE_TURNS if is_large else THOROUGH_TURNS


def _in_single(plain: Watched) -> Iterator[Noise | None]:
    """None stands for a graph in which nothing is rounded or open."""
    may_differ = _may_round(plain) or plain.partly_open
    yield Noise(partial(Noisy, plain), tolerances.SINGLE) if may_differ else None
    if any(facts(op).quantises for op in plain.case.ops):  # An importer may compute it in integers.
        yield from _in_int8(plain)
    yield from (Noise(partial(Noisy, plain, scale=scale), tolerances.SINGLE) for scale in FINER_SCALES)


def _in_half(plain: Watched) -> Iterator[Noise]:
    for scale in (1, *FINER_SCALES_IN_HALF):
        yield Noise(partial(Noisy, plain, is_half=True, scale=scale), tolerances.HALF)


def _in_int8(plain: Watched) -> Iterator[Noise]:
    yield Noise(partial(Quantised, plain, steps=steps_of(plain)), tolerances.INT8)


def _first_useful(
    plain: Watched,
    results: dict[str, Elements],
    turns: int,
    of_a_model: Collection[str],
    noises: Iterator[Noise | None],
) -> Bounds:
    """The first noise is the usual one. The others are for outputs `of_a_model` that it leaves loose."""
    found = None
    wanted = results.keys() & of_a_model
    for noise in noises:
        try:
            other = _bounds(plain, results, turns, of_a_model, noise)
        except Refused:
            if not wanted:
                raise
            continue
        found = found or other
        for name in (wanted - found.judged) & other.judged:
            found = Bounds(
                found.allowed | {name: other.allowed[name]}, found.loose - {name}, found.steady | {name}
            )
        if wanted <= found.judged:
            break
    if found is None:
        raise Refused("no run with noise came to its end")
    return found


def _bounds(
    plain: Watched, results: dict[str, Elements], turns: int, of_a_model: Collection[str], noise: Noise | None
) -> Bounds:
    """A loose output has no tolerance, unless it is `of_a_model`: that is still held to a wide bound."""
    runs, shaky = _noisy_runs(noise, turns) if noise else ([plain.tensors], set[str]())
    steady = {
        name
        for name in plain.case.outputs
        if all(shape_of(run[name]) == shape_of(plain.tensors[name]) for run in runs)
    }
    found, loose = {}, set()
    for name, result in ((name, result) for name, result in results.items() if name in steady):
        noisy, is_shaky = [np.asarray(elements_of(run[name])) for run in runs], producer(name) in shaky
        margin = noise.margin if noise else tolerances.SINGLE
        allowed = np.full(result.shape, np.inf) if is_shaky else tolerances.tolerance(result, noisy, margin)
        if 2 * np.count_nonzero(np.isfinite(allowed)) <= result.size:
            loose.add(name)
        if name in of_a_model:
            if not tolerances.holds_its_bulk(result, allowed):
                loose.add(name)
            allowed = np.where(np.isfinite(allowed), allowed, tolerances.bound(result, noisy, is_shaky))
        if name not in loose or (name in of_a_model and np.isfinite(allowed).any()):
            found[name] = Array.of(np.asarray(allowed if allowed.any() else 0, np.float32))
    return Bounds(found, loose, steady)


def _noisy_runs(noise: Noise, turns: int) -> tuple[list[Tensors], set[str]]:
    """The outputs of each turn, and the nodes whose results the turns do not bound."""
    runs, shaky = [], set[str]()
    for noisy in map(noise.make, range(turns)):
        tensors = noisy.run()
        runs.append({name: tensors[name] for name in noisy.case.outputs})
        shaky |= noisy.shaky()
    return runs, shaky


def _reason(plain: Watched, name: str, is_steady: bool) -> LeftOut:
    """Why an output would not be judged."""
    if name in plain.unsettled:
        return plain.unsettled[name]
    if is_steady and not size_of(plain.tensors[name]):
        return "empty"
    if plain.partly_open and producer(name) in descendants(plain.case.graph_def.node, plain.partly_open):
        return "left open"
    return "rounding decides" if _is_settled(plain, name) else "left open"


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
        if (tensor := plain.tensors[name]).dtype.name in NUMPY_DTYPES and size_of(tensor) <= MOST_KEPT
    }


def _fits_half(plain: Watched) -> bool:
    defined = (tensor for name, tensor in plain.tensors.items() if _is_defined(plain.case, name))
    floats = (np.abs(elements_of(tensor)) for tensor in defined if tensor.dtype.is_floating)
    return not any(((sizes > LARGEST_HALF) & np.isfinite(sizes)).any() for sizes in floats)


def _is_defined(case: Case, tensor: str) -> bool:
    """A batch norm's reserve spaces hold whatever was in memory."""
    node, _, port = tensor.partition(":")
    count = facts(case.nodes[node].op).defined_outputs
    return count is None or int(port) < count
