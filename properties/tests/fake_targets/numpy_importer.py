"""Quick targets that execute a few ops in NumPy, and take their shapes from the reference.

`right` is correct, and most of the others have one fault each.
"""

import math
import os
import random
import sys
import time
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from shapesmith.properties.graph import graphdef
from shapesmith.properties.targets.adapters import reference
from shapesmith.properties.tests.fake_targets import graph_of, nodes, unknown_shapes

OPS = {
    "Relu": lambda x: np.maximum(x, 0),
    "Relu6": lambda x: np.clip(x, 0, 6),
    "Tanh": np.tanh,
    "Sub": np.subtract,
    "Mul": np.multiply,
}
HANDSHAKE = {
    "name": "numpy",
    "version": "1",
    "ops": [*OPS],
    "without": ["invalid", "non-float32"],
    "runs": True,
}


def _constant(node):
    """Return the value of a Const as float32. Integers must be listed one by one."""
    tensor, shape = node.attr["value"].tensor, graphdef.source_shape(node)
    in_bytes = np.frombuffer(tensor.tensor_content, "float32")
    listed = in_bytes if in_bytes.size else tensor.float_val or tensor.int_val or [0]
    size = int(np.prod(shape))
    return np.pad(np.float32(listed), (0, max(size - len(listed), 0)), "edge")[:size].reshape(shape)


def _answer(request, ops=OPS, to_send=lambda result: result, reply=None):
    """Reply with the reference's shapes or, to a request with feeds, with the results of `ops`.

    `to_send` is applied to each result. A `reply` is sent in place of the results.
    """
    if "feeds" not in request:
        return reference.answer(request)
    if reply:
        return reply
    tensors = dict(request["feeds"])
    for node in graphdef.in_order(graph_of(request).node):
        if node.op == "Const":
            tensors[f"{node.name}:0"] = _constant(node)
        elif node.op != "Placeholder":
            tensors[f"{node.name}:0"] = ops[node.op](*(tensors[name] for name in graphdef.data_inputs(node)))
    return {"results": {name: to_send(np.asarray(tensors[name])) for name in request["outputs"]}}


def _without_shapes(request, **how):
    """Reply like `_answer`, but know no shape before an execution."""
    if "feeds" in request:
        return _answer(request, **how)
    return unknown_shapes(request)


right = _answer
unbounded = partial(_answer, ops=OPS | {"Relu6": OPS["Relu"]})
half_fixed = partial(_answer, ops=OPS | {"Relu6": lambda x: OPS["Relu6" if x.size == 1 else "Relu"](x)})


def zeros_for_large_inputs(request):
    is_large = any(np.abs(feed).max() > 100 for feed in request.get("feeds", {}).values())
    return _answer(request, to_send=np.zeros_like) if is_large else _answer(request)


wide = partial(_answer, to_send=lambda result: result.astype(np.float64))
narrow = partial(_answer, to_send=lambda result: result.astype(np.float16))
in_half = partial(
    _answer, ops=OPS | {"Tanh": lambda x: np.tanh(x.astype(np.float16)).astype(x.dtype) * 1.001}
)
declines = partial(_answer, reply={"unsupported": "no device"})
fails = partial(_answer, reply={"error": "no kernel"})
dynamic = _without_shapes
flattens = partial(_without_shapes, to_send=np.ravel)
negative = partial(_without_shapes, to_send=lambda result: {"dtype": "float32", "shape": [-2, 3], "data": ""})
short = partial(_answer, to_send=lambda result: {"dtype": "float32", "shape": [2, 3], "data": "AAAAAA=="})
untyped = partial(_answer, to_send=lambda result: {"dtype": "float", "shape": [], "data": "AAAAAA=="})
garbled = partial(_answer, to_send=lambda result: {"dtype": "float32", "shape": [], "data": "!"})
incomplete = partial(_answer, reply={"results": {}})
deaf = reference.answer


def _subtracted_with_a_wrong_broadcast(a, b):
    """Reverse `b` if its shape differs. The shape of the result is wrong only where `a` has a dim of 1."""
    result = a - (b if a.shape == b.shape else np.flip(b))
    return result[(..., *(slice(1) if size == 1 else slice(None) for size in a.shape))]


def _subtracted_and_nested(a, b):
    """If the shapes differ, give a result of up to two axes one more, and a larger result wrong numbers."""
    if a.shape == b.shape:
        return a - b
    return (a - b)[None] if (a - b).ndim <= 2 else a + b


def _with_shapes_from_a_run(request, ops):
    """Reply like `_answer`, but take the shapes from an execution of `ops` on zeros."""
    if "feeds" in request:
        return _answer(request, ops=ops)
    zeros = {name: np.zeros(spec["shape"], "float32") for name, spec in request["inputs"].items()}
    results = _answer(request | {"feeds": zeros}, ops=ops)["results"]
    return {"tensors": {name: {"shape": list(result.shape)} for name, result in results.items()}}


