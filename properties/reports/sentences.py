"""A finding in plain words."""

from collections import Counter
from collections.abc import Mapping, Sequence

from shapesmith.properties.findings.explanation import LISTED_VALUES
from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.judging.complaints import complaint
from shapesmith.properties.judging.corners import corners
from shapesmith.properties.judging.mismatch import short
from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.model import graphdef, notation
from shapesmith.properties.model.features import FEATURES
from shapesmith.properties.model.tensor import Tensor
from shapesmith.properties.model.traits import plain_value
from shapesmith.properties.reports import numbers

# How a graph differs once it has lost a feature.
WITHOUT = {
    "unknown-dim": "with all dims known",
    "unknown-rank": "with a known rank",
    "zero-size": "without an empty tensor",
    "scalar": "without a scalar",
    "high-rank": "with a rank of at most 5",
    "non-float32": "with float32",
    "nchw": "with the channels last",
    "dilation": "without dilation",
    "explicit-padding": "with VALID padding",
    "negative-axis": "with the axis counted from the front",
    "int64-index": "with int32 indices",
    "dynamic-operand": "with constant parameters",
    "computed-operand": "with constant parameters",
    "constant-data": "with a Placeholder as its data",
    "control-input": "without the control input",
    "default-attrs": "with the default attributes written out",
    "shuffled-nodes": "with each node after its inputs",
    "written-port": "with inputs written without :0",
    "tensor-content": "with the values of a Const listed one by one",
    LISTED_VALUES: "with the values of a Const in tensor_content",
    "function-shorthand": "with each output's index written out in the function",
    "compact-const": "with every value of a Const written out",
}


def headline(target: str, trial: Trial) -> str:
    """What went wrong, in one sentence."""
    op, said = subject(trial), complaint(trial.answer.message).rstrip(".!")
    if trial.verdict in ("wrong", "vaguer"):
        claim, static = trial.claim(trial.tensor), trial.truth.static[trial.tensor]
        right = static if trial.verdict == "vaguer" else Tensor(trial.right_shape(trial.tensor), static.dtype)
        if "dtype" not in trial.discrepancy:
            claim, right = Tensor(claim.shape), Tensor(right.shape)
        verb = "gives" if trial.verdict == "wrong" else "infers"
        return f"{target} {verb} {claim} for {op}, where TensorFlow {verb} {right}."
    if found := trial.mismatch:
        where = f" at {numbers.place(found.index)}" * (found.size > 1)
        said = f"{short(found.got)}{where}, where TensorFlow computes {short(found.expected)}"
    if trial.verdict == "accepts-invalid":
        said = complaint(trial.truth.static_error).rstrip(".")
    deed = {
        "wrong-values": f"computes wrong numbers for {op}",
        "crash": f"crashes on {'an invalid ' * (trial.truth.status == 'invalid')}{op}",
        "timeout": f"hangs on {'an invalid ' * (trial.truth.status == 'invalid')}{op}",
        "rejects-valid": f"refuses {'to run ' * trial.answer.ran}a valid {op}",
        "accepts-invalid": f"accepts an invalid {op}",
    }[trial.verdict]
    return f"{target} {deed}{said and ': '}{said}."


def graph_line(trial: Trial, longest: int) -> str:
    """The end of a graph is where it goes wrong."""
    line = " ".join("; ".join(notation.lines(trial.case.graph_def)).split()).replace("):;", "):")
    return line if len(line) <= longest else f"…{line[1 - longest :]}"


def values(compared: int, left_out: Mapping[str, int]) -> str:
    """Empty where no run was asked for."""
    reasons = ", ".join(f"{why} ({cases:,})" for why, cases in Counter(left_out).most_common())
    said = f"Values were compared in {counted(compared, 'case')}." + f" Left out: {reasons}." * bool(reasons)
    return said if compared or left_out else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def some(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + f" and {len(names) - most} more" * (len(names) > most)


def subject(trial: Trial) -> str:
    """The blamed op, with the others where it takes few."""
    others = list(dict.fromkeys(op for op in trial.case.ops if op != trial.op))
    if not 0 < len(others) <= 2:
        return trial.op
    node = trial.case.nodes.get(graphdef.producer(trial.tensor))
    before = graphdef.ancestors(trial.case.graph_def.node, node.input if node else ())
    is_after = {trial.case.nodes[name].op for name in before if name in trial.case.nodes}.issuperset(others)
    return f"{trial.op} {'after' if is_after else 'with'} {' and '.join(others)}"


def needs(finding: Finding, shown: Trial) -> str:
    """What the failure needs, as far as that was tried. `shown` is the finding's telling trial."""
    cures = dict.fromkeys(_cure(traits, shown) for traits in finding.cures)
    sentences = [f"It passes {', or '.join(cures)}."] if cures else []
    if (found := corners(shown)) and shown.truth.status == "valid":
        sentences.append(f"It was seen only with {' and '.join(sorted(found))}.")
    if shown.truth.status == "invalid" and shown.verdict != "accepts-invalid":
        sentences.append(f"TensorFlow says: {complaint(shown.truth.static_error).rstrip('.')}.")
    if finding.passed_before:
        sentences.append("This case passed when the baseline was written.")
    return " ".join(sentences)


def _cure(traits: list[str], shown: Trial) -> str:
    if features := [trait for trait in traits if trait in FEATURES or trait in WITHOUT]:
        return " and ".join(WITHOUT.get(feature, f"without {feature}") for feature in features)
    return " and ".join(_without(trait, shown) for trait in traits)


def _without(trait: str, shown: Trial) -> str:
    op, _, what = trait.partition(" ")
    name = what.partition("=")[0]
    for node in graphdef.all_nodes(shown.case.graph_def):
        if node.op == op and name in node.attr and (plain := plain_value(node, name)) is not None:
            is_ones = isinstance(plain, list) and set(plain) == {1}
            return f"with {name} of 1" if is_ones else f"with {name}={plain}"
    if what == "N above two":
        return "with two inputs"
    role, _, kind = what.rpartition(" ")
    if role and kind in ("negative", "zero"):
        return f"without {'a negative number' if kind == 'negative' else 'a zero'} in {role}"
    return f'without "{what}"'
