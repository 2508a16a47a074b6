"""What sets a graph apart from the plainest one of its ops."""

from collections.abc import Iterator
from typing import Any

from shapesmith.properties.model import graphdef, registry
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.features import AXIS_NAMES, features_of, values_of
from shapesmith.properties.model.graphdef import NodeDef
from shapesmith.properties.model.ops import SOURCES
from shapesmith.properties.model.subscripts import subscripts_of

# In these operands a zero is as ordinary as any other number. In a size it is a corner.
POSITIONS = {*AXIS_NAMES, "begin", "end", "paddings", "crops", "indices", "perm", "start", "segment_ids"}
# These have no default, but all ones is what a default would be.
WINDOW_ATTRS = {"strides", "ksize", "ksizes", "rates"}


def traits(case: Case) -> frozenset[str]:
    """The attributes that are not at their defaults, the classes of the operands, and the features."""
    found = set(features_of(case, {}))
    for node in graphdef.all_nodes(case.graph_def):
        if node.op not in SOURCES:
            found.update(f"{node.op} {trait}" for trait in _attr_traits(node))
    for node in case.graph_def.node:
        found.update(f"{node.op} {trait}" for trait in _operand_classes(case, node))
    return frozenset(found | {f"defect {case.defect}"} if case.defect else found)


def plain_value(node: NodeDef, name: str) -> Any:
    """The least remarkable value of an attribute, or None if all are alike."""
    known, value = registry.signature(node.op), graphdef.attr(node, name)
    if known is None or known.kinds.get(name, "type") in ("type", "list(type)"):
        return None
    if name in WINDOW_ATTRS and isinstance(value, list):
        return [1] * len(value)
    return "VALID" if name == "padding" else known.defaults.get(name)


def _attr_traits(node: NodeDef) -> Iterator[str]:
    for name in node.attr:
        value, plain = graphdef.attr(node, name), plain_value(node, name)
        if plain is not None and value != plain:
            yield f"{name}={value}" if isinstance(value, str) else name
        elif name == "N" and isinstance(value, int) and value > 2:
            yield "N above two"


def _operand_classes(case: Case, node: NodeDef) -> Iterator[str]:
    if sliced := subscripts_of(case, node):
        yield from (name for subscript in sliced[0] for name in subscript.classes())
        return
    for arg, name in case.operands[node.name]:
        values = values_of(case, name) if arg.is_parameter else None
        if values and type(values[0]) is int and arg.name not in ("filter", "bias"):
            if min(values) < 0:
                yield f"{arg.name} negative"
            if 0 in values and arg.name not in POSITIONS:
                yield f"{arg.name} zero"
