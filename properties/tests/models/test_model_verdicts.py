"""`check --model` passes only what it has judged. A faulty target fails, and its correct twin passes."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.verdicts.error_messages import advice, without_data

pytestmark = pytest.mark.slow

LOADER = "py:shapesmith.properties.tests.fake_targets.saved_model_targets:"
NUMPY = "py:shapesmith.properties.tests.fake_targets.numpy_importer:"
FAKE = "py:shapesmith.properties.tests.fake_targets.simple:"
KERNELS = "py:shapesmith.properties.tests.faulty.one_layer:"


def write(term):
    Path("model.pb").write_bytes(case_of(term).serialized)


def last_line(outcome):
    return outcome.text.splitlines()[-1]


def is_not_judged(outcome, *words):
    return outcome.status == 1 and all(word in last_line(outcome) for word in ("not judged", *words))


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A folder of SavedModels, each built once."""
    import keras
    import tensorflow as tf

    folder, module = tmp_path_factory.mktemp("saved"), tf.Module()
    module.weights = tf.Variable(np.random.default_rng(0).normal(size=(4, 4)).astype("float32"))
    module.state, module.calls = tf.Variable(tf.zeros([1, 4])), tf.Variable(0)

    def save(name, **functions):
        spec = tf.TensorSpec([1, 4], name="x")
        signatures = {key: tf.function(f).get_concrete_function(spec) for key, f in functions.items()}
        tf.saved_model.save(module, str(folder / name), signatures)

    @tf.function
    def accumulate(x):
        module.state.assign_add(x)

    def average(x):
        module.state.assign(0.5 * module.state)
        accumulate(0.5 * x)
        return {"average": module.state.read_value()}

    def peak(x):
        return {"peak": module.state.assign(tf.maximum(module.state, tf.abs(x))).read_value()}

    def counted(x):
        module.calls.assign_add(1)
        return {"y": tf.tanh(x)}

    def in_a_branch(x):
        before = module.state.read_value()
        tf.cond(tf.reduce_max(x) > 0, lambda: module.state.assign_add(x), lambda: module.state.assign_sub(x))
        return {"y": before + x}

    def writes(x):
        tf.io.write_file(str(folder / "written"), "called")
        return {"y": tf.tanh(x)}

    def parses(x):
        return {"number": tf.strings.to_number(tf.strings.as_string(x) + "?")}

    def scores(x):
        return {"scores": tf.tanh(x @ module.weights)}

    def delayed(x):
        frames = module.frames.read_value()
        module.frames.assign(tf.concat([frames[1:], x], 0))
        return {"y": x + frames[:1]}

    def late(x):
        return {"y": x + tf.cast(module.calls.assign_add(1) // 100, tf.float32)}

    def asserting(x):
        tf.debugging.assert_less(x, 100.0)
        return scores(x)

    def classifying(x):
        return scores(x) | {"class": tf.argmax(x, 1), "offsets": tf.zeros([2])}

    def sampling(x):
        return scores(x) | {"sample": x + tf.random.normal([4])}

    def store(x):
        module.state.assign(x)
        return scores(x)

    module.frames = tf.Variable(tf.zeros([4, 4]))
    save("shared", store=store, recall=lambda x: {"y": x + module.state})
    stateful = average, peak, counted, in_a_branch, delayed, late
    for function in (*stateful, scores, asserting, classifying, sampling):
        save(function.__name__, serving_default=function)
    save("two", serving_default=scores, gate=lambda x: {"open": tf.sigmoid(x)})
    save("unrunnable", serving_default=scores, parse=parses)
    save("writing", serving_default=scores, log=writes)

    image = keras.Input([6, 6, 3], 1)
    model = keras.Model(image, keras.layers.Conv2D(2, 3, bias_initializer="ones")(image))
    tf.saved_model.save(model, str(folder / "keras_3"))
    return folder


# A tolerance that a wrong result would exceed


def ill_conditioned():
    """The logarithm of a small difference, as in the quiet bins of a spectrogram."""
    data = op("MatMul", op("Abs", x([64, 4])), c(np.full((4, 4), 0.25).tolist(), "float32"))
    larger = op("MatMul", data, c((np.eye(4) * 1.002).tolist(), "float32"))
    return op("Log", op("Sub", larger, data))


def test_finer_noise_bounds_an_output_that_the_usual_noise_does_not(shapesmith):
    write(op("Sigmoid", op("AddV2", ill_conditioned(), c(6, "float32"))))
    assert shapesmith(f"check {LOADER}right --model model.pb").status == 0
    assert shapesmith(f"check {LOADER}zeros_for_the_whole --model model.pb").report["outputs"][0]["is_wrong"]


def test_an_output_that_rounding_decides_is_not_judged(shapesmith):
    data = op("Tanh", x([8, 8]))
    write(op("Sign", op("Sub", data, op("Mul", data, c(1, "float32")))))
    assert is_not_judged(shapesmith(f"check {LOADER}right --model model.pb"), "rounding")


def test_results_that_are_all_zero_show_nothing(shapesmith):
    write(op("Relu", x([2, 3])))
    np.save("negative.npy", -np.ones((2, 3), "float32"))
    assert is_not_judged(shapesmith(f"check {NUMPY}right --model model.pb --input x1=negative.npy"), "zeros")


def test_one_output_of_zeros_is_not_judged_unless_it_is_a_constant(shapesmith, saved):
    np.save("first.npy", np.float32([[9, 1, 1, 1]]))
    outcome = shapesmith(f"check {LOADER}right --input x=first.npy --model", saved / "classifying")
    assert is_not_judged(outcome, ": class of")


def test_other_numbers_are_made_up_if_a_result_is_all_zeros(shapesmith):
    write(op("ArgMin", x([3]), c(0)))  # The first numbers that it is fed have their minimum at 0.
    assert shapesmith(f"check {KERNELS}sound --model model.pb").status == 0


def test_a_baseline_does_not_excuse_an_output_that_was_not_judged(shapesmith, saved):
    line = f"check {LOADER}loses_the_checkpoint --baseline known.json --model {saved / 'sampling'}"
    shapesmith(f"{line} --update-baseline")
    assert is_not_judged(shapesmith(line), "sample of", "random")


def test_a_declined_run_at_other_sizes_is_not_judged(shapesmith):
    write(op("Tanh", x([None, 3])))
    assert shapesmith(f"check {LOADER}right --model model.pb").status == 0
    assert is_not_judged(shapesmith(f"check {LOADER}takes_only_batches_of_one --model model.pb"), "declines")


def test_an_input_that_breaks_an_assertion_is_not_blamed_on_the_target(shapesmith, saved):
    np.save("large.npy", np.float32([[1, 2, 3, 400]]))
    assert shapesmith(f"check {LOADER}right --model", saved / "asserting").status == 0
    outcome = shapesmith(f"check {LOADER}right --input x=large.npy --model", saved / "asserting")
    assert outcome.status == 2
    assert "TensorFlow cannot run" in outcome.text


def test_a_target_that_states_no_shape_has_not_been_judged(shapesmith):
    write(op("Relu", x([2, 3])))
    outcome = shapesmith(f"check {FAKE}says_nothing_of_relu --model model.pb")
    assert is_not_judged(outcome, "y2:0", "states no shape")
    assert b"not judged" in (outcome.out / "junit.xml").read_bytes()


def test_an_output_of_millions_of_elements_is_judged(shapesmith):
    write(op("ResizeBilinear", x([1, 9, 9, 21]), c([513, 513]), align_corners=True))
    assert shapesmith(f"check {KERNELS}sound --model model.pb").status == 0
    (finding,) = shapesmith(f"check {LOADER}ignores_align_corners --model model.pb").report["findings"]
    assert finding["verdict"] == "wrong-values"
    assert finding["op"] == "ResizeBilinear"


def test_in_half_precision_the_owners_input_decides(shapesmith):
    write(op("Tanh", op("Mul", x([None, 3]), c(1e-3, "float32"))))
    line = "--half-precision --model model.pb --input x1=image.npy"
    np.save("image.npy", np.float32([[300, 600, 900]]))
    right, wrong = (shapesmith(f"check {NUMPY}{name} {line}") for name in ("right", "zeros_for_large_inputs"))
    assert right.status == 0
    assert "It was run on your input." in right.text
    assert wrong.status == 1
    assert wrong.report["outputs"][0]["fed"] == "your input"
    np.save("image.npy", np.float32([[300, 600, 90000]]))
    assert is_not_judged(shapesmith(f"check {NUMPY}zeros_for_large_inputs {line}"))


# Signatures


def test_every_signature_is_judged_under_its_own_names(shapesmith, saved):
    right = shapesmith(f"check {LOADER}right --model", saved / "two")
    assert right.status == 0
    assert [one["name"] for one in right.report["outputs"]] == ["scores", "open"]
    declined = shapesmith(f"check {LOADER}declines_sigmoid --model", saved / "two")
    assert is_not_judged(declined, "open of", "signature gate")
    assert "Please consider SELECT_TF_OPS." in declined.report["problems"][0]
    assert "Untested" not in declined.text
    chosen = shapesmith(
        f"check {LOADER}declines_sigmoid --signature-key serving_default --model", saved / "two"
    )
    assert chosen.status == 0


def test_a_signature_that_tensorflow_cannot_run_is_not_judged(shapesmith, saved):
    outcome = shapesmith("check --model", saved / "unrunnable")
    assert is_not_judged(outcome, "number of", "TensorFlow cannot run")
    assert len(outcome.report["wholes"]) == 1


def test_a_saved_model_that_could_write_a_file_is_never_handed_over(shapesmith, saved):
    outcome = shapesmith(f"check {LOADER}right --signature-key serving_default --model", saved / "writing")
    assert is_not_judged(outcome, "WriteFile")
    assert "as one graph" in outcome.report["wholes"][0]
    assert not (saved / "written").exists()


def test_the_weights_of_keras_3_are_read_from_what_tensorflow_saved(shapesmith, saved):
    outcome = shapesmith(f"check {LOADER}right --model", saved / "keras_3")
    assert outcome.status == 0
    assert outcome.report["notes"] == []
    assert "as a SavedModel" in outcome.report["wholes"][0]


def test_a_failure_of_the_saved_model_alone_is_a_finding_that_replays(shapesmith, saved):
    outcome = shapesmith(f"check {LOADER}loses_the_checkpoint --model", saved / "scores")
    (finding,) = outcome.report["findings"]
    assert finding["op"] == "SavedModel"
    assert finding["path"].endswith("private-weights")
    assert "diverges" not in outcome.text
    names = "loses_the_checkpoint", "right"
    assert [shapesmith(f"replay {outcome.out} {LOADER}{name}").status for name in names] == [1, 0]
    assert "declines" in shapesmith(f"replay {outcome.out} {NUMPY}right").text


# State


@pytest.mark.parametrize("model", ["average", "peak"])
def test_a_dropped_update_shows_in_the_second_call(shapesmith, saved, model):
    assert shapesmith(f"check {LOADER}right --model", saved / model).status == 0
    outcome = shapesmith(f"check {LOADER}drops_updates --model", saved / model)
    assert outcome.status == 1
    assert "wrong numbers in call 2" in outcome.report["wholes"][0]
    if model == "average":
        script = [sys.executable, outcome.finding() / "reproduce.py"]
        assert "call 2: average" in subprocess.run(script, capture_output=True, text=True, check=True).stdout


def test_a_model_is_called_until_a_dropped_update_would_show(shapesmith, saved):
    assert shapesmith(f"check {LOADER}right --model", saved / "delayed").status == 0
    outcome = shapesmith(f"check {LOADER}drops_updates --model", saved / "delayed")
    assert "wrong numbers in call 5" in outcome.report["wholes"][0]
    assert "unused node" not in outcome.text
    assert is_not_judged(shapesmith(f"check {LOADER}drops_updates --model", saved / "late"), "drops")


def test_an_update_for_another_signature_is_not_judged(shapesmith, saved):
    assert is_not_judged(shapesmith(f"check {LOADER}right --model", saved / "shared"), "signature recall")
    assert shapesmith(f"check {LOADER}right --signature-key recall --model", saved / "shared").status == 0


def test_state_that_a_conversion_adds_shows_on_a_model_without_any(shapesmith, saved):
    outcome = shapesmith(f"check {LOADER}adds_state --model", saved / "scores")
    (finding,) = outcome.report["findings"]
    assert "in call 2" in finding["headline"]
    assert not finding["path"].endswith("private-weights")
    assert is_not_judged(shapesmith(f"check {LOADER}declines_later_calls --model", saved / "scores"))


def test_state_that_cannot_be_followed_is_not_judged(shapesmith, saved):
    assert is_not_judged(shapesmith(f"check {NUMPY}right --model", saved / "average"), "updates a variable")
    assert is_not_judged(shapesmith(f"check {LOADER}right --model", saved / "in_a_branch"), "variable")
    assert shapesmith(f"check {KERNELS}sound --model", saved / "counted").status == 0
    assert shapesmith("check --model", saved / "average").status == 0


# What its owner reads


def test_a_warning_does_not_stop_the_verdict_on_a_model(shapesmith):
    write(op("Tanh", x([2, 3])))
    passed = shapesmith(f"check {LOADER}warns --model model.pb")
    assert passed.status == 0
    assert "merge_duplication" in passed.report["notes"][0]
    failed = shapesmith(f"check {LOADER}warns_and_miscalculates --model model.pb")
    assert [one["verdict"] for one in failed.report["findings"]] == ["wrong-values"]
    generated = shapesmith(f"check {LOADER}warns --ops Tanh --examples 2 --without saved-models,invalid")
    assert {one["verdict"] for one in generated.report["findings"]} == {"crash"}


def test_a_limit_of_the_adapter_is_not_called_the_importers(shapesmith):
    write(op("Tanh", x([2, 3])))
    outcome = shapesmith(f"check {FAKE}has_a_limited_adapter --model model.pb")
    assert is_not_judged(outcome, "the adapter declines")
    assert "The target declines" not in outcome.text


def test_memory_is_named_when_it_ran_out(shapesmith):
    write(op("Tanh", x([2, 3])))
    assert (
        "lack of memory" in shapesmith(f"check {FAKE}runs_out_of_memory --model model.pb").report["wholes"][0]
    )
    write(op("Tile", x([1, 1]), c([1 << 22, 1 << 22])))
    assert "TensorFlow ran out of memory" in shapesmith("check --model model.pb").text


@pytest.mark.parametrize("flag", ["both.npz", "x1=both.npz --input x2=one.npz"])
def test_inputs_may_come_from_an_npz_file(shapesmith, flag):
    write(op("Sub", x([2]), x([2])))
    np.savez_compressed("both.npz", x1=np.float32([5, 7]), x2=np.float32([1, 2]))
    np.savez("one.npz", np.float32([1, 2]))
    outcome = shapesmith(f"check {NUMPY}right --model model.pb --input {flag}")
    assert outcome.status == 0
    assert outcome.report["outputs"][0]["fed"] == "your input"


@pytest.mark.parametrize("kind", ["unsupported", "rejected", "error"])
def test_a_message_that_quotes_a_bias_reaches_no_report(shapesmith, kind):
    write(op("BiasAdd", x([2, 3]), c([0.577215, -1234.5, 3.25e-7], "float32")))
    outcome = shapesmith(f"check {FAKE}{kind}_with_its_constants --model model.pb")
    texts = [outcome.text, *(path.read_text() for path in outcome.out.glob("*.*"))]
    assert "cannot fold" in outcome.report["wholes"][0]
    assert [word for word in ("5772", "1234.5", "3.25", "3.24") if word in "".join(texts)] == []


def test_a_failure_that_needs_one_learned_number_stays_private(shapesmith):
    write(op("AddV2", x([2]), c(0.7312345, "float32")))
    outcome = shapesmith(f"check {FAKE}rejects_one_bias --model model.pb")
    assert outcome.finding().name.endswith("private-weights")
    assert not [path for path in outcome.out.glob("*.*") if "73123" in path.read_text()]


@pytest.mark.parametrize(
    ("message", "public"),
    [
        ("bias [0.577, -1.5e-3, 2.] of conv_1/BiasAdd:0", "bias […] of conv_1/BiasAdd:0"),
        ("dense<[3, -7, 12]> : tensor<3xi8> needs opset 18", "dense<[…]> : tensor<3xi8> needs opset 18"),
        ('dense<"0x3F13C468">', 'dense<"…">'),
        ('tensor_content: "h\\304\\023?\\000P\\232\\304"', 'tensor_content: "h…'),
        ("0.731/1.918 or [np.int32(31337)]", "…/… or [np.int32(…)]"),
        ("float_val: 7 int_val: -3", "float_val:… int_val:…"),
        ("data aMQTPwBQmsQ= is short", "data … is short"),
        ("scale is 1e-05. Use mobilenetv2_1.00_224/Conv1", "scale is …. Use mobilenetv2_1.00_224/Conv1"),
        ("FakeQuantWithMinMaxVarsPerChannel or Conv2DBackpropInput", None),
    ],
)
def test_numbers_are_taken_out_of_a_message(message, public):
    assert without_data(message) == (public or message)


def test_advice_is_what_addresses_the_user():
    said = "Some ops are not supported, you can enable TF Select."
    assert advice(f"error: 'tf.Erf' op is no flex op\n{said}\nDetails: none") == said
