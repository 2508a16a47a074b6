"""Turning a graph and its execution into an idiom: its structure, shapes, and the constants that matter."""

from collections.abc import Callable, Iterator, Mapping
from math import isfinite, prod
from typing import Any, Literal

import numpy as np
from tensorboard.compat.proto.function_pb2 import FunctionDefLibrary

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import NodeDef, data_inputs, producer
from shapesmith.properties.graph.ops import SOURCES, facts
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.strategies.idioms.recording import Edge, Idiom, Node
from shapesmith.properties.strategies.sources import INTEGERS, Array

LONGEST_CYCLE = 16
# Stand-ins for positive weights, repeated to fill a tensor. Few channel counts are a multiple of seven.
VARIANCES = (0.75, 1.5, 0.25, 2.5, 0.5, 1.125, 2.0)
# A predicate that is true of floats that training has set, and false of those that mean something, such as a
# 6 or an epsilon.
IsLearned = Callable[[Array], bool]


def distilled(name: str, case: Case, executed: Mapping[str, Tensor], is_learned: IsLearned) -> Idiom:
    """Return the graph of `case` as the idiom `name`, at fixed sizes and without its learned weights.

    `executed` has the tensors of an execution of the graph. Raises ValueError if a constant cannot be stored.

    `is_learned` says of a float constant whether it holds learned weights.
    """
    inputs_first = sorted(case.graph_def.node, key=lambda node: (node.op != "Placeholder", node.name))
    nodes, outputs = graphdef.in_order(inputs_first), case.outputs
    data_dependent = graphdef.descendants(
        nodes, (node.name for node in nodes if facts(node.op).data_dependent)
    )
    shapes: dict[str, Any] = {
        key: t.shape for key, t in executed.items() if producer(key) not in data_dependent
    }
    floats = {key for key in shapes if executed[key].dtype == "float32"}
    shapes |= {f"{node.name}:0": graphdef.source_shape(node) for node in nodes if node.op == "Const"}
    shapes |= {f"{key}:0": feed.shape for key, feed in case.feeds.items()}
    indices = {node.name: index for index, node in enumerate(nodes)}
    used = {*outputs, *(key for node in nodes for key in data_inputs(node))}

    def edge(tensor: str) -> Edge:
        return indices[producer(tensor)], int(tensor.partition(":")[2])

    ports = {node.name: [key for key in used if producer(key) == node.name] for node in nodes}
    sources = {node.name: _source(node, case, is_learned) for node in nodes if node.op in SOURCES}
    roles = dict(_roles(nodes, {key for key, fields in sources.items() if fields.get("values") == ()}))
    has_controls = any(key.startswith("^") for node in nodes for key in node.input)
    has_flow = any(facts(node.op).flow for node in nodes)
    keeps_names = bool(case.graph_def.library.function) or has_flow or has_controls
    recorded = [
        Node(
            node.op,
            tuple(
                shapes.get(f"{node.name}:{port}")
                for port in range(max((edge(key)[1] + 1 for key in ports[node.name]), default=1))
            ),
            tuple(map(edge, data_inputs(node))),
            tuple(indices[producer(key)] for key in node.input if key.startswith("^")),
            role=roles.get(node.name) if node.op == "Const" or floats.issuperset(ports[node.name]) else None,
            name=node.name if keeps_names else "",
            **sources.get(node.name) or {"attrs": _attrs(node)},
        )
        for node in nodes
    ]
    unknown = tuple(axis for axis, size in enumerate(graphdef.source_shape(nodes[0]) or ()) if size is None)
    library = FunctionDefLibrary(function=case.graph_def.library.function)
    serialized = library.SerializeToString(deterministic=True)
    shape = shapes[f"{nodes[0].name}:0"]
    return Idiom(name, shape, tuple(recorded), tuple(map(edge, outputs)), (), unknown, serialized)


def _source(node: NodeDef, case: Case, is_learned: IsLearned) -> dict[str, Any]:
    """Return the `dtype` and `values` with which an idiom's Node records a Placeholder or a Const.

    Learned weights get no values. If they are all positive they may be a variance, and get `VARIANCES`.
    Raises ValueError if a constant cannot be stored.
    """
    dtype = graphdef.declared(node).dtype or ""
    if node.op == "Placeholder":
        fed = case.feeds[node.name].values
        return {"dtype": dtype, "values": _shortest_cycle(list(fed))} if fed else {"dtype": dtype}
    if dtype not in graphdef.VALUE_FIELDS:
        raise ValueError(f"a constant of {dtype} cannot be kept")
    array = _elements(
        node.attr["value"].tensor, dtype, prod(n or 0 for n in graphdef.source_shape(node) or ())
    )
    if "float" in dtype and array.size and is_learned(array):
        return {"dtype": dtype, "values": VARIANCES if array.min() > 0 else ()}
    values = array.tolist()
    # A list of sizes keeps its length, because each size may follow from a different dim.
    kept = values if dtype in INTEGERS and len(values) <= LONGEST_CYCLE else _shortest_cycle(values)
    if len(kept) > graphdef.LONGEST_READ_CONSTANT:
        raise ValueError("a constant is too long to be kept")
    return {"dtype": dtype, "values": tuple(v if isfinite(v) else str(v) for v in kept) or (0,)}


def _elements(tensor: Any, dtype: str, count: int) -> Array:
    """Return the `count` elements of a TensorProto. Its last listed value is repeated as far as needed."""
    if tensor.tensor_content:
        return np.frombuffer(tensor.tensor_content, dtype)
    listed = np.array(list(getattr(tensor, graphdef.VALUE_FIELDS[dtype])) or [0]).astype(dtype)
    return np.pad(listed, (0, count), "edge")[:count]


def _shortest_cycle(values: list[Any]) -> tuple[Any, ...]:
    """Return the shortest prefix that gives `values` when repeated, or all values if no short prefix does."""
    lengths = (n for n in range(1, LONGEST_CYCLE) if values[n:] == values[:-n])
    return tuple(values[: next(lengths, None)])


def _roles(nodes: list[NodeDef], weights: set[str]) -> Iterator[tuple[str, Literal["data", "weights"]]]:
    """Yield each node whose result may be replaced: its name, and "data" or "weights" for what it holds.

    `weights` names the learned Consts. Any tensor of the same shape may replace data, and any constant may
    replace weights.
    """
    inputs = {node.name for node in nodes if node.op == "Placeholder"}
    # A tensor that is cast to an index must keep its elements in range, so it cannot be replaced.
    casts = [node.name for node in nodes if node.op == "Cast" and graphdef.attr(node, "DstT") in INTEGERS]
    carriers = [node for node in nodes if facts(node.op).kind != "shape"]
    bounded = graphdef.ancestors(carriers, casts, control=False) - inputs - weights
    constants = {node.name for node in nodes if node.op == "Const"}
    varying = graphdef.descendants(nodes, inputs)
    yield from ((name, "weights") for name in graphdef.descendants(nodes, weights) - varying - bounded)
    yield from ((name, "weights") for name in weights)
    yield from ((name, "data") for name in graphdef.descendants(carriers, inputs) - bounded - constants)


def _attrs(node: NodeDef) -> dict[str, Any]:
    """Return the attributes of `node` that neither are defaults nor follow from the operands."""
    attrs = dict(sorted(graphdef.attrs(node).items()))
    if (signature := registry.signature(node.op)) is None:
        return attrs
    implied = {name for a in signature.inputs for name in (a.type_attr, a.number_attr, a.type_list_attr)}
    return {
        name: value
        for name, value in attrs.items()
        if name in signature.kinds and name not in implied and (name, value) not in signature.defaults.items()
    }
