"""The public strategy keeps its promises, and leaving a feature out removes that feature alone."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.errors import InvalidArgument

from shapesmith.properties import graphs
from shapesmith.properties.graph.features import features_of, has_any
from shapesmith.properties.graph.traits import FEATURES
from shapesmith.properties.running import recorded
from shapesmith.properties.running.plan import plan
from shapesmith.properties.strategies.choices import Unfit
from shapesmith.properties.strategies.computed import shape_of_a_new_input
from shapesmith.properties.strategies.sources import Sources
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
    for seed in chosen.slots(0, 40):
        if case := seed.case():
            seen |= features_of(case, {}) | ({"invalid"} if case.defect else set())
    return seen


@pytest.mark.slow
def test_features_that_are_left_out_are_gone_and_the_others_stay():
    half = set(random.Random(0).sample(sorted(FEATURES), len(FEATURES) // 2))
    for without in (half, set(FEATURES) - half):
        assert features_seen(without) == set(FEATURES) - without


def drawn(declared, selected=(), examples=None):
    """Return the cases of a check on seed 0, by their digests."""
    slots = plan(Handshake("some ops", "", declared), selected).slots(0, examples)
    return {case.digest(): case for slot in slots if (case := slot.case())}


@pytest.mark.slow
@pytest.mark.parametrize(("more_ops", "examples"), [(["AddV2"], 16), (["Sigmoid", "Identity"], None)])
def test_declaring_one_more_op_adds_only_cases_that_contain_it(more_ops, examples):
    before = drawn(OPS, examples=examples)
    for more in more_ops:
        after = drawn([*OPS, more], examples=examples)
        added = [case for key, case in after.items() if key not in before]
        assert [case for case in added if more not in case.ops] == []
        assert added
        assert len(before.keys() - after.keys()) < 0.12 * len(before)


@pytest.mark.slow
def test_fewer_ops_give_a_subset_of_the_cases_and_more_examples_a_superset():
    few, selected, many = drawn(OPS, (), 6), drawn(OPS, ["Mean", "Reshape"], 6), drawn(OPS, (), 12)
    assert selected.keys() < few.keys()
    assert few.keys() < many.keys()
    assert {op for case in selected.values() for op in case.ops} == {"Mean", "Reshape"}


@pytest.mark.slow
def test_asking_for_one_feature_agrees_with_listing_them_all():
    """This uses the recorded corpus, because that has every feature."""
    unseen = set(FEATURES) - {"invalid"}
    for trial in recorded.unasked():
        tensors = trial.truth.executed()
        found = features_of(trial.case, tensors)
        assert all(has_any(trial.case, tensors, frozenset([feature])) for feature in found)
        assert not has_any(trial.case, tensors, frozenset(FEATURES) - found)
        unseen -= found
    assert not unseen


def test_no_tensor_has_more_axes_than_numpy_can_hold():
    """A long list of indices that includes 0 could be the shape of an empty input."""
    draft = Sources(lambda limit: 0, plan(Handshake("everything", "")).scope, set(), room=10)
    assert shape_of_a_new_input(draft, np.arange(6))
    with pytest.raises(Unfit):
        shape_of_a_new_input(draft, np.arange(100))
