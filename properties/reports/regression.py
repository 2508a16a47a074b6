"""`regression.py`: a finding as a test for the importer's own suite. `show_bug.py` runs the same test."""

import base64
import builtins
import re
import shlex
import textwrap
from dataclasses import replace

import numpy as np

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.graph import graphdef, notation, registry
from shapesmith.properties.graph.array import NUMPY_DTYPES, Elements
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import NodeDef, producer
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.reports import answers, building, literals, sentences
from shapesmith.properties.reports.rendering import render
from shapesmith.properties.targets.specs import IMPORTERS
from shapesmith.properties.verdicts.error_messages import main_message
from shapesmith.properties.verdicts.mismatch import LAST_PLACE
from shapesmith.properties.verdicts.symptom import WRONG_DTYPE
from shapesmith.properties.verdicts.trial import Trial

# The name does not begin with test_, so that the user's own pytest does not collect a run's folder.
FILE = "regression.py"
# The start of the message of each kind of failed assertion. `standalone.shows` looks for these.
ASSERTION_PREFIXES = {
    "wrong": "Wrong shape",
    "wrong-dtype": "Wrong dtype",
    "wrong-values": "Wrong values",
    "accepts-invalid": "Accepted an invalid graph",
    "vaguer": "Vague shape",
}
TIMEOUT_SECONDS, MOST_LINES, MOST_IRRELEVANT_NUMBERS = 30, 30, 12
# If the readable example has a result with more elements than this, the test uses the reduced graph.
MOST_RESULTS = 24
# These importers cannot be told which outputs to give, and so get a graph that ends in those outputs.
CONVERT_EVERYTHING = ("opencv", "mnn")
# These importers report a shape only by executing the graph.
SHAPES_BY_RUNNING = ("opencv", "mnn")
# For these importers, a wrongly declared shape is also checked by executing the graph.
ALSO_RUN = ("litert", "openvino", "tf2onnx")
# Converters replace these nodes and lose their names. TensorFlow's front ends never end a graph in them.
CONTROL_FLOW = ("Case", "Exit", "If", "Merge", "While")


def regression_test(finding: Finding) -> str | None:
    """Return the source of a finding's regression test.

    Return None if the test would hold a model's weights, or could not show the failure.
    """
    if finding.private:
        return None
    example = finding.example_trial()
    is_long = example.mismatch is not None and example.mismatch.size > MOST_RESULTS
    return source(finding, finding.trial() if is_long else example, is_script=False)


def source(finding: Finding, trial: Trial, *, is_script: bool) -> str | None:
    """Return the source of a test of `trial`, or None if no test on one graph can show the failure.

    With `is_script`, the file runs the test itself, and imports TensorFlow only if the importer needs it.
    """
    # These failures need more than one graph and its feeds.
    if trial.answer.after or trial.case.saved_model or trial.call > 1:
        return None
    importer = finding.target_spec if finding.target_spec in IMPORTERS else "own"
    case, is_valid = _case_for_importer(importer, trial), trial.truth.status == "valid"
    needs_tensorflow = "tensorflow" in IMPORTERS.get(importer, ["tensorflow"])
    is_packed = is_script and not needs_tensorflow
    feeds = _feeds(trial, case) if _is_executed(importer, trial) else None
    is_static = importer not in SHAPES_BY_RUNNING and (trial.verdict == "vaguer" or not trial.answer.ran)
    declares = feeds is None or is_static
    shape = _executed_shape(trial) if is_valid else None
    needs_declared_shape = trial.verdict == "vaguer" or (
        trial.verdict == "wrong" and (feeds is None or shape is None)
    )
    if importer in SHAPES_BY_RUNNING and needs_declared_shape:
        return None
    requirements = list(IMPORTERS.get(importer, []))
    if not (is_script or needs_tensorflow):  # The test builds its graph with TensorFlow.
        requirements.append("tensorflow")
    options = "".join(f", {key}={value}" for key, value in finding.options.items())
    return render(
        f"importers/{importer}.py.jinja",
        is_script=is_script,
        needs_tensorflow=needs_tensorflow,
        requirements=shlex.join(requirements),
        headline=sentences.headline(finding),
        found_in=f"Found in {finding.target} {finding.versions.get('target', '')}{options}.",
        options=finding.options,
        name=re.sub(r"[^a-z0-9]+", "_", f"{finding.op} {trial.verdict}".lower()),
        calls=None if is_packed or not is_valid else building.calls(case.graph_def),
        text=building.text(case.graph_def),
        packed=textwrap.wrap(base64.b64encode(case.serialized).decode(), 92) if is_packed else None,
        listing=notation.ending("\n".join(notation.lines(case.graph_def)), MOST_LINES).split("\n"),
        inputs=list(case.inputs),
        outputs=list(case.outputs),
        verdict=trial.verdict,
        reporting_component=trial.reporting_component,
        is_valid=is_valid,
        is_intermittent=finding.intermittent,
        refusal=main_message(trial.truth.static_error),
        internal_error=_internal_error(trial),
        declares=declares,
        declared=_declared_shape(trial) if is_valid else None,
        dtype=trial.truth.static[trial.tensor].dtype if WRONG_DTYPE in trial.symptom.ways else None,
        runs=feeds is not None,
        feeds=feeds,
        earlier_feeds=_earlier_feeds(trial, case),
        calibration=_calibration(trial, case),
        shape=shape,
        **_expected_values(trial),
        has_layout=any(len(tensor.shape or ()) > 3 for tensor in trial.truth.executed().values()),
        is_image=_is_image(case),
        prefixes=ASSERTION_PREFIXES,
        timeout_seconds=TIMEOUT_SECONDS,
    )


