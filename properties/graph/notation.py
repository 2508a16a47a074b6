"""Prints a graph for people to read, with a line for each node: `y = Mean(x, axes, keep_dims=True)`."""

from collections.abc import Iterator

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.graphdef import GraphDef, NodeDef
from shapesmith.properties.graph.ops import SOURCES

MOST_VALUES = 16


def lines(graph_def: GraphDef) -> Iterator[str]:
    """Yield a graph as readable text, with a line for each node: first its functions, then the top level."""
    for function in graph_def.library.function:
        yield f"def {function.signature.name}({', '.join(arg.name for arg in function.signature.input_arg)}):"
        yield from (f"  {line(node)}" for node in function.node_def)
        yield f"  return {', '.join(tensor for _, tensor in sorted(function.ret.items()))}"
    yield from map(line, graph_def.node)


def ending(text: str, most_lines: int) -> str:
    """Return the last `most_lines` lines of a printed graph, after a note on how many were left out, if any.

    The end is kept because that is where a graph goes wrong.
    """
    rows = text.splitlines()
    shown = rows[-most_lines:]
    if len(rows) > most_lines:
        shown.insert(0, f"... {len(rows) - most_lines} more lines")
    return "\n".join(shown)


def line(node: NodeDef) -> str:
    if node.op in SOURCES:
        return " ".join([node.name, "=", node.op, *details(node), *node.input])
    return f"{node.name} = {node.op}({', '.join([*node.input, *details(node)])})"


def details(node: NodeDef) -> list[str]:
    """Return the texts that describe a node beyond its op and its inputs.

    For a Placeholder or a Const they are the dtype, the shape and a few values. For any other op they are the
    attributes, without defaults and `T=float32`.
    """
    if node.op in SOURCES:
        values = graphdef.const_values(node)
        shown = [compact(values)] if values and len(values) <= MOST_VALUES else []
        return [str(graphdef.declared(node)), *shown]
    signature = registry.signature(node.op)
    usual = {"T": "float32", **(signature.defaults if signature else {})}
    usual.pop("is_training", None)  # Always show it: its default is True, which no reader expects.
    attrs = sorted(graphdef.attrs(node).items())
    return [f"{name}={compact(value)}" for name, value in attrs if name not in usual or usual[name] != value]


def compact(value: object) -> str:
    """Return a value as short text on one line, such as `[1,?,3]`."""
    if isinstance(value, list | tuple):
        return f"[{','.join(map(compact, value))}]"
    if value is None:
        return "?"
    if isinstance(value, float):
        return f"{value:.6g}"
    return " ".join(str(value).split())
