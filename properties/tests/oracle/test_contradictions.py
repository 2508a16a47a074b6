"""TensorFlow still contradicts itself as recorded, and the reference takes its documented side."""

import pytest

from shapesmith.properties.targets.in_process import InProcessReference
from shapesmith.properties.tests.support.recorded_release import needs_the_recorded_release
from shapesmith.properties.tools.contradictions import PAGE, page, recorded, static_and_executed

CONTRADICTIONS = recorded()


@pytest.mark.parametrize("name", CONTRADICTIONS)
@needs_the_recorded_release
def test_tensorflow_still_contradicts_itself(oracle, name):
    record = CONTRADICTIONS[name].case
    truth = oracle.examine(record.case(), {})
    assert truth.status == "disputed"
    assert truth.static == record.truth.static
    assert truth.runs == record.truth.runs


@needs_the_recorded_release
def test_an_error_that_quotes_a_proto_is_the_same_in_every_process(oracle):
    truth = oracle.examine(CONTRADICTIONS["const_with_too_little_content"].case.case(), {})
    assert "Cannot parse tensor from proto: dtype: DT_INT32" in truth.run_error


@pytest.mark.parametrize("name", CONTRADICTIONS)
def test_the_reference_takes_its_documented_side(name):
    record, side = CONTRADICTIONS[name].case, CONTRADICTIONS[name].reference
    static, run = static_and_executed(record.truth, record.outputs[0])
    ours = InProcessReference().ask(record.case()).tensors.get(record.outputs[0])
    assert (ours is None) == (side == "refuses")
    if ours and run:
        assert ours.admits(run.shape) == (side == "run")
    if ours and static:
        assert (ours == static) == (side == "static")


@pytest.mark.skipif(not PAGE.parent.is_dir(), reason="an installed copy has no docs")
@needs_the_recorded_release
def test_the_page_is_up_to_date(oracle):
    assert PAGE.read_text() == page(CONTRADICTIONS, oracle.version)
