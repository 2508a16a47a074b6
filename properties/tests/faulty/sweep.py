"""Finds the ops for which a default check passes a target that computes nothing.

python -m shapesmith.properties.tests.faulty.sweep [SEED]

Such a target gives the right shapes, but fills the op's results with zeros, with ones, or with its first
operand. A check should fail it, unless that is what the op computes.
"""

import sys
from collections import defaultdict

import numpy as np

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.array import Array
from shapesmith.properties.oracle import regions
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.oracle.internals import eager, elements_of, size_of
from shapesmith.properties.running.plan import plan
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.tests.faulty import running
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.tally import Tally

FILLINGS = {
    "zeros": lambda first: 0,
    "ones": lambda first: 1,
    "first operand": lambda first: first,
}


class FillingTarget(running.InProcess):
    """An in-process target that replaces the results of `op` with one of the `FILLINGS`."""

    def __init__(self, op, filling):
        super().__init__()
        self.op, self.filling = op, filling

    def ask(self, case, feeds=None, **how):
        outputs = case.outputs
        if feeds is None:
            return super().ask(case)
        run = FillingExecution(running.Case(case.graph_def, {}, outputs), feeds, self)
        with np.errstate(all="ignore"):
            try:
                tensors = run.run()
            except running.Refused:  # The filling has become a size or an index, which shows nothing.
                return Answer("unsupported")
        return Answer("tensors", results={name: Array.of(np.asarray(tensors[name])) for name in outputs})


class FillingExecution(running.FaultyExecution):
    def __init__(self, case, feeds, target):
        super().__init__(case, {name: feed.numpy() for name, feed in feeds.items()})
        self.target, self.has_filled = target, False

    def run(self):
        """Execute the graph. If no result of the op was filled, as for an Enter, fill all outputs instead."""
        tensors = super().run()
        if not self.has_filled:
            for name in self.case.outputs:
                tensors[name] = self._filling(self.case.nodes[graphdef.producer(name)], tensors[name])
        return tensors

    def feed(self, node):
        return self._filled(node, super().feed(node))

    def kernel(self, node, inputs):
        return [self._filled(node, output) for output in super().kernel(node, inputs)]

    def session(self, names, unfetchable, known):
        made = super().session(names, unfetchable, known)
        return {name: self._filled(self.case.nodes[graphdef.producer(name)], made[name]) for name in made}

    def _filled(self, node, output):
        is_read = any(node.name in map(graphdef.producer, names) for names in self._read_by_kernels())
        if node.op != self.target.op or not is_read:
            return output
        # A string cannot be filled. It still counts, so that `run` does not fill other ops' outputs instead.
        self.has_filled = True
        return output if output.dtype == running.tf.string else self._filling(node, output)

    def _read_by_kernels(self):
        nodes = self.case.graph_def.node
        return [self.case.outputs, *(node.input for node in nodes if not regions.is_stateful(node.op))]

    def _filling(self, node, output):
        right, first = elements_of(output), self.tensors.get(next(iter(graphdef.data_inputs(node)), None))
        has_numbers = first is not None and first.dtype != running.tf.string and size_of(first)
        filling = FILLINGS[self.target.filling](elements_of(first) if has_numbers else 0)
        return eager(np.resize(filling, right.shape).astype(right.dtype), output.dtype)


def sweep(oracle, ops=(), seed=0):
    """Return, for each op that has any, the fillings that pass all of a default check's cases for that op."""
    whole, seeds = plan(running.InProcess.handshake), defaultdict(list)
    for case_seed in whole.slots(seed, None):
        if len(case_seed.spec.chain) == 1 and not case_seed.spec.size and case_seed.spec.defect is None:
            seeds[case_seed.spec.chain[0]].append(case_seed)

    def is_caught(op, filling):
        judge, tally = Judge(FillingTarget(op, filling), oracle), Tally()
        cases = filter(None, (one.case() for one in seeds[op]))
        for trial in map(judge.trial, cases):
            if trial.verdict == "wrong-values":
                return True
            tally.count(trial)
            tally.count_for_its_ops(trial)
        return op in tally.never_run()

    passing = {op: [name for name in FILLINGS if not is_caught(op, name)] for op in ops or whole.ops}
    return {op: fillings for op, fillings in passing.items() if fillings}


if __name__ == "__main__":
    with Oracle() as oracle:
        for op, fillings in sweep(oracle, (), *map(int, sys.argv[1:])).items():
            print(f"{op}: {', '.join(fillings)}")
