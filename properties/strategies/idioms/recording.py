"""The recorded idioms. Their sizes are formulas of the input's dims, so one trace serves many shapes."""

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

# A tensor of an idiom: the index of its node, and the port.
Edge = tuple[int, int]
# Three ops, each of which consumes the result of the one before.
OpChain = tuple[str, ...]
MOST_OPS_OF_A_SHORT_IDIOM = 16


class Formula(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A size that equals `factor` times the product of the input's dims at `axes`, plus `offset`."""

    factor: int
    axes: tuple[int, ...]
    offset: int

    def at(self, sizes: Sequence[int]) -> int:
        return self.factor * prod(sizes[axis] for axis in self.axes) + self.offset


def evaluated(items: Sequence[Any], sizes: Sequence[int]) -> tuple[Any, ...]:
    """Return `items` with each `Formula` replaced by its value for an input with the dims `sizes`."""
    return tuple(item.at(sizes) if isinstance(item, Formula) else item for item in items)


class Node(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """One recorded node of an idiom.

    `shapes` are those of its leading outputs. A shape is None if the execution did not give it, or if it
    depends on the data. `controls` are the indices of its control inputs.

    If `role` is "data", any float32 tensor of the same shape may replace the node's result. If it is
    "weights", any constant may. All other results must keep their values, as axes, sizes, indices and
    epsilons must.
    """

    op: str
    shapes: tuple[tuple[int | Formula, ...] | None, ...]
    inputs: tuple[Edge, ...] = ()
    controls: tuple[int, ...] = ()
    # The attributes, without the defaults and without those that follow from the operands.
    attrs: dict[str, Any] = {}
    role: Literal["data", "weights"] | None = None
    # The values of a source, repeated to fill it. JSON has no infinity, so that is stored as a string.
    values: tuple[bool | int | float | str | Formula, ...] = ()
    dtype: str = "float32"
    # The front end's name for the node, which is kept only in an idiom with control flow.
    name: str = ""


class Idiom(msgspec.Struct, frozen=True, omit_defaults=True, dict=True):
    """One trace of the line `name`, on an input of `shape`. The input's `free` axes may have other sizes."""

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
        """The op of each node other than Placeholders and Consts, including the nodes inside functions."""
        nodes = [*self.nodes, *(node for function in self.functions for node in function.node_def)]
        return [node.op for node in nodes if node.op not in SOURCES]

    @cached_property
    def has_control_flow(self) -> bool:
        return bool(self.library) or any(facts(node.op).flow or node.controls for node in self.nodes)

    @cached_property
    def chains(self) -> dict[OpChain, list[tuple[int, ...]]]:
        """For each chain of three ops, the indices of its nodes wherever it occurs."""
        found: dict[OpChain, list[tuple[int, ...]]] = {}
        for last in range(len(self.nodes)):
            for middle in self._producers(last):
                for first in self._producers(middle):
                    chain = tuple(self.nodes[index].op for index in (first, middle, last))
                    found.setdefault(chain, []).append((first, middle, last))
        return found

    @cached_property
    def folded(self) -> set[int]:
        """The indices of the ops that constant folding leaves: all but those that only prepare weights."""
        data = [index for index, node in enumerate(self.nodes) if node.role == "data"]
        return self.with_parameters([*data, *(index for index, _ in self.outputs)])

    @cached_property
    def needed_ops(self) -> list[str]:
        """The ops needed to build the idiom: those that constant folding leaves, apart from Identity.

        An idiom with control flow needs all its ops.
        """
        if self.has_control_flow:
            return self.ops
        return [op for index in self.folded if (op := self.nodes[index].op) != "Identity"]

    @property
    def is_short(self) -> bool:
        return len(self.needed_ops) <= MOST_OPS_OF_A_SHORT_IDIOM and not self.has_control_flow

    def with_parameters(self, indices: Iterable[int]) -> set[int]:
        """Return the node `indices`, with those of the ops that compute operands whose values matter to them.

        Such operands are axes or sizes, for example. Placeholders and Consts are left out.
        """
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
