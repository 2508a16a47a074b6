"""Just enough of the GraphDef and SavedModel wire formats, for importers that come without protobuf."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from graphlib import CycleError, TopologicalSorter

CONSUMER = "shapesmith_consumer"
# The first byte of an attribute that holds a dtype: field 6, a varint.
TYPE_TAG = bytes([6 * 8])


@dataclass(frozen=True)
class Node:
    """What the adapters need to know of a NodeDef.

    `parents` names the nodes of its data and control inputs, and `dtypes` holds the values of its type
    attributes. `takes_higher_port` says that it reads an output other than the first of some node.
    """

    name: str
    op: str
    parents: list[str]
    has_control_input: bool
    data_format: str | None
    dtypes: set[int]
    takes_higher_port: bool = False
    # The rank of what a Const holds.
    rank: int = 0


@lru_cache(maxsize=4)  # Every step of an answer asks about the same graph, or about a cut of it.
def read_nodes(graph: bytes) -> tuple[Node, ...]:
    return tuple(map(_node, _messages(graph, 1)))


def read_signatures(saved_model: bytes) -> dict[frozenset[str], set[str]]:
    """Map the tags of each MetaGraph in a saved_model.pb to its signatures' names, except internal ones."""
    signatures = {}
    for meta_graph in _messages(saved_model, 2):
        tags = frozenset(tag.decode() for info in _messages(meta_graph, 1) for tag in _messages(info, 4))
        names = (_text(_messages(entry, 1)) for entry in _messages(meta_graph, 5))
        signatures[tags] = {name for name in names if not name.startswith("__saved_model_")}
    return signatures


def ancestors(nodes: Iterable[Node], names: set[str]) -> set[str]:
    """Return the given names, and the names of all nodes that those nodes depend on."""
    parents = {node.name: node.parents for node in nodes}
    found, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += parents.get(name, [])
    return found


def has_cycle(nodes: Iterable[Node]) -> bool:
    """True if the nodes form a cycle other than a loop's back edge through NextIteration."""
    parents = {node.name: node.parents for node in nodes if node.op != "NextIteration"}
    try:
        TopologicalSorter(parents).prepare()
    except CycleError:
        return True
    return False


def cut_at(graph: bytes, name: str) -> bytes:
    """Return a binary GraphDef with only the node `name` of `graph` and the nodes that it depends on.

    Importers drop, fuse and rename nodes, but the last tensor of a graph that is cut this way is still that
    node's.
    """
    nodes = read_nodes(graph)
    kept = ancestors(nodes, {name})
    if all(node.name in kept for node in nodes):
        return graph
    is_kept = (node.name in kept for node in nodes)
    return b"".join(
        _encode(number, value)
        for number, value in _fields(graph)
        if isinstance(value, bytes) and (number != 1 or next(is_kept))
    )


def with_consumer(graph: bytes, tensor: str, op: str) -> bytes:
    """Return the binary GraphDef with one more node, named CONSUMER, which applies `op` to `tensor`."""
    return graph + bare_node(CONSUMER, op, tensor)


def bare_node(name: str, op: str, *inputs: str) -> bytes:
    """Return a binary GraphDef of one node without attributes. Concatenated GraphDefs form one GraphDef."""
    fields = [(1, name), (2, op), *((3, source) for source in inputs)]
    return _encode(1, b"".join(_encode(number, text.encode()) for number, text in fields))


def _node(message: bytes) -> Node:
    parts: dict[int, list[bytes]] = {1: [], 2: [], 3: [], 5: []}  # name, op, input and attr
    for number, part in _fields(message):
        if number in parts and isinstance(part, bytes):
            parts[number].append(part)
    attrs = dict(map(_attr, parts[5]))
    inputs = [source.decode() for source in parts[3]]
    held = _messages(attrs.get(b"value", b""), 8)
    return Node(
        name=_text(parts[1]),
        op=_text(parts[2]),
        parents=[source.lstrip("^").partition(":")[0] for source in inputs],
        has_control_input=any(source.startswith("^") for source in inputs),
        data_format=_text(_messages(attrs.get(b"data_format", b""), 2)) or None,
        dtypes={_varint(value, 1)[0] for value in attrs.values() if value.startswith(TYPE_TAG)},
        takes_higher_port=any(source.partition(":")[2] not in ("", "0") for source in inputs),
        rank=sum(len(_messages(shape, 2)) for tensor in held for shape in _messages(tensor, 2)),
    )


def _attr(entry: bytes) -> tuple[bytes, bytes]:
    parts = {number: part for number, part in _fields(entry) if isinstance(part, bytes)}
    return parts.get(1, b""), parts.get(2, b"")


def _text(parts: list[bytes]) -> str:
    return b"".join(parts).decode(errors="replace")


def _messages(message: bytes, wanted: int) -> list[bytes]:
    """Return the payloads of the message's length-delimited fields that have the number `wanted`."""
    return [value for number, value in _fields(message) if number == wanted and isinstance(value, bytes)]


def _fields(message: bytes) -> list[tuple[int, int | bytes]]:
    """Return the number and the value of each field of a protobuf message. Only a varint is decoded."""
    fields: list[tuple[int, int | bytes]] = []
    at, end = 0, len(message)
    while at < end:
        tag, at = _varint(message, at)
        number, wire_type = tag >> 3, tag & 7
        if wire_type == 0:
            value, at = _varint(message, at)
            fields.append((number, value))
        else:
            size, at = _varint(message, at) if wire_type == 2 else ({1: 8, 5: 4}[wire_type], at)
            fields.append((number, message[at : at + size]))
            at += size
    return fields


def _varint(message: bytes, at: int) -> tuple[int, int]:
    """Return the varint that begins at the offset `at`, and the offset after it."""
    if message[at] < 128:
        return message[at], at + 1
    value = shift = 0
    while message[at] >= 128:
        value, shift, at = value | (message[at] - 128) << shift, shift + 7, at + 1
    return value | message[at] << shift, at + 1


def _encode(number: int, payload: bytes) -> bytes:
    """Encode `payload` as a length-delimited protobuf field with the field number `number`."""
    head, size = [number * 8 + 2], len(payload)
    while size >= 128:
        size, low_bits = divmod(size, 128)
        head.append(128 + low_bits)
    return bytes([*head, size]) + payload
