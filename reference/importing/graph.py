"""An imported graph: validated, linked and in topological order."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from shapesmith.reference.domain.tensor import Tensor
from shapesmith.reference.ops.rule import Callee, Rule

# The nodes that lead to one call: one of the main graph, then one of each function on the way.
CallPath: TypeAlias = tuple[str, ...]


@dataclass(slots=True, eq=False)
class Operation:
    """An op with its attributes filled in. Nodes that are alike share one."""

    op: str
    attributes: Mapping[str, Any]
    input_dtypes: tuple[str | None, ...] | None  # None for an op that TensorFlow does not have either
    output_dtypes: tuple[str | None, ...]
    input_ports: Mapping[str, range] = field(default_factory=dict)  # by the names in the op's signature
    output_ports: Mapping[str, range] = field(default_factory=dict)
    rule: Rule | None = None
    shape_keywords: Mapping[str, Any] = field(default_factory=dict)
    value_keywords: Mapping[str, Any] = field(default_factory=dict)
    reference_inputs: tuple[int, ...] = ()  # places and ports that stand for a variable itself
    reference_outputs: tuple[int, ...] = ()

    @property
    def operands(self) -> list[str]:
        """The name of each input in the op's signature, such as `values[1]` or `axis`."""
        return [
            f"{name}[{position - positions.start}]" if len(positions) > 1 else name
            for name, positions in self.input_ports.items()
            for position in positions
        ]


@dataclass(slots=True, eq=False)
class Node:
    name: str
    operation: Operation
    inputs: list[str]  # as "node:port"
    after: list[str]  # the nodes that come first: those of the inputs, and the control inputs
    constant: Tensor | None = None

    @property
    def op(self) -> str:
        return self.operation.op

    @property
    def outputs(self) -> list[str]:
        return [f"{self.name}:{port}" for port in range(len(self.operation.output_dtypes))]


@dataclass(frozen=True, slots=True)
class Function:
    nodes: Mapping[str, Node]
    parameters: Mapping[str, str | None]  # the dtype of each, by tensor name
    results: list[str]


class Call(NamedTuple):
    """`names` leads from each node of the function to the name that it has in this call."""

    function: str
    names: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Graph:
    """`inputs` and `outputs` hold what the graph and the signature declare, before any inference."""

    nodes: Mapping[str, Node]
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]
    function: Callable[[Callee], Function]
    library_size: int
    input_keys: Mapping[str, str]  # from a signature's own names to tensors of `nodes`
    output_keys: Mapping[str, str]
    calls: Callable[[], Mapping[CallPath, Call]]


def node_of(tensor: str) -> str:
    return tensor.rpartition(":")[0]
