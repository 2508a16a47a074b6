"""The options of an op, as one of its nodes has them. Each has a few classes of values."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import isinf, prod
from typing import Any

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.features import AXIS_NAMES, tensor_of, values_of
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.ops import HANDLES
from shapesmith.properties.graph.registry import INDEX_DTYPES, OpSignature

Options = dict[str, str]
Pair = tuple[tuple[str, str], ...]
# From here on a dim is as real models have it.
REAL_SIZE = 13
WINDOW = ("ksize", "ksizes", "strides")


def pairs(options: Options) -> set[Pair]:
    return set(combinations(sorted(options.items()), 2))


def node_of(case: Case, op: str) -> NodeDef | None:
    return next((node for node in reversed(case.graph_def.node) if node.op == op), None)


def options_of(case: Case, op: str) -> Options:
    """They are read off the graph. An operand that is computed has none."""
    if (node := node_of(case, op)) is None or (known := registry.signature(op)) is None:
        return {}
    operands = [(arg, name, tensor_of(case, name, {})) for arg, name in case.operands[node.name]]
    data = [t.shape for arg, _, t in operands if not arg.is_parameter and t.dtype not in HANDLES]
    shapes = [[size or 0 for size in shape] for shape in data if shape is not None]
    found = dict(_of_shapes(shapes)) | dict(_of_attributes(node, known)) | dict(_of_operands(case, node))
    # An importer that declines other dtypes, or a parameter that is fed, still meets each other option.
    is_fixed = all(found.get(f"{arg.name}:") == "constant" for arg, _, _ in operands if arg.is_parameter)
    found["form"] = "usual" if is_fixed and found.get("T", "float32") == "float32" else "unusual"
    if case.inputs:
        is_hidden = any(None in (tensor.shape or ()) for tensor in case.inputs.values())
        found["dims"] = "unknown" if is_hidden else "known"
    if "strides" in node.attr:
        weights = [t.shape or () for arg, _, t in operands if arg.name == "filter"]
        sizes = weights[0][:-2] if weights else graphdef.attr(node, "ksize") or graphdef.attr(node, "ksizes")
        size, stride = max(size or 0 for size in sizes or [1]), max(graphdef.attr(node, "strides"))
        # As one option, so that each meets every padding.
        found["window/stride"] = f"{_class(size, 1, 4)}/{_class(stride, 1, 2)}"
    if op == "StridedSlice" and shapes and (mask := registry.setting(node, "ellipsis_mask")):
        entries = len(values_of(case, operands[1][1]) or ())
        spanned = len(shapes[0]) - (entries - 1 - registry.setting(node, "new_axis_mask").bit_count())
        found["ellipsis_mask"] = "short" if spanned < 2 else "first" if mask == 1 else "later"
    return found


def is_index_type(known: OpSignature, name: str) -> bool:
    """Each value of such an attribute is a class of its own."""
    return name != "T" and INDEX_DTYPES.issuperset(known.allowed.get(name, [""]))


def index_types(op: str) -> list[str]:
    """The names of its attributes that are the dtypes of indices."""
    known = registry.signature(op)
    kinds = known.kinds if known else {}
    return [name for name, kind in kinds.items() if known and kind == "type" and is_index_type(known, name)]


def _class(number: int, *limits: int) -> str:
    return next((f"to{limit}" for limit in limits if number <= limit), "more")


def _of_shapes(shapes: Sequence[list[int]]) -> Iterator[tuple[str, str]]:
    if shapes:
        yield "rank", _class(len(shapes[0]), 0, 1, 3)
        yield "size", "real" if max(shapes[0], default=0) >= REAL_SIZE else "usual"
    if len(shapes) == 2:
        first, second = shapes
        is_single = 1 in (prod(first), prod(second))
        yield "shapes", "equal" if first == second else "one-element" if is_single else "differ"


def _of_attributes(node: NodeDef, known: OpSignature) -> Iterator[tuple[str, str]]:
    for name, kind in known.kinds.items():
        value = registry.setting(node, name)
        if kind == "type":
            yield name, value if is_index_type(known, name) else _dtype_class(value)
        elif kind == "bool" or (kind == "string" and name in known.allowed):
            yield name, str(value)
        elif kind == "int" and name.endswith("_mask"):
            yield name, _class(value.bit_count(), 0, 1)
        elif kind == "int":
            yield name, _class(value, -1, 0 if name in AXIS_NAMES else 1)
        elif kind == "float":
            yield name, "default" if value == known.defaults.get(name) else "other"
        elif kind == "list(int)" and name not in WINDOW:
            yield name, _of_axes(value) if name in AXIS_NAMES else _class(max(value, default=0), 1)


def _dtype_class(dtype: str) -> str:
    if dtype in ("float16", "float64"):
        return "other-float"
    return "integer" if dtype in INDEX_DTYPES else dtype


def _of_axes(axes: Sequence[Any]) -> str:
    return "negative" if min(axes, default=0) < 0 else _class(len(axes), 0, 1)


def _of_operands(case: Case, node: NodeDef) -> Iterator[tuple[str, str]]:
    """Of a list of operands, the last stands for all."""
    for arg, name in case.operands[node.name]:
        source, values = case.nodes[graphdef.producer(name)], values_of(case, name)
        if source.op == "Const":
            yield f"{arg.name}:", "infinite" if any(map(isinf, values or ())) else "constant"
        elif source.op == "Placeholder":
            yield f"{arg.name}:", "fed"
        if arg.name in AXIS_NAMES and values is not None:
            yield f"{arg.name}=", _of_axes(values)
        elif arg.is_parameter and values and type(values[0]) is int and arg.name not in ("filter", "bias"):
            yield f"{arg.name}=", _class(int(min(values)), -1)
