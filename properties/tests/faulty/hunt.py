"""Counts the cases that a default strict `check` needs to catch each fault in shapes."""

import math
from collections.abc import Iterable

import msgspec

from shapesmith.properties.graph.case import Case
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.reduction.engine import Engine
from shapesmith.properties.reduction.ordering import CAUSES, earlier_divergence
from shapesmith.properties.running.plan import plan
from shapesmith.properties.targets.protocol import Handshake
from shapesmith.properties.tests.faulty import HANDSHAKE
from shapesmith.properties.tests.faulty.fault import Fault, answer
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.trial import Trial


class FaultyTarget:
    """An in-process target: the reference with one fault."""

    handshake = msgspec.convert(HANDSHAKE, Handshake)

    def __init__(self, fault: Fault):
        self.fault = fault

    def ask(self, case, *_, **__):
        return answer(case.serialized, self.fault)


def hunt(oracle: Oracle, faults: dict[str, Fault], seed: int) -> dict[str, int]:
    """Return, for each fault that a default check catches, the number of the first case that shows it.

    Only a fault's own verdict counts, though `check` fails on other verdicts too.
    """
    default = plan(FaultyTarget.handshake)
    return caught_among(filter(None, (each.case() for each in default.slots(seed, None))), faults, oracle)


def caught_among(cases: Iterable[Case], faults: dict[str, Fault], oracle: Oracle) -> dict[str, int]:
    """Return, for each fault that these cases catch, the number of the first case that shows it."""
    caught: dict[str, int] = {}
    for number, case in enumerate(cases, 1):
        uncaught = {name: fault for name, fault in faults.items() if name not in caught}
        caught |= dict.fromkeys(_caught_by(case, uncaught, oracle), number)
        if len(caught) == len(faults):
            break
    return caught


def _caught_by(case: Case, faults: dict[str, Fault], oracle: Oracle):
    """Yield the names of the faults that get their own verdict on this case.

    TensorFlow is asked only where a fault changes the reference's answer.
    """
    ops = {node.op for node in case.graph_def.node}
    present = {name: fault for name, fault in faults.items() if ops.intersection(fault.ops.split())}
    sound = present and answer(case.serialized)
    for name, fault in present.items():
        if (faulty_answer := answer(case.serialized, fault)) != sound:
            trial = Trial(case, oracle.examine(case, faulty_answer.tensors), faulty_answer)
            if case.is_tentative and trial.truth.status != "valid":
                return
            if fault.verdict in CAUSES.get(trial.verdict, ()):  # A later op may fail on the wrong shape.
                trial = earlier_divergence(Engine(Judge(FaultyTarget(fault), oracle), trial, math.inf))
            if trial and trial.verdict == fault.verdict:
                yield name
