"""A finding's own script fails while the importer does, and only then. The scoreboard rests on that."""

import subprocess
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs
from typer.testing import CliRunner

from shapesmith.properties.findings import storage
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.graph.array import Array
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.reports import output, standalone
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.targets.specs import IMPORTERS
from shapesmith.properties.targets.target import Target
from shapesmith.properties.tests.support.importers import interpreter_of
from shapesmith.properties.tests.support.reported import finding, miscomputed, report
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.tools import scoreboard
from shapesmith.properties.verdicts.judge import Judge

pytestmark = pytest.mark.slow

WEIGHTS = c(np.arange(24).reshape(2, 2, 2, 3) / 8 - 1, "float32")
PLAIN = {"strides": [1, 1, 1, 1], "padding": "VALID"}
SOUND = op("Conv2D", x([1, 5, 6, 2]), WEIGHTS, **PLAIN)
TAIL = op("StridedSlice", x([2]), c([-3]), c([0]), c([-1]), end_mask=1)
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
    "openvino": {"wrong": TAIL, "wrong-values": op("LRN", x([1, 3, 1, 6]))},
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
    pasted = script.with_name("regression.py") if "tensorflow" in IMPORTERS[importer] else script
    assert pasted.read_text().strip() in script.with_name("issue.md").read_text()


def padded_before_same():
    padded = op("Pad", x([3, 3, 3, 3]), c([[0, 0], [2, 2], [2, 0], [0, 0]]))
    weights = c(np.ones([2, 1, 3, 1]), "float32")
    return case_of(
        op("Conv2D", padded, weights, dilations=[1, 2, 2, 1], strides=[1, 1, 1, 1], padding="SAME")
    )


def scattering_a_scalar():
    return case_of(op("SparseToDense", c(1), c([3]), x([]), c(0, "float32")))


def transposed_in_nchw():
    sizes = c([3, 3])
    return case_of(op("Conv2DBackpropInput", sizes, WEIGHTS, x([1, 3, 2, 2]), data_format="NCHW", **PLAIN))


@pytest.mark.parametrize(
    ("importer", "case", "verdict"),
    [
        pytest.param("openvino", padded_before_same, "wrong", id="the passes of convert_model"),
        pytest.param("tf2onnx", scattering_a_scalar, "crash", id="a crash in a handler"),
        pytest.param("coremltools", transposed_in_nchw, "rejects-valid", id="an error without a message"),
    ],
)
def test_a_script_keeps_what_the_failure_needs(importer, case, verdict, oracle):
    with Target(importer, python=(python := interpreter_of(importer)), timeout=120) as target:
        found = Finding.of(Judge(target, oracle).trial(case()), target, "2")
    assert found.verdict == verdict
    assert standalone.confirms(found, python)


def test_a_shape_that_depends_on_the_data_is_not_read_before_a_run(oracle):
    """Unfed, MNN reports the most boxes that there could be."""
    boxes = op("NonMaxSuppressionV3", x([2, 4]), x([2]), c(2), c(0.5, "float32"), c(9, "float32"))
    with Target("mnn", python=(python := interpreter_of("mnn")), timeout=120) as target:
        trial = Judge(target, oracle).trial(case_of(boxes))
        false = replace(trial, answer=Answer("tensors", {trial.case.outputs[0]: Tensor((2,))}))
        found = Finding.of(false, target, "2")
    assert found.verdict == "wrong"
    assert not standalone.confirms(found, python)


def test_a_script_passes_where_openvino_is_right_about_an_inner_output(oracle, tmp_path):
    case = case_of(op("Sum", op("Tanh", x([2, 3])), c([1])))
    case = replace(case, outputs=("y2:0", *case.outputs))
    with Target("openvino", python=(python := interpreter_of("openvino")), timeout=120) as target:
        sound = Judge(target, oracle).trial(case)
        lie = sound.answer.results | {"y2:0": Array.of(np.full([2, 3], 9, "float32"))}
        found = Finding.of(replace(sound, answer=sound.answer.but(results=lie)), target, "2")
    (tmp_path / standalone.FILE).write_text(standalone.script(found))
    ended = subprocess.run([python, "-I", tmp_path / standalone.FILE], capture_output=True, text=True)
    assert (found.verdict, ended.returncode) == ("wrong-values", 0), ended.stderr


def test_openvinos_telemetry_is_never_loaded(tmp_path):
    """In its place stands a package that ends the process."""
    (tmp_path / "openvino_telemetry.py").write_text("raise SystemExit('telemetry')")
    (tmp_path / standalone.FILE).write_text(standalone.script(finding(miscomputed(), "openvino")))
    command = [interpreter_of("openvino"), tmp_path / standalone.FILE]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr


def test_the_scoreboard_keeps_what_scripts_confirm(oracle, tmp_path):
    true, false = findings_on("openvino", oracle)
    found, run, page = [*true.values(), false], tmp_path / "run", tmp_path / "board.md"
    for each in found:
        output.save_finding(each, run)
    listings = [structs.replace(each, ordinary=True) for each in report(found).findings]
    storage.write(run / "report.json", report(target="openvino", findings=listings))

    def status(*words):
        return (
            CliRunner()
            .invoke(scoreboard.app, [*words, "--page", str(page)], catch_exceptions=False)
            .exit_code
        )

    assert status("make", str(run), "--method", "By hand.") == 0
    text = page.read_text()
    assert ("LRN" in text, "Conv2D" in text) == (True, False)
    assert "did not always confirm them: 1." in text
    assert status("confirm") == 0
    (row,) = (tmp_path / "board").glob("openvino/lrn-*/finding.json")
    storage.write(row, false)
    assert status("confirm") == 1
    assert status("make", str(run), "--method", "Again.", "--label", "int8", "--beyond", str(run)) == 0
    assert "LRN" not in page.read_text().partition("## openvino-int8")[2]


def test_the_scoreboard_refuses_a_run_that_ended_early(tmp_path):
    storage.write(tmp_path / "report.json", report(target="mnn", ended_early="It was interrupted."))
    with pytest.raises(UsageError, match="ended early"):
        scoreboard.make([tmp_path], "A whole check.", page=tmp_path / "board.md")
