"""A finding's own script fails while the importer does, and only then. The scoreboard rests on that."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.graph.array import Array
from shapesmith.properties.judging.judge import Judge
from shapesmith.properties.reports import output, standalone
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.targets.specs import IMPORTERS
from shapesmith.properties.targets.target import Target
from shapesmith.properties.tests.importers import interpreter_of
from shapesmith.properties.tests.sketch import c, case_of, op, x
from shapesmith.properties.tests.test_reports import report
from shapesmith.properties.tools import scoreboard

pytestmark = pytest.mark.slow

WEIGHTS = c(np.arange(24).reshape(2, 2, 2, 3) / 8 - 1, "float32")
PLAIN = {"strides": [1, 1, 1, 1], "padding": "VALID"}
SOUND = op("Conv2D", x([1, 5, 6, 2]), WEIGHTS, **PLAIN)
TAIL = op("StridedSlice", x([2]), c([-3]), c([0]), c([-1]), end_mask=1)
NO_PADS = {"strides": [1, 1, 1, 1], "padding": "EXPLICIT", "explicit_paddings": [0] * 8}
PADDED = op("DepthwiseConv2dNative", x([1, 5, 6, 2]), WEIGHTS, **NO_PADS)
MIRRORED = op("MirrorPad", x([1, 3, 4, 2]), c([[0, 0], [1, 1], [1, 1], [0, 0]]), mode="SYMMETRIC")
BUGS = {
    "coremltools": {"wrong": TAIL},
    "litert": {},
    "mnn": {"wrong": TAIL, "wrong-values": op("LRN", x([1, 2, 3, 4]), bias=2.0, depth_radius=1)},
    "opencv": {
        "wrong": op("Mean", x([1, 2, 3]), c([1, 2]), keep_dims=True),
        "wrong-values": MIRRORED,
        "crash": op("Squeeze", x([1, 2, 3])),
        "accepts-invalid": op("Squeeze", x([2, 3]), squeeze_dims=[0]),
    },
    "openvino": {"wrong": TAIL, "wrong-values": op("LRN", x([1, 3, 1, 6])), "rejects-valid": PADDED},
    "tf2onnx": {"wrong": TAIL},
}


def findings_on(importer, oracle):
    """The importer's known bugs by verdict, and a false accusation."""
    with Target(importer, python=interpreter_of(importer), timeout=120) as target:
        judge = Judge(target, oracle)
        trials = {verdict: judge.trial(case_of(term)) for verdict, term in BUGS[importer].items()}
        sound = judge.trial(case_of(SOUND))
    assert [trial.verdict for trial in trials.values()] == list(trials)
    results = {name: Array.of(result.numpy() + 1) for name, result in sound.answer.results.items()}
    lie = Answer("tensors", sound.answer.tensors, results=results, ran=True) if results else Answer("crash")
    found = {verdict: Finding.of(trial, target, "2") for verdict, trial in trials.items()}
    return found, Finding.of(replace(sound, answer=lie), target, "2")


@pytest.mark.parametrize("importer", IMPORTERS)
def test_a_script_fails_exactly_where_its_importer_does(importer, oracle, tmp_path):
    true, false = findings_on(importer, oracle)
    python = interpreter_of(importer)
    assert [verdict for verdict in true if standalone.confirms(true[verdict], python)] == list(true)
    output.save_finding(false, tmp_path)
    script = tmp_path / false.path() / standalone.FILE
    ended = subprocess.run([python, "-I", script], capture_output=True, text=True)
    assert (ended.returncode, "agrees with TensorFlow" in ended.stdout) == (0, True), ended.stderr
    assert "shapesmith" not in script.read_text()
    assert script.read_text().strip() in script.with_name("issue.md").read_text()


def grouped_by_unknown_channels():
    image, weights = x([1, 1, None, None], fed=[1, 1, 1, 2]), c([[[[1, 2]]]], "float32")
    return case_of(op("Conv2D", image, weights, **PLAIN))


def inner_output_of_a_dilation():
    block, nothing = c([2, 2]), c([[0, 0], [0, 0]])
    inner = op(
        "DepthwiseConv2dNative", op("SpaceToBatchND", x([1, 4, 4, 2]), block, nothing), WEIGHTS, **PLAIN
    )
    case = case_of(op("BatchToSpaceND", inner, block, nothing))
    return replace(case, outputs=(case.graph_def.node[-1].input[0] + ":0", *case.outputs))


def transposed_in_nchw():
    sizes = c([3, 3])
    return case_of(op("Conv2DBackpropInput", sizes, WEIGHTS, x([1, 3, 2, 2]), data_format="NCHW", **PLAIN))


@pytest.mark.parametrize(
    ("importer", "case", "verdict"),
    [
        pytest.param("openvino", grouped_by_unknown_channels, "wrong", id="one thread"),
        pytest.param("tf2onnx", inner_output_of_a_dilation, "wrong", id="a second output"),
        pytest.param("coremltools", transposed_in_nchw, "rejects-valid", id="an error without a message"),
    ],
)
def test_a_script_keeps_what_the_failure_needs(importer, case, verdict, oracle):
    with Target(importer, python=(python := interpreter_of(importer)), timeout=120) as target:
        finding = Finding.of(Judge(target, oracle).trial(case()), target, "2")
    assert finding.verdict == verdict
    assert standalone.confirms(finding, python)


def test_the_scoreboard_keeps_what_scripts_confirm_and_sets_limits_apart(oracle, tmp_path):
    true, false = findings_on("openvino", oracle)
    found, run, page = [*true.values(), false], tmp_path / "run", tmp_path / "board.md"
    for each in found:
        output.save_finding(each, run)
    storage.write(run / "report.json", report(found, target="openvino"))

    def status(*words):
        return (
            CliRunner()
            .invoke(scoreboard.app, [*words, "--page", str(page)], catch_exceptions=False)
            .exit_code
        )

    assert status("make", str(run), "--method", "By hand.") == 0
    ordinary, corners, limits = page.read_text().split("\n### ")[1:]
    assert ("LRN" in ordinary, "StridedSlice" in corners, "Depthwise" in limits) == (True, True, True)
    assert "| 1 | 1 | 1 | 1 | 1 |" in page.read_text()
    assert status("confirm") == 0
    (row,) = (tmp_path / "board").glob("openvino/lrn-*/finding.json")
    storage.write(row, false)
    assert status("confirm") == 1
