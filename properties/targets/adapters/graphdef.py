"""Just enough of the GraphDef wire format, for importers that do not bring protobuf with them."""

from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

CONSUMER = "shapesmith_consumer"


@dataclass(frozen=True)
class Node:
    name: str
    op: str
    parents: list[str]
    has_control_input: bool
    data_format: str | None
    dtypes: set[int]
    takes_higher_port: bool = False


def read_nodes(graph: bytes) -> list[Node]:
    return [_node(message) for message in _messages(graph, 1)]


def ancestors(nodes: list[Node], names: set[str]) -> set[str]:
    """The given names too."""
    parents = {node.name: node.parents for node in nodes}
    found, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += parents.get(name, [])
    return found


def has_cycle(nodes: list[Node]) -> bool:
    """Other than the way back in a loop."""
    parents = {node.name: node.parents for node in nodes if node.op != "NextIteration"}
    try:
        TopologicalSorter(parents).prepare()
    except CycleError:
        return True
    return False


def cut_at(graph: bytes, name: str) -> bytes:
    """Keep what one node depends on.

    Importers drop, fuse and rename nodes. Their last tensor is then still that node's.
    """
    kept = ancestors(read_nodes(graph), {name})
    return b"".join(
        _encode(number, value)
        for number, value in _fields(graph)
        if isinstance(value, bytes) and (number != 1 or _text(value, 1) in kept)
    )


def with_consumer(graph: bytes, tensor: str, op: str = "Identity") -> bytes:
    """Append a node named CONSUMER."""
    fields = [CONSUMER.encode(), op.encode(), tensor.encode()]
    return graph + _encode(1, b"".join(_encode(number, field) for number, field in enumerate(fields, 1)))


def _node(message: bytes) -> Node:
    attrs = {_text(entry, 1): b"".join(_messages(entry, 2)) for entry in _messages(message, 5)}
    values = [field for attr in attrs.values() for field in _fields(attr)]
    inputs = [source.decode() for source in _messages(message, 3)]
    return Node(
        name=_text(message, 1),
        op=_text(message, 2),
        parents=[source.lstrip("^").partition(":")[0] for source in inputs],
        has_control_input=any(source.startswith("^") for source in inputs),
        data_format=_text(attrs.get("data_format", b""), 2) or None,
        dtypes={value for number, value in values if number == 6 and isinstance(value, int)},
        takes_higher_port=any(source.partition(":")[2] not in ("", "0") for source in inputs),
    )


def _text(message: bytes, number: int) -> str:
    return b"".join(_messages(message, number)).decode(errors="replace")


def _messages(message: bytes, wanted: int) -> list[bytes]:
    return [value for number, value in _fields(message) if number == wanted and isinstance(value, bytes)]


def _fields(message: bytes) -> Iterator[tuple[int, int | bytes]]:
    at = 0
    while at < len(message):
        tag, at = _varint(message, at)
        number, wire_type = divmod(tag, 8)
        if wire_type == 0:
            value, at = _varint(message, at)
            yield number, value
        else:
            size, at = _varint(message, at) if wire_type == 2 else ({1: 8, 5: 4}[wire_type], at)
            yield number, message[at : at + size]
            at += size


def _varint(message: bytes, at: int) -> tuple[int, int]:
    value = shift = 0
    while message[at] >= 128:
        value, shift, at = value | (message[at] - 128) << shift, shift + 7, at + 1
    return value | message[at] << shift, at + 1


def _encode(number: int, payload: bytes) -> bytes:
    head, size = [number * 8 + 2], len(payload)
    while size >= 128:
        size, low_bits = divmod(size, 128)
        head.append(128 + low_bits)
    return bytes([*head, size]) + payload
