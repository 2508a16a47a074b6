"""`reproduce.py`: a script that needs only TensorFlow, and prints the right answer."""

from collections.abc import Iterator
from typing import NamedTuple

from google.protobuf import text_format

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import GraphDef, NodeDef
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.graph.tensor import Shape, Value
from shapesmith.properties.oracle.truth import DATA, Run
from shapesmith.properties.reports import answers, literals
from shapesmith.properties.reports.rendering import render
from shapesmith.properties.verdicts.trial import Trial

RARE_FEATURES = {"nchw", "dilation", "high-rank", "non-float32"}


class Variable(NamedTuple):
    tensor: str
    is_resource: bool
    dtype: str
    shape: list[int]


class Replacement(NamedTuple):
    """A Const that the script adds to the graph: its name, and the node in text format."""

    name: str
    text: str


def script(trial: Trial) -> str:
    """Return the source of `reproduce.py` for a trial."""
    tensors, run = answers.example_tensors(trial), answers.example_run(trial)
    exact = trial.truth.numbers.feeds if trial.truth.numbers and trial.answer.ran else None
    varies = "data-dependent" in trial.features and exact is None
    fed = answers.feeds(trial, run) if run else {}
    feeds = {f"{name}:0": _feed_source(trial.case.nodes[name], feed, varies) for name, feed in fed.items()}
    return render(
        "reproduce.py.jinja",
        is_valid=trial.truth.status == "valid",
        tensors=tensors,
        fetches=[name for name in tensors if run and name in run.shapes],
        feeds=feeds | {name: literals.array(feed.numpy()) for name, feed in (exact or {}).items()},
        prints_values=bool(trial.mismatch),
        # An execution does not record its inputs' data. If the data matter, the script tries every filling.
        fillings=DATA if varies else None,
        variables=list(_variables(trial.case, run)) if run else [],
        transposed="nchw" in trial.features,
        may_lack_kernel=bool(trial.features & RARE_FEATURES) or "DepthwiseConv2dNative" in trial.case.ops,
        full_sizes=dict(_full_sizes(trial.case, run)) if run else {},
    )


def _feed_source(node: NodeDef, feed: Value, varies: bool) -> str:
    """Return the Python source of a Placeholder's feed.

    `varies` says that shapes depend on the data, so that the script tries several inputs in a loop. The
    source may then use that loop's variables, `turn` and `filling`.
    """
    shape, dtype = list(feed.shape), str(graphdef.attr(node, "dtype"))
    if feed.values is not None:
        return answers.literal(feed)
    if dtype == "string":
        samples = "[7 + turn, 1 + turn]" if varies else "[7, 1]"
        return f"tf.fill({shape}, tf.audio.encode_wav(tf.zeros({samples}), 16000)).numpy()"
    if not varies:
        return f"np.ones({shape})"
    filled = f"np.resize(filling, {shape})"
    return f"{filled} + 1" if dtype.startswith(("int", "uint")) else filled


def _variables(case: Case, run: Run) -> Iterator[Variable]:
    for node in case.graph_def.node:
        if facts(node.op).kind == "variable":
            dtype, shape = graphdef.attr(node, "dtype"), _variable_shape(case, run, node)
            yield Variable(f"{node.name}:0", node.op == "VarHandleOp", dtype, list(shape))


def _variable_shape(case: Case, run: Run, variable: NodeDef) -> Shape:
    """Return the shape of the value that a variable holds.

    An execution records no shape for the variable itself, so the shape comes from a node that reads it, or
    else from its feed or its declaration.
    """
    for node in case.graph_def.node:
        is_reader = facts(node.op).kind == "read" and f"{node.name}:0" in run.shapes
        if is_reader and graphdef.data_inputs(node) == [f"{variable.name}:0"]:
            return run.shapes[f"{node.name}:0"]
    if feed := case.feeds.get(variable.name):
        return feed.shape
    return tuple(1 if size is None else size for size in graphdef.source_shape(variable) or ())


def _full_sizes(case: Case, run: Run) -> Iterator[tuple[int, Replacement]]:
    """Yield the index of each Conv2DBackpropInput whose `input_sizes` has only a height and a width.

    Each index comes with a Const of all four sizes, which XLA needs.
    """
    for place, node in enumerate(case.graph_def.node):
        shape = run.shapes.get(f"{node.name}:0")
        if (
            node.op == "Conv2DBackpropInput"
            and shape
            and run.shapes.get(graphdef.data_inputs(node)[0]) == (2,)
        ):
            sizes = graphdef.const(f"all_sizes_{place}", "int32", [4], shape)
            text = text_format.MessageToString(GraphDef(node=[sizes]), as_one_line=True)
            yield place, Replacement(sizes.name, text)
