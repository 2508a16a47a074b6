"""The reference draws each line between valid and invalid where TensorFlow does: `pytest -m exhaustive`.

Importers are not held to this. Some valid neighbours are mere quirks, such as an AvgPool stride of -1.
"""

import pytest

from shapesmith.properties.targets.in_process import InProcessReference
from shapesmith.properties.tests.reference.neighbours import around
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.properties.verdicts.trial import fails


@pytest.mark.exhaustive
def test_all_neighbours_of_valid_cases(suite, oracle):
    cases = (case for op in suite.plan.ops for case in around(op, suite.plan.scope))
    statuses = []
    for trial in Judge(InProcessReference(), oracle).trials(cases):
        assert not fails(trial.verdict, strict=True), f"{trial.reason()}\n{trial.case!r}"
        statuses.append(trial.truth.status)
    print({status: statuses.count(status) for status in sorted(set(statuses))})
    assert min(statuses.count("valid"), statuses.count("invalid")) > 5_000
