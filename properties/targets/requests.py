"""Turns a case into a request, and writes the files that the request names."""

import hashlib
import shutil
from pathlib import Path
from typing import NamedTuple

from msgspec import UNSET

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import GraphDef
from shapesmith.properties.graph.saved_model import SavedModel
from shapesmith.properties.targets.protocol import (
    Context,
    Feeds,
    Handshake,
    Request,
    Signature,
    StoredRequest,
)

# The timeout of a larger graph, such as a whole model, grows in proportion to its size.
NODES_PER_TIMEOUT, BYTES_PER_TIMEOUT = 200, 10 << 20
# A converter has to load a SavedModel, trace it and freeze it, before it has a graph.
SAVED_MODEL_TIMEOUT_FACTOR = 4


class RequestContent(NamedTuple):
    """What a target is asked in one request, before the graph is written to a file."""

    case: Case
    feeds: Feeds | None
    context: Context

    @classmethod
    def of(cls, stored: StoredRequest) -> "RequestContent":
        case = Case(GraphDef.FromString(stored.graph), {}, stored.outputs, saved_model=stored.saved_model)
        return cls(case, stored.feeds, stored.context)

    def to_store(self) -> StoredRequest:
        case = self.case
        return StoredRequest(case.serialized, tuple(case.outputs), self.feeds, self.context, case.saved_model)

    def size(self) -> int:
        """Return the number of bytes in the graph and in all feeds."""
        calls = self.feeds or {}, *self.context.earlier_feeds, *self.context.calibration
        return len(self.case.serialized) + sum(len(feed.data) for feeds in calls for feed in feeds.values())

    def timeout_factor(self) -> float:
        """Return what to multiply the timeout by for a large request, a SavedModel or several calls."""
        size_factor = max(
            1, len(self.case.graph_def.node) / NODES_PER_TIMEOUT, self.size() / BYTES_PER_TIMEOUT
        )
        format_factor = SAVED_MODEL_TIMEOUT_FACTOR if self.case.saved_model else 1
        return size_factor * format_factor * (1 + len(self.context.earlier_feeds))


def file_name_of(graph: bytes) -> str:
    """Return the name of the file in which a target gets this binary GraphDef."""
    return f"{hashlib.blake2b(graph, digest_size=8).hexdigest()}.pb"


class RequestFiles:
    """Writes the graph and the SavedModel of each request, and deletes those of the request before.

    A path depends only on the content, so that a target can keep a graph loaded from one request to the next.
    """

    def __init__(self) -> None:
        self._graph: Path | None = None
        self._saved_model: Path | None = None

    def graph_path(self, graph: bytes, folder: Path) -> Path:
        """Write the graph into `folder`, unless it is there already, and return its path.

        The file of the previous graph is deleted.
        """
        path = folder / file_name_of(graph)
        if self._graph != path or not path.exists():
            if self._graph:
                self._graph.unlink(missing_ok=True)
            path.write_bytes(graph)
        self._graph = path
        return path

    def saved_model_path(self, model: SavedModel, folder: Path) -> Path:
        """Return the SavedModel's path. A model without a folder of its own is written into `folder`."""
        if model.folder:
            return Path(model.folder)
        path = folder / model.digest()
        if self._saved_model != path or not path.exists():
            if self._saved_model:
                shutil.rmtree(self._saved_model, ignore_errors=True)
            model.write(path)
        self._saved_model = path
        return path


def request_for(
    sent: RequestContent, number: int, handshake: Handshake, files: RequestFiles, folder: Path
) -> Request:
    """Build the request with the id `number`, and have `files` write its files into `folder`.

    `sent` holds the case and the feeds to ask about. A SavedModel, the feeds of earlier calls of a stateful
    model, and the feeds for calibration are included only if the handshake says that the target uses them.
    """
    case, feeds, context = sent
    signature = None
    if (model := case.saved_model) and handshake.saved_models:
        path = files.saved_model_path(model, folder)
        signature = Signature(str(path), list(model.tags), model.signature, model.inputs, model.outputs)
    return Request(
        number,
        str(files.graph_path(case.serialized, folder)),
        case.inputs,
        list(case.outputs),
        feeds=UNSET if feeds is None else feeds,
        saved_model=signature or UNSET,
        earlier_feeds=context.earlier_feeds if handshake.state and context.earlier_feeds else UNSET,
        calibration=context.calibration if handshake.precision == "int8" else UNSET,
    )
