"""`show_bug.py`: a bundled importer fails by itself, with neither shapesmith nor its adapter."""

import base64
import re
import shlex
import subprocess
import tempfile
import textwrap
from dataclasses import replace
from pathlib import Path

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.graph import graphdef, notation, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import NodeDef, producer
from shapesmith.properties.graph.text import printable
from shapesmith.properties.judging.complaints import complaint
from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.reports import answers, numbers
from shapesmith.properties.reports.rendering import render
from shapesmith.properties.targets.specs import IMPORTERS

FILE = "show_bug.py"
# How the script begins to tell of each fault that it survives.
OPENINGS = {
    "wrong": "Wrong shape:",
    "wrong-values": "Wrong values:",
    "rejects-valid": "Refused a valid graph:",
    "accepts-invalid": "Accepted an invalid graph. TensorFlow says:",
    "vaguer": "Vague shape:",
}
PATIENCE_SECONDS, MOST_LINES = 60, 30
# These cannot be told which outputs to give, and so get a graph that ends in them.
CONVERT_EVERYTHING = ("opencv", "mnn")
# Converters replace these nodes and lose their names. TensorFlow's front ends never end a graph in one.
CONTROL_FLOW = ("Case", "Exit", "If", "Merge", "While")


def script(finding: Finding) -> str | None:
    """None unless the target is a bundled importer, and one request shows the failure."""
    importer, trial = finding.target_spec, finding.telling_trial()
    if importer not in IMPORTERS or trial.is_second_run or trial.answer.after:
        return None
    case, is_valid = _as_given(importer, trial), trial.truth.status == "valid"
    runs = _fails_in_a_run(importer, trial)
    listing = notation.ending("\n".join(notation.lines(case.graph_def)), MOST_LINES)
    return render(
        f"importers/{importer}.py.jinja",
        requirements=shlex.join(IMPORTERS[importer]),
        # As ASCII, so that no name can end the comment that it stands in.
        listing=[ascii(printable(line))[1:-1] for line in listing.split("\n")],
        graph=textwrap.wrap(base64.b64encode(case.serialized).decode(), 100),
        inputs=list(case.inputs),
        outputs=list(case.outputs),
        verdict=trial.verdict,
        is_valid=is_valid,
        refusal=complaint(trial.truth.static_error),
        shape=_right_shape(trial, runs) if is_valid else None,
        runs=runs,
        feeds={name: data for name, data in _feeds(trial).items() if name in case.inputs} if runs else {},
        **_right_numbers(trial),
        spread=trial.truth.numbers.spreads.get(trial.tensor)
        if trial.mismatch and trial.truth.numbers
        else None,
        has_layout=any(len(tensor.shape or ()) > 3 for tensor in trial.truth.executed().values()),
        is_image=_is_image(case),
        openings=OPENINGS,
        patience=PATIENCE_SECONDS,
    )


def confirms(finding: Finding, python: str) -> bool:
    """Whether the script, under this interpreter, fails in the way that the finding says."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, FILE).write_text(script(finding) or "", encoding="utf-8")
        ended = subprocess.run(
            [python, "-I", FILE], cwd=folder, capture_output=True, text=True, errors="replace", check=False
        )
    if finding.verdict == "crash":
        return ended.returncode < 0
    opening = OPENINGS.get(finding.verdict, "Timeout (")
    if ended.returncode != 1 or opening not in ended.stderr:
        return False
    # A refusal for another reason could be the script's own fault.
    words = set(re.findall("[A-Za-z]+", finding.telling_trial().symptom.said))
    return 2 * len(words.intersection(re.findall("[A-Za-z]+", ended.stdout + ended.stderr))) >= len(words)


def _as_given(importer: str, trial: Trial) -> Case:
    """The graph as a user would hand it over, with the blamed tensor as its last output."""
    outputs = tuple(answers.telling_tensors(trial))
    if importer not in CONVERT_EVERYTHING and trial.tensor in trial.case.outputs:
        # A converter may fuse away an inner output only if it is asked for a later one too.
        outputs = (*(name for name in trial.case.outputs if name not in outputs), *outputs)
    case = replace(trial.case, outputs=outputs)
    case = case.pruned() if importer in CONVERT_EVERYTHING else case
    node, static = case.nodes.get(producer(trial.tensor)), trial.truth.static.get(trial.tensor)
    if node is None or static is None:
        return case
    loses_name = node.op.endswith(CONTROL_FLOW) and importer in ("litert", "tf2onnx")
    drops_port = not trial.tensor.endswith(":0") and importer in ("mnn", "openvino")
    if not loses_name and not drops_port:
        return case
    end = NodeDef(name="the_output", op="Identity", input=[trial.tensor])
    graphdef.write_attr(end.attr["T"], "type", static.dtype)
    return replace(case.with_nodes([*case.graph_def.node, end]), outputs=(*case.outputs[:-1], "the_output:0"))


def _fails_in_a_run(importer: str, trial: Trial) -> bool:
    is_concrete = all(None not in (t.shape or ()) and t.shape is not None for t in trial.case.inputs.values())
    return (trial.answer.ran and trial.verdict != "vaguer") or (importer == "opencv" and is_concrete)


def _right_shape(trial: Trial, runs: bool) -> list[int | None] | None:
    static, run = trial.truth.static.get(trial.tensor), answers.telling_run(trial)
    shape = static.shape if static else None
    if runs and trial.answer.ran and trial.truth.numbers and trial.tensor in trial.truth.numbers.shapes:
        return list(trial.truth.numbers.shapes[trial.tensor])
    if run and (runs or trial.verdict == "wrong"):
        shape = run.shapes.get(trial.tensor, shape)
    return None if shape is None else list(shape)


def _right_numbers(trial: Trial) -> dict[str, str | None]:
    if not (trial.mismatch and (right := trial.truth.numbers)):
        return {"expected": None, "tolerance": None}
    tolerance, error = (
        right.tolerances[trial.tensor].numpy(),
        abs(trial.mismatch.got - trial.mismatch.expected),
    )
    # One bound for all elements is easier to read, if it is tight enough to show the fault.
    bound = f"{1.1 * tolerance.max():.2g}" if error > 2 * tolerance.max() else numbers.python(tolerance)
    return {"expected": numbers.python(right.results[trial.tensor].numpy()), "tolerance": bound}


def _feeds(trial: Trial) -> dict[str, str]:
    """As Python. Floats are ones, unless they can matter."""
    run, found = answers.telling_run(trial), {}
    for name, feed in (answers.feeds(trial, run) if run else trial.case.feeds).items():
        dtype = ascii(graphdef.attr(trial.case.nodes[name], "dtype"))
        data = f"np.ones({list(feed.shape)}" if feed.values is None else f"np.array({answers.literal(feed)}"
        found[f"{name}:0"] = f"{data}, {dtype})"
    for name, array in trial.truth.numbers.feeds.items() if trial.truth.numbers and trial.answer.ran else ():
        hides_a_constant = name not in found or not found[name].startswith("np.ones")
        if (
            trial.mismatch
            or "data-dependent" in trial.features
            or hides_a_constant
            or "float" not in array.dtype
        ):
            found[name] = numbers.python(array.numpy())
    return found


def _is_image(case: Case) -> bool:
    """Whether the graph itself says that all its tensors have their channels last."""
    formats = {registry.setting(node, "data_format") for node in case.graph_def.node} - {None}
    moves_axes = {"ExpandDims", "MatMul", "Pack", "Reshape", "Transpose"}.intersection(case.ops)
    return formats == {"NHWC"} and not moves_axes
