"""From a traced graph to an idiom: its structure, the shapes of a run, and the constants that matter."""

from collections.abc import Iterator
from math import isfinite
from typing import Any, Literal

import numpy as np
from tensorboard.compat.proto.function_pb2 import FunctionDefLibrary

from shapesmith.properties.model import graphdef
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.graphdef import GraphDef, NodeDef, data_inputs, producer
from shapesmith.properties.model.ops import facts
from shapesmith.properties.model.tensor import Shape, Value
from shapesmith.properties.oracle.execution import execute
from shapesmith.properties.oracle.kernels import op_def
from shapesmith.properties.strategies.idioms.recording import Edge, Idiom, Node
from shapesmith.properties.strategies.sources import INTEGERS
from shapesmith.properties.tools.idioms.lines import WEIGHT

# What an input of integers holds. They may be indices, so every table has more rows than this.
INDICES = (0, 1, 2, 1)
# More floats than this, such as the window of a Fourier transform, count as weights.
MOST_FLOATS = 16


def distilled(name: str, graph_def: GraphDef, outputs: list[str], shape: Shape) -> Idiom:
    """`name` sets its functions apart from those of other idioms."""
    case = _case(graph_def, outputs, shape)
    _tidy_functions(case.graph_def, name)
    nodes = list(case.graph_def.node)
    tensors = execute(case)
    vague = graphdef.descendants(nodes, (node.name for node in nodes if facts(node.op).data_dependent))
    shapes = {key: tuple(t.shape) for key, t in tensors.items() if producer(key) not in vague}
    floats = {key for key in shapes if tensors[key].dtype.name == "float32"}
    places = {node.name: place for place, node in enumerate(nodes)}
    used = {*outputs, *(key for node in nodes for key in data_inputs(node))}

    def edge(tensor: str) -> Edge:
        return places[producer(tensor)], int(tensor.partition(":")[2])

    ports = {node.name: [key for key in used if producer(key) == node.name] for node in nodes}
    sources = {node.name: _source(node, tensors) for node in nodes}
    roles = dict(_roles(nodes, {key for key, fields in sources.items() if fields.get("values") == ()}))
    recorded = [
        Node(
            node.op,
            tuple(
                shapes.get(f"{node.name}:{port}", graphdef.source_shape(node) if node.op == "Const" else None)
                for port in range(max((edge(key)[1] + 1 for key in ports[node.name]), default=1))
            ),
            tuple(map(edge, data_inputs(node))),
            tuple(places[producer(key)] for key in node.input if key.startswith("^")),
            role=roles.get(node.name) if node.op == "Const" or floats.issuperset(ports[node.name]) else None,
            **sources[node.name] or {"attrs": _attrs(node)},
        )
        for node in nodes
    ]
    unknown = tuple(axis for axis, size in enumerate(graphdef.source_shape(nodes[0]) or ()) if size is None)
    library = FunctionDefLibrary(function=case.graph_def.library.function)
    serialized = library.SerializeToString(deterministic=True)
    return Idiom(name, shape, tuple(recorded), tuple(map(edge, outputs)), (), unknown, serialized)


def _case(graph_def: GraphDef, outputs: list[str], shape: Shape) -> Case:
    """The inputs come first. Control inputs stay only where they steer branches and loops."""
    if not any(facts(node.op).flow for node in graph_def.node):
        for node in graph_def.node:
            node.input[:] = [reference for reference in node.input if not reference.startswith("^")]
    feeds = {}
    for node in graph_def.node:
        if node.op == "Placeholder":
            is_index = graphdef.declared(node).dtype in INTEGERS
            values = tuple(np.resize(INDICES, shape).ravel().tolist()) if is_index else None
            feeds[node.name] = Value(shape, values)
    case = Case(graph_def, feeds, tuple(outputs)).pruned()
    nodes = sorted(case.graph_def.node, key=lambda node: (node.op != "Placeholder", node.name))
    return case.with_nodes(graphdef.in_order(nodes))


def _tidy_functions(graph_def: GraphDef, prefix: str) -> None:
    """Give them names that do not depend on what was traced before, and drop the front end's notes."""
    functions = sorted(graph_def.library.function, key=lambda f: int(f.signature.name.rpartition("_")[2]))
    names = {function.signature.name: f"{prefix}_{place}" for place, function in enumerate(functions)}
    for function in functions:
        function.signature.name = names[function.signature.name]
        function.ClearField("attr")
        function.ClearField("arg_attr")
    for node in graphdef.all_nodes(graph_def):
        node.ClearField("experimental_debug_info")
        node.ClearField("experimental_type")
        for name in [name for name in node.attr if name.startswith("_")]:
            del node.attr[name]
        for value in node.attr.values():
            for callee in (value.func, *value.list.func):
                if callee.name:
                    callee.name = names[callee.name]


def _source(node: NodeDef, tensors: dict[str, Any]) -> dict[str, Any]:
    """The fields of a Placeholder or a Const. Weights have no values."""
    dtype = graphdef.declared(node).dtype if node.op in ("Placeholder", "Const") else None
    if dtype is None:
        return {}
    if node.op == "Placeholder":
        return {"dtype": dtype, "values": INDICES} if dtype in INTEGERS else {"dtype": dtype}
    if dtype not in graphdef.VALUE_FIELDS:
        raise ValueError(f"a constant of {dtype} cannot be recorded")
    key = f"{node.name}:0"
    values = tensors[key].numpy().ravel().tolist() if key in tensors else graphdef.const_values(node)
    if values is None:
        raise ValueError("a large constant stands within a branch or a loop")
    if len(set(values)) == 1 and (dtype not in INTEGERS or len(values) > MOST_FLOATS):
        values = values[:1]
    if values == [WEIGHT] or ("float" in dtype and len(values) > MOST_FLOATS):
        return {"dtype": dtype, "values": ()}
    if len(values) > graphdef.LONGEST_READ_CONSTANT:
        raise ValueError("a constant is too long to be recorded")
    return {"dtype": dtype, "values": tuple(v if isfinite(v) else str(v) for v in values) or (0,)}


def _roles(nodes: list[NodeDef], weights: set[str]) -> Iterator[tuple[str, Literal["data", "weights"]]]:
    inputs = {node.name for node in nodes if node.op == "Placeholder"}
    # The elements of what becomes an index must stay in their range.
    casts = [node.name for node in nodes if node.op == "Cast" and graphdef.attr(node, "DstT") in INTEGERS]
    carriers = [node for node in nodes if facts(node.op).kind != "shape"]
    bounded = graphdef.ancestors(carriers, casts, control=False) - inputs - weights
    varying = graphdef.descendants(nodes, inputs)
    yield from ((name, "weights") for name in graphdef.descendants(nodes, weights) - varying - bounded)
    yield from ((name, "weights") for name in weights)
    yield from ((name, "data") for name in graphdef.descendants(carriers, inputs) - bounded - weights)


def _attrs(node: NodeDef) -> dict[str, Any]:
    definition = op_def(node.op)
    implied = {name for a in definition.input_arg for name in (a.type_attr, a.number_attr, a.type_list_attr)}
    return {
        attr.name: graphdef.attr(node, attr.name)
        for attr in definition.attr
        if attr.name in node.attr and attr.name not in implied
        if node.attr[attr.name].SerializeToString() != attr.default_value.SerializeToString()
    }
