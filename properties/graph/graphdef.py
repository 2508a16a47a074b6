"""Reading and writing raw NodeDefs. Nothing here assumes that a graph is valid."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import cycle, islice
from math import prod
from typing import Any, TypeAlias

import numpy as np
from tensorboard.compat.proto import attr_value_pb2, graph_pb2, node_def_pb2, types_pb2

from shapesmith.properties.graph.ops import facts
from shapesmith.properties.graph.tensor import PartialShape, Tensor

GraphDef: TypeAlias = graph_pb2.GraphDef
NodeDef: TypeAlias = node_def_pb2.NodeDef
AttrValue: TypeAlias = attr_value_pb2.AttrValue

_RENAMED = {"half": "float16", "float": "float32", "double": "float64"}
DTYPE_NAMES: dict[int, str] = {
    number: _RENAMED.get(name := label[3:].lower().removesuffix("_ref"), name)
    for label, number in types_pb2.DataType.items()
}
DTYPE_NUMBERS = {name: number for number, name in reversed(DTYPE_NAMES.items())}

# The dtypes whose constants are read and written here, and the field that lists their values.
VALUE_FIELDS = {
    "float32": "float_val",
    "float64": "double_val",
    "int8": "int_val",
    "uint8": "int_val",
    "int16": "int_val",
    "int32": "int_val",
    "int64": "int64_val",
    "bool": "bool_val",
}
# The values of a Const with more elements than this are not read.
LONGEST_READ_CONSTANT = 256
WORDS = (b"cat", b"dog", b"", b"cat", b"1", b"Cat", b"dog")

_ATTR_FIELDS = {"int": "i", "float": "f", "bool": "b", "string": "s", "type": "type"}


@lru_cache(4096)
def producer(reference: str) -> str:
    """Return the name of the node that an input refers to, as `name`, `name:1` or `^name`."""
    return reference.removeprefix("^").partition(":")[0]


def tensor_name(reference: str) -> str:
    """Return a node's input with its port written out: `name` becomes `name:0`."""
    return reference if ":" in reference else f"{reference}:0"


def data_inputs(node: NodeDef) -> list[str]:
    """Return the node's inputs as `name:port`, without its control inputs."""
    return list(_data_inputs(*node.input[:]))  # Slicing a repeated field is faster than iterating over it.


@lru_cache(4096)
def _data_inputs(*references: str) -> tuple[str, ...]:
    return tuple(tensor_name(reference) for reference in references if not reference.startswith("^"))


def all_nodes(graph_def: GraphDef) -> Iterator[NodeDef]:
    """Yield the top-level nodes, and then the nodes of each function."""
    yield from graph_def.node
    for function in graph_def.library.function:
        yield from function.node_def


def called_functions(graph_def: GraphDef, nodes: Iterable[NodeDef]) -> dict[str, Any]:
    """Return the functions that `nodes` call, directly or indirectly, by name."""
    functions = {function.signature.name: function for function in graph_def.library.function}
    if not functions:
        return {}
    found, pending = dict[str, Any](), list(nodes)
    while pending:
        node = pending.pop()
        named = [function.name for value in node.attr.values() for function in (value.func, *value.list.func)]
        for name in functions.keys() & ({node.op, *named} - found.keys()):
            found[name] = functions[name]
            pending += functions[name].node_def
    return {name: function for name, function in functions.items() if name in found}


def descendants(nodes: Iterable[NodeDef], names: Iterable[str]) -> set[str]:
    """Return `names`, together with the names of all nodes that depend on those nodes."""
    consumers: dict[str, list[str]] = {}
    for node in nodes:
        for reference in node.input:
            consumers.setdefault(producer(reference), []).append(node.name)
    return _reachable(consumers, names)


def ancestors(nodes: Iterable[NodeDef], references: Iterable[str], *, control: bool = True) -> set[str]:
    """Return the names of the nodes that `references` refer to, and of all nodes that those depend on.

    Control inputs are followed unless `control` is false.
    """
    return _reachable({node.name: node.input if control else data_inputs(node) for node in nodes}, references)


def _reachable(edges: Mapping[str, Iterable[str]], references: Iterable[str]) -> set[str]:
    found: set[str] = set()
    pending = list(references)
    while pending:
        if (name := producer(pending.pop())) not in found:
            found.add(name)
            pending += edges.get(name, ())
    return found


def in_order(nodes: Sequence[NodeDef]) -> list[NodeDef]:
    """Return the nodes in topological order, keeping their given order where possible.

    The back edge of a loop is ignored.
    """
    nodes = list(nodes)  # Protobuf would make a new Python object for each access to a node.
    places = {node.name: place for place, node in enumerate(nodes)}
    ordered, seen = [], set()
    stack = [(place, False) for place in reversed(range(len(nodes)))]
    while stack:
        place, expanded = stack.pop()
        if expanded:
            ordered.append(nodes[place])
        elif place not in seen:
            seen.add(place)
            stack.append((place, True))
            sources = (places.get(producer(reference)) for reference in reversed(nodes[place].input))
            stack += [(at, False) for at in sources if at is not None and facts(nodes[at].op).flow != "next"]
    return ordered


def read_shape(proto: Any) -> PartialShape:
    return None if proto.unknown_rank else tuple(dim.size if dim.size >= 0 else None for dim in proto.dim)


def write_shape(proto: Any, shape: Sequence[int | None] | None) -> None:
    proto.ParseFromString(_serialized_shape(None if shape is None else tuple(shape)))


@lru_cache(4096)
def _serialized_shape(shape: PartialShape) -> bytes:
    """Return a serialized TensorShapeProto. Parsing a shape is several times faster than adding its dims."""
    dims = [{"size": -1 if size is None else size} for size in shape or ()]
    return bytes(AttrValue(shape={"dim": dims, "unknown_rank": shape is None}).shape.SerializeToString())


