"""Targets whose faults depend on their process or on chance."""

import math
import os
import random
import sys
import time
from itertools import count
from pathlib import Path

from shapesmith.properties.graph import graphdef
from shapesmith.properties.tests.fake_targets import numpy_importer
from shapesmith.properties.tests.fake_targets.simple import nodes

HANDSHAKE = numpy_importer.HANDSHAKE
right = numpy_importer.right
_served, _first_results = count(1), {}


def _aborting(words):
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
    """As one that allocates its outputs once for each graph that it has loaded."""
    if "feeds" not in request:
        _first_results.clear()
        return right(request)
    return _first_results.setdefault(request["graph"], right(request))


def _at_times(op, share):
    def answer(request):
        is_hit = nodes(request, op) and "feeds" not in request and random.SystemRandom().random() < share
        return {"error": "the order of a hash map"} if is_hit else right(request)

    return answer


fails_on_tanh_at_times, fails_on_tanh = _at_times("Tanh", 0.4), _at_times("Tanh", 1)


def fails_on_a_reduced_tanh_in_streaks(request):
    """Every other larger Tanh fails. One of a single number fails so often in a row that it seems steady."""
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
    return (
        {"rejected": "a dim is unknown"} if any(None in (shape or ()) for shape in shapes) else right(request)
    )


def dies_after_a_tanh(request):
    """A Tanh damages the process, and only a graph without one trips over that."""
    if nodes(request, "Tanh"):
        _first_results["damaged"] = True
    elif _first_results:
        os.abort()
    return right(request)
