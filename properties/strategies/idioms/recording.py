"""The recorded idioms. Sizes are formulas of the input's dims, so one recording serves many shapes."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from importlib.resources import files
from math import prod
from typing import Any, Literal

import msgspec
from tensorboard.compat.proto.function_pb2 import FunctionDefLibrary

from shapesmith.properties.graph.ops import SOURCES, facts
from shapesmith.properties.graph.tensor import Shape

RECORDING = "idioms.jsonl"

# A node's place in its idiom, and one of its ports.
Edge = tuple[int, int]
# Three ops, each of which takes the one before.
OpChain = tuple[str, ...]
MOST_OPS_OF_A_SHORT_IDIOM = 16


class Formula(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """`factor` times the product of the input's dims at `axes`, plus `offset`."""

    factor: int
    axes: tuple[int, ...]
    offset: int

    def at(self, sizes: Sequence[int]) -> int:
        return self.factor * prod(sizes[axis] for axis in self.axes) + self.offset


def evaluated(items: Sequence[Any], sizes: Sequence[int]) -> tuple[Any, ...]:
    return tuple(item.at(sizes) if isinstance(item, Formula) else item for item in items)


class Node(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """`shapes` are those of its leading outputs, or None where a run cannot tell or cannot be relied on.

    The result of a node whose `role` is "data" may be replaced by any float32 tensor of its shape, and
    one of "weights" by any constant. All other results matter, as axes, sizes, indices and epsilons do.
    """

    op: str
    shapes: tuple[tuple[int | Formula, ...] | None, ...]
    inputs: tuple[Edge, ...] = ()
    controls: tuple[int, ...] = ()
    # Without the defaults, and without those that follow from the operands.
    attrs: dict[str, Any] = {}
    role: Literal["data", "weights"] | None = None
    # Of a source. They are repeated to fill it. JSON has no infinity, so that is a string.
    values: tuple[bool | int | float | str | Formula, ...] = ()
    dtype: str = "float32"
    # Only in an idiom with control flow.
    name: str = ""


class Idiom(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    """One trace of the line `name`, on an input of `shape`, whose `free` axes may have other sizes."""

    name: str
    shape: Shape
    nodes: tuple[Node, ...]
    outputs: tuple[Edge, ...]
    free: tuple[int, ...] = ()
    # The axes that were unknown to the front end.
    unknown: tuple[int, ...] = ()
    library: bytes = b""

    @cached_property
    def functions(self) -> list[Any]:
        return list(FunctionDefLibrary.FromString(self.library).function)

    @cached_property
    def ops(self) -> list[str]:
        """Those in functions too."""
        nodes = [*self.nodes, *(node for function in self.functions for node in function.node_def)]
        return [node.op for node in nodes if node.op not in SOURCES]

    @cached_property
    def has_control_flow(self) -> bool:
        return bool(self.library) or any(facts(node.op).flow or node.controls for node in self.nodes)

    @cached_property
    def chains(self) -> dict[OpChain, list[tuple[int, ...]]]:
        """The places of each run of three ops."""
        found: dict[OpChain, list[tuple[int, ...]]] = {}
        for last in range(len(self.nodes)):
            for middle in self._producers(last):
                for first in self._producers(middle):
                    chain = tuple(self.nodes[index].op for index in (first, middle, last))
                    found.setdefault(chain, []).append((first, middle, last))
        return found

    @cached_property
    def folded(self) -> set[int]:
        """The places of all but what only prepares weights, as after constant folding."""
        data = [index for index, node in enumerate(self.nodes) if node.role == "data"]
        return self.with_parameters([*data, *(index for index, _ in self.outputs)])

    @cached_property
    def needed_ops(self) -> list[str]:
        """The fewest that make it whole."""
        if self.has_control_flow:
            return self.ops
        return [op for index in self.folded if (op := self.nodes[index].op) != "Identity"]

    @property
    def is_short(self) -> bool:
        return len(self.needed_ops) <= MOST_OPS_OF_A_SHORT_IDIOM and not self.has_control_flow

    def with_parameters(self, indices: Iterable[int]) -> set[int]:
        """With the nodes that compute what a new source cannot stand for."""
        found, pending = set(), list(indices)
        while pending:
            if (index := pending.pop()) not in found and (node := self.nodes[index]).op not in SOURCES:
                found.add(index)
                replaceable = ("data", "weights") if node.role == "data" else ("data",)
                pending += [source for source, _ in node.inputs if self.nodes[source].role not in replaceable]
        return found

    def _producers(self, index: int) -> Iterator[int]:
        return (source for source, _ in self.nodes[index].inputs if self.nodes[source].op not in SOURCES)


@cache
def idioms() -> list[Idiom]:
    content = files("shapesmith.fixtures").joinpath(RECORDING).read_bytes()
    return msgspec.json.Decoder(Idiom).decode_lines(content)
