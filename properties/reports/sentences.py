"""The sentences that describe a finding, and small helpers for wording."""

from collections import Counter
from collections.abc import Mapping, Sequence

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.findings.groups import corners_of
from shapesmith.properties.graph import notation
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.reduction.diagnosis.conditions import listed
from shapesmith.properties.reports import numbers
from shapesmith.properties.reports.subjects import subject
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.verdicts.error_messages import main_message
from shapesmith.properties.verdicts.mismatch import short
from shapesmith.properties.verdicts.symptom import WRONG_DTYPE
from shapesmith.properties.verdicts.trial import Trial

CUT_SHORT_SENTENCES = {
    "time": "Its reduction was cut short by --time, so a smaller graph may show it.",
    "candidates": "Its reduction reached the limit on candidates, so a smaller graph may show it.",
    "budget": "It was left unreduced, and stands for all similar failures, whatever their causes.",
}


def headline(finding: Finding) -> str:
    """Return one sentence on what goes wrong on the finding's readable example.

    The headline of a private finding quotes neither a model's values nor the target's message.
    """
    trial, is_private = finding.example_trial(), finding.private
    target, detail = reporting_component(finding.target, trial), _quoted(trial.answer.message)
    op = subject(trial, finding.known_conditions())
    if saved_model := trial.case.saved_model:
        op = f"the SavedModel of {saved_model.description or 'your model'}"
    if trial.process_has_crashed:
        detail = detail.strip('"')
    if trial.verdict == "wrong" and (fed := _refuting_feeds(trial)) and not is_private:
        op += f", fed {fed}"
    if trial.is_second_run:
        op += " in a second run"
    if trial.call > 1:
        op += f", in call {trial.call} of one loaded model"
    op = f"an invalid {op}" if trial.truth.status == "invalid" else op
    if after := trial.answer.after:
        op = f"a graph after {counted(after, 'earlier request')}, and not in a new process"
    if trial.verdict in ("wrong", "vaguer"):
        claim, static = trial.claim(trial.tensor), trial.truth.static[trial.tensor]
        right = static if trial.verdict == "vaguer" else Tensor(trial.right_shape(trial.tensor), static.dtype)
        if WRONG_DTYPE not in trial.symptom.ways:
            claim, right = Tensor(claim.shape), Tensor(right.shape)
        verb = "gives" if trial.verdict == "wrong" else "infers"
        return f"{target} {verb} {claim} for {op}, where TensorFlow {verb} {right}."
    if mismatch := trial.mismatch:
        where = f" at {numbers.place(mismatch.index)}" if mismatch.size > 1 else ""
        detail = (
            mismatch.flaw
            or f"{short(mismatch.got)}{where}, where TensorFlow computes {short(mismatch.expected)}"
        )
    if is_private:
        detail = ""
    if trial.verdict == "accepts-invalid":
        detail = f"TensorFlow says {_quoted(trial.truth.static_error)}"
    refuses = "refuses to run" if trial.answer.ran else "refuses"
    predicate = {
        "wrong-values": f"computes wrong numbers for {op}",
        "crash": f"crashes on {op}{_crash_site(trial.answer)}",
        "timeout": f"hangs on {op}",
        "rejects-valid": f"{refuses} {op}" if saved_model else f"{refuses} a valid {op}",
        "accepts-invalid": f"accepts {op}",
    }[trial.verdict]
    return f"{target} {predicate}: {detail}." if detail else f"{target} {predicate}."


def _crash_site(answer: Answer) -> str:
    if not answer.file:
        return ""
    return f", at {answer.file}:{answer.line}" if answer.line else f", in {answer.file}"


