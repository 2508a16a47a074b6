"""Derives tolerances from a clean execution, by repeating it with noise for the importer's precision."""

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
from shapesmith.properties.oracle.noise import NoisyExecution
from shapesmith.properties.oracle.quantisation import QuantisedExecution, steps_of
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.oracle.static import Refused
from shapesmith.properties.oracle.tolerances import Margin
from shapesmith.properties.oracle.truth import LeftOut, Numbers
from shapesmith.properties.oracle.unspecified_results import WatchedExecution

THOROUGH_SAMPLES = 16
# One sample of a real model takes seconds, and its many elements show the noise's reach in fewer samples.
LARGE_SAMPLES, LARGE_ELEMENTS = 4, 1 << 19
LARGEST_HALF = 2**14
MOST_OPERAND_ELEMENTS = 1 << 14
# Smaller scales of noise, for a model's output that the usual noise leaves loose. At the last scale, the
# noise is as small as real rounding.
FINER_SCALES, FINER_SCALES_IN_HALF = (1 / 4, 1 / 16, 1 / 64), (1 / 2, 1 / 4)


class NoiseModel(NamedTuple):
    """A kind of noise. `make` takes the number of a sample, and returns its execution, not yet run."""

    make: Callable[[int], NoisyExecution]
    margin: Margin


class Bounds(NamedTuple):
    """The tolerances of a graph's outputs under noise.

    - `stable` names the outputs whose shape no noise has changed. Only these can have a tolerance.
    - `allowed` holds each output's tolerance.
    - `loose` names the outputs in which rounding decides too much for a close comparison.
    """

    allowed: dict[str, Array]
    loose: set[str]
    stable: set[str]

    @property
    def judged(self) -> set[str]:
        return self.allowed.keys() - self.loose


def expected_numbers(clean: WatchedExecution, question: Question) -> Numbers:
    """Return the results that a target must give, with their tolerances, and why any output is not judged.

    `clean` is a finished execution without noise. The tolerances come from repeating it with noise that
    imitates rounding, in the precision that `question` asks for.
    """
    # A correct importer may give such a tensor another shape, and might then be unable to run the graph.
    if clean.unspecified_shapes:
        return Numbers(left_out=clean.unspecified[min(clean.unspecified_shapes)])
    case, is_thorough = clean.case, question.numbers == "thorough"
    sample_count, model_outputs = _sample_count(clean, is_thorough), question.model_outputs or frozenset()
    results = {
        name: np.asarray(clean.tensors[name])
        for name in case.outputs
        if size_of(clean.tensors[name]) and _is_specified(clean, name)
    }
    bounds = partial(_bounds_with_fallbacks, clean, results, sample_count, model_outputs)
    try:
        usual = bounds(_int8_noises(clean) if question.in_int8 else _float32_noises(clean))
        is_in_half = question.in_half and _fits_half(clean)
        half = bounds(_float16_noises(clean)) if is_in_half else Bounds({}, set(), usual.stable)
    except Refused:
        return Numbers(left_out="rounding decides")
    shapes = {
        name: shape_of(clean.tensors[name]) for name in case.outputs if name in usual.stable & half.stable
    }
    allowed = {name: tolerance for name, tolerance in usual.allowed.items() if name in shapes}
    in_half = {name: tolerance for name, tolerance in half.allowed.items() if name in shapes}
    guarantees = {n: clean.guarantees[n] for n in shapes if n in clean.guarantees and 0 not in shapes[n]}
    for name, (lowest, highest, _) in guarantees.items():
        results[name] = np.full(shapes[name], (lowest + highest) / 2)
        allowed[name] = in_half[name] = Array.of(np.asarray((highest - lowest) / 2))
    judged = ((half if question.in_half else usual).judged & shapes.keys()) | guarantees.keys()
    reasons = {name: _why_not_judged(clean, name, name in shapes) for name in case.outputs}
    unsettled = {name: reason for name, reason in reasons.items() if name not in judged}
    if question.in_half and not is_in_half:
        unsettled = dict.fromkeys(unsettled, "NaN or overflow")
    # The report shows each layer's error in 8 bits, so a model keeps the results that are not judged too.
    kept = results.keys() & shapes if question.in_int8 and model_outputs else allowed | in_half
    return Numbers(
        feeds={name: Array.of(feed) for name, feed in clean.feeds.items()},
        shapes=shapes,
        results={name: Array.of(results[name]) for name in case.outputs if name in kept},
        tolerances=allowed,
        half_tolerances=in_half if question.in_half else {},
        operands=_operands(clean) if is_thorough else {},
        left_out=None if allowed else reasons[case.outputs[0]],
        is_thorough=is_thorough,
        unsettled=unsettled,
        spreads={name: guarantee.spread for name, guarantee in guarantees.items()},
    )


