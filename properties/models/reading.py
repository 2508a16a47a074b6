"""A user's model, from its files to a case for each signature that TensorFlow has run."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from shapesmith import reference
from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.graphdef import GraphDef, producer, tensor_name
from shapesmith.properties.graph.inlining import served_first
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.saved_model import SavedModel
from shapesmith.properties.graph.tensor import PartialShape
from shapesmith.properties.models.inputs import Inputs, with_feeds
from shapesmith.properties.models.paths import checkpoint, is_saved_model, saved_model_folder
from shapesmith.properties.models.selection import Selection
from shapesmith.properties.oracle.client import NoTruth
from shapesmith.properties.oracle.questions import Freezing, Frozen
from shapesmith.properties.oracle.truth import Truth
from shapesmith.properties.strategies.draft import PRODUCER
from shapesmith.properties.verdicts.error_messages import main_message, without_data
from shapesmith.properties.verdicts.judge import Judge
from shapesmith.reference.files.signature import Signature, Sizes, graph_name

SERVING_KEY = "serving_default"
# Up to this producer, a Placeholder's empty shape means an unknown rank.
LAST_PRODUCER_WITHOUT_SCALARS = 21


class Unjudged(NamedTuple):
    """`why` completes "they were not judged, as"."""

    model: str
    outputs: Sequence[str]
    why: str

    def __str__(self) -> str:
        return f"{', '.join(self.outputs)} of {self.model}, as {self.why}"


class Model(NamedTuple):
    """One signature, which reports call by its `name`. `case` is frozen and asks for its results.

    `inputs` are the names that --input may use, and `labels` has the user's name for each output.
    If there is an `obstacle`, the case is not what the user converts, and no verdict on it is a pass.
    Its outputs depend on the `read` variables. It changes the `written` ones, which it does not read.
    """

    path: Path
    name: str
    case: Case
    truth: Truth
    inputs: list[str]
    labels: dict[str, str]
    obstacle: str
    read: set[str]
    written: set[str]


class StoredSignature(NamedTuple):
    """A signature as the files have it. The `others_inputs` belong to other signatures alone."""

    path: Path
    name: str
    key: str
    graph_def: GraphDef
    signature: Signature
    others_inputs: set[str]


class Unrunnable(NoTruth):
    """TensorFlow cannot run one signature, which says nothing about the others."""

    def __init__(self, message: str, why: str) -> None:
        super().__init__(message)
        self.why = why


@dataclass
class Reader:
    """Each model is given to `preview` before TensorFlow runs it.

    If it `hands_over`, a case keeps its SavedModel for the target to convert.
    """

    judge: Judge
    selection: Selection
    hands_over: bool = False
    preview: Callable[[Case], None] = lambda frozen: None
    notes: list[str] = field(default_factory=list)
    unjudged: list[Unjudged] = field(default_factory=list)

    def read(self, paths: Sequence[Path]) -> list[Model]:
        found = [model for path in paths for model in self._signatures(path)]
        inputs = dict.fromkeys(name for model in found for name in model.inputs)
        for name in sorted(self.selection.sizes.keys() - inputs):
            known = ", ".join(inputs) or "none"
            raise UsageError(
                f"--input names {name}, which is no input that the results need. They need: {known}"
            )
        return found

    def _signatures(self, path: Path) -> list[Model]:
        found, failures = list[Model](), list[Unrunnable]()
        for stored in _stored_signatures(path, self.selection):
            try:
                found.append(self._model(stored))
            except Unrunnable as failure:
                failures.append(failure)
                outputs = sorted(stored.signature.output_keys) or ["the outputs"]
                self.unjudged.append(Unjudged(stored.name, outputs, failure.why))
        if not found:
            raise failures[0]
        return [self._with_shared_state_obstacle(model, found) for model in found]

    def _with_shared_state_obstacle(self, model: Model, signatures: Sequence[Model]) -> Model:
        """Each signature is converted and called alone, so an update for another one would go untested."""
        readers = [other.name for other in signatures if model.written & other.read]
        if model.obstacle or not readers or not self.judge.asks_for_runs:
            return model
        return model._replace(obstacle=f"it updates a variable that only {readers[0]} reads")

    def _model(self, stored: StoredSignature) -> Model:
        signature, selection = stored.signature, self.selection
        if stored.key and not signature.outputs and not selection.outputs:
            raise Unrunnable(f"{stored.name} has no outputs. --output names a tensor.", "it has none")
        labels, tensors = _labels(stored, selection), _input_tensors(stored, selection)
        stated = {tensor_name(name): _shape(sizes) for name, sizes in signature.inputs.items()}
        given = {tensors[name]: tuple(sizes) for name, sizes in selection.sizes.items() if name in tensors}
        is_whole = bool(signature.outputs) and labels.keys() == {*map(tensor_name, signature.outputs)}
        is_handed_over = self.hands_over and is_whole and given.keys() <= stated.keys()
        folder = saved_model_folder(stored.path) if is_handed_over else None
        frozen = self._frozen(stored, labels, stated | given, folder)
        obstacle = _obstacle_to_loading(signature, frozen)
        is_handed_over = folder is not None and not obstacle
        self.preview(frozen.case.pruned())

        inputs = Inputs(
            {frozen.fed[tensor]: name for name, tensor in tensors.items() if tensor in frozen.fed},
            {frozen.fed[tensor]: shape for tensor, shape in stated.items()},
            {frozen.fed[tensor]: shape for tensor, shape in given.items()},
            {frozen.fed[tensors[name]]: array for name, array in selection.arrays.items() if name in tensors},
        )
        case, truth = with_feeds(self.judge, frozen.case if is_handed_over else frozen.case.pruned(), inputs)
        names = {name: inputs.labels.get(name, name) for name in case.feeds}
        if truth.status != "valid":
            raise _unrunnable(stored.name, case, names, truth)
        case = replace(case, outputs=_judged_outputs(stored.name, case, truth, are_named=bool(labels)))
        case = replace(case, saved_model=_saved_model(stored, frozen)) if is_handed_over else case.pruned()
        if frozen.updates and self.judge.asks_for_runs and not (is_handed_over and self._keeps_state):
            obstacle = obstacle or self._obstacle_to_state()
        moved = {tensor_name(frozen.moved[tensor]): label for tensor, label in labels.items()}
        labels = {name: moved.get(name, name) for name in case.outputs}
        read, written = frozen.read, frozen.written - frozen.read
        return Model(
            stored.path, stored.name, case, truth, [*names.values()], labels, obstacle, read, written
        )

    @property
    def _keeps_state(self) -> bool:
        return self.hands_over and self.judge.target.handshake.state

    def _obstacle_to_state(self) -> str:
        if self._keeps_state:
            return "each call updates a variable, which only a SavedModel's whole signature can show"
        return "each call updates a variable, and the target's handshake lacks saved_models or state"

    def _frozen(
        self,
        stored: StoredSignature,
        labels: dict[str, str],
        inputs: dict[str, PartialShape],
        folder: Path | None,
    ) -> Frozen:
        assert self.judge.oracle
        path, name, tags = stored.path, stored.name, self.selection.tags
        prefix, _ = checkpoint(path) or (None, [])
        is_exported = is_saved_model(path) or bool(prefix)
        freezing = Freezing(inputs, prefix, is_exported, folder, None if tags is None else tuple(tags))
        try:
            frozen = self.judge.oracle.frozen(Case(stored.graph_def, {}, tuple(labels)), freezing)
        except NoTruth:
            raise
        except UsageError as error:
            why = f"it cannot be frozen: {without_data(main_message(str(error)))}"
            raise Unrunnable(f"Cannot use {name}: {error}", why) from None
        ops = ", ".join(frozen.left_out)
        remark = (
            f"Left out, as they could reach outside the process: {ops}, and all that is computed from them."
        )
        if frozen.left_out and not frozen.case.outputs:
            unsigned = " It has no signature." if is_saved_model(path) and not labels else ""
            message = f"{name} computes no tensor that could be judged.{unsigned} {remark}"
            raise Unrunnable(message, f"it needs {ops}, which is never run")
        if frozen.left_out and remark not in self.notes:
            self.notes.append(remark)
        if frozen.lost:
            lost = [labels[tensor] for tensor in frozen.lost]
            self.unjudged.append(Unjudged(name, lost, f"it needs {ops}, which is never run"))
        if frozen.unread:
            self.notes.append(
                f"No checkpoint holds {len(frozen.unread)} variables of {name}, such as {frozen.unread[0]}. "
                "They are given made-up values."
            )
        return frozen


def _stored_signatures(path: Path, selection: Selection) -> Iterator[StoredSignature]:
    """Every signature of a SavedModel, unless the user has chosen one, or has named outputs."""
    _, default = _load(path, selection, selection.signature_key)
    keys = sorted(default.choices, key=lambda key: key != SERVING_KEY) if is_saved_model(path) else []
    has_several = len(keys) > 1
    if selection.signature_key or not keys:
        keys = [selection.signature_key or ""]
    signatures = {key: _load(path, selection, key or None)[1] for key in keys}
    if selection.outputs and len(keys) > 1:
        wanted = set(selection.outputs)
        fitting = (key for key in keys if wanted <= signatures[key].output_keys.keys())
        keys = [next(fitting, SERVING_KEY if SERVING_KEY in keys else "")]
    all_inputs = {tensor_name(name) for signature in signatures.values() for name in signature.inputs}
    for key in keys:
        graph_def, signature = _load(path, selection, key or None)
        name = f"{path} (signature {key})" if has_several and key else str(path)
        others_inputs = all_inputs.difference(map(tensor_name, signature.inputs)) if key else set()
        yield StoredSignature(
            path, name, key, _normalised(path, graph_def, signature), signature, others_inputs
        )


def _load(path: Path, selection: Selection, key: str | None) -> tuple[GraphDef, Signature]:
    try:
        return reference.load_model(path, selection.tags, key)
    except reference.GraphError as error:
        raise UsageError(str(error)) from None


def _normalised(path: Path, loaded: GraphDef, signature: Signature) -> GraphDef:
    """Without what only TensorFlow's own runtime reads."""
    graph_def = GraphDef.FromString(loaded.SerializeToString())
    if is_saved_model(path):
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
    return graph_def


