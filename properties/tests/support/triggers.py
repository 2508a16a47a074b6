"""Helpers for asking whether a case's graph holds the trigger of a known bug."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import NodeDef, data_inputs, producer
from shapesmith.properties.graph.ops import facts
from shapesmith.properties.graph.tensor import Shape
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.oracle.truth import Truth


class Graph:
    """A case's graph, with what TensorFlow says of it.

    TensorFlow is asked at most once, and only when a trigger needs its answer.
    """

    def __init__(self, case: Case, oracle: Oracle) -> None:
        self.case, self._oracle = case, oracle

    @cached_property
    def truth(self) -> Truth:
        return self._oracle.submit([Question(self.case, {}, numbers="quick")]).result()[0]

    @cached_property
    def results(self) -> list["Result"]:
        """The first result of each node that an output depends on."""
        needed = graphdef.ancestors(self.case.graph_def.node, self.case.outputs, control=False)
        return [Result(self, f"{name}:0") for name in self.case.nodes if name in needed]

    @cached_property
    def compared(self) -> set[str]:
        """The names of the nodes whose numbers, and not only shapes, reach an output that has a tolerance."""
        outputs: Iterable[str] = self.truth.numbers.tolerances if self.truth.numbers else ()
        return graphdef.ancestors(self._passing_numbers_on, outputs, control=False)

    @cached_property
    def fed(self) -> set[str]:
        """The names of the nodes whose numbers depend on a Placeholder's."""
        return graphdef.descendants(self._passing_numbers_on, map(producer, self.case.inputs))

    @property
    def _passing_numbers_on(self) -> list[NodeDef]:
        return [node for node in self.case.nodes.values() if facts(node.op).kind not in ("shape", "constant")]

    def result(self, tensor: str) -> "Result":
        """Return the Result for a tensor's name, looking through Identity nodes as importers do."""
        while (node := self.case.nodes[producer(tensor)]).op == "Identity":
            tensor = data_inputs(node)[0]
        return Result(self, tensor)


@dataclass(frozen=True)
class Result:
    """A tensor, and the node that makes it."""

    graph: Graph
    name: str

    @property
    def node(self) -> NodeDef:
        return self.graph.case.nodes[producer(self.name)]

    @property
    def op(self) -> str:
        return str(self.node.op)

    @property
    def operands(self) -> list["Result"]:
        return [self.graph.result(tensor) for tensor in data_inputs(self.node)]

    @property
    def consumers(self) -> list["Result"]:
        """The results of the nodes that take this tensor, directly or through Identity nodes."""
        return [other for other in self.graph.results if other.op != "Identity" and self in other.operands]

    @property
    def shape(self) -> Shape | None:
        """The tensor's shape in TensorFlow's execution, or None if it has none there."""
        runs = self.graph.truth.runs
        return runs[0].shapes.get(self.name) if runs else None

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    @property
    def values(self) -> list[Any]:
        """The elements of a small Const, or an empty list for any other node."""
        return graphdef.const_values(self.node) or []

    @property
    def is_fed(self) -> bool:
        return self.node.name in self.graph.fed

    @property
    def fed_numbers(self):
        """The array that this Placeholder is fed in the judged execution, or an empty one for other nodes."""
        numbers = self.graph.truth.numbers
        return numbers.feeds[self.name].numpy() if numbers and self.name in numbers.feeds else np.zeros(0)

    @property
    def is_compared(self) -> bool:
        return self.node.name in self.graph.compared

    def setting(self, name: str) -> Any:
        return registry.setting(self.node, name)

    def before(self, *ops: str) -> "Result":
        """Follow first operands backwards, and return the first result whose op is not one of `ops`."""
        return self.operands[0].before(*ops) if self.op in ops else self


Trigger = Callable[[Result], bool]


@dataclass(frozen=True)
class Bug:
    """A known bug of an importer, described by the graphs that trigger it.

    `trigger` is tried on each node whose op is in `at`. A bug that `needs_run` shows only in the numbers of
    an execution.
    """

    at: tuple[str, ...]
    needs_run: bool
    trigger: Trigger

    @property
    def name(self) -> str:
        return self.trigger.__name__

    def is_in(self, graph: Graph) -> bool:
        """True if the graph is valid, and holds the trigger in a place where a check could see the bug."""
        places = [result for result in graph.results if result.op in self.at and self.trigger(result)]
        if not places or graph.truth.status != "valid":
            return False
        return not self.needs_run or any(result.is_compared for result in places)
