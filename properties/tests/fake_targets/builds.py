"""Builds of one importer, before and after a change. `build` writes one as a `py:` target.

A build is the NumPy importer with Sigmoid added, and with any of the faults in this module. A fault is a
function that takes an `Asked`, and returns a reply, or a false value to leave the request alone. Most
functions here make a fault for the graphs that have `op` and satisfy the predicate `where`.
"""

import os
import random
import string
import sys
import time
from pathlib import Path

import numpy as np

from shapesmith.properties.tests.fake_targets import graph_of, numpy_importer, unknown_shapes

OPS = numpy_importer.OPS | {"Sigmoid": lambda x: 1 / (1 + np.exp(-x))}
NAME_OF_THE_PROCESS = "".join(random.SystemRandom().choices(string.ascii_lowercase, k=8))
_served = []


def build(name, *faults, **handshake):
    """Write a build as the module `name` in the current folder, and return its `py:` target.

    Each fault is Python source in the names of this module, such as "wrong('Tanh')". The first fault that
    returns a reply decides. `handshake` overrides fields of the handshake.
    """
    handshake = {"name": "builds", "version": name, "ops": ["Relu", "Tanh"]} | handshake
    Path(f"{name}.py").write_text(
        f"from {__name__} import *\nHANDSHAKE = {handshake}\nanswer = having({', '.join(faults)})\n"
    )
    return f"py:{name}:answer"


class Asked:
    """One request, with the nodes of its graph and the shapes of its inputs."""

    def __init__(self, request):
        self.request, self.is_run = request, "feeds" in request
        self.nodes = graph_of(request).node
        self.shapes = [tensor["shape"] or [] for tensor in request["inputs"].values()]

    def right(self, **ops):
        """Return the correct reply, or the reply if `ops` replace the NumPy functions of those ops."""
        return numpy_importer.right(self.request, ops=OPS | ops)

    def has(self, op, where):
        """True if the graph has a node of `op`, and this request satisfies `where`."""
        return any(node.op == op for node in self.nodes) and where(self)

    def changed(self, op, change):
        """Return the correct reply, but with `change` applied to each shape of `op` that has any dims."""
        reply = self.right()
        for node in self.nodes:
            if node.op == op and "tensors" in reply:
                tensor = reply["tensors"][f"{node.name}:0"]
                tensor["shape"] = tensor["shape"] and change(tensor["shape"])
        return reply


def having(*faults):
    """Return the function that answers requests for a build with these faults."""

    def answer(request):
        asked = Asked(request)
        if not asked.is_run:
            _served.append(request["graph"])
        return next(filter(None, (fault(asked) for fault in faults)), None) or asked.right()

    return answer


def always(asked):
    return True


def rank(*ranks):
    return lambda asked: any(len(shape) in ranks for shape in asked.shapes)


def last_dim(*sizes):
    return lambda asked: any(shape and shape[-1] in sizes for shape in asked.shapes)


def wrong(op, where=always):
    return lambda asked: asked.has(op, where) and asked.changed(op, lambda shape: [*shape, 1])


def vague(op, where=always):
    return lambda asked: asked.has(op, where) and asked.changed(op, lambda shape: None)


def replies(op, where=always, **reply):
    """Return a fault that sends `reply`, such as `error='no kernel'`."""
    return lambda asked: asked.has(op, where) and reply


def scaled(op, factor):
    """Return a fault that multiplies the results of `op` by `factor`."""
    return lambda asked: asked.is_run and asked.right(**{op: lambda x: OPS[op](x) * np.float32(factor)})


def where_it_has(op, fault):
    return lambda asked: asked.has(op, always) and fault(asked)


def reads_stray_memory(op):
    """Return a fault that makes the numbers of `op` wrong, by an amount that triples from try to try."""

    def fault(asked):
        if not (asked.is_run and asked.has(op, always)):
            return None
        with (tries := Path(f"{Path(asked.request['graph']).stem}.reads")).open("a") as file:
            file.write(".")
        return scaled(op, 1 + 3.0 ** (tries.stat().st_size % 8))(asked)

    return fault


def in_some_processes(fault):
    """Return `fault` limited to every other process that meets it, as if a hash map's order decided."""
    shows = []

    def sometimes(asked):
        if (reply := fault(asked)) and not shows:
            with Path("processes").open("a") as file:
                file.write(".")
            shows.append(Path("processes").stat().st_size % 2)
        return reply and shows[0] and reply

    return sometimes


def at_times(fault):
    """Return `fault` limited to two of every three tries of a graph. A file counts them across processes."""

    def sometimes(asked):
        tries = Path(f"{Path(asked.request['graph']).stem}.tries")
        with tries.open("a") as file:
            file.write("" if asked.is_run else ".")
        return tries.stat().st_size % 3 and fault(asked)

    return sometimes


def is_invalid(asked):
    return "rejected" in asked.right()


def hangs(op, where=always):
    return lambda asked: asked.has(op, where) and time.sleep(600)


def aborts(op, words="", where=always):
    """Return a fault that prints `words` and aborts the process. An `op` of None means every graph."""

    def fault(asked):
        if op is None or asked.has(op, where):
            print(words, file=sys.stderr, flush=True)
            os.abort()

    return fault


def accepts_invalid(asked):
    return is_invalid(asked) and unknown_shapes(asked.request)


def names_a_temporary_file(op, where, of_the_process):
    """Return a fault that refuses a graph, with a random file name in the error message.

    The name is new for each request, or only for each process if `of_the_process`.
    """

    def fault(asked):
        name = "".join(random.SystemRandom().choices(string.ascii_lowercase, k=8))
        name = NAME_OF_THE_PROCESS if of_the_process else name
        return asked.has(op, where) and {"rejected": f"cannot convert model-{name}.pb to the new layout"}

    return fault


def leaks_a_descriptor(asked):
    """Abort once the process has served 1,000 graphs, as if it had run out of file descriptors.

    The graphs are only counted, so that the limit is the same on every machine.
    """
    if len(_served) > 1000:
        os.abort()


def aborts_once(asked):
    if not Path("aborted").exists() and any(node.op == "Tanh" for node in asked.nodes) and len(_served) > 1:
        Path("aborted").touch()
        os.abort()


def is_right_by_luck(op, where):
    """Return a fault that gives a wrong shape, except on the second graph that a process serves.

    It imitates a read of uninitialised memory that holds the right number after exactly one other graph.
    """
    return lambda asked: len(_served) != 2 and wrong(op, where)(asked)


# The build that `fixtures/stored/format_3/` was written for, and a fault that only the build before it had.
STORED_HANDSHAKE = {"ops": ["Relu", "Sigmoid", "Tanh"], "runs": True, "without": ["non-float32"]}
STORED_FAULTS = [
    "replies('Tanh', rank(3), error='old/src/tanh.cc:41: no kernel for the rank')",
    "wrong('Relu', rank(1))",
    "vague('Tanh', rank(2))",
    "replies('Relu', rank(4), unsupported='no images')",
    "scaled('Sigmoid', 1.02)",
]
FIXED_BEFORE_IT_WAS_STORED = "replies('Tanh', rank(1), rejected='no vectors')"
