"""Guards against false passes: a faulty target must fail, and its correct counterpart must pass."""

import json
import os
import signal
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.tests.support.waiting import TIMEOUT_SECONDS

NUMPY = "py:shapesmith.properties.tests.fake_targets.numpy_importer:"
KERNELS = "py:shapesmith.properties.tests.faulty.one_layer:"
KNOWN = "--baseline known.json"
WRITE = f"{KNOWN} --update-baseline"


def write_model(term):
    Path("model.pb").write_bytes(case_of(term).serialized)


def weights(seed, shape=(6, 6)):
    return c(np.random.default_rng(seed).normal(size=shape).round(4).tolist(), "float32")


def skipped(outcome):
    """Return the names of the test cases that junit.xml marks as skipped."""
    cases = ElementTree.parse(outcome.out / "junit.xml").iter("testcase")
    return {case.get("name") for case in cases if case.find("skipped") is not None}


def test_declining_every_execution_fails_and_the_reason_is_reported(shapesmith):
    outcome = shapesmith(f"check {NUMPY}declines --ops Relu --examples 4")
    assert outcome.status == 1
    assert "no device" in outcome.text
    assert "no device" in json.dumps(outcome.report["declined"])
    assert skipped(outcome) >= {"Relu"}


@pytest.mark.slow
def test_each_op_needs_evidence_of_its_values(shapesmith):
    outcome = shapesmith(f"check {NUMPY}runs_no_tanh_but_knows_it --ops Relu,Tanh --examples 4")
    assert outcome.report["problems"] == [
        "No evidence for the values of Tanh: the target declined every run."
    ]


def quantised_layers():
    data = x([2, 6])
    for seed in range(3):
        fake = {"min": -6.0, "max": 6.0}
        data = op("FakeQuantWithMinMaxArgs", data, **fake)
        data = op("MatMul", data, op("FakeQuantWithMinMaxArgs", weights(seed), **fake))
    return data


def masked_attention():
    mask = c([0, 0, 0, 0, float(np.finfo("float32").min), float(np.finfo("float32").min)], "float32")
    return op("MatMul", op("Softmax", op("AddV2", op("Tanh", x([2, 6])), mask)), weights(0))


@pytest.mark.slow
@pytest.mark.parametrize("model", [quantised_layers, masked_attention])
def test_what_is_left_out_in_one_piece_is_judged_in_another(shapesmith, model):
    write_model(model())
    outcome = shapesmith(f"check {KERNELS}affine_matmul --model model.pb")
    assert [(one["verdict"], one["op"]) for one in outcome.report["findings"]] == [("wrong-values", "MatMul")]
    correct = shapesmith(f"check {KERNELS}sound --model model.pb")
    assert correct.status == 0
    assert "MatMul" not in skipped(correct)


@pytest.mark.slow
def test_where_rounding_decides_a_models_result_a_wide_bound_holds(shapesmith):
    write_model(op("Sigmoid", quantised_layers()))
    assert shapesmith(f"check {KERNELS}thousands_for_the_whole --model model.pb").status == 1


@pytest.mark.slow
def test_an_unspecified_output_is_named_in_the_last_line(shapesmith):
    write_model(op("Log", op("Neg", op("Exp", x([2, 3])))))
    outcome = shapesmith(f"check {KERNELS}sound --model model.pb")
    assert outcome.status == 1
    assert "not judged: y4:0" in outcome.text.splitlines()[-1]


@pytest.mark.slow
@pytest.mark.parametrize("fatal_signal", [signal.SIGKILL, signal.SIGABRT])
@pytest.mark.usefixtures("empty_cache")
def test_a_run_fails_if_tensorflow_crashes_while_computing_values(tmp_path, command, fatal_signal):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\n"
        "def watch(frame, event, _):\n"
        f"    if frame.f_code.co_name == 'expected_numbers': os.kill(os.getpid(), {int(fatal_signal)})\n"
        "os.register_at_fork(after_in_child=lambda: 'tensorflow' in sys.modules and sys.settrace(watch))\n"
    )
    model_path = tmp_path / "model.pb"
    model_path.write_bytes(case_of(op("Relu", x([2]))).serialized)
    for cases in ("--ops Relu --examples 8", "--model model.pb"):
        ended = command(f"check {NUMPY}right {cases}", env=os.environ | {"PYTHONPATH": str(tmp_path)})
        output = ended.communicate(timeout=TIMEOUT_SECONDS)[0]
        assert ended.returncode > 0, output
        assert "TensorFlow" in output


