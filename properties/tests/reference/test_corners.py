import pytest

from shapesmith.properties.targets.in_process import InProcessReference
from shapesmith.properties.tests.reference.corners import CORNERS
from shapesmith.properties.verdicts.trial import Trial, fails


@pytest.mark.parametrize("name", CORNERS)
def test_the_reference_meets_the_expectation(oracle, name):
    corner = CORNERS[name]
    truth = corner.expected_truth(oracle.examine(corner.case))
    trial = Trial(corner.case, truth, InProcessReference().ask(corner.case))
    assert not fails(trial.verdict, strict=True), f"{trial.reason()}\n{corner.case!r}"
