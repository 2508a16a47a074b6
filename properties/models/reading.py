"""A user's model, from its files to a case that TensorFlow has run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from shapesmith import reference
from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.array import NUMPY_DTYPES, Elements
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.graphdef import GraphDef, NodeDef, producer, tensor_name
from shapesmith.properties.graph.inlining import served_first
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.tables import table_rows
from shapesmith.properties.graph.tensor import PartialShape, Shape, Tensor, Value
from shapesmith.properties.models.paths import checkpoint, is_saved_model
from shapesmith.properties.models.selection import Selection
from shapesmith.properties.oracle.client import NoTruth
from shapesmith.properties.oracle.questions import Freezing, Frozen, Question
from shapesmith.properties.oracle.truth import ENDLESS, Truth
from shapesmith.properties.running.source import Remarks, RunSoFar
from shapesmith.properties.strategies.draft import PRODUCER
from shapesmith.reference.files.signature import Sizes, graph_name

# What an unknown dim is run with, unless the user says.
BATCH, OTHER_DIM, MOST_GUESSES = 1, 32, 5
MOST_ROWS_OF_A_SHORT_TABLE = 3
# Up to this producer, a Placeholder's empty shape means an unknown rank.
LAST_PRODUCER_WITHOUT_SCALARS = 21


class Model(NamedTuple):
    """`case` is frozen and asks for the model's results. `inputs` are the names that --input may use."""

    path: Path
    case: Case
    truth: Truth
    inputs: list[str]


def read_models(
    run: RunSoFar,
    paths: Sequence[Path],
    selection: Selection,
    remarks: Remarks,
    preview: Callable[[Case], None] = lambda frozen: None,
) -> list[Model]:
    """Each is given to `preview` before TensorFlow runs it."""
    found = [_model(run, path, selection, remarks, preview) for path in paths]
    inputs = dict.fromkeys(name for model in found for name in model.inputs)
    for name in sorted(selection.sizes.keys() - inputs):
        known = ", ".join(inputs) or "none"
        raise UsageError(f"--input names {name}, which is no input that the results need. They need: {known}")
    return found


def _model(
    run: RunSoFar, path: Path, selection: Selection, remarks: Remarks, preview: Callable[[Case], None]
) -> Model:
    graph_def, signature = _read(path, selection)
    nodes = {node.name for node in graph_def.node}
    inner = {node.name for node in graphdef.all_nodes(graph_def)} if is_saved_model(path) else nodes
    for name in selection.outputs:
        if producer(name) not in inner and name not in signature.output_keys:
            keys = ", ".join(sorted(signature.output_keys))
            known = f" Its signature has: {keys}." if keys else ""
            raise UsageError(f"--output names {name}, which {path} does not have.{known}")
    outputs = [graph_name(name, signature.output_keys, nodes) for name in selection.outputs]
    whole = Case(graph_def, {}, tuple(map(tensor_name, outputs or signature.outputs)))

    names = [*sorted(signature.input_keys), *selection.sizes]
    tensors = {name: tensor_name(graph_name(name, signature.input_keys, nodes)) for name in names}
    tensors = {name: tensor for name, tensor in tensors.items() if producer(tensor) in inner}
    stated = {tensor_name(name): _shape(sizes) for name, sizes in signature.inputs.items()}
    given = {tensors[name]: tuple(sizes) for name, sizes in selection.sizes.items() if name in tensors}
    frozen = _frozen(run, path, whole, stated | given, remarks)

    preview(frozen.case)

    labels = {frozen.fed[tensor]: name for name, tensor in tensors.items() if tensor in frozen.fed}
    hints = {frozen.fed[tensor]: shape for tensor, shape in stated.items()}
    sizes = {frozen.fed[tensor]: shape for tensor, shape in given.items()}
    batch = next((shape[0] for shape in given.values() if shape), BATCH)
    inputs = {name: node for name, node in frozen.case.nodes.items() if node.op == "Placeholder"}
    own = {
        name: _own_feed(inputs[name], label, selection.arrays[label])
        for label in selection.arrays.keys() & tensors
        if (name := frozen.fed[tensors[label]]) in inputs
    }
    guesses = (
        {
            name: _feed(
                node, labels.setdefault(name, name), sizes.get(name), hints.get(name), batch, channels
            )
            for name, node in inputs.items()
        }
        | own
        for channels in _likely_channels(frozen.case)
    )
    case, truth = _first_that_runs(run, _with_ranks(frozen.case, sizes), guesses)
    feeds = case.feeds
    if truth.status != "valid":
        fed = ", ".join(f"{labels[name]}={list(feed.shape)}" for name, feed in feeds.items()) or "no inputs"
        raise NoTruth(
            f"TensorFlow cannot run {path} with {fed}, so there is no truth to judge by. --input gives other "
            f"sizes, and --input and --output select a part of it. {truth.static_error or truth.run_error}"
        )
    case = replace(case, outputs=_results(path, case, truth, are_named=bool(whole.outputs))).pruned()
    return Model(path, case, truth, [labels[name] for name in feeds])


def _with_ranks(model: Case, sizes: Mapping[str, Shape]) -> Case:
    """Converters ask their users for the shape of an input of unknown rank, and --input gives it."""
    rankless = [name for name in sizes if model.inputs.get(f"{name}:0", Tensor(())).shape is None]
    model = model.with_nodes(model.graph_def.node) if rankless else model
    for name in rankless:
        model.nodes[name].attr["shape"].Clear()
        graphdef.write_shape(model.nodes[name].attr["shape"].shape, sizes[name])
    return model


