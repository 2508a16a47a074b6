"""What a run must give: TensorFlow's results, each element with a tolerance from how far noise moves it."""

import zlib
from collections.abc import Collection
from functools import reduce
from math import prod

import numpy as np
import tensorflow as tf

from shapesmith.properties.model import graphdef, samples
from shapesmith.properties.model.array import NUMPY_DTYPES, Array, Elements
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.ops import SOURCES, facts
from shapesmith.properties.model.tensor import Shape
from shapesmith.properties.oracle.execution import Tensors
from shapesmith.properties.oracle.noise import noisy_runs
from shapesmith.properties.oracle.questions import Effort
from shapesmith.properties.oracle.static import Refused
from shapesmith.properties.oracle.truth import LeftOut, Numbers, Truth
from shapesmith.properties.oracle.unsettled import Watched

THOROUGH_TURNS = 16
# A turn on a real model takes seconds. Its many elements show how far noise goes in fewer.
LARGE_TURNS, LARGE_ELEMENTS = 4, 1 << 19
# A tolerance is this many times the furthest that any turn has moved the element.
MARGIN = 4
# Even a copied number may have passed through another dtype.
LEAST_SHARE, LEAST_SHARE_IN_HALF = 2**-18, 2**-9
# An element whose tolerance is a larger share of it, or of a typical one, is not judged.
LARGEST_SHARE = 0.25
LARGEST_HALF = 2**14
# Each way, so that a reply stays within the protocol's longest line even in float64.
MOST_ELEMENTS = 1 << 21
MOST_KEPT = 1 << 14


def numbers(case: Case, truth: Truth, effort: Effort, in_half: bool) -> Numbers:
    """For a valid case. More effort only widens tolerances, so a result that passes needs none."""
    if obstacle := _obstacle(case, truth):
        return Numbers(left_out=obstacle)
    with np.errstate(all="ignore"):
        try:
            plain = Watched(case, _feeds(case, truth.runs[0].shapes))
            plain.run()
        except Refused:
            return Numbers(left_out="outside an op's domain")
        # An importer that rightly differs on such a tensor might then be unable to run at all.
        if plain.shapeless:
            return Numbers(left_out=plain.unsettled[min(plain.shapeless)])
        try:
            return _settled(plain, effort, in_half)
        except Refused:
            return Numbers(left_out="rounding decides")


def _obstacle(case: Case, truth: Truth) -> LeftOut | None:
    kinds = [facts(node.op).kind for node in graphdef.all_nodes(case.graph_def)]
    if "variable" in kinds or kinds.count("input") > len(case.inputs):
        return "variables"
    shapes, exchanged = truth.runs[0].shapes, [*case.inputs, *case.outputs]
    if case.is_huge or max(_count(names, truth) for names in (case.inputs, case.outputs)) > MOST_ELEMENTS:
        return "too large"
    if any(name not in shapes or name not in truth.static for name in exchanged):
        return "quantised, or no numbers"
    return (
        None if all(truth.static[n].dtype in NUMPY_DTYPES for n in exchanged) else "quantised, or no numbers"
    )


def _count(names: Collection[str], truth: Truth) -> int:
    """A complex element counts twice."""
    executed = (truth.runs[0].shapes[name] for name in names if name in truth.runs[0].shapes)
    is_complex = any(name in truth.static and "complex" in (truth.static[name].dtype or "") for name in names)
    return sum(map(prod, executed)) * (1 + is_complex)


def _feeds(case: Case, shapes: dict[str, Shape]) -> dict[str, Elements]:
    domains = {}
    for node in case.graph_def.node:
        for name, domain in samples.domains(node, case.nodes):
            if domain != "nonzero" or name not in domains:
                domains[name] = domain
    feeds, salt = {}, zlib.crc32(case.serialized)
    for place, (tensor, declared) in enumerate(case.inputs.items()):
        name, shape, dtype = graphdef.producer(tensor), shapes[tensor], declared.dtype or ""
        feed = case.feeds.get(name)
        if feed and feed.values is not None:
            feeds[tensor] = feed.as_array(dtype)
        elif feed and feed.data:
            feeds[tensor] = np.frombuffer(feed.data, dtype).reshape(shape)
        else:
            feeds[tensor] = samples.data(shape, dtype, salt + 101 * place, domains.get(name))
    return feeds