broadcasts_wrongly = partial(_with_shapes_from_a_run, ops=OPS | {"Sub": _subtracted_with_a_wrong_broadcast})
nests = partial(_with_shapes_from_a_run, ops=OPS | {"Sub": _subtracted_and_nested})
# These two ignore an attribute, `alpha` or `keep_dims`. Their numbers are also slightly wrong on every graph.
leaks_only_roughly = partial(_answer, ops=OPS | {"LeakyRelu": lambda x: 1.002 * np.maximum(x, 0.2 * x)})
reduces_only_roughly = partial(
    _with_shapes_from_a_run, ops=OPS | {"Sum": lambda x, axes: 1.01 * x.sum(tuple(np.int32(axes).ravel()))}
)


def runs_no_tanh(request):
    """Know no shape before an execution, and decline to execute a graph with a Tanh."""
    if "feeds" not in request:
        return unknown_shapes(request)
    return {"unsupported": "no Tanh"} if b"Tanh" in Path(request["graph"]).read_bytes() else _answer(request)


gives_nan = partial(_answer, to_send=lambda result: result * np.nan)
adds_for_mul = partial(_answer, ops=OPS | {"Mul": np.add})
chokes_on_one_weight = partial(_answer, ops=OPS | {"Mul": lambda a, b: a * np.where(b == 1234.5, 0, b)})


def runs_no_tanh_but_knows_it(request):
    """Give the right shapes, but decline to execute a graph with a Tanh."""
    has_tanh = b"Tanh" in Path(request["graph"]).read_bytes()
    return _answer(request, reply={"unsupported": "no Tanh"} if has_tanh else None)


def declines_one_run_in_five(request):
    graph = Path(request["graph"]).read_bytes()
    return _answer(request, reply={"unsupported": "no"} if b"Tanh" in graph and len(graph) % 5 == 0 else None)


enormous = partial(_answer, to_send=lambda result: np.zeros((4000, 4000), "float32"))


def inexact_and_unfused(request):
    """Answer with two unrelated faults: Tanh is off by 0.5, and a Relu beside a Tanh cannot be executed."""
    ops = {node.op for node in graph_of(request).node}
    refusal = {"rejected": "the fused kernel cannot be prepared"} if ops >= {"Relu", "Tanh"} else None
    return _answer(request, ops=OPS | {"Tanh": lambda x: np.tanh(x) + np.float32(0.5)}, reply=refusal)


# Targets that crash, or whose faults depend on their process or on chance


_served, _first_results = count(1), {}


def _aborting(words):
    """Return a target that prints `words` and aborts on any graph with a Tanh."""

    def answer(request):
        if nodes(request, "Tanh"):
            print(words, file=sys.stderr, flush=True)
            os.abort()
        return right(request)

    return answer


asserts = _aborting("importer: src/tanh.cc:41: void load(): Assertion `rank < 4' failed.")
asserts_further_down = _aborting("importer: src/ops/tanh.cc:97: void load(): Assertion `rank < 4' failed.")
frees_twice = _aborting("double free or corruption (!prev)")


def hangs_on_its_second_request(request):
    if next(_served) == 2:
        time.sleep(600)
    return right(request)


def keeps_its_first_results(request):
    """Repeat the results of a graph's first execution, like an importer that allocates outputs only once."""
    if "feeds" not in request:
        _first_results.clear()
        return right(request)
    return _first_results.setdefault(request["graph"], right(request))


def _at_times(op, share):
    """Return a target that fails on a random `share` of the requests for shapes of a graph with `op`."""

    def answer(request):
        is_hit = nodes(request, op) and "feeds" not in request and random.SystemRandom().random() < share
        return {"error": "the order of a hash map"} if is_hit else right(request)

    return answer


fails_on_tanh_at_times, fails_on_tanh = _at_times("Tanh", 0.4), _at_times("Tanh", 1)


def fails_on_a_reduced_tanh_in_streaks(request):
    """Fail on every other graph with a Tanh, but on 24 of 25 if its inputs are single numbers.

    So the reduced graph fails often enough in a row to seem reliable, although the failure is flaky.
    """
    if not nodes(request, "Tanh") or "feeds" in request:
        return right(request)
    is_reduced = all(math.prod(x["shape"] or [1]) == 1 for x in request["inputs"].values())
    with Path("reduced" if is_reduced else "larger").open("a") as requests:
        requests.write(".")
        number = requests.tell()
    passes = number % 25 == 0 if is_reduced else number % 2 == 0
    return right(request) if passes else {"error": "the order of a hash map"}


def refuses_unknown_dims(request):
    shapes = (graphdef.source_shape(node) for node in nodes(request, "Placeholder"))
    if any(None in (shape or ()) for shape in shapes):
        return {"rejected": "a dim is unknown"}
    return right(request)


def dies_after_a_tanh(request):
    """Abort on a graph without a Tanh, but only once a graph with a Tanh has damaged the process."""
    if nodes(request, "Tanh"):
        _first_results["damaged"] = True
    elif _first_results:
        os.abort()
    return right(request)
