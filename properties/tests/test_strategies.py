"""The public strategy keeps its promises, and leaving a feature out removes that feature alone."""

import random

import pytest
from hypothesis import given, settings
from hypothesis.errors import InvalidArgument

from shapesmith.properties import graphs
from shapesmith.properties.model.features import FEATURES, features_of
from shapesmith.properties.running.plan import plan
from shapesmith.properties.targets.protocol import Handshake

OPS = ["Conv2D", "ConcatV2", "Reshape", "Pack", "Split", "Unique", "PartitionedCall", "Mean"]


@settings(max_examples=40)
@given(graphs(ops=["Conv2D", "ConcatV2"], min_ops=3, max_ops=6))
def test_graphs_have_the_ops_asked_for_and_are_valid(oracle, case):
    assert set(case.ops) <= {"Conv2D", "ConcatV2"}
    assert 3 <= len(case.ops) <= 6
    assert oracle.examine(case, {}).status != "invalid"


@pytest.mark.parametrize(
    "arguments", [{"ops": ["Nope"]}, {"ops": []}, {"min_ops": 3, "max_ops": 2}, {"without": ["nope"]}]
)
def test_a_strategy_that_cannot_be_met_is_refused(arguments):
    with pytest.raises(InvalidArgument):
        graphs(**arguments)


def test_an_op_that_works_only_in_patterns_is_generated_and_needs_no_evidence():
    chosen = plan(Handshake("fuses Shape", "", ["Reshape", "Shape"], partial_ops=["Shape"]))
    assert chosen.ops[-2:] == ("Reshape", "Shape")
    assert chosen.required == {"Reshape"}


def features_seen(without):
    chosen = plan(Handshake("some ops", "", OPS), without=without)
    seen = set()
    for seed in chosen.seeds(0, 40):
        if case := seed.case():
            seen |= features_of(case, {}) | ({"invalid"} if case.defect else set())
    return seen


def test_features_that_are_left_out_are_gone_and_the_others_stay():
    half = set(random.Random(0).sample(sorted(FEATURES), len(FEATURES) // 2))
    for without in (half, set(FEATURES) - half):
        assert features_seen(without) == set(FEATURES) - without


def test_hypothesis_makes_the_same_case_of_a_seed():
    for seed in plan(Handshake("some ops", "", OPS)).seeds(0, 6):
        made = []
        seed.shrink(made.append, tries=0)
        assert [case.serialized for case in made] == [case.serialized for case in filter(None, [seed.case()])]
