"""The view through which the table of classes reads a node, and the class forms `Option` and `Usage`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from shapesmith.properties.graph import registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.features import tensor_of, values_of
from shapesmith.properties.graph.graphdef import NodeDef, producer
from shapesmith.properties.graph.registry import Arg, OpSignature
from shapesmith.properties.graph.subscripts import Subscript, subscripts_of
from shapesmith.properties.graph.tensor import PartialShape, Tensor
from shapesmith.properties.graph.traits import Trait

ODD_ARGUMENTS = "arguments"


class Option(NamedTuple):
    """One choice in how an op is used, such as padding=SAME. A check draws it with each other option."""

    name: str
    value: str


class Usage(NamedTuple):
    """A way to use an op, which makes a graph a corner unless real models use the op in that way.

    `having` is a noun phrase for the report, and `topic` says what the usage is about, such as an attribute.
    `ordinary` says when the usage is not a corner:

    - "always": a plain call of a public `tf.*` function writes it.
    - "unless contradicted": an idiom has it, or no idiom has any usage on this topic. This suits a default.
    - "if in an idiom": an idiom uses the op in the same way.
    """

    topic: str
    having: str
    ordinary: Literal["always", "unless contradicted", "if in an idiom"] = "if in an idiom"


NodeClass = Option | Trait | Usage


def usage(topic: str, having: str, is_plain: bool) -> Usage:
    """Return a usage that is always ordinary if `is_plain`, and otherwise only if an idiom has it.

    `topic` says what the usage is about, such as an attribute's name. `having` is a noun phrase for the
    report.
    """
    return Usage(topic, having, "always" if is_plain else "if in an idiom")


def odd(having: str) -> Usage:
    """Return a usage for arguments that TensorFlow accepts, but that a caller has no reason to give.

    `having` is a noun phrase for the report, such as "an axis that is named twice".
    """
    return Usage(ODD_ARGUMENTS, having)


def family(op: str) -> str:
    """Return the op's name without its version, such as "Concat" for ConcatV2. StatelessWhile is a While."""
    return re.sub(r"^Stateless(?=While)|V[2-9]$", "", op)


def range_name(number: int, *limits: int) -> str:
    """Return "to<limit>" for the first of the `limits` that `number` does not exceed, or else "more"."""
    return next((f"to{limit}" for limit in limits if number <= limit), "more")


def spatial_axes(node: NodeDef, rank: int) -> range:
    """Return the axes other than the batch and the channels, in the node's layout."""
    has_channels_first = str(registry.setting(node, "data_format")).startswith("NC")
    return range(2, rank) if has_channels_first else range(1, rank - 1)


@dataclass(frozen=True)
class NodeView:
    """A node in its graph, with shortcuts to its operands and attributes.

    `executed` are the tensors of an execution, and `static` is what static inference knows of them.
    """

    case: Case
    node: NodeDef
    signature: OpSignature
    executed: Mapping[str, Tensor] = field(default_factory=dict)
    static: Mapping[str, Tensor] = field(default_factory=dict)

    @property
    def op(self) -> str:
        return str(self.node.op)

    @property
    def operands(self) -> list[tuple[Arg, str]]:
        return self.case.operands[self.node.name]

    @cached_property
    def data(self) -> list[str]:
        """The names of the node's input tensors, without parameters such as an axis or a filter."""
        return [name for arg, name in self.operands if not arg.is_parameter]

    @property
    def rank(self) -> int:
        """The rank of the first data operand, or 0 if there is none or its rank is unknown."""
        return len(self.shape(self.data[0]) or ()) if self.data else 0

    @cached_property
    def subscripts(self) -> list[Subscript]:
        """A StridedSlice's entries as in `x[1:3, ..., 0]`. Empty for another op, or if a bound is unknown."""
        sliced = subscripts_of(self.case, self.node, self.executed)
        return sliced[0] if sliced else []

    def tensor(self, name: str) -> Tensor:
        return tensor_of(self.case, name, self.executed)

    def shape(self, name: str) -> PartialShape:
        return self.tensor(name).shape

    def source(self, name: str) -> NodeDef:
        """Return the node that produces the tensor `name`, whatever its op."""
        return self.case.nodes[producer(name)]

    def setting(self, name: str) -> Any:
        """Return the value of an attribute, or its default if the node leaves it out."""
        return registry.setting(self.node, name)

    def numbers(self, name: str) -> list[Any]:
        """Return the numbers in the attribute or parameter operand `name`, or an empty list if unknown."""
        for arg, tensor in self.operands:
            if arg.name == name and arg.is_parameter:
                return values_of(self.case, tensor) or []
        value = self.setting(name)
        if isinstance(value, int | float):
            return [value]
        return value if isinstance(value, list) else []
