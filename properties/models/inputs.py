"""Chooses a model's feeds: the user's inputs and sizes, or else the first guess that TensorFlow executes."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.array import NUMPY_DTYPES, Elements
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.lookup_tables import table_rows
from shapesmith.properties.graph.tensor import PartialShape, Shape, Tensor, Value
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.oracle.truth import ENDLESS, Truth
from shapesmith.properties.verdicts.judge import Judge

# The sizes for unknown dims that the user has not given.
BATCH, OTHER_DIM = 1, 32
MOST_GUESSES = 5
MOST_ROWS_OF_A_SHORT_TABLE = 3


class Inputs(NamedTuple):
    """What is known of a model's inputs. Each field is keyed by the name of a Placeholder.

    `labels` holds the names that the user knows, and `stated` the shapes in the signature. `sizes` and
    `arrays` hold what the user gave with --input.
    """

    labels: dict[str, str]
    stated: dict[str, PartialShape]
    sizes: dict[str, Shape]
    arrays: dict[str, Elements]


def with_feeds(judge: Judge, model: Case, inputs: Inputs) -> tuple[Case, Truth]:
    """Return a copy of the model with a feed for each input, and its truth.

    `inputs` holds the sizes and arrays that the user gave, and any other unknown dim is guessed. The feeds
    are the first guess that makes the model valid, or the very first guess if none does.
    """
    return _first_that_runs(judge, _with_ranks(model, inputs.sizes), _candidate_feeds(model, inputs))


def _candidate_feeds(model: Case, inputs: Inputs) -> Iterator[dict[str, Value]]:
    labels, stated, sizes, arrays = inputs
    batch = next((shape[0] for shape in sizes.values() if shape), BATCH)
    nodes = {name: node for name, node in model.nodes.items() if node.op == "Placeholder"}
    for channels in _likely_channels(model):
        yield {
            name: _feed_from_array(node, labels[name], arrays[name])
            if name in arrays
            else _feed_from_sizes(
                node, labels.get(name, name), sizes.get(name), stated.get(name), batch, channels
            )
            for name, node in nodes.items()
        }


def _with_ranks(model: Case, sizes: Mapping[str, Shape]) -> Case:
    """Return the model with the user's `sizes` written into its inputs of unknown rank.

    Converters ask their users for the shape of such an input, and here --input gives it.
    """
    rankless = [name for name in sizes if model.inputs.get(f"{name}:0", Tensor(())).shape is None]
    model = model.with_nodes(model.graph_def.node) if rankless else model
    for name in rankless:
        model.nodes[name].attr["shape"].Clear()
        graphdef.write_shape(model.nodes[name].attr["shape"].shape, sizes[name])
    return model


def _likely_channels(model: Case) -> list[int]:
    """Return sizes to try for an input's unknown last dim: 32, then the first weights' input channels."""
    consts = (node for node in graphdef.in_order(model.graph_def.node) if node.op == "Const")
    sizes = (shape[-2] for node in consts if len(shape := graphdef.source_shape(node) or ()) > 1)
    return list(dict.fromkeys([OTHER_DIM, *filter(None, sizes)]))[:MOST_GUESSES]


def _first_that_runs(judge: Judge, model: Case, candidates: Iterable[dict[str, Value]]) -> tuple[Case, Truth]:
    tried: list[tuple[dict[str, Value], tuple[Case, Truth]]] = []
    for feeds in candidates:
        if all(feeds != earlier for earlier, _ in tried):
            examined = _examined(judge, replace(model, feeds=feeds))
            if examined[1].status == "valid":
                return examined
            tried.append((feeds, examined))
    return tried[0][1]


def _examined(judge: Judge, case: Case) -> tuple[Case, Truth]:
    """Return the case and its truth. If the execution fails, try again with 0s and 1s in integer inputs.

    Those inputs may be indices into a short table, such as BERT's token types.
    """
    assert judge.oracle
    case = case.revealed() if judge.without & {"unknown-dim", "unknown-rank"} else case
    question = Question(case, {}, judge.timeout)
    truth = judge.oracle.remembered(question)
    if truth.status == "valid" or truth.run_error == ENDLESS or truth.static_error:
        return case, truth
    rows = table_rows(case, truth.static)
    binary = {
        name: Value(feed.shape, tuple(index % 2 for index in range(feed.size)))
        for name, feed in case.feeds.items()
        if case.inputs[f"{name}:0"].dtype in ("int32", "int64") and not feed.data
        if rows.get(f"{name}:0", 0) <= MOST_ROWS_OF_A_SHORT_TABLE
    }
    if not binary:
        return case, truth
    case = replace(case, feeds=case.feeds | binary)
    return case, judge.oracle.remembered(question._replace(case=case))


def _feed_from_sizes(
    node: NodeDef, label: str, given: Shape | None, stated: PartialShape, batch: int, channels: int
) -> Value:
    """Return a feed of the `given` shape, or else of the declared shape with its unknown dims guessed.

    `stated` is the shape in the signature, which is used if the Placeholder declares no rank. An unknown
    first dim becomes `batch`, and an unknown last dim `channels`. Raises UsageError, which calls the input
    `label`, if `given` does not fit the Placeholder.
    """
    declared = graphdef.source_shape(node)
    if given is None:
        known = (stated if declared is None else declared) or ()
        usual = {len(known) - 1: channels, 0: batch}
        return Value(
            tuple(usual.get(axis, OTHER_DIM) if size is None else size for axis, size in enumerate(known))
        )
    if not Tensor(declared).admits(given):
        raise UsageError(f"--input gives {label} the shape {list(given)}, but it is {Tensor(declared)}.")
    return Value(given)


def _feed_from_array(node: NodeDef, label: str, array: Elements) -> Value:
    wanted, given = graphdef.declared(node), Tensor(array.shape, array.dtype.name)
    if wanted.dtype not in NUMPY_DTYPES:
        raise UsageError(f"--input gives {label} {given}, but it is {wanted}, and only numbers can be fed.")
    if wanted.dtype != given.dtype or not wanted.admits(given.shape):
        raise UsageError(f"--input gives {label} {given}, but it is {wanted}.")
    return Value(array.shape, data=array.tobytes())
