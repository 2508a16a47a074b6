"""The three answers of a finding, side by side: static inference's, a run's and the target's."""

from typing import NamedTuple

from shapesmith.properties.graph.ops import facts
from shapesmith.properties.graph.tensor import Tensor, Value
from shapesmith.properties.oracle.truth import Run
from shapesmith.properties.verdicts.trial import Trial

WORDS_FOR_NO_RESULT = {
    "rejected": "refuses",
    "crash": "crashes",
    "timeout": "hangs",
    "unsupported": "declines",
}
LONGEST_MESSAGE = 4096


class Row(NamedTuple):
    tensor: str
    static: str
    executed: str
    target: str


def rows(trial: Trial) -> list[Row]:
    return [
        Row(name, _static(trial, name), _executed(trial, name), _claimed(trial, name))
        for name in example_tensors(trial)
    ]


def example_tensors(trial: Trial) -> list[str]:
    """The tensor that diverges, or the outputs where the verdict is on the whole graph."""
    return (
        [trial.tensor]
        if trial.tensor_verdicts and trial.answer.kind == "tensors"
        else list(trial.case.outputs)
    )


def example_run(trial: Trial) -> Run | None:
    """The run that refutes the target, or else the case's own. A huge graph has only a stand-in."""
    if not trial.truth.runs or trial.case.is_huge:
        return None
    return (trial.refuting_run(trial.tensor) if trial.verdict == "wrong" else None) or trial.truth.runs[0]


def feeds(trial: Trial, run: Run) -> dict[str, Value]:
    """What each Placeholder held in a run."""
    given = trial.case.feeds | run.feeds
    names = (node.name for node in trial.case.graph_def.node if facts(node.op).kind == "input")
    return {name: given.get(name) or Value(run.shapes.get(f"{name}:0", ())) for name in names}


def hidden_feeds(trial: Trial) -> list[str]:
    """What the telling run knew and the graph does not say."""
    run = None if trial.mismatch else example_run(trial)
    return [
        f"{name} of shape {list(feed.shape)}" if feed.values is None else f"{name} = {literal(feed)}"
        for name, feed in (feeds(trial, run) if run else {}).items()
        if feed.values is not None or trial.case.inputs.get(f"{name}:0", Tensor(None)).shape != feed.shape
    ]


def messages(trial: Trial) -> dict[str, str]:
    """All that was said in words, under a title each."""
    by_heading = {
        _heading(trial): trial.answer.message,
        "TensorFlow's static inference says": trial.truth.static_error,
        "TensorFlow's run says": trial.truth.run_error,
        "The importer printed": trial.answer.chatter,
    }
    return {title: _shortened(text.strip()) for title, text in by_heading.items() if text.strip()}


def _heading(trial: Trial) -> str:
    """Nobody is said to say what an adapter or shapesmith has worded."""
    reporting_component = trial.reporting_component or "the importer"
    if not trial.answer.is_quoted or trial.process_has_crashed:
        return f"What was seen of {reporting_component}"
    return f"{reporting_component[0].upper()}{reporting_component[1:]} says"


def _shortened(text: str) -> str:
    """The cause may stand at either end."""
    half = LONGEST_MESSAGE // 2
    return text if len(text) <= LONGEST_MESSAGE else f"{text[:half]}\n…\n{text[-half:]}"


def literal(feed: Value) -> str:
    """The values of a hidden constant, as Python."""
    values = list(feed.values or ())
    if len(feed.shape) > 1:
        return f"np.reshape({values}, {list(feed.shape)})"
    return repr(values if feed.shape else values[0])


def _static(trial: Trial, name: str) -> str:
    return "refuses" if trial.truth.static_error else str(trial.truth.static.get(name, "not judged"))


def _executed(trial: Trial, name: str) -> str:
    if (run := example_run(trial)) is None:
        return "too large to run" if trial.truth.runs else "fails"
    if name not in run.shapes:
        return "cannot be fetched"
    # The target's own run was on other data, which may decide the shape.
    shape = trial.right_shape(name) if trial.verdict == "wrong" else run.shapes[name]
    return str(Tensor(shape, trial.truth.static.get(name, Tensor(None)).dtype))


def _claimed(trial: Trial, name: str) -> str:
    if word := WORDS_FOR_NO_RESULT.get(trial.answer.kind):
        return word + " in a run" * trial.answer.ran
    if trial.mismatch:
        return f"{Tensor(trial.answer.results[name].shape)}, with wrong numbers"
    return str(trial.claim(name))
