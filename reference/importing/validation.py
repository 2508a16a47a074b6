"""The checks that TensorFlow applies to the main graph, but not to the body of a function."""

import re
from collections.abc import Container, Iterator
from functools import lru_cache
from typing import Any

from shapesmith.reference.errors import GraphError
from shapesmith.reference.importing.registry import lookup

CONSUMER = 2474  # the GraphDef version of TensorFlow 2.22
_DEVICE_PART = re.compile(
    r"|job:[^:]*|(replica|task):\d+|(device:[^:]*|(?i:[cgte]pu|custom)):(\d+|\*)|(?i:[cgte]pu)"
)


def check_versions(versions: Any) -> None:
    """Require that TensorFlow 2.22 may read a graph that has this VersionDef."""
    if versions.producer < 0:
        raise GraphError("versions.producer", f"producer is {versions.producer}, and must not be negative")
    if versions.min_consumer > CONSUMER:
        detail = f"min_consumer is {versions.min_consumer}, and must be at most {CONSUMER}"
        raise GraphError("versions.min-consumer", detail)
    if CONSUMER in versions.bad_consumers:
        raise GraphError("versions.bad-consumers", f"bad_consumers holds this consumer, {CONSUMER}")


def checked_nodes(graph_def: Any) -> Iterator[Any]:
    """Yield each NodeDef after checking its device, and that its op has not been removed.

    Colocations are checked after the last node. This is a generator so that the importer walks over the
    messages only once, since a second walk would be slow.
    """
    producer, ops, names, colocated = graph_def.versions.producer, set(), set(), []
    try:
        for node_def in graph_def.node:
            names.add(node_def.name)
            if (op := node_def.op) not in ops:
                ops.add(op)
                _check_not_removed(op, producer)
            if device := node_def.device:
                _check_device(device)
            if "_class" in (attributes := node_def.attr):
                colocated.append((node_def, attributes["_class"].list.s[:]))
            yield node_def
        for node_def, groups in colocated:  # noqa: B007
            _check_colocation(groups, names)
    except GraphError as error:
        error.locate(node_def.name, node_def.op)
        raise


def _check_not_removed(op: str, producer: int) -> None:
    if (spec := lookup(op)) and spec.removed_in is not None and producer >= spec.removed_in:
        detail = f"producer is {producer}, and must be below {spec.removed_in}, which removed this op"
        raise GraphError("node.op-not-removed", detail)


@lru_cache
def _check_device(device: str) -> None:
    if not all(map(_DEVICE_PART.fullmatch, device.split("/"))):
        raise GraphError("node.device", f"device is {device!r}, and must be like /job:a/device:CPU:0")


def _check_colocation(groups: list[bytes], names: Container[str]) -> None:
    for group in groups:
        if group.startswith(b"loc:@") and (name := group[5:].decode(errors="replace")) not in names:
            raise GraphError("node.colocation", f"_class places it with {name!r}, which is no node")
