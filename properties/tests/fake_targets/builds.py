"""Builds of one importer, before and after a change. `build` writes one as a `py:` target.

A build is the NumPy importer with some more ops, and with the faults of this module that it is given.
"""

import os
import random
import string
import sys
import time
from pathlib import Path

import numpy as np

from shapesmith.properties.graph import graphdef
from shapesmith.properties.tests.fake_targets import numpy_importer

OPS = numpy_importer.OPS | {"Sigmoid": lambda x: 1 / (1 + np.exp(-x))}
NAME_OF_THE_PROCESS = "".join(random.SystemRandom().choices(string.ascii_lowercase, k=8))
_served = []


def build(name, *faults, **handshake):
    """Each fault is a call in this module, such as "wrong('Tanh')". The first that has a reply decides."""
    handshake = {"name": "builds", "version": name, "ops": ["Relu", "Tanh"]} | handshake
    Path(f"{name}.py").write_text(
        f"from {__name__} import *\nHANDSHAKE = {handshake}\nanswer = having({', '.join(faults)})\n"
    )
    return f"py:{name}:answer"


class Asked:
    def __init__(self, request):
        self.request, self.is_run = request, "feeds" in request
        self.nodes = graphdef.GraphDef.FromString(Path(request["graph"]).read_bytes()).node
        self.shapes = [tensor["shape"] or [] for tensor in request["inputs"].values()]

    def right(self, **ops):
        return numpy_importer.right(self.request, ops=OPS | ops)

    def has(self, op, where):
        return any(node.op == op for node in self.nodes) and where(self)

    def changed(self, op, change):
        reply = self.right()
        for node in (node for node in self.nodes if node.op == op and "tensors" in reply):
            tensor = reply["tensors"][f"{node.name}:0"]
            tensor["shape"] = tensor["shape"] and change(tensor["shape"])
        return reply


def having(*faults):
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
    return lambda asked: asked.has(op, where) and reply


def scaled(op, factor):
    return lambda asked: asked.is_run and asked.right(**{op: lambda x: OPS[op](x) * np.float32(factor)})


def where_it_has(op, fault):
    return lambda asked: asked.has(op, always) and fault(asked)


def reads_stray_memory(op):
    """Its numbers are wrong on each try, by an amount that triples from one try to the next."""

    def fault(asked):
        if not (asked.is_run and asked.has(op, always)):
            return None
        with (tries := Path(f"{Path(asked.request['graph']).stem}.reads")).open("a") as file:
            file.write(".")
        return scaled(op, 1 + 3.0 ** (tries.stat().st_size % 8))(asked)

    return fault


def in_some_processes(fault):
    """In every other process that meets it, as where the order of a hash map decides."""
    shows = []

    def sometimes(asked):
        if (reply := fault(asked)) and not shows:
            with Path("processes").open("a") as file:
                file.write(".")
            shows.append(Path("processes").stat().st_size % 2)
        return reply and shows[0] and reply

    return sometimes


def at_times(fault):
    """In two tries of three, which a file counts across processes."""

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
    def fault(asked):
        if op is None or asked.has(op, where):
            print(words, file=sys.stderr, flush=True)
            os.abort()

    return fault


def accepts_invalid(asked):
    return is_invalid(asked) and {"tensors": {name: {"shape": None} for name in asked.request["outputs"]}}


def names_a_temporary_file(op, where, of_the_process):
    def fault(asked):
        name = "".join(random.SystemRandom().choices(string.ascii_lowercase, k=8))
        name = NAME_OF_THE_PROCESS if of_the_process else name
        return asked.has(op, where) and {"rejected": f"cannot convert model-{name}.pb to the new layout"}

    return fault


def leaks_a_descriptor(asked):
    """The graphs are only counted, so that the limit is the same on every machine."""
    if len(_served) > 1000:
        os.abort()


def aborts_once(asked):
    if not Path("aborted").exists() and any(node.op == "Tanh" for node in asked.nodes) and len(_served) > 1:
        Path("aborted").touch()
        os.abort()


def is_right_by_luck(op, where):
    """As one that reads uninitialised memory, which holds the right number after exactly one other graph."""
    return lambda asked: len(_served) != 2 and wrong(op, where)(asked)


# The build that `fixtures/stored/format_3/` was written for, and the one before it.
STORED_HANDSHAKE = {"ops": ["Relu", "Sigmoid", "Tanh"], "runs": True, "without": ["non-float32"]}
STORED_FAULTS = [
    "replies('Tanh', rank(3), error='old/src/tanh.cc:41: no kernel for the rank')",
    "wrong('Relu', rank(1))",
    "vague('Tanh', rank(2))",
    "replies('Relu', rank(4), unsupported='no images')",
    "scaled('Sigmoid', 1.02)",
]
FIXED_BEFORE_IT_WAS_STORED = "replies('Tanh', rank(1), rejected='no vectors')"
