"""Replaces function calls by the functions' bodies. A SavedModel's graph is a call within a call.

Grappler could do this, but it renames every node, and adds Identities and NoOps around every call.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.graphdef import GraphDef, NodeDef, producer
from shapesmith.properties.graph.ops import facts

MOST_NESTED_CALLS, MOST_NODES = 100, 1_000_000


class CannotInline(Exception):
    """The calls cannot be inlined, because they are recursive, cyclic, or would give too many nodes."""


def served_first(graph_def: GraphDef, outputs: Iterable[str]) -> Callable[[NodeDef], bool]:
    """Return a sort key that puts the nodes that `outputs` depend on before all others.

    The order matters because signatures share functions, and the call that is inlined first keeps the names
    of the function's nodes.
    """
    served = graphdef.ancestors(graph_def.node, outputs)
    return lambda node: node.name not in served


def inlined(
    graph_def: GraphDef,
    op_def: Callable[[str], Any],
    only: str | None = None,
    origins: dict[str, NodeDef] | None = None,
    first: Iterable[str] = (),
    order: dict[str, list[str]] | None = None,
) -> tuple[list[NodeDef], dict[str, str]]:
    """Inline the graph's calls. Return the new nodes, and the tensor that replaces each result of a call.

    A node keeps the name that it has in its function, unless an earlier node has that name. Control inputs
    inside a function only order its side effects, and are dropped. `graph_def` is not changed. Raises
    CannotInline if the calls are recursive or cyclic, or give too many nodes.

    - `op_def` returns the OpDef of an op.
    - `only` names the one call to inline. The calls inside its function then stay.
    - `origins` is filled with the function's node from which each new node was copied.
    - The calls that the tensors in `first` depend on are inlined first.
    - `order` is filled with the names that each node and each call waits for, by data or control inputs.
    """
    functions = {function.signature.name: function for function in graph_def.library.function}
    nodes, results = list[NodeDef](), dict[str, str]()
    taken = {node.name for node in graph_def.node}

    dependencies = {} if order is None else order

    def add(node: NodeDef, depth: int, awaited: list[str]) -> None:
        dependencies[node.name] = awaited
        function = functions.get(graphdef.attr(node, "f") if facts(node.op).kind == "call" else node.op)
        if function is None or (only and (depth or node.name != only)):
            nodes.append(node)
            return
        if depth > MOST_NESTED_CALLS or len(taken) > MOST_NODES:
            raise CannotInline(
                f"the calls of {function.signature.name} are recursive, or expand to too many nodes"
            )
        names = {inner.name: _unique_name(inner.name, node.name, taken) for inner in function.node_def}
        if origins is not None:
            origins.update({names[inner.name]: inner for inner in function.node_def})
        arguments = [arg.name for arg in function.signature.input_arg]
        tensors = dict(zip(arguments, graphdef.data_inputs(node), strict=False))
        for inner in function.node_def:
            definition = functions[inner.op].signature if inner.op in functions else op_def(inner.op)
            for port, output in enumerate(_outputs(inner, definition) if definition else ()):
                tensors[f"{inner.name}:{output}"] = f"{names[inner.name]}:{port}"

        def outer_tensor(name: str) -> str:
            """Return the name that a tensor of the function has after inlining.

            The ports of an unknown op do not matter: TensorFlow rejects that op if the outputs need it.
            """
            return tensors.get(name) or f"{names.get(producer(name), producer(name))}:0"

        def outer_names(references: Iterable[str]) -> list[str]:
            return [names[name] for name in map(producer, references) if name in names]

        for port, arg in enumerate(function.signature.output_arg):
            results[f"{node.name}:{port}"] = outer_tensor(function.ret[arg.name])
        for inner in function.node_def:
            inputs = [outer_tensor(name) for name in inner.input if not name.startswith("^")]
            copy = NodeDef(name=names[inner.name], op=inner.op, input=inputs, attr=inner.attr)
            add(copy, depth + 1, [*awaited, *outer_names(inner.input)])
        dependencies[node.name] = [
            *awaited,
            *outer_names([*function.ret.values(), *function.control_ret.values()]),
        ]

    def resolved(tensor: str) -> str:
        for _ in range(len(results) + 1):
            if tensor not in results:
                return tensor
            tensor = results[tensor]
        raise CannotInline(f"{tensor} depends on itself")

    for node in sorted(graph_def.node, key=served_first(graph_def, first)):
        add(
            NodeDef(name=node.name, op=node.op, input=node.input, attr=node.attr),
            0,
            [*map(producer, node.input)],
        )
    kept = {f"^{node.name}" for node in nodes}
    for node in nodes:
        controls = [name for name in node.input if name in kept]
        node.input[:] = [resolved(name).removesuffix(":0") for name in graphdef.data_inputs(node)] + controls
    return nodes, {tensor: resolved(tensor) for tensor in results}


def _unique_name(name: str, call: str, taken: set[str]) -> str:
    """Return `name`, prefixed with `call` and a slash as often as it takes to be new. Add it to `taken`."""
    while name in taken:
        name = f"{call}/{name}"
    taken.add(name)
    return name


def _outputs(node: NodeDef, definition: Any) -> Iterator[str]:
    """Yield the node's outputs in the order of their ports, as a function names them, such as `output:2`."""
    for arg in definition.output_arg:
        listed = graphdef.attr(node, arg.type_list_attr, []) if arg.type_list_attr else None
        count = graphdef.attr(node, arg.number_attr, 1) if listed is None else len(listed)
        yield from (f"{arg.name}:{index}" for index in range(count))
