"""Targets that crash, or whose faults depend on their process or on chance."""

import math
import os
import random
import sys
import time
from itertools import count
from pathlib import Path

from shapesmith.properties.graph import graphdef
from shapesmith.properties.tests.fake_targets import nodes, numpy_importer

HANDSHAKE = numpy_importer.HANDSHAKE
right = numpy_importer.right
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