def _node_names(stored: StoredSignature) -> tuple[set[str], set[str]]:
    """Those of the graph, and all that the user may name: in a SavedModel, those of its functions too."""
    outer = {node.name for node in stored.graph_def.node}
    if not is_saved_model(stored.path):
        return outer, outer
    return outer, {node.name for node in graphdef.all_nodes(stored.graph_def)}


def _labels(stored: StoredSignature, selection: Selection) -> dict[str, str]:
    """For each tensor to judge, the signature's names for it, or else its own."""
    keys, (outer, known) = stored.signature.output_keys, _node_names(stored)
    for name in selection.outputs:
        if producer(name) not in known and name not in keys:
            has = f" Its signature has: {', '.join(sorted(keys))}." if keys else ""
            raise UsageError(f"--output names {name}, which {stored.name} does not have.{has}")
    wanted = [graph_name(name, keys, outer) for name in selection.outputs] or stored.signature.outputs
    return {
        tensor: " = ".join(key for key in sorted(keys) if tensor_name(keys[key]) == tensor) or tensor
        for tensor in map(tensor_name, wanted)
    }


def _input_tensors(stored: StoredSignature, selection: Selection) -> dict[str, str]:
    """The tensor behind each name of an input that this signature knows."""
    keys, (outer, known) = stored.signature.input_keys, _node_names(stored)
    tensors = {name: tensor_name(graph_name(name, keys, outer)) for name in (*sorted(keys), *selection.sizes)}
    return {
        name: tensor
        for name, tensor in tensors.items()
        if producer(tensor) in known and tensor not in stored.others_inputs
    }


