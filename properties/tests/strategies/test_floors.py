"""Guards against a check that passes only because it tested nothing."""

import math
from collections import Counter

import pytest

from shapesmith.properties.graph.traits import FEATURES
from shapesmith.properties.running.check import generated
from shapesmith.properties.verdicts.tally import Tally

pytestmark = pytest.mark.slow

EXAMPLES = 8
FEWEST_PER_OP = 3
FEWEST_PER_FEATURE = 5
MOST_DISPUTED = 0.005


@pytest.fixture(scope="module")
def sweep(suite):
    """The tally of a small check over every op."""
    tally = Tally()
    for _, trial in generated(suite, suite.plan.slots(suite.seed, EXAMPLES), math.inf):
        failure = suite.failure_of(trial)
        assert not failure, failure
        tally.count(trial)
        tally.count_for_its_ops(trial)
    return tally


def test_every_op_is_compared_often_enough(suite, sweep):
    counts = {op: sweep.ops[op].compared if op in sweep.ops else 0 for op in suite.plan.ops}
    assert not {op: count for op, count in counts.items() if count < FEWEST_PER_OP}


def test_every_feature_is_compared_often_enough(sweep):
    counts = sum((Counter(tally.features) for tally in sweep.ops.values()), Counter())
    assert not {feature: counts[feature] for feature in FEATURES if counts[feature] < FEWEST_PER_FEATURE}


def test_few_cases_are_disputed(sweep):
    assert sweep.verdicts.get("disputed", 0) < MOST_DISPUTED * sweep.cases