def read_attr(value: AttrValue, *, raw: bool = False) -> Any:
    """Return an attribute as a Python value, or None if it is unset.

    Unless `raw` is true, strings are decoded, and dtypes and functions are returned as their names.
    """
    field = value.WhichOneof("value")
    if field == "list":
        return [_read_item(kind.name, item, raw) for kind, items in value.list.ListFields() for item in items]
    return _read_item(field, getattr(value, field), raw) if field else None


def _read_item(field: str, item: Any, raw: bool) -> Any:
    match field:
        case "shape":
            return read_shape(item)
        case "s" if not raw:
            return item.decode(errors="replace")
        case "type" if not raw:
            return DTYPE_NAMES.get(item)
        case "func" if not raw:
            return item.name
    return item


def has_kind(value: AttrValue, kind: str) -> bool:
    """True if the attribute's value has the type `kind`, as the op registry spells it: `list(shape)`."""
    item = kind.removeprefix("list(").removesuffix(")")
    field = _ATTR_FIELDS.get(item, item)
    if item == kind:
        return bool(value.WhichOneof("value") == field)
    return value.HasField("list") and all(used.name == field for used, _ in value.list.ListFields())


def attr(node: NodeDef, name: str, default: Any = None) -> Any:
    """Return the node's attribute `name` as a Python value, or `default` if the node lacks it."""
    return read_attr(node.attr[name]) if name in node.attr else default


def attrs(node: NodeDef) -> dict[str, Any]:
    return {name: read_attr(value) for name, value in node.attr.items()}


def write_attr(target: AttrValue, kind: str, value: Any) -> None:
    """Set `target` to a Python value. `kind` is a type of the op registry, such as `int` or `list(shape)`."""
    target.Clear()
    if kind.startswith("list("):
        target.list.SetInParent()
        kind = kind[5:-1]
        for item in value:
            if kind == "shape":
                write_shape(target.list.shape.add(), item)
            elif kind == "func":
                target.list.func.add(name=item)
            else:
                getattr(target.list, _ATTR_FIELDS[kind]).append(_encoded(kind, item))
    elif kind == "shape":
        write_shape(target.shape, value)
    elif kind == "func":
        target.func.name = value
    else:
        setattr(target, _ATTR_FIELDS[kind], _encoded(kind, value))


def _encoded(kind: str, value: Any) -> Any:
    if kind == "string":
        return value.encode()
    return DTYPE_NUMBERS[value] if kind == "type" else value


def placeholder(name: str, dtype: str, shape: Sequence[int | None] | None) -> NodeDef:
    node = NodeDef(name=name, op="Placeholder")
    node.attr["dtype"].type = DTYPE_NUMBERS[dtype]
    write_shape(node.attr["shape"].shape, shape)
    return node


def const(name: str, dtype: str, shape: Sequence[int], values: Sequence[Any] = ()) -> NodeDef:
    """Return a Const node. TensorFlow repeats the last of too few `values`, and reads no values as zeros."""
    node = NodeDef(name=name, op="Const")
    tensor = node.attr["value"].tensor
    node.attr["dtype"].type = tensor.dtype = DTYPE_NUMBERS[dtype]
    write_shape(tensor.tensor_shape, shape)
    if values and dtype in VALUE_FIELDS:
        getattr(tensor, VALUE_FIELDS[dtype]).extend(values)
    elif values:
        padded = np.pad(np.array(values, dtype), (0, prod(shape) - len(values)), "edge")
        tensor.tensor_content = padded.tobytes()
    return node


def words(name: str, shape: Sequence[int]) -> NodeDef:
    """Return a Const of strings, some of which are equal. A large Const repeats its last string."""
    node = const(name, "string", shape)
    node.attr["value"].tensor.string_val.extend(islice(cycle(WORDS), min(prod(shape), LONGEST_READ_CONSTANT)))
    return node


def source_shape(node: NodeDef) -> PartialShape:
    """Return the shape that a Const or a Placeholder declares."""
    if node.op == "Const" and "value" in node.attr:
        return read_shape(node.attr["value"].tensor.tensor_shape)
    return read_shape(node.attr["shape"].shape) if "shape" in node.attr else None


def declared(node: NodeDef) -> Tensor:
    """Return the shape and the dtype that a Const or a Placeholder declares."""
    return Tensor(
        source_shape(node), DTYPE_NAMES.get(node.attr["dtype"].type) if "dtype" in node.attr else None
    )


def const_values(node: NodeDef, longest: int = LONGEST_READ_CONSTANT) -> list[Any] | None:
    """Return the elements of a well-formed Const in row-major order, or None for any other node.

    The result is also None for more than `longest` elements, and for a dtype that is not in `VALUE_FIELDS`.
    """
    shape = source_shape(node)
    if node.op != "Const" or shape is None or "value" not in node.attr:
        return None
    tensor = node.attr["value"].tensor
    dtype, count = DTYPE_NAMES.get(tensor.dtype, ""), 1
    for size in shape:
        count *= -1 if size is None else size
    if dtype not in VALUE_FIELDS or not 0 <= count <= longest:
        return None
    if content := tensor.tensor_content:
        fits = len(content) == count * np.dtype(dtype).itemsize
        return list(np.frombuffer(content, dtype).tolist()) if fits else None
    listed = list(getattr(tensor, VALUE_FIELDS[dtype])) or [np.zeros((), dtype).item()]
    if VALUE_FIELDS[dtype] == "int_val" and dtype != "int32":
        listed = np.array(listed, "int32").astype(dtype).tolist()
    return (listed + listed[-1:] * count)[:count]
