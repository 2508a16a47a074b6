"""`check --model`: a user's own files, from loading them to naming the node at fault."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from shapesmith.properties.tests.support.sketch import c, case_of, op, x

pytestmark = pytest.mark.slow

FAKE = "py:shapesmith.properties.tests.fake_targets.simple"


# Obstacles and findings


def write(term):
    Path("model.pb").write_bytes(case_of(term).serialized)


def test_one_run_lists_every_obstacle(shapesmith):
    scaled = op("Mul", op("Relu", x([None, 3])), op("Rsqrt", c([1, 2, 3], "float32")))
    write(op("Relu", op("Sigmoid", op("Tanh", scaled))))
    outcome = shapesmith(f"check {FAKE}:declines_two_ops_and_miscounts_tanh --model model.pb")
    assert outcome.status == 1
    assert outcome.report["problems"] == [
        "The target declines Relu in model.pb, at y2 and 1 more: no Relu.",
        "The target declines Rsqrt in model.pb, at y4: no Rsqrt.",
    ]
    (finding,) = outcome.report["findings"]
    assert finding["op"] == "Tanh"
    assert finding["origin"] == {"model": "model.pb", "node": "y6"}
    assert outcome.report["ops"]["Sigmoid"]["evidence"]


@pytest.mark.parametrize("limit", ["", "--time 1h"])
def test_a_target_without_static_shapes_is_obstructed_by_a_run_that_it_declines(shapesmith, limit):
    write(op("Relu", op("Tanh", op("Relu6", x([2, 3])))))
    outcome = shapesmith(f"check {NUMPY}:runs_no_tanh --model model.pb {limit}")
    assert outcome.report["problems"] == ["The target declines Tanh in model.pb, at y3: no Tanh."]
    assert outcome.report["ops"]["Relu"]["evidence"]


def test_a_finding_keeps_the_failure_of_the_whole_model(shapesmith):
    write(op("Relu", op("Tanh", op("Sigmoid", x([1, 3])))))
    outcome = shapesmith(f"check {FAKE}:has_two_errors --model model.pb")
    reasons = [finding["observed"] for finding in outcome.report["findings"]]
    assert any("cannot fuse these" in reason for reason in reasons)


def test_a_part_of_a_model_is_judged_alone(shapesmith):
    write(op("Relu", op("Tanh", op("Sigmoid", op("Relu", x([None, 3]))))))
    outcome = shapesmith("check fake:declines_relu --model model.pb --input y2=5,3 --output y4")
    assert outcome.status == 0
    assert {*outcome.report["ops"]} - {"Placeholder"} == {"Sigmoid", "Tanh"}


def test_unknown_channels_are_those_that_the_first_weights_take(shapesmith):
    weights = c([[[[1], [2], [3]]]], "float32")
    write(op("Conv2D", x([None] * 4, fed=[1, 2, 2, 3]), weights, strides=[1] * 4, padding="SAME"))
    assert shapesmith("check --model model.pb").status == 0


def test_integer_inputs_may_index_a_table_of_two_rows(shapesmith):
    write(op("GatherV2", c([[1], [2]], "float32"), x([1, 8], "int32"), c(0)))
    assert shapesmith("check --model model.pb").status == 0


def test_a_cond_as_tensorflow_1_writes_it_is_judged(shapesmith):
    predicate, data = x([], "bool"), x([2])
    pivot = op("Identity", op("Switch", predicate, predicate).at(1))
    switch = op("Switch", data, op("Identity", predicate))
    write(op("Merge", switch, op("Mul", switch.at(1), c(2, "float32").after(pivot))))
    assert shapesmith("check --model model.pb").status == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model .", "a folder without saved_model.pb"),
        ("--model model.pb --output z", "--output names z, which model.pb does not have"),
        ("--model model.pb --output y2:1", "y2:1"),
        ("--model model.pb --input z=1", "--input names z, but the outputs need no such input"),
        ("--model model.pb --input x1=1,4", "gives x1 the shape [1, 4]"),
        ("--model model.pb --input x1=?,3", "with every size given"),
        ("--model model.pb --input x1=absent.npy", "Cannot read absent.npy"),
        ("--model model.pb --input x1=wide.npy", "float32[1,4], but it is float32[?,3]"),
        ("--model model.pb --input x1=whole.npy", "int32"),
        ("--model model.keras", ".export("),
        ("--model large.pb", "The limit is 1.2 GB"),
        ("--model model.pb --signature-key k", "no signature 'k'"),
        ("--output y2", "--output needs --model"),
    ],
)
def test_a_wrong_call_is_explained(shapesmith, arguments, message):
    write(op("Relu", x([None, 3])))
    np.save("wide.npy", np.ones((1, 4), "float32"))
    np.save("whole.npy", np.ones((1, 3), "int32"))
    ZipFile("model.keras", "w").writestr("config.json", "{}")
    with Path("large.pb").open("wb") as sparse:
        sparse.truncate(1_300_000_000)
    outcome = shapesmith(f"check {arguments}")
    assert outcome.status == 2
    assert message in outcome.text


# The verdict


NUMPY = "py:shapesmith.properties.tests.fake_targets.numpy_importer"


def test_the_owners_inputs_decide_and_the_first_wrong_layer_is_named(shapesmith):
    write(op("Sub", op("Relu6", op("Relu", x([None, 3]))), c([1, 2, 3], "float32")))
    np.save("small.npy", np.float32([[3, 2, 1]]))
    np.save("large.npy", np.asfortranarray([[1, 2, 3], [4, 5, 77.125]], ">f4"))
    passed = shapesmith(f"check {NUMPY}:unbounded --model model.pb --input x1=small.npy")
    assert passed.status == 0
    assert "y5:0: the largest error is 0, and" in passed.text
    failed = shapesmith(f"check {NUMPY}:unbounded --model model.pb --input x1=large.npy")
    assert "The first layer of model.pb that diverges is y3 (Relu6)." in failed.text
    assert {one["name"]: one["largest_error"] for one in failed.report["layers"]} == {
        "y2:0": 0,
        "y3:0": 71.125,
        "y5:0": 71.125,
    }
    assert not [path for path in failed.finding().iterdir() if b"77.125" in path.read_bytes()]


def test_made_up_ids_span_their_table(shapesmith):
    write(op("GatherV2", c(np.arange(500)[:, None], "float32"), x([1, 8], "int32"), c(0)))
    outcome = shapesmith(
        "check py:shapesmith.properties.tests.faulty.one_layer:wrapping_gather --model model.pb"
    )
    assert outcome.report["outputs"][0]["is_wrong"]


def test_a_refusal_of_only_the_split_model_does_not_count(shapesmith):
    write(op("Relu", op("Sigmoid", op("Tanh", x([2, 3])))))
    outcome = shapesmith(f"check {FAKE}:refuses_inner_outputs --model model.pb")
    assert outcome.status == 0
    assert "is split, so they do not count" in outcome.text


def test_a_run_whose_time_is_up_has_the_verdict_on_the_whole(shapesmith):
    write(op("Relu", op("Tanh", x([2, 3]))))
    outcome = shapesmith(f"check {NUMPY}:right --model model.pb --time 0.001s")
    assert outcome.status == 0
    assert outcome.report["outputs"][0]["judged"] == 1
    assert "The time was up" in outcome.report["notes"][0]