def _sample_count(clean: WatchedExecution, is_thorough: bool) -> int:
    """Return how often to repeat the execution `clean` with noise: more if thorough, or if ties may occur."""
    if not is_thorough:
        may_have_ties = any(
            facts(op).has_unspecified_ties or facts(op).needs_repeats for op in clean.case.ops
        )
        return 2 if may_have_ties else 1
    is_large = sum(size_of(tensor) for tensor in clean.tensors.values()) > LARGE_ELEMENTS
    return LARGE_SAMPLES if is_large else THOROUGH_SAMPLES


def _float32_noises(clean: WatchedExecution) -> Iterator[NoiseModel | None]:
    """Yield the kinds of rounding noise for a float32 importer, in the order in which to try them.

    The first is the usual noise, or None if nothing in the graph is rounded or unspecified. The others are
    for a model's outputs that the usual noise leaves without a useful tolerance: 8-bit noise if the graph has
    a fake quantisation, and then ever smaller noise.
    """
    may_differ = _may_round(clean) or clean.partly_unspecified
    yield NoiseModel(partial(NoisyExecution, clean), tolerances.SINGLE) if may_differ else None
    if any(facts(op).quantises for op in clean.case.ops):  # An importer may compute in integers.
        yield from _int8_noises(clean)
    yield from (
        NoiseModel(partial(NoisyExecution, clean, scale=scale), tolerances.SINGLE) for scale in FINER_SCALES
    )


def _float16_noises(clean: WatchedExecution) -> Iterator[NoiseModel]:
    for scale in (1, *FINER_SCALES_IN_HALF):
        yield NoiseModel(partial(NoisyExecution, clean, is_half=True, scale=scale), tolerances.HALF)


def _int8_noises(clean: WatchedExecution) -> Iterator[NoiseModel]:
    yield NoiseModel(partial(QuantisedExecution, clean, steps=steps_of(clean)), tolerances.INT8)


def _bounds_with_fallbacks(
    clean: WatchedExecution,
    results: dict[str, Elements],
    sample_count: int,
    model_outputs: Collection[str],
    noises: Iterator[NoiseModel | None],
) -> Bounds:
    """Return the tolerances of the `results` under the first of the `noises`, improved by the later ones.

    The later noises are tried only for those outputs of a user's model, `model_outputs`, that still have no
    useful tolerance. `clean` is the execution without noise, which is repeated `sample_count` times for each
    noise. Raises Refused if the executions fail under every noise that is tried.
    """
    found = None
    wanted = results.keys() & model_outputs
    for noise in noises:
        try:
            other = _bounds(clean, results, sample_count, model_outputs, noise)
        except Refused:
            if not wanted:
                raise
            continue
        found = found or other
        for name in (wanted - found.judged) & other.judged:
            found = Bounds(
                found.allowed | {name: other.allowed[name]}, found.loose - {name}, found.stable | {name}
            )
        if wanted <= found.judged:
            break
    if found is None:
        raise Refused("no run with noise came to its end")
    return found


def _bounds(
    clean: WatchedExecution,
    results: dict[str, Elements],
    sample_count: int,
    model_outputs: Collection[str],
    noise: NoiseModel | None,
) -> Bounds:
    """Return the tolerances of the `results`, from repeating `clean` with `noise`, `sample_count` times.

    A `noise` of None means that the graph is exact. An output in which rounding decides too much for a close
    comparison gets no tolerance, unless it is an output of a user's model, in `model_outputs`: those still
    get a wide one if possible.
    """
    runs, unbounded = _noisy_executions(noise, sample_count) if noise else ([clean.tensors], set[str]())
    stable = {
        name
        for name in clean.case.outputs
        if all(shape_of(run[name]) == shape_of(clean.tensors[name]) for run in runs)
    }
    found, loose = {}, set()
    for name, result in results.items():
        if name not in stable:
            continue
        noisy = [np.asarray(elements_of(run[name])) for run in runs]
        is_unbounded = producer(name) in unbounded
        margin = noise.margin if noise else tolerances.SINGLE
        allowed = (
            np.full(result.shape, np.inf) if is_unbounded else tolerances.tolerance(result, noisy, margin)
        )
        if 2 * np.count_nonzero(np.isfinite(allowed)) <= result.size:
            loose.add(name)
        if name in model_outputs:
            if not tolerances.is_mostly_close(result, allowed):
                loose.add(name)
            allowed = np.where(
                np.isfinite(allowed), allowed, tolerances.wide_bound(result, noisy, is_unbounded)
            )
        if name not in loose or (name in model_outputs and np.isfinite(allowed).any()):
            found[name] = Array.of(np.asarray(allowed if allowed.any() else 0, np.float32))
    return Bounds(found, loose, stable)