@pytest.mark.slow
def test_half_precision_fixes_no_finding(shapesmith, tmp_path):
    (tmp_path / "half.py").write_text(
        "from shapesmith.properties.tests.fake_targets.numpy_importer import HANDSHAKE, gives_nan, right\n"
        "HANDSHAKE = HANDSHAKE | {'precision': 'half'}\n"
    )
    line = "--ops Relu6 --examples 8"
    found = shapesmith(f"check {NUMPY}unbounded {line} {WRITE}")
    finding, baseline = found.out / found.report["known"][0]["path"], tmp_path / "known.json"
    assert shapesmith(f"replay {finding} py:half:gives_nan").status == 1
    assert shapesmith(f"replay {finding} py:half:right").status == 0
    baseline.write_text(baseline.read_text().replace('"reason": ""', '"reason": "no upper bound"'))
    assert shapesmith(f"check py:half:gives_nan {line} {WRITE}").report["fixed"] == []
    assert "no upper bound" in baseline.read_text()


def test_a_finding_without_tolerances_for_half_precision_is_not_fixed_by_it(shapesmith, tmp_path):
    (tmp_path / "half.py").write_text(
        "import numpy as np\n"
        "HANDSHAKE = {'runs': True, 'precision': 'half'}\n"
        "def answer(request):\n"
        "    (tensor,), (name,) = request['inputs'].values(), request['outputs']\n"
        "    if 'feeds' in request: return {'results': {name: np.full(tensor['shape'], np.nan)}}\n"
        "    return {'tensors': {name: tensor}}\n"
    )
    stored = Path(__file__).parents[3] / "fixtures/stored/format_2"
    outcome = shapesmith(f"replay {stored} py:half:answer")
    assert outcome.status == 1
    assert "nothing that can be compared" in outcome.text


@pytest.mark.slow
def test_a_crash_is_identified_by_its_assertion_and_not_by_its_line(shapesmith):
    line = "--ops Tanh,Relu --examples 3"
    (known,) = shapesmith(f"check {NUMPY}asserts {line} {WRITE}").report["known"]
    assert "Assertion `rank < 4' failed" in known["headline"]
    moved, other = (
        shapesmith(f"check {NUMPY}{name} {line} {KNOWN}") for name in ("asserts_further_down", "frees_twice")
    )
    assert moved.report["fixed"] == []
    assert other.status == 1
    assert "double free" in other.text
    assert shapesmith(f"check {NUMPY}asserts_further_down {line} {KNOWN}").report["findings"] == []


@pytest.mark.slow
def test_a_hang_on_each_processs_second_request_is_a_finding(shapesmith):
    outcome = shapesmith(f"check {NUMPY}hangs_on_its_second_request --ops Relu --examples 4 --timeout 1")
    assert [one["verdict"] for one in outcome.report["findings"]] == ["timeout"]
    assert "after 1 earlier request" in outcome.text


@pytest.mark.slow
def test_a_fault_of_the_second_run_is_found_and_replayed(shapesmith):
    outcome = shapesmith(f"check {NUMPY}keeps_its_first_results --ops Relu --examples 30")
    assert outcome.status == 1
    for finding in outcome.report["findings"]:
        assert "second run" in finding["headline"]
        assert not finding["intermittent"]
    statuses = [
        shapesmith(f"replay {outcome.out} {NUMPY}{name}").status
        for name in ("keeps_its_first_results", "right")
    ]
    assert statuses == [1, 0]
