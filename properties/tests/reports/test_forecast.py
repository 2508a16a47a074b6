"""A run's estimates of its time and of its number of cases are close to the truth."""

import re

import pytest

from shapesmith.properties.reports.forecast import Forecast

pytestmark = pytest.mark.slow


def test_a_slow_start_does_not_inflate_the_time_that_is_left():
    """The run takes 100 s. It needs 20 s for its first twentieth, and then keeps an even pace."""
    forecast, ends = Forecast(), []
    for spent in range(100):
        forecast.note(spent, 0.05 * spent / 20 if spent < 20 else 0.05 + 0.95 * (spent - 20) / 80)
        if (left := forecast.seconds_left()) is not None:
            ends.append(spent + left)
    assert len(ends) > 60
    assert 99 < min(ends) <= max(ends) < 140


def test_a_stall_does_not_inflate_the_time_that_is_left():
    """Half of the run takes 100 s, and then the target takes 300 s for a few cases."""
    forecast = Forecast()
    for spent in range(401):
        forecast.note(spent, spent / 200 if spent < 100 else 0.5 + spent / 10**6)
    assert forecast.seconds_left() == pytest.approx(400, rel=0.01)


@pytest.mark.parametrize("selection", ["Relu --examples 12", "Conv2D,BiasAdd,Relu,MaxPool --examples 12"])
def test_a_check_of_some_ops_announces_about_as_many_cases_as_it_runs(shapesmith, selection):
    run = shapesmith(f"check --ops {selection}")
    announced = int(re.search(r"about (\d+) cases", run.text)[1])
    assert announced == pytest.approx(run.report["cases"], rel=0.25)
