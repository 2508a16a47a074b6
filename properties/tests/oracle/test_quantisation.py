"""An importer that computes in 8 bits is judged by the size of its steps."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.targets.target import Target
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.verdicts.judge import Judge

EIGHT_BITS = "py:shapesmith.properties.tests.faulty.eight_bits:"
LAYERS = "--ops Conv2D,DepthwiseConv2dNative,MatMul --examples 8 --without invalid"


@pytest.mark.slow
def test_rounding_is_no_finding(shapesmith):
    ops = "AddV2,ArgMax,AvgPool,ConcatV2,Conv2D,Floor,FusedBatchNormV3,MatMul,Mul,Relu,Softmax,Tanh,Unique"
    outcome = shapesmith(f"check {EIGHT_BITS}sound --ops {ops} --examples 8")
    assert outcome.status == 0
    assert outcome.report["values_compared"] > outcome.report["cases"] / 3


@pytest.mark.slow
def test_a_number_that_is_rounded_to_a_threshold_is_no_finding(shapesmith):
    Path("model.pb").write_bytes(case_of(op("Cast", x([8]), DstT="bool")).serialized)
    np.save("tiny.npy", np.float32([1e-9, 1, 1, 1, 1, 1, 1, 1]))
    assert shapesmith(f"check {EIGHT_BITS}sound --model model.pb --input x1=tiny.npy").status == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("term", "numbers"),
    [
        (op("Mean", x([201]), c(0)), [*np.arange(200) % 13 - 6, 20]),
        (op("ScatterNd", c([[0], [0], [1], [2], [1], [3]]), x([6]), c([12])), [-3, 3, 1, 2, -1, -2]),
        (op("Tanh", op("Sum", x([64]), c([0]))), [0.5, 2] * 32),
    ],
    ids=["an error below one step of a shared scale", "the two ends of a range", "a saturated curve"],
)
def test_errors_that_seem_to_cancel_are_no_finding(oracle, term, numbers):
    (name,) = (case := case_of(term)).feeds
    case = replace(case, feeds={name: Value((len(numbers),), data=np.float32(numbers).tobytes())})
    with Target(f"{EIGHT_BITS}sound") as target:
        assert Judge(target, oracle).trial(case).verdict == "agree"


@pytest.mark.slow
def test_a_range_that_rounding_makes_empty_is_no_finding(shapesmith):
    assert shapesmith(f"check {EIGHT_BITS}sound --ops FakeQuantWithMinMaxVarsPerChannel").status == 0


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["zero_point_off_by_four", "one_scale_for_all_channels"])
def test_a_fault_of_quantisation_is_found_and_replayed(shapesmith, fault):
    outcome = shapesmith(f"check {EIGHT_BITS}{fault} {LAYERS}")
    assert {one["verdict"] for one in outcome.report["findings"]} == {"wrong-values"}
    assert [shapesmith(f"replay {outcome.out} {EIGHT_BITS}{name}").status for name in (fault, "sound")] == [
        1,
        0,
    ]


def test_a_crash_of_the_calibration_is_reduced_and_replayed_with_its_data(shapesmith, tmp_path):
    (tmp_path / "calibrating.py").write_text(
        "from shapesmith.properties.targets.adapters import reference\n"
        "HANDSHAKE = {'precision': 'int8'}\n"
        "def answer(request):\n"
        "    if any(feed.size for feeds in request['calibration'] for feed in feeds.values()):\n"
        "        raise OverflowError('the scale is too large')\n"
        "    return reference.answer(request)\n"
    )
    outcome = shapesmith("check py:calibrating:answer --ops Relu --examples 2")
    assert {one["verdict"] for one in outcome.report["findings"]} == {"crash"}
    assert shapesmith(f"replay {outcome.out} py:calibrating:answer").status == 1


def u_net():
    rng = np.random.default_rng(0)

    def convolved(data, inputs, outputs):
        weights = c((rng.normal(size=(3, 3, inputs, outputs)) / np.sqrt(5 * inputs)).tolist(), "float32")
        return op("Relu", op("Conv2D", data, weights, strides=[1] * 4, padding="SAME"))

    skip = convolved(convolved(x([1, 32, 32, 3]), 3, 8), 8, 8)
    low = op("MaxPool", skip, ksize=[1, 2, 2, 1], strides=[1, 2, 2, 1], padding="VALID")
    up = op("ResizeNearestNeighbor", convolved(convolved(low, 8, 16), 16, 8), c([32, 32]))
    return op("Sigmoid", convolved(op("ConcatV2", up, skip, c(3)), 16, 2))


@pytest.mark.slow
def test_a_healthy_model_passes_and_shows_what_each_layer_loses(shapesmith):
    Path("model.pb").write_bytes(case_of(u_net()).serialized)
    outcome = shapesmith(f"check {EIGHT_BITS}sound --model model.pb")
    losses = [layer["loss"] for layer in outcome.report["losses"]]
    assert outcome.status == 0
    assert len(losses) == len(case_of(u_net()).ops)
    assert 0 < losses[0] < max(losses) < 0.1
    assert "the error grows most at" in outcome.text
    assert "What each layer loses" in (outcome.out / "report.html").read_text()


@pytest.mark.slow
def test_a_deep_model_passes_only_if_every_call_is_near(shapesmith, tmp_path):
    (tmp_path / "drifting.py").write_text(
        "from shapesmith.properties.tests.fake_targets.saved_model_targets import HANDSHAKE, changed, right\n"
        "HANDSHAKE = HANDSHAKE | {'precision': 'int8'}\n"
        "def drifts(request):\n"
        "    return changed(request, lambda result: result * 0.8 ** ('earlier_feeds' in request))\n"
    )
    layers = x([16, 16])
    for weights in np.random.default_rng(0).normal(size=(12, 16, 16)) / 4:
        layers = op("MatMul", layers, c(weights.tolist(), "float32"))
    Path("model.pb").write_bytes(case_of(layers).serialized)
    near, far = (shapesmith(f"check py:drifting:{name} --model model.pb") for name in ("right", "drifts"))
    assert near.status == 0
    assert "under 10% of the result's spread" in near.text
    assert far.status == 1
    assert "not judged" in far.text
