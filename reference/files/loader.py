"""Loads a GraphDef from a file. The content of the file decides its format, never the name."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef

from shapesmith.reference.domain.shapes import instance, read_pattern
from shapesmith.reference.errors import FileError, GraphError
from shapesmith.reference.files.lookalikes import SAVED_MODEL_FILE, file_advice, folder_advice
from shapesmith.reference.files.reading import read_bytes
from shapesmith.reference.files.signature import Signature
from shapesmith.reference.files.text import parse_text

_SERVING_TAGS = {"serve"}
_SERVING_KEY = "serving_default"
_OP = re.compile(r"[A-Za-z_][\w>.-]*")
_FIELD = re.compile(rb"(?:^|\r|\xef\xbb\xbf)[ \t]*(\w+)[ \t]*(?:[:{<\r]|$)", re.MULTILINE)


def _saved_model_class() -> Any:
    """Define the SavedModel message, and return its class. tensorboard has every message but this wrapper."""
    meta_graph = MetaGraphDef.DESCRIPTOR
    file = descriptor_pb2.FileDescriptorProto(
        name="shapesmith/saved_model.proto", package="shapesmith", dependency=[meta_graph.file.name]
    )
    fields = file.message_type.add(name="SavedModel").field
    fields.add(name="saved_model_schema_version", number=1, label="LABEL_OPTIONAL", type="TYPE_INT64")
    graphs = fields.add(name="meta_graphs", number=2, label="LABEL_REPEATED", type="TYPE_MESSAGE")
    graphs.type_name = f".{meta_graph.full_name}"
    added = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    return message_factory.GetMessageClass(added.message_types_by_name["SavedModel"])


SavedModel = _saved_model_class()
_FORMATS = (GraphDef, SavedModel, MetaGraphDef)


class Model(NamedTuple):
    """A GraphDef and the signature that was stored with it."""

    graph_def: Any
    signature: Signature  # empty unless the file holds one


def load(path: str | PathLike[str], tags: Collection[str] | None = None) -> Any:
    """Return the GraphDef in a .pb, .pbtxt or .meta file, or in a SavedModel's folder or file.

    `tags` choose among a SavedModel's graphs. The default is `serve`, or the only graph.
    """
    return _meta_graph(_read(path), tags)[0]


def load_model(
    path: str | PathLike[str], tags: Collection[str] | None = None, key: str | None = None
) -> Model:
    """Return the GraphDef in a model's file or folder, together with its stored signature `key`.

    For a SavedModel, `key` defaults to `serving_default`, or to its only signature. If that leaves no key,
    the signature names no inputs or outputs.

    `tags` choose among a SavedModel's graphs, as for `load`.
    """
    message = _read(path)
    graph_def, signatures = _meta_graph(message, tags)
    public = sorted(name for name in signatures if not name.startswith("__"))
    if key is None and isinstance(message, SavedModel):
        if _SERVING_KEY in public:
            key = _SERVING_KEY
        elif len(public) == 1:
            key = public[0]
    if key is None:
        return Model(graph_def, Signature(choices=public))
    if key not in signatures:
        choices = ", ".join(public) or "none"
        raise GraphError("signature.name-exists", f"there is no signature {key!r}; the model has: {choices}")
    sides = signatures[key].inputs, signatures[key].outputs
    inputs, outputs = (dict(_signature_tensors(side)) for side in sides)
    input_keys, output_keys = ({key: info.name for key, info in side.items() if info.name} for side in sides)
    signature = Signature(
        inputs,
        list(outputs),
        input_keys=input_keys,
        output_keys=output_keys,
        choices=public,
        key=key,
        served=list(outputs),
    )
    return Model(graph_def, signature)


def parse_graph(data: bytes) -> Any:
    """Return the GraphDef in the bytes of a GraphDef, a MetaGraph or a SavedModel, binary or text."""
    return _meta_graph(_parse(data), None)[0]


def _read(path: str | PathLike[str]) -> Any:
    """Return the message in a file, or in the saved_model file of a folder."""
    path = Path(path)
    if path.is_dir():
        found = sorted(path.glob(SAVED_MODEL_FILE))
        if not found:
            detail = f"a folder without saved_model.pb or saved_model.pbtxt{folder_advice(path)}"
            raise FileError("file.format", f"{path}: {detail}")
        path = found[0]
    data = read_bytes(path)
    try:
        return _parse(data, str(path))
    except FileError as error:
        raise FileError(error.constraint, f"{path}: {error.detail}") from None


def _parse(data: bytes, path: str = "PATH") -> Any:
    """Parse the bytes as the first format in which they hold a graph. `path` is for error messages."""
    for kind in _FORMATS:
        with suppress(DecodeError):
            if _holds_graph(message := kind.FromString(data)):
                return message
    if advice := file_advice(data, path):
        raise FileError("file.format", f"not a TensorFlow graph: it is {advice}")
    message = _parse_text(data)
    if not _holds_graph(message):
        raise FileError("file.format", "not a TensorFlow graph: it has no nodes")
    return message


def _parse_text(data: bytes) -> Any:
    """Parse protobuf text. The first field name that belongs to one of the formats decides the format."""
    for match in _FIELD.finditer(data):
        for kind in _FORMATS:
            if match[1].decode() in kind.DESCRIPTOR.fields_by_name:
                return parse_text(data, kind)
    raise FileError("file.format", "not a GraphDef, MetaGraph or SavedModel, or one that is cut short")


def _holds_graph(message: Any) -> bool:
    """True if the message has a node whose op is a plausible name.

    A message of one type often parses as another type too, but then has no such node.
    """
    if isinstance(message, SavedModel):
        return any(map(_holds_graph, message.meta_graphs))
    graph_def = message.graph_def if isinstance(message, MetaGraphDef) else message
    return any(_OP.fullmatch(node.op) for node in graph_def.node)


def _meta_graph(message: Any, tags: Collection[str] | None) -> tuple[Any, Any]:
    """Return the GraphDef with these `tags` in a parsed file, and its SignatureDefs by key.

    For None, that is the graph tagged `serve`, or the only graph. Raises GraphError if there is no such
    graph.
    """
    if isinstance(message, GraphDef):
        if tags is not None:
            raise GraphError("signature.name-exists", "a plain GraphDef has no tags")
        return message, {}
    metas = message.meta_graphs if isinstance(message, SavedModel) else [message]
    wanted = _SERVING_TAGS if tags is None else set(tags)
    for meta in metas:
        if set(meta.meta_info_def.tags) == wanted or (tags is None and len(metas) == 1):
            return meta.graph_def, meta.signature_def
    choices = "; ".join(",".join(meta.meta_info_def.tags) or "none" for meta in metas)
    detail = f"there is no graph tagged {','.join(sorted(wanted))}; the model has: {choices}"
    raise GraphError("signature.name-exists", detail)


def _signature_tensors(infos: Any) -> Iterator[tuple[str, list[int | None] | None]]:
    """Yield the name and shape of each tensor among the inputs, or the outputs, of a SignatureDef.

    A sparse or ragged tensor yields its component tensors.
    """
    pending = [infos[key] for key in sorted(infos)]
    for info in pending:
        pending += info.composite_tensor.components
        yield from ((name, None) for _, name in info.coo_sparse.ListFields())
        if info.name:
            # Old exporters wrote no dims where they meant an unknown rank.
            yield info.name, instance(read_pattern(info.tensor_shape)).as_list() or None
