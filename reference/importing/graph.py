"""The types of an imported graph, which is validated, linked and in topological order."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

from shapesmith.reference.domain.tensor import Tensor
from shapesmith.reference.ops.rule import Callee, Rule

# Identifies one call by the names of the calling nodes: first in the main graph, then in each function.
CallPath: TypeAlias = tuple[str, ...]


@dataclass(slots=True, eq=False)
class Operation:
    """An op with its attributes filled in. Nodes that have the same op and attributes may share one.

    `input_ports` and `output_ports` give the positions of each argument, by its name in the op's signature.
    `shape_keywords` and `value_keywords` are the keyword arguments for the shape rule and the value rule.
    """

    op: str
    attributes: Mapping[str, Any]
    input_dtypes: tuple[str | None, ...] | None  # None for an op that TensorFlow does not have either
    output_dtypes: tuple[str | None, ...]
    input_ports: Mapping[str, range] = field(default_factory=dict)
    output_ports: Mapping[str, range] = field(default_factory=dict)
    rule: Rule | None = None
    shape_keywords: Mapping[str, Any] = field(default_factory=dict)
    value_keywords: Mapping[str, Any] = field(default_factory=dict)
    reference_inputs: tuple[int, ...] = ()  # the positions of ref-typed arguments, such as Assign's `ref`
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
    """A node of an imported graph or function. For a Const, `constant` is its value."""

    name: str
    operation: Operation
    inputs: list[str]  # as "node:port"
    after: list[str]  # the nodes that this one depends on, through data inputs and control inputs
    constant: Tensor | None = None

    @property
    def op(self) -> str:
        return self.operation.op

    @property
    def outputs(self) -> list[str]:
        return [f"{self.name}:{port}" for port in range(len(self.operation.output_dtypes))]


@dataclass(frozen=True, slots=True)
class Function:
    """A function of the library, instantiated for one call's attributes. `results` are tensor names."""

    nodes: Mapping[str, Node]
    parameters: Mapping[str, str | None]  # the dtype of each, by tensor name
    results: list[str]


class Call(NamedTuple):
    """One call of a function. `names` maps each node of the function to its graph-wide name in this call."""

    function: str
    names: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Graph:
    """An imported graph, whose `nodes` are in topological order.

    `inputs` and `outputs` hold what the graph and the signature declare, before any inference. `function`
    instantiates a function of the library, and `calls` names the nodes inside each call. Both do their work
    on first use. `library_size` is the number of nodes in all functions.
    """

    nodes: Mapping[str, Node]
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Tensor]
    function: Callable[[Callee], Function]
    library_size: int
    input_keys: Mapping[str, str]  # from a signature's own names to tensors of `nodes`
    output_keys: Mapping[str, str]
    calls: Callable[[], Mapping[CallPath, Call]]


def node_of(tensor: str) -> str:
    """Return the node's name in "node:port", or "" if the name has no port."""
    return tensor.rpartition(":")[0]