def _calibration(trial: Trial, case: Case) -> list[list[str]]:
    """Return the samples that calibrate an 8-bit importer, each as Python source for one array per input."""
    samples = trial.truth.numbers.calibration if trial.truth.numbers else []
    return [[literals.array(feeds[name].numpy()) for name in case.inputs] for feeds in samples if case.inputs]


def _case_for_importer(importer: str, trial: Trial) -> Case:
    """Return the case as a user would give it to this importer, with the blamed tensor as last output.

    An Identity is added after each output that the importer would not expose otherwise.
    """
    outputs = tuple(answers.example_tensors(trial))
    if importer not in CONVERT_EVERYTHING and trial.tensor in trial.case.outputs:
        # A converter may fuse away an inner output only if it is asked for a later one too.
        outputs = (*(name for name in trial.case.outputs if name not in outputs), *outputs)
    case = replace(trial.case, outputs=outputs)
    if importer in CONVERT_EVERYTHING and trial.answer.kind == "tensors" and trial.truth.status == "valid":
        case = case.pruned()
    nodes, names = list(case.graph_def.node), list[str]()
    for tensor in case.outputs:
        if (static := trial.truth.static.get(tensor)) and _needs_identity(importer, case, tensor):
            end = NodeDef(name=f"the_output_{len(names)}", op="Identity", input=[tensor.removesuffix(":0")])
            graphdef.write_attr(end.attr["T"], "type", static.dtype)
            nodes.append(end)
            names.append(f"{end.name}:0")
        else:
            names.append(tensor)
    return case if tuple(names) == case.outputs else replace(case.with_nodes(nodes), outputs=tuple(names))


def _needs_identity(importer: str, case: Case, tensor: str) -> bool:
    """True if the importer exposes this tensor as an output only when an Identity follows it."""
    name = producer(tensor)
    if importer in ("litert", "tf2onnx"):
        return name in case.nodes and bool(case.nodes[name].op.endswith(CONTROL_FLOW))
    is_inner = any(name in map(producer, node.input) for node in case.graph_def.node)
    is_inner |= list(map(producer, case.outputs)).count(name) > 1  # Its sibling gets an Identity.
    is_later_port = not tensor.endswith(":0")
    return (importer == "openvino" and (is_inner or is_later_port)) or (importer == "mnn" and is_later_port)


def _is_executed(importer: str, trial: Trial) -> bool:
    """True if the test should execute the graph, and not only convert it."""
    if trial.answer.ran and trial.verdict != "vaguer":
        return True
    has_variables = any(facts(op).kind == "variable" for op in trial.case.ops)
    can_be_fed = all(tensor.dtype in NUMPY_DTYPES for tensor in trial.case.inputs.values())
    if trial.case.is_huge or has_variables or not can_be_fed:
        return False
    run = answers.example_run(trial)
    has_wrong_shape = trial.verdict == "wrong" and run is not None and trial.tensor in run.shapes
    return importer in SHAPES_BY_RUNNING or (importer in ALSO_RUN and has_wrong_shape)


def _internal_error(trial: Trial) -> str | None:
    """Return the name of the built-in exception in a crash's message, such as IndexError, or None.

    The test must not take that exception for the rejection of an invalid graph.
    """
    named = re.findall(r"\b[A-Z]\w+Error\b", trial.answer.message) if trial.verdict == "crash" else []
    return next((name for name in reversed(named) if hasattr(builtins, name)), None)


