"""Reads a user's model from its files, and makes a case of each signature that TensorFlow can execute."""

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
# Up to this producer version, a Placeholder's empty shape means an unknown rank.
LAST_PRODUCER_WITHOUT_SCALARS = 21


class Unjudged(NamedTuple):
    """Outputs of a model that were not judged. `why` completes "They were not judged, as ..."."""

    model: str
    outputs: Sequence[str]
    why: str

    def __str__(self) -> str:
        return f"{', '.join(self.outputs)} of {self.model}, as {self.why}"


class Model(NamedTuple):
    """One signature of a user's model, frozen and ready to judge.

    - `name` is what reports call the signature.
    - `case` is the frozen graph, with the outputs to judge.
    - `inputs` are the names that --input may use, and `labels` maps each output to the user's name for it.
    - `obstacle`, unless it is empty, says why the case is not what the user converts. The model then cannot
      pass.
    - `read` are the variables that the outputs depend on. `written` are those that a call changes, and that
      its outputs do not depend on.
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
    """A signature before freezing. `others_inputs` are the inputs that only other signatures have."""

    path: Path
    name: str
    key: str
    graph_def: GraphDef
    signature: Signature
    others_inputs: set[str]


class Unrunnable(NoTruth):
    """One signature cannot be judged, which says nothing about the others. `why` is as in `Unjudged`."""

    def __init__(self, message: str, why: str) -> None:
        super().__init__(message)
        self.why = why


@dataclass
class Reader:
    """Reads models from files, and collects `notes` for the user and the outputs that stay `unjudged`.

    `preview` is called with each frozen graph before TensorFlow executes it. With `hands_over`, a case keeps
    its SavedModel, so that the target converts the SavedModel and not the frozen graph.
    """

    judge: Judge
    selection: Selection
    hands_over: bool = False
    preview: Callable[[Case], None] = lambda frozen: None
    notes: list[str] = field(default_factory=list)
    unjudged: list[Unjudged] = field(default_factory=list)

    def read(self, paths: Sequence[Path]) -> list[Model]:
        """Return a Model for each usable signature in the files.

        Raises UsageError if a file has no usable signature, or if the selection does not fit the models.
        """
        found = [model for path in paths for model in self._signatures(path)]
        inputs = dict.fromkeys(name for model in found for name in model.inputs)
        for name in sorted(self.selection.sizes.keys() - inputs):
            known = ", ".join(inputs) or "none"
            raise UsageError(f"--input names {name}, but the outputs need no such input. They need: {known}")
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
        """Return the model, with `obstacle` set if it updates a variable that only other `signatures` read.

        Each signature is converted and called alone, so such an update would go untested, and the model must
        not pass.
        """
        readers = [other.name for other in signatures if model.written & other.read]
        if model.obstacle or not readers or not self.judge.asks_for_runs:
            return model
        return model._replace(obstacle=f"it updates a variable that only {readers[0]} reads")

    def _model(self, stored: StoredSignature) -> Model:
        """Return one signature as a Model: frozen, with its feeds and outputs, and executed by TensorFlow.

        Raises Unrunnable if the signature cannot be judged.
        """
        signature, selection = stored.signature, self.selection
        if stored.key and not signature.outputs and not selection.outputs:
            raise Unrunnable(
                f"{stored.name} has no outputs. Name a tensor with --output.", "its signature has no outputs"
            )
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
            return (
                "each call updates a variable, and updates are tested only on a SavedModel's whole signature"
            )
        return "each call updates a variable, and the target's handshake lacks saved_models or state"

    def _frozen(
        self,
        stored: StoredSignature,
        labels: dict[str, str],
        inputs: dict[str, PartialShape],
        folder: Path | None,
    ) -> Frozen:
        """Return the signature as a self-contained graph, and add what that lacks to `notes` and `unjudged`.

        `labels` maps the output tensors to the user's names for them, and `inputs` maps the tensors to feed
        to their shapes. `folder` is the SavedModel's if the target is to get that, and otherwise None. Raises
        Unrunnable if freezing fails or leaves nothing to judge.
        """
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
        remark = f"These ops could reach outside the process, so they and their results are left out: {ops}."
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
    """Yield the signatures to judge: all of a SavedModel's, unless the user chose one or named outputs."""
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
    """Return a copy of the graph without what only TensorFlow's runtime reads: devices and `_` attributes.

    A SavedModel's nodes are also sorted for inlining, and a very old graph is brought up to a current
    producer version.
    """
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
    """Return the node names of the main graph, and all node names that the user may give in a flag.

    In a SavedModel, the user may name the nodes inside functions too.
    """
    outer = {node.name for node in stored.graph_def.node}
    if not is_saved_model(stored.path):
        return outer, outer
    return outer, {node.name for node in graphdef.all_nodes(stored.graph_def)}


def _labels(stored: StoredSignature, selection: Selection) -> dict[str, str]:
    """Map each output tensor to judge to its name in reports: its names in the signature, or else its own.

    Raises UsageError if --output names something that the model lacks.
    """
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
    """Map each input name that applies to this signature, its own or from --input, to its tensor."""
    keys, (outer, known) = stored.signature.input_keys, _node_names(stored)
    tensors = {name: tensor_name(graph_name(name, keys, outer)) for name in (*sorted(keys), *selection.sizes)}
    return {
        name: tensor
        for name, tensor in tensors.items()
        if producer(tensor) in known and tensor not in stored.others_inputs
    }


def _obstacle_to_loading(signature: Signature, frozen: Frozen) -> str:
    """Return why the target must get the frozen graph and not the SavedModel, as a clause, or else ""."""
    if frozen.loading is None:
        return ""
    if unsafe := frozen.loading.unsafe_ops:
        ops = ", ".join(unsafe)
        return f"the target was not given the SavedModel, whose {ops} could reach outside the process"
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
        return Unrunnable(f"{why} for {name}. Give smaller sizes with --input.", why)
    return Unrunnable(
        f"TensorFlow cannot run {name} with {sizes}, so there is nothing to compare the target with. "
        "Give other sizes with --input, or select a part of the model with --input and --output. "
        f"{without_data(error)}",
        f"TensorFlow cannot run it with {sizes}: {without_data(main_message(error))}",
    )


def _shape(sizes: Sizes) -> PartialShape:
    return None if sizes is None else tuple(size if isinstance(size, int) else None for size in sizes)


def _judged_outputs(model: str, case: Case, truth: Truth, are_named: bool) -> tuple[str, ...]:
    """Return the outputs to ask the target for: those to which TensorFlow's execution gives a shape.

    If no output has a shape, the last computed tensor is used. Raises Unrunnable if nothing is computed, or
    if an output has no shape and the outputs `are_named`, by the user or by a signature. `model` is the
    model's name, for the message.
    """
    executed = [name for name in truth.static if name in truth.runs[0].shapes]
    outputs = list(map(tensor_name, case.outputs))
    for name in outputs:
        if are_named and name not in executed:
            message = f"{name} of {model} cannot be judged: TensorFlow's execution gives it no shape."
            raise Unrunnable(message, f"TensorFlow's execution gives {name} no shape")
    computed = [name for name in executed if case.nodes[producer(name)].op not in SOURCES]
    if not computed:
        raise Unrunnable(f"{model} computes no tensor that could be judged.", "it computes nothing")
    return tuple([name for name in outputs if name in executed] or computed[-1:])
