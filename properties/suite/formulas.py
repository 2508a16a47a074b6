"""Helpers for properties that check both TensorFlow and the target against a shape formula."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from shapesmith.properties.graph import registry
from shapesmith.properties.graph.features import values_of
from shapesmith.properties.graph.graphdef import NodeDef, data_inputs
from shapesmith.properties.graph.tensor import Shape
from shapesmith.properties.verdicts.trial import ALWAYS_FAILING, Trial


@dataclass(frozen=True)
class Node:
    """A node of a valid graph, with the shapes that TensorFlow gave it. `node[name]` is an attribute."""

    trial: Trial
    node_def: NodeDef

    def __getitem__(self, attribute: str) -> Any:
        return registry.setting(self.node_def, attribute)

    @property
    def op(self) -> str:
        return str(self.node_def.op)

    @property
    def operands(self) -> list[Shape]:
        return [self._shape(name) for name in data_inputs(self.node_def)]

    def integer(self, operand: int) -> int:
        """Return the value of the operand at this index, which must be a single integer."""
        name = data_inputs(self.node_def)[operand]
        (value,) = values_of(self.trial.case, name) or self.trial.truth.values[name]
        return int(value)

    def assert_shape(self, expected: Sequence[int]) -> None:
        """Assert that TensorFlow gives the node's first output this shape, and that the target agrees.

        The target's shape may be vaguer. The target is not checked if the case fails, since a failure that
        gets past `conforms` is known to the baseline.
        """
        name, trial = f"{self.node_def.name}:0", self.trial
        wrong = f"The formula gives {name} the shape {list(expected)} in\n{trial.case!r}\n"
        assert self._shape(name) == tuple(expected), f"{wrong}TensorFlow gives {list(self._shape(name))}."
        if (claim := trial.answer.tensors.get(name)) and trial.verdict not in ALWAYS_FAILING:
            assert claim.admits(tuple(expected)), f"{wrong}The target gives {claim}."

    def _shape(self, tensor: str) -> Shape:
        if not self.trial.case.is_huge:
            return self.trial.truth.runs[0].shapes[tensor]
        return tuple(size or 0 for size in self.trial.truth.static[tensor].shape or ())


def nodes_of(trial: Trial, *ops: str) -> Iterator[Node]:
    """Yield the graph's nodes that have one of these ops, or nothing if the graph is not valid.

    A huge graph is never executed, so its nodes have the shapes of static inference.
    """
    if trial.truth.status == "valid":
        yield from (Node(trial, node) for node in trial.case.graph_def.node if node.op in ops)
