"""A malformed result is the importer's failure, unless only the adapter can have caused it."""

import pytest

from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.targets import protocol


def answer_with(result):
    return protocol.read_answer(
        {"id": 1, "results": {"y:0": result}, "by": "a part"}, ["y:0"], "", is_run=True
    )


def one_float(shape):
    return {"dtype": "float32", "shape": shape, "data": "AAAAAA=="}


@pytest.mark.parametrize(
    ("result", "flaw"),
    [
        (one_float([2, 3]), "has too few elements for [2,3]: 1"),
        (one_float([0]), "has too many elements for [0]: 1"),
        (one_float([2, None]), "has a dim that is no size: [2, None]"),
        (one_float([0.5]), "has a dim that is no size: [0.5]"),
        (one_float([2**64]), f"has a dim that is no size: [{2**64}]"),
        (None, "is no tensor"),
    ],
)
def test_a_result_that_the_importer_has_malformed_is_its_failure(result, flaw):
    expected = protocol.Answer("crash", message=f"the result y:0 {flaw}", by="a part", is_quoted=False)
    assert answer_with(result) == expected


@pytest.mark.parametrize(
    ("result", "expectation"),
    [(one_float([1.0]), "Expected `int`"), (one_float([1]) | {"dtype": "float64"}, "Expected 8 bytes")],
)
def test_a_result_that_only_the_adapter_can_have_malformed_breaks_the_protocol(result, expectation):
    with pytest.raises(UsageError, match=expectation):
        answer_with(result)
