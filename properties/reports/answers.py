"""The three answers on a finding's graph: from static inference, from execution, and from the target."""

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
    """The three answers for one tensor, as text."""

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
    """Return the names of the tensors to show: the blamed one if shapes were judged, or else all outputs."""
    if trial.tensor_verdicts and trial.answer.kind == "tensors":
        return [trial.tensor]
    return list(trial.case.outputs)


def example_run(trial: Trial) -> Run | None:
    """Return the TensorFlow execution to show: the one that refutes the target, or else the first.

    Return None if the graph was not executed. That includes a huge graph, of which only a small stand-in is
    executed.
    """
    if not trial.truth.runs or trial.case.is_huge:
        return None
    if trial.verdict == "wrong" and (refuting := trial.refuting_run(trial.tensor)):
        return refuting
    return trial.truth.runs[0]


def feeds(trial: Trial, run: Run) -> dict[str, Value]:
    """Return what each Placeholder was fed in an execution, by the name of its node."""
    given = trial.case.feeds | run.feeds
    names = (node.name for node in trial.case.graph_def.node if facts(node.op).kind == "input")
    return {name: given.get(name) or Value(run.shapes.get(f"{name}:0", ())) for name in names}


def hidden_feeds(trial: Trial) -> list[str]:
    """Return a phrase, such as "x of shape [2, 3]", for each feed that the graph does not state in full.

    The feeds are those of the execution that the report shows. The list is empty if there is none, and for
    wrong values, whose feeds are shown in full elsewhere.
    """
    if trial.mismatch or not (run := example_run(trial)):
        return []
    return [
        f"{name} of shape {list(feed.shape)}" if feed.values is None else f"{name} = {literal(feed)}"
        for name, feed in feeds(trial, run).items()
        if feed.values is not None or trial.case.inputs.get(f"{name}:0", Tensor(None)).shape != feed.shape
    ]


def messages(trial: Trial) -> dict[str, str]:
    """Return the error messages of the target and of TensorFlow, and the target's output, by heading."""
    by_heading = {
        _heading(trial): trial.answer.message,
        "TensorFlow's static inference says": trial.truth.static_error,
        "TensorFlow's run says": trial.truth.run_error,
        "The importer printed": trial.answer.chatter,
    }
    return {title: _shortened(text.strip()) for title, text in by_heading.items() if text.strip()}


def _heading(trial: Trial) -> str:
    """Return the heading under which a report shows the target's error message.

    The heading attributes the message to the importer only if neither an adapter nor shapesmith has worded
    it.
    """
    reporting_component = trial.reporting_component or "the importer"
    if not trial.answer.is_quoted or trial.process_has_crashed:
        return f"What was seen of {reporting_component}"
    return f"{reporting_component[0].upper()}{reporting_component[1:]} says"


def _shortened(text: str) -> str:
    """Return the text, without its middle if it is long, since the cause may be at either end."""
    half = LONGEST_MESSAGE // 2
    return text if len(text) <= LONGEST_MESSAGE else f"{text[:half]}\n…\n{text[-half:]}"


def literal(feed: Value) -> str:
    """Return the values of a feed as Python source."""
    values = list(feed.values or ())
    if len(feed.shape) > 1:
        return f"np.reshape({values}, {list(feed.shape)})"
    return repr(values if feed.shape else values[0])


def _static(trial: Trial, name: str) -> str:
    """Return the table cell with TensorFlow's statically inferred type of a tensor."""
    return "refuses" if trial.truth.static_error else str(trial.truth.static.get(name, "not judged"))


def _executed(trial: Trial, name: str) -> str:
    """Return the table cell with a tensor's type in TensorFlow's execution, or the reason why it has none."""
    if (run := example_run(trial)) is None:
        return "too large to run" if trial.truth.runs else "fails"
    if name not in run.shapes:
        return "cannot be fetched"
    # The target may have executed the graph on other data, and the shape may depend on the data.
    shape = trial.right_shape(name) if trial.verdict == "wrong" else run.shapes[name]
    return str(Tensor(shape, trial.truth.static.get(name, Tensor(None)).dtype))


def _claimed(trial: Trial, name: str) -> str:
    """Return the table cell with the target's answer for a tensor."""
    if word := WORDS_FOR_NO_RESULT.get(trial.answer.kind):
        return f"{word} in a run" if trial.answer.ran else word
    if trial.mismatch:
        return f"{Tensor(trial.answer.results[name].shape)}, with wrong numbers"
    return str(trial.claim(name))
