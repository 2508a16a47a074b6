"""The suite must catch the reference when any one of the usual importer mistakes is planted in it."""

import pytest

from shapesmith.properties.targets.target import Target
from shapesmith.properties.tests.faulty import FAULTS, MAY_BE_MISSED
from shapesmith.properties.tests.faulty.fault import answer
from shapesmith.properties.tests.faulty.hunt import hunt
from shapesmith.properties.tests.support.sketch import case_of
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.trial import Trial, fails


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_shows_on_its_own_graph_where_the_reference_is_right(oracle, name):
    fault = FAULTS[name]
    case = case_of(fault.example)
    truth = oracle.examine(case)
    assert Trial(case, truth, answer(case.serialized, fault)).verdict == fault.verdict
    assert not fails(Trial(case, truth, answer(case.serialized)).verdict, strict=True)


def test_a_fault_serves_as_a_target(oracle):
    with Target("py:shapesmith.properties.tests.faulty:slice_not_clamped") as target:
        judge = Judge(target, oracle)
        assert judge.trial(case_of(FAULTS["slice_not_clamped"].example)).verdict == "wrong"
        assert judge.trial(case_of(FAULTS["dilations_ignored"].example)).verdict == "agree"
        assert judge.trial(case_of(FAULTS["unchecked_softmax_rank"].example)).verdict == "agree"


@pytest.mark.slow
def test_a_default_check_catches_every_fault(oracle):
    faults = {name: fault for name, fault in FAULTS.items() if name not in MAY_BE_MISSED}
    assert sorted(faults.keys() - hunt(oracle, faults, seed=0)) == []
