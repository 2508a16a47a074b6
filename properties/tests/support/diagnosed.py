"""Targets whose one fault is a function of the graph, and the findings and conditions that they lead to."""

from shapesmith.properties.findings.triage import Triage
from shapesmith.properties.graph import editing, graphdef
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.reduction.diagnosis import diagnosis
from shapesmith.properties.reduction.engine import Engine
from shapesmith.properties.targets.protocol import Answer, Handshake
from shapesmith.properties.targets.target import Target
from shapesmith.properties.tests.support.sketch import case_of
from shapesmith.properties.verdicts.jobs import Jobs
from shapesmith.properties.verdicts.judge import Judge


class Refusing:
    """A target that refuses the graphs whose ops and sources satisfy a predicate."""

    spec, requests, handshake = "refusing", 0, Handshake("refusing", "1")

    def __init__(self, is_refused):
        self._is_refused = is_refused

    def restart(self, *, cold=False):
        pass

    def ask(self, case, feeds=None, *, context=None, pace="full"):
        if self._is_refused(case.ops, editing.sources(case)):
            return Answer("rejected", message="no")
        return Answer("tensors", dict.fromkeys(case.outputs, Tensor(None)))


class Miscounting(Refusing):
    """A target that gives TensorFlow's shape for each output, after `distort` has changed that shape."""

    def __init__(self, oracle, distort):
        self._oracle, self._distort = oracle, distort

    def ask(self, case, feeds=None, *, context=None, pace="full"):
        static = self._oracle.examine(case, {}).static
        tensors = {}
        for name in static.keys() & case.outputs:
            node = case.nodes[graphdef.producer(name)]
            tensors[name] = Tensor(self._distort(case, node, static[name].shape))
        return Answer("tensors", tensors)


def finding_of(oracle, term, distort):
    judge = Judge(Miscounting(oracle, distort), oracle)
    return Triage(Jobs(judge), frozenset([term.node.op])).file(judge.trial(case_of(term))).finding


def conditions_of(oracle, term, distort):
    """Return the conditions that diagnosis finds on this very graph, which is not reduced first."""
    judge = Judge(Miscounting(oracle, distort), oracle)
    failure = judge.trial(case_of(term))
    return diagnosis(Engine(judge, failure), failure, [])


def one_too_long_if(is_triggered):
    def spoil(case, node, shape):
        operands = editing.sources_of(case, node)
        if shape and operands and is_triggered(node, operands):
            return ((shape[0] or 0) + 1, *shape[1:])
        return shape

    return spoil


def conditions_of_executing(oracle, term, name):
    """Return the conditions that diagnosis finds on this very graph, for a target of `numpy_importer`."""
    with Target(f"py:shapesmith.properties.tests.fake_targets.numpy_importer:{name}") as target:
        judge = Judge(target, oracle)
        failure = judge.trial(case_of(term))
        return diagnosis(Engine(judge, failure), failure, [])