def _likely_channels(model: Case) -> list[int]:
    """An input's last dim has to fit the first weights."""
    consts = (node for node in graphdef.in_order(model.graph_def.node) if node.op == "Const")
    sizes = (shape[-2] for node in consts if len(shape := graphdef.source_shape(node) or ()) > 1)
    return list(dict.fromkeys([OTHER_DIM, *filter(None, sizes)]))[:MOST_GUESSES]


def _first_that_runs(run: RunSoFar, model: Case, guesses: Iterable[dict[str, Value]]) -> tuple[Case, Truth]:
    """If none does, the first."""
    tried: list[tuple[dict[str, Value], tuple[Case, Truth]]] = []
    for feeds in guesses:
        if all(feeds != earlier for earlier, _ in tried):
            examined = _examined(run, replace(model, feeds=feeds))
            if examined[1].status == "valid":
                return examined
            tried.append((feeds, examined))
    return tried[0][1]


def _examined(run: RunSoFar, case: Case) -> tuple[Case, Truth]:
    """If it does not run, its integer inputs may be indices of a short table, such as BERT's token types."""
    assert run.judge.oracle
    case = case.revealed() if run.plan.scope.without & {"unknown-dim", "unknown-rank"} else case
    question = Question(case, {}, run.settings.timeout)
    truth = run.judge.oracle.remembered(question)
    if truth.status == "valid" or truth.run_error == ENDLESS or truth.static_error:
        return case, truth
    rows = table_rows(case, truth.static)
    binary = {
        name: Value(feed.shape, tuple(place % 2 for place in range(feed.size)))
        for name, feed in case.feeds.items()
        if case.inputs[f"{name}:0"].dtype in ("int32", "int64") and not feed.data
        if rows.get(f"{name}:0", 0) <= MOST_ROWS_OF_A_SHORT_TABLE
    }
    if not binary:
        return case, truth
    case = replace(case, feeds=case.feeds | binary)
    return case, run.judge.oracle.remembered(question._replace(case=case))


def _read(path: Path, selection: Selection) -> tuple[GraphDef, reference.Signature]:
    try:
        loaded, signature = reference.load_model(path, selection.tags, selection.signature_key)
    except reference.GraphError as error:
        raise UsageError(str(error)) from None
    graph_def = GraphDef.FromString(loaded.SerializeToString())
    if is_saved_model(path):
        if signature.choices and not (signature.outputs or selection.outputs):
            choices = ", ".join(signature.choices)
            raise UsageError(f"{path} has no default signature. Choose one with --signature-key: {choices}")
        graph_def.node.sort(key=served_first(graph_def, signature.outputs))
    for node in graphdef.all_nodes(graph_def):
        node.device = ""
        for name in [name for name in node.attr if name.startswith("_")]:
            del node.attr[name]  # `_output_shapes` would give the answers away.
    if graph_def.versions.producer <= LAST_PRODUCER_WITHOUT_SCALARS:
        graph_def.versions.producer = PRODUCER
        for node in graph_def.node:
            if node.op == "Placeholder" and graphdef.source_shape(node) == ():
                graphdef.write_shape(node.attr["shape"].shape, None)
    return graph_def, signature


def _frozen(
    run: RunSoFar, path: Path, whole: Case, inputs: dict[str, PartialShape], remarks: Remarks
) -> Frozen:
    assert run.judge.oracle
    prefix, _ = checkpoint(path) or (None, [])
    try:
        frozen = run.judge.oracle.frozen(
            whole, Freezing(inputs, prefix, is_saved_model(path) or bool(prefix))
        )
    except UsageError as error:
        raise UsageError(f"Cannot use {path}: {error}") from None
    if frozen.left_out:
        ops = ", ".join(frozen.left_out)
        remark = (
            f"Left out, as they could reach outside the process: {ops}, and all that is computed from them."
        )
        if not frozen.case.outputs:
            unsigned = " It has no signature." if is_saved_model(path) and not whole.outputs else ""
            raise UsageError(f"{path} computes no tensor that could be judged.{unsigned} {remark}")
        remarks.notes.append(remark)
    if frozen.lost:
        remarks.problems.append(
            f"Not judged, as it needs an op that is never run: {', '.join(frozen.lost)} of {path}."
        )
    if frozen.unread:
        remarks.notes.append(
            f"No checkpoint holds {len(frozen.unread)} variables of {path}, such as {frozen.unread[0]}. "
            "They are given made-up values."
        )
    return frozen


def _shape(sizes: Sizes) -> PartialShape:
    return None if sizes is None else tuple(size if isinstance(size, int) else None for size in sizes)


def _feed(
    node: NodeDef, label: str, given: Shape | None, stated: PartialShape, batch: int, channels: int
) -> Value:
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


def _own_feed(node: NodeDef, label: str, array: Elements) -> Value:
    wanted, given = graphdef.declared(node), Tensor(array.shape, array.dtype.name)
    if wanted.dtype not in NUMPY_DTYPES:
        raise UsageError(f"--input gives {label} {given}, but it is {wanted}, and only numbers can be fed.")
    if wanted.dtype != given.dtype or not wanted.admits(given.shape):
        raise UsageError(f"--input gives {label} {given}, but it is {wanted}.")
    return Value(array.shape, data=array.tobytes())


def _results(path: Path, case: Case, truth: Truth, are_named: bool) -> tuple[str, ...]:
    """A target is asked only for tensors that a run gives a shape."""
    executed = [name for name in truth.static if name in truth.runs[0].shapes]
    outputs = list(map(tensor_name, case.outputs))
    for name in (name for name in outputs if are_named and name not in executed):
        raise UsageError(f"{name} of {path} is no tensor that a run gives a shape, so it cannot be judged.")
    computed = [name for name in executed if case.nodes[producer(name)].op not in SOURCES]
    if not computed:
        raise UsageError(f"{path} computes no tensor that could be judged.")
    return tuple([name for name in outputs if name in executed] or computed[-1:])