def _obstacle_to_loading(signature: Signature, frozen: Frozen) -> str:
    """Why a target that takes SavedModels is given only the frozen graph."""
    if frozen.loading is None:
        return ""
    if unsafe := frozen.loading.unsafe_ops:
        return f"the SavedModel is never handed over: its {', '.join(unsafe)} could reach outside the process"
    if frozen.unread:
        return f"the checkpoint lacks {frozen.unread[0]}, so only a graph with made-up weights was converted"
    named = {*signature.input_keys.values(), *signature.output_keys.values()}
    if not named.issuperset([*signature.inputs, *signature.outputs]):
        return (
            "the protocol cannot name the parts of a sparse or ragged tensor, so only a graph was converted"
        )
    return ""


def _saved_model(stored: StoredSignature, frozen: Frozen) -> SavedModel:
    assert frozen.loading
    inputs, outputs = stored.signature.input_keys, stored.signature.output_keys
    return SavedModel(
        stored.key,
        frozen.loading.tags,
        inputs={key: f"{frozen.fed[tensor_name(name)]}:0" for key, name in sorted(inputs.items())},
        outputs={key: tensor_name(frozen.moved[tensor_name(name)]) for key, name in sorted(outputs.items())},
        updates=frozen.updates,
        folder=str(saved_model_folder(stored.path)),
    )


def _unrunnable(name: str, case: Case, labels: dict[str, str], truth: Truth) -> Unrunnable:
    error = truth.static_error or truth.run_error
    sizes = (
        ", ".join(f"{labels[node]}={list(feed.shape)}" for node, feed in case.feeds.items()) or "no inputs"
    )
    if "OOM when allocating" in error:
        why = f"TensorFlow ran out of memory with {sizes}"
        return Unrunnable(f"{why} for {name}. --input gives smaller sizes.", why)
    return Unrunnable(
        f"TensorFlow cannot run {name} with {sizes}, so there is no truth to judge by. --input gives other "
        f"sizes, and --input and --output select a part of it. {without_data(error)}",
        f"TensorFlow cannot run it with {sizes}: {without_data(main_message(error))}",
    )


def _shape(sizes: Sizes) -> PartialShape:
    return None if sizes is None else tuple(size if isinstance(size, int) else None for size in sizes)


def _judged_outputs(model: str, case: Case, truth: Truth, are_named: bool) -> tuple[str, ...]:
    """A target is asked only for tensors that a run gives a shape."""
    executed = [name for name in truth.static if name in truth.runs[0].shapes]
    outputs = list(map(tensor_name, case.outputs))
    for name in (name for name in outputs if are_named and name not in executed):
        message = f"{name} of {model} is no tensor that a run gives a shape, so it cannot be judged."
        raise Unrunnable(message, f"{name} is no tensor with a shape")
    computed = [name for name in executed if case.nodes[producer(name)].op not in SOURCES]
    if not computed:
        raise Unrunnable(f"{model} computes no tensor that could be judged.", "it computes nothing")
    return tuple([name for name in outputs if name in executed] or computed[-1:])
