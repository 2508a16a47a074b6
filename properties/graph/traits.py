"""What sets a graph apart from the plainest one of its ops."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.case import Case, remembered
from shapesmith.properties.graph.features import AXIS_NAMES, features_of, values_of
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.subscripts import subscripts_of
from shapesmith.properties.graph.trait_kinds import KINDS, Kind

# In these operands a zero is as ordinary as any other number. In a size it is a corner.
POSITIONS = {*AXIS_NAMES, "begin", "end", "paddings", "crops", "indices", "perm", "start", "segment_ids"}
# These have no default, but all ones is what a default would be.
WINDOW_ATTRS = {"strides", "ksize", "ksizes", "rates"}


class Trait(NamedTuple):
    """`kind` is its row in the table of traits. One of an `op` is about its attribute or operand `name`."""

    kind: str
    op: str = ""
    name: str = ""
    value: str = ""

    @property
    def row(self) -> Kind:
        return KINDS[self.kind]

    def within_its_op(self) -> str:
        if self.kind == "attribute":
            return f"{self.name}{self.value and '='}{self.value}"
        return f"{self.name} {self.kind}" if self.op else f"{self.kind} {self.name}".strip()

    def __str__(self) -> str:
        """As the stored files name it."""
        return f"{self.op} {self.within_its_op()}".strip()


Traits = frozenset[Trait]
LISTED_VALUES = Trait("listed-values")


@remembered
def traits(case: Case) -> Traits:
    """The attributes that are not at their defaults, the classes of the operands, and the features."""
    found = set(map(Trait, features_of(case, {})))
    for node in graphdef.all_nodes(case.graph_def):
        if node.op not in SOURCES:
            found.update(_attr_traits(node))
    for node in case.graph_def.node:
        found.update(_operand_classes(case, node))
    return frozenset(found | {Trait("defect", name=case.defect)} if case.defect else found)


def is_plainer(new: Traits, old: Traits) -> bool:
    return new <= old or new <= old | {Trait(trait.row.gives_way_to) for trait in old}


def plain_value(node: NodeDef, name: str) -> Any:
    """The least remarkable value of an attribute, or None if all are alike."""
    known, value = registry.signature(node.op), graphdef.attr(node, name)
    if known is None or known.kinds.get(name, "type") in ("type", "list(type)"):
        return None
    if name in WINDOW_ATTRS and isinstance(value, list):
        return [1] * len(value)
    return "VALID" if name == "padding" else known.defaults.get(name)


def _attr_traits(node: NodeDef) -> Iterator[Trait]:
    for name in node.attr:
        value, plain = graphdef.attr(node, name), plain_value(node, name)
        if plain is not None and value != plain:
            yield Trait("attribute", node.op, name, value if isinstance(value, str) else "")
        elif name == "N" and isinstance(value, int) and value > 2:
            yield Trait("above two", node.op, name)


def _operand_classes(case: Case, node: NodeDef) -> Iterator[Trait]:
    if sliced := subscripts_of(case, node):
        yield from (Trait(kind, node.op, name) for one in sliced[0] for name, kind in one.classes())
        return
    for arg, name in case.operands[node.name]:
        values = values_of(case, name) if arg.is_parameter else None
        if values and type(values[0]) is int and arg.name not in ("filter", "bias"):
            if min(values) < 0:
                yield Trait("negative", node.op, arg.name)
            if 0 in values and arg.name not in POSITIONS:
                yield Trait("zero", node.op, arg.name)