def _settled(plain: Watched, effort: Effort, in_half: bool) -> Numbers:
    case = plain.case
    is_large = sum(tensor._num_elements() for tensor in plain.tensors.values()) > LARGE_ELEMENTS
    most = LARGE_TURNS if is_large else THOROUGH_TURNS
    turns = most if effort == "thorough" else 1 + any(facts(op).has_ties for op in case.ops)
    single, shaky = noisy_runs(plain, turns, False) if _may_round(plain) else ([plain.tensors], set())
    half, shaky_in_half = noisy_runs(plain, turns, True) if in_half and _fits_half(plain) else ([], set())
    shapes = {
        name: plain.tensors[name]._shape_tuple()
        for name in case.outputs
        if all(run[name].shape == plain.tensors[name].shape for run in (*single, *half))
    }
    results = {name: np.asarray(plain.tensors[name]) for name in shapes if name not in plain.unsettled}
    tolerances = _tolerances(results, single, shaky, LEAST_SHARE)
    half_tolerances = _tolerances(results, half, shaky_in_half, LEAST_SHARE_IN_HALF) if half else {}
    reasons: list[LeftOut] = [
        plain.unsettled.get(name) or ("empty" if 0 in shapes.get(name, ()) else "rounding decides")
        for name in case.outputs
    ]
    return Numbers(
        feeds={name: Array.of(feed) for name, feed in plain.feeds.items()},
        shapes=shapes,
        results={name: Array.of(results[name]) for name in tolerances | half_tolerances},
        tolerances=tolerances,
        half_tolerances=half_tolerances,
        operands=_operands(plain) if effort == "thorough" else {},
        left_out=None if tolerances else reasons[0],
        is_thorough=effort == "thorough",
    )


def _may_round(plain: Watched) -> bool:
    is_exact = all(facts(op).rounding == "none" and not facts(op).converts for op in plain.case.ops)
    return not is_exact or any(tensor.dtype == tf.float64 for tensor in plain.tensors.values())


def _operands(plain: Watched) -> dict[str, Array]:
    nodes = plain.case.nodes
    taken = {name for node in nodes.values() for name in graphdef.data_inputs(node)} & plain.tensors.keys()
    return {
        name: Array.of(np.asarray(tensor))
        for name in sorted(taken - plain.unsettled.keys())
        if nodes[graphdef.producer(name)].op not in SOURCES
        if (tensor := plain.tensors[name]).dtype.name in NUMPY_DTYPES and tensor._num_elements() <= MOST_KEPT
    }


def _fits_half(plain: Watched) -> bool:
    floats = (tensor._numpy() for tensor in plain.tensors.values() if tensor.dtype.is_floating)
    return all(np.abs(elements).max(initial=0) <= LARGEST_HALF for elements in floats)


def _tolerances(
    results: dict[str, Elements], runs: list[Tensors], shaky: set[str], least_share: float
) -> dict[str, Array]:
    """Infinite for an element that is not judged. A tensor in which most are such is left out."""
    found = {}
    for name, result in results.items():
        if graphdef.producer(name) in shaky:
            continue
        moved = [run[name]._numpy() for run in runs]
        if result.dtype.kind not in "fc":
            tolerance = np.where(reduce(np.logical_or, (other != result for other in moved)), np.inf, 0)
        elif result.size:
            exact = result.astype(np.result_type(result, np.float32), copy=False)
            furthest, size = reduce(np.maximum, (abs(other - exact) for other in moved)), abs(exact)
            middle, typical = (result.size - 1) // 2, size.sum() / result.size
            usual = np.partition(furthest.ravel(), middle)[middle]
            tolerance = MARGIN * np.maximum(furthest, usual) + least_share * (size + typical)
            is_judged = (tolerance <= LARGEST_SHARE * np.maximum(size, typical)) & np.isfinite(size)
            tolerance = np.where(is_judged, tolerance, np.inf)
        if result.size and 2 * np.count_nonzero(np.isfinite(tolerance)) > result.size:
            found[name] = Array.of(np.asarray(tolerance if tolerance.any() else 0, np.float32))
    return found