def _noisy_executions(noise: NoiseModel, sample_count: int) -> tuple[list[Tensors], set[str]]:
    """Execute the graph `sample_count` times with `noise`, and return the outputs of each execution.

    Also return the names of the nodes whose rounding error these executions cannot bound.
    """
    runs, unbounded = [], set[str]()
    for noisy in map(noise.make, range(sample_count)):
        tensors = noisy.run()
        runs.append({name: tensors[name] for name in noisy.case.outputs})
        unbounded |= noisy.unbounded_nodes()
    return runs, unbounded


def _why_not_judged(clean: WatchedExecution, name: str, is_stable: bool) -> LeftOut:
    """Return the reason to report if the output `name` is not judged, such as "rounding decides".

    `clean` is the execution without noise. `is_stable` says that no noise has changed the output's shape.
    """
    if name in clean.unspecified:
        return clean.unspecified[name]
    if is_stable and not size_of(clean.tensors[name]):
        return "empty"
    nodes = clean.case.graph_def.node
    if clean.partly_unspecified and producer(name) in descendants(nodes, clean.partly_unspecified):
        return "left open"
    return "rounding decides" if _is_specified(clean, name) else "left open"


def _is_specified(clean: WatchedExecution, name: str) -> bool:
    """True if every correct importer must give the same numbers for this tensor, up to rounding.

    An importer may choose the range of a quantised result, so such a result is judged only after a
    Dequantize.
    """
    node = clean.case.nodes[producer(name)]
    first = clean.tensors.get(f"{node.name}:0")
    is_a_range = (first is not None and first.dtype.is_quantized) or node.op == "RequantizationRange"
    return name not in clean.unspecified and not is_a_range


def _may_round(clean: WatchedExecution) -> bool:
    """True if the graph has an inexact op, a conversion, or a float64 tensor that an importer may narrow."""
    is_exact = all(facts(op).rounding == "none" and not facts(op).converts for op in clean.case.ops)
    return not is_exact or any(tensor.dtype == tf.float64 for tensor in clean.tensors.values())


def _operands(clean: WatchedExecution) -> dict[str, Array]:
    """Return, by name, the small, specified tensors that ops computed in `clean` and other nodes take.

    A reduction can feed them as inputs, in place of the nodes that computed them.
    """
    nodes = clean.case.nodes
    taken = {name for node in nodes.values() for name in data_inputs(node)} & clean.tensors.keys()
    return {
        name: Array.of(np.asarray(tensor))
        for name in sorted(taken - clean.unspecified.keys())
        if nodes[producer(name)].op not in SOURCES
        if (tensor := clean.tensors[name]).dtype.name in NUMPY_DTYPES
        and size_of(tensor) <= MOST_OPERAND_ELEMENTS
    }


def _fits_half(clean: WatchedExecution) -> bool:
    """True if no finite float in the execution is so large that it risks overflow in float16."""
    defined = (tensor for name, tensor in clean.tensors.items() if _is_defined(clean.case, name))
    floats = (np.abs(elements_of(tensor)) for tensor in defined if tensor.dtype.is_floating)
    return not any(((sizes > LARGEST_HALF) & np.isfinite(sizes)).any() for sizes in floats)


def _is_defined(case: Case, tensor: str) -> bool:
    """True unless the tensor is a reserve space of a batch norm, which holds whatever was in memory."""
    node, _, port = tensor.partition(":")
    count = facts(case.nodes[node].op).defined_outputs
    return count is None or int(port) < count
