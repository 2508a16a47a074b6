"""Runs faults that occur only under stated conditions, to test whether a finding names those conditions.

The target `py:shapesmith.properties.tests.faulty.conditional:answer` has the `FAULTS` of the module that the
environment variable `CONDITIONAL_FAULTS` names, such as `shapesmith.properties.tests.faulty.in_handlers`.
"""

import os
from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

import numpy as np

from shapesmith.properties.graph import registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import producer
from shapesmith.properties.targets.adapters import reference
from shapesmith.properties.tests.fake_targets import graph_of
from shapesmith.properties.tests.faulty.running import FaultyExecution, Refused, tf

HANDSHAKE = {**reference.HANDSHAKE, "name": "planted", "runs": True}


class Refusal(Exception):
    """Raised by a mistake to make the importer refuse the graph."""


class Fault(NamedTuple):
    """A fault in `ops`. `conditions` maps the kind of each of its conditions to a description.

    `mistake` takes a Node. It returns a wrong first output, returns None to leave the node right, or raises
    Refusal.
    """

    ops: list[str]
    conditions: dict[str, str]
    mistake: Callable


def fault(ops, **conditions):
    """Return a decorator that turns a mistake into a Fault of these space-separated ops."""
    return lambda mistake: Fault(ops.split(), conditions, mistake)


def collected(names):
    """Return the Faults among a module's globals, by name."""
    return {name: one for name, one in names.items() if isinstance(one, Fault)}


class Node:
    """What a mistake sees of a node: its op, its inputs as arrays, and `right`, its correct first output."""

    def __init__(self, run, node_def, inputs, right):
        self._nodes, self._node_def, self.op = run.case.nodes, node_def, node_def.op
        self.inputs, self.right = [np.asarray(run.tensors[name]) for name in inputs], right

    def is_const(self, place):
        return self._nodes[producer(self._node_def.input[place])].op == "Const"

    def attr(self, name):
        return registry.setting(self._node_def, name)


class Conditional(FaultyExecution):
    """An execution with conditional faults. `triggered` collects the names of the faults that took effect."""

    def __init__(self, case, feeds, faults):
        super().__init__(case, feeds)
        self._planted, self.triggered = faults, set()

    def kernel(self, node, inputs):
        outputs = super().kernel(node, inputs)
        for name, planted in self._planted.items():
            if node.op in planted.ops and (right := np.asarray(outputs[0])).size:
                try:
                    with np.errstate(all="ignore"):
                        wrong = planted.mistake(Node(self, node, inputs, right))
                except Refusal:
                    self.triggered.add(name)
                    raise
                if wrong is not None:
                    self.triggered.add(name)
                    outputs[0] = tf.constant(np.asarray(wrong).astype(right.dtype), outputs[0].dtype)
        return outputs


def answer(request):
    if "feeds" not in request:
        return reference.answer(request)
    case = Case(graph_of(request), {}, tuple(request["outputs"]))
    try:
        tensors = Conditional(
            case, request["feeds"], import_module(os.environ["CONDITIONAL_FAULTS"]).FAULTS
        ).run()
    except Refusal as refusal:
        return {"rejected": str(refusal)}
    except Refused as error:  # A wrong result has reached another op.
        return {"rejected": f"an operand does not fit: {error}"}
    return {"results": {name: np.asarray(tensors[name]) for name in case.outputs}}
