"""Graphs in short, such as `Mean(x[1,2,3], [1,2], keep_dims=True)`."""

from collections import Counter

import numpy as np

from shapesmith.properties.findings.identity import plain_value
from shapesmith.properties.model import graphdef, registry
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.graphdef import SOURCES, NodeDef
from shapesmith.properties.model.subscripts import Subscript, subscripts_of
from shapesmith.properties.model.tensor import Tensor

MOST_VALUES = 10
MOST_LINES = 60
# Types that the operands do not give away.
CHOSEN_TYPES = {"DstT", "dtype", "out_type", "out_idx", "output_type", "element_dtype"}


def listing(case: Case) -> str:
    """A line for each node, with all of its attributes. Of a long graph, the end."""
    lines = repr(case).splitlines()
    skipped = [f"... {len(lines) - MOST_LINES} more lines"] * (len(lines) > MOST_LINES)
    return "\n".join([*skipped, *lines[-MOST_LINES:]])


def one_line(case: Case) -> str:
    """Placeholders and Consts stand where they are used. Other nodes are named if something reads them."""
    nodes = graphdef.in_order(case.graph_def.node)
    uses = Counter(graphdef.producer(reference) for node in nodes for reference in node.input)
    inlined = {node.name: source(node) for node in nodes if node.op in SOURCES and not node.input}
    return "; ".join(
        f"{node.name} = " * bool(uses[node.name]) + _call(case, node, inlined)
        for node in nodes
        if node.name not in inlined or not uses[node.name]
    )


def source(node: NodeDef) -> str:
    """`x[1,?]` is a Placeholder and `const[2,2]` a Const. Small indices show their values instead."""
    shape, dtype = graphdef.source_shape(node), graphdef.attr(node, "dtype")
    suffix = "" if dtype == "float32" else f":{dtype}"
    values = graphdef.const_values(node)
    if values is None or shape is None or len(values) > MOST_VALUES or (shape and dtype == "float32"):
        return f"{'const' if node.op == 'Const' else node.name}{Tensor(shape)}{suffix}"
    if len(shape) == 2 and values:
        values = np.reshape(values, (-1, shape[1] or 1)).tolist()
    elif len(shape) > 1:
        return f"const{Tensor(shape)}{suffix}"
    return _compact(values if shape else values[0]) + ("" if dtype in ("int32", "bool") else suffix)


def settings(node: NodeDef) -> list[str]:
    """The attributes that are not at their plainest, and that the operands do not imply."""
    known = registry.signature(node.op)
    counts = {arg.number_attr for arg in known.inputs} if known else set()
    found = []
    for name in sorted(node.attr):
        value = graphdef.attr(node, name)
        is_type = known is not None and known.kinds.get(name, "").endswith(("type", "type)"))
        if known is not None and is_type:
            is_telling = name in CHOSEN_TYPES and value != known.defaults.get(name)
        else:
            is_telling = name not in counts and value != plain_value(node, name)
        if is_telling and node.attr[name].WhichOneof("value") != "tensor":
            found.append(f"{name}={_compact(value)}")
    return found


def _call(case: Case, node: NodeDef, inlined: dict[str, str]) -> str:
    operands = [inlined.get(reference.removesuffix(":0"), reference) for reference in node.input]
    if node.op in SOURCES:
        return " ".join([source(node), *operands])
    # Subscripts would show a hidden bound as if the graph stated it.
    bounds = [case.nodes.get(graphdef.producer(reference)) for reference in node.input[1:]]
    is_stated = [bound and bound.op for bound in bounds] == ["Const"] * 3
    if is_stated and (sliced := subscripts_of(case, node)):
        return f"StridedSlice({operands[0]}, [{', '.join(map(_subscript, sliced[0]))}])"
    return f"{node.op}({', '.join([*operands, *settings(node)])})"


def _subscript(subscript: Subscript) -> str:
    if not subscript.is_plain:
        return "..." if "ellipsis_mask" in subscript.masks else "None"
    begin = "" if "begin_mask" in subscript.masks else subscript.begin
    end = "" if "end_mask" in subscript.masks else subscript.end
    bounds = f"{begin}:{end}" if subscript.stride == 1 else f"{begin}:{end}:{subscript.stride}"
    if "shrink_axis_mask" not in subscript.masks:
        return bounds
    is_ordinary = len(subscript.masks) == 1 and subscript.stride == 1 and end == subscript.begin + 1
    return str(begin) if is_ordinary else f"shrink({bounds})"


def _compact(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_compact, value))}]"
    return "?" if value is None else str(round(value, 6) if isinstance(value, float) else value)
