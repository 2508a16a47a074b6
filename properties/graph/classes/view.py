"""One node as the table of classes reads it, and two of the three forms that a class can take."""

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
    """A class that a check draws together with each other option of the op."""

    name: str
    value: str


class Usage(NamedTuple):
    """A class that makes its graph a corner, unless some idiom uses the op in the same way.

    `having` is a noun phrase for the report, and `topic` says what it is about, such as an attribute.
    One that a plain call of a public `tf.*` function writes is ordinary `always`.
    A default is ordinary `unless contradicted`: unless the idioms have only other usages on its topic.
    """

    topic: str
    having: str
    ordinary: Literal["always", "unless contradicted", "if in an idiom"] = "if in an idiom"


NodeClass = Option | Trait | Usage


def usage(topic: str, having: str, is_plain: bool) -> Usage:
    return Usage(topic, having, "always" if is_plain else "if in an idiom")


def odd(having: str) -> Usage:
    """Arguments that TensorFlow takes, but that the caller of a public function has no reason to give."""
    return Usage(ODD_ARGUMENTS, having)


def family(op: str) -> str:
    """The op without its version."""
    return re.sub(r"^Stateless(?=While)|V[2-9]$", "", op)


def range_name(number: int, *limits: int) -> str:
    return next((f"to{limit}" for limit in limits if number <= limit), "more")


def spatial_axes(node: NodeDef, rank: int) -> range:
    has_channels_first = str(registry.setting(node, "data_format")).startswith("NC")
    return range(2, rank) if has_channels_first else range(1, rank - 1)


@dataclass(frozen=True)
class NodeView:
    """`executed` are the tensors of a run, and `static` what static inference knows of them."""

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
        """The operands that are no parameters."""
        return [name for arg, name in self.operands if not arg.is_parameter]

    @property
    def rank(self) -> int:
        """That of the first data operand, or 0 if it is not known."""
        return len(self.shape(self.data[0]) or ()) if self.data else 0

    @cached_property
    def subscripts(self) -> list[Subscript]:
        """Those of a StridedSlice whose bounds are all known."""
        sliced = subscripts_of(self.case, self.node, self.executed)
        return sliced[0] if sliced else []

    def tensor(self, name: str) -> Tensor:
        return tensor_of(self.case, name, self.executed)

    def shape(self, name: str) -> PartialShape:
        return self.tensor(name).shape

    def source(self, name: str) -> NodeDef:
        return self.case.nodes[producer(name)]

    def setting(self, name: str) -> Any:
        return registry.setting(self.node, name)

    def numbers(self, name: str) -> list[Any]:
        """Those of an attribute or of a constant parameter. The list is empty if there is neither."""
        for arg, tensor in self.operands:
            if arg.name == name and arg.is_parameter:
                return values_of(self.case, tensor) or []
        value = self.setting(name)
        if isinstance(value, int | float):
            return [value]
        return value if isinstance(value, list) else []
