"""What a campaign counts as seen, and what it asks for next."""

import random

from shapesmith.properties.oracle.truth import Run, Truth
from shapesmith.properties.running.coverage import Coverage, covered_by
from shapesmith.properties.running.plan import plan
from shapesmith.properties.running.steering import Steering
from shapesmith.properties.targets.protocol import Handshake
from shapesmith.properties.tests.sketch import case_of, op, x
from shapesmith.properties.verdicts.trial import UNASKED, Trial


def test_a_graph_covers_its_chains_and_combinations():
    case = case_of(op("Tanh", op("Relu", op("Sigmoid", x([None])))))
    covered = set(covered_by(Trial(case, Truth("valid", runs=[Run({})]), UNASKED)))
    assert covered >= {"Sigmoid>Relu", "Relu>Tanh", "Sigmoid>Relu>Tanh", "Tanh+unknown-dim"}
    assert "Sigmoid>Tanh" not in covered


def test_steering_asks_for_every_chain_that_was_not_seen():
    seen = Coverage()
    seen.add("Relu>Tanh>Relu")
    steering = Steering(
        plan(Handshake("two ops", "", ["Relu", "Tanh"])), Coverage(seen.packed()), random.Random(0)
    )
    chains = [order.chain for order in (steering.next_spec() for _ in range(100)) if len(order.chain) > 1]
    assert len(set(chains[:9])) == 9
    assert ("Relu", "Tanh", "Relu") not in chains[:9]