def _declared_shape(trial: Trial) -> list[int | None] | None:
    """Return TensorFlow's shape for the blamed tensor, which the importer's must fit, or None if unknown."""
    if trial.verdict == "wrong":
        shape = trial.right_shape(trial.tensor)
    else:
        static = trial.truth.static.get(trial.tensor)
        shape = static.shape if static else None
    return None if shape is None else list(shape)


def _executed_shape(trial: Trial) -> list[int] | None:
    """Return the blamed tensor's right shape in an execution, or None if that shape is not known.

    It may depend on data that were not recorded.
    """
    if trial.answer.ran and trial.truth.numbers:
        shape = trial.truth.numbers.shapes.get(trial.tensor)
    elif (run := answers.example_run(trial)) and "data-dependent" not in trial.features:
        shape = run.shapes.get(trial.tensor)
    else:
        static = trial.truth.static.get(trial.tensor)
        dims = static.shape if static else None
        shape = None if dims is None or None in dims else tuple(size or 0 for size in dims)
    return None if shape is None else list(shape)


def _expected_values(trial: Trial) -> dict[str, object]:
    """Return the template's variables for checking values: the expected result and its tolerances."""
    if not (trial.mismatch and (right := trial.truth.numbers)):
        return {"expected": None, "spread": None}
    expected, tolerance = right.results[trial.tensor].numpy(), right.tolerances[trial.tensor].numpy()
    share, _ = LAST_PLACE.get(trial.answer.results[trial.tensor].dtype, (0, 0))
    # One bound for all elements is easier to read, if it is tight enough to show the fault.
    is_uniform = np.isfinite(tolerance).all() and not (
        abs(trial.mismatch.got - trial.mismatch.expected) <= 1.2 * float(tolerance.max())
    )
    return {
        "expected": literals.array(expected),
        "tolerance": f"{1.1 * tolerance.max():.2g}" if is_uniform else literals.array(tolerance),
        "share": share,
        "is_exact": expected.dtype.kind in "biu" and not tolerance.any(),
        "has_gaps": not np.isfinite(tolerance).all(),
        "spread": right.spreads.get(trial.tensor),
    }


def _feeds(trial: Trial, case: Case) -> dict[str, str]:
    """Return the Python source of each feed.

    To keep the test short, a large feed of floats is replaced by ones, unless its values can matter.
    """
    if trial.answer.ran and trial.truth.numbers:
        fed = {name: feed.numpy() for name, feed in trial.truth.numbers.feeds.items() if name in case.inputs}
        values_steer = "data-dependent" in trial.features or any(
            facts(op).kind in ("branch", "loop") or facts(op).flow for op in case.ops
        )
        hidden = {f"{name}:0" for name, feed in case.feeds.items() if feed.values is not None}
        return {
            name: literals.array(elements)
            if trial.mismatch or values_steer or name in hidden or not _can_become_ones(elements)
            else _ones(elements.shape, elements.dtype.name)
            for name, elements in fed.items()
        }
    run, found = answers.example_run(trial), {}
    feeds = answers.feeds(trial, run) if run else trial.case.feeds
    for name, feed in feeds.items():
        if tensor := case.inputs.get(f"{name}:0"):
            found[f"{name}:0"] = (
                _ones(feed.shape, tensor.dtype)
                if feed.values is None
                else literals.array(np.array(feed.values, tensor.dtype).reshape(feed.shape))
            )
    return found


def _earlier_feeds(trial: Trial, case: Case) -> dict[str, str] | None:
    """Return Python source for each feed of the first execution if the second one fails, or else None."""
    if not (trial.is_second_run and trial.truth.numbers):
        return None
    fed = trial.truth.numbers.earlier_feeds or {}
    return {name: literals.array(feed.numpy()) for name, feed in fed.items() if name in case.inputs}


def _can_become_ones(elements: Elements) -> bool:
    """True if a test may feed ones in place of this array: it has many elements, all finite floats."""
    is_finite = elements.dtype.kind == "f" and bool(np.isfinite(elements).all())
    return is_finite and elements.size > MOST_IRRELEVANT_NUMBERS


def _ones(shape: tuple[int, ...], dtype: str | None) -> str:
    return f"np.ones({list(shape)}, {literals.literal(dtype)})"


def _is_image(case: Case) -> bool:
    """True if the graph itself says that all its tensors have their channels last."""
    formats = {registry.setting(node, "data_format") for node in case.graph_def.node} - {None}
    moves_axes = {"ExpandDims", "MatMul", "Pack", "Reshape", "Transpose"}.intersection(case.ops)
    return formats == {"NHWC"} and not moves_axes