def _refuting_feeds(trial: Trial) -> str:
    """Describe the feeds that were changed in the execution that refutes the target's declared shape.

    The headline needs them, since the right shape depends on them. Return "" if no feed was changed.
    """
    is_static = trial.claim(trial.tensor) == trial.answer.tensors[trial.tensor]
    run = trial.refuting_run(trial.tensor) if is_static else None
    feeds = run.feeds if run else {}
    return listed(
        [
            f"{name} of shape {Tensor(feed.shape)}" if feed.values is None else f"{name}={list(feed.values)}"
            for name, feed in feeds.items()
        ]
    )


def graph_line(trial: Trial, longest: int) -> str:
    """Return the graph on one line of at most `longest` characters.

    A long graph keeps its end, which is where it fails.
    """
    line = " ".join("; ".join(notation.lines(trial.case.graph_def)).split()).replace("):;", "):")
    return line if len(line) <= longest else f"…{line[1 - longest :]}"


def values(compared: int, left_out: Mapping[str, int]) -> str:
    """Return sentences on how many cases had their values compared, or "" if the run compares no values.

    `left_out` counts, by reason, the cases whose values were not compared.
    """
    if not (compared or left_out):
        return ""
    text = f"Values were compared in {counted(compared, 'case')}."
    if reasons := ", ".join(f"{why} ({cases:,})" for why, cases in Counter(left_out).most_common()):
        text += f" Left out: {reasons}."
    return text


def counted(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 case" or "1,200 cases"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def some(names: Sequence[str], most: int = 6) -> str:
    """Return the first `most` names, followed by a count of the others, as in "Abs, Neg and 3 more"."""
    shown = ", ".join(names[:most])
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def reporting_component(target: str, trial: Trial) -> str:
    """Return the target's name, with the component in which the failure showed if that is known.

    The wording is "seen in", since that component need not be at fault: a runtime executes what its converter
    wrote.
    """
    if trial.reporting_component in ("", "the importer"):
        return target
    return f"{target} (seen in {trial.reporting_component})"


def options(finding: Finding) -> str:
    return ", ".join(f"{name}={value}" for name, value in sorted(finding.options.items()))


def _quoted(message: str) -> str:
    """Return the main line of a message in double quotes, or "" if it is empty.

    `markdown.prose` turns the text between the quotes into one code span.
    """
    line = main_message(message).rstrip(".!")
    return f'"{line}"' if line else ""


def explanation(finding: Finding) -> str:
    """Return the sentences that follow a finding's headline: its workarounds, and any caveats."""
    example = finding.example_trial()
    limits = [CUT_SHORT_SENTENCES[finding.cut_short]] if finding.cut_short else []
    if finding.passed_before:
        limits.append("It would reduce to a known finding, so it is shown on a graph that used to pass.")
    if example.case.has_state:
        limits.append("Each call of the model updates a variable.")
    if example.case.saved_model:
        limits.append("The importer does not fail in this way if the model is a frozen graph.")
    if finding.intermittent:
        return " ".join([*limits, "It is flaky: the same graph does not always fail in this way."])
    workarounds = dict.fromkeys(one.workaround for one in finding.conditions if one.workaround)
    sentences = [f"It passes {', or '.join(workarounds)}."] if workarounds else []
    if (found := corners_of(finding, example)) and example.truth.status == "valid":
        sentences.append(f"It is a corner, since the graph has {listed(sorted(found))}.")
    if example.truth.status == "invalid" and example.verdict != "accepts-invalid":
        sentences.append(f"TensorFlow says: {_quoted(example.truth.static_error)}.")
    if (
        not (finding.reduced or finding.is_left_unreduced)
        and not example.case.saved_model
        and len(set(example.case.ops)) > 1
        and example.answer.kind != "tensors"
    ):
        sentences.append("The graph was not reduced, so the cause may lie in any of its ops.")
    if finding.private and example.case.saved_model:
        sentences.append("Its folder holds the model's weights, so do not publish the folder.")
    elif finding.private:
        sentences.append(
            "It shows only with the model's own weights. Its folder holds them, so do not publish the folder."
        )
    return " ".join([*limits, *sentences])
