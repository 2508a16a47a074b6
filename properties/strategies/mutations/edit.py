"""What all mutations share: finding the places where a graph can change, and joining new nodes to it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import NamedTuple

from shapesmith.properties.graph import editing, graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.editing import Source
from shapesmith.properties.graph.features import data_tensors
from shapesmith.properties.graph.graphdef import GraphDef, NodeDef, data_inputs, producer
from shapesmith.properties.graph.ops import HANDLES, SOURCES, facts
from shapesmith.properties.graph.tensor import Tensor, Value
from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.draft import Scope

# The features that a new node may have.
FEATURES = {"negative-axis", "nchw", "dilation", "explicit-padding", "constant-data"}
MOST_NEW_OPS = 12

# The variants of a mutation. Calling one returns the mutated case.
Variants = Iterator[Callable[[], Case]]


class Use(NamedTuple):
    """A use of the tensor `value`: by the node named `consumer`, or by all its consumers if that is None."""

    value: Value
    consumer: str | None = None


class Edit:
    """One mutation of `case` in progress. The mutation makes its new nodes with the builder `b`."""

    def __init__(
        self, case: Case, tensors: Mapping[str, Tensor], below: Callable[[int], int], scope: Scope
    ) -> None:
        self.case, self._tensors = case, tensors
        prefixes = (f"near{number}_" for number in count())
        prefix = next(each for each in prefixes if not any(name.startswith(each) for name in case.nodes))
        self.b = Builder(below, scope, FEATURES - scope.without, MOST_NEW_OPS, prefix)

    def value(self, name: str) -> Value | None:
        """Return the shape and dtype of the tensor `name`, or None if mutations must leave it alone.

        They leave alone a handle, a tensor inside a loop or a branch, and a tensor without a certain shape.
        """
        tensor = self._tensors.get(name, Tensor(None))
        if (
            tensor.shape is None
            or tensor.dtype in (None, *HANDLES)
            or producer(name) in self._inside_control_flow
        ):
            return None
        return Value(tuple(size or 0 for size in tensor.shape), None, tensor.dtype or "", name)

    @cached_property
    def _inside_control_flow(self) -> set[str]:
        """The names of the nodes that depend on an Enter or a Switch."""
        nodes = list(self.case.graph_def.node)
        opened = [node.name for node in nodes if facts(node.op).flow in ("enter", "switch")]
        return graphdef.descendants(nodes, opened) if opened else set()

    @cached_property
    def nodes(self) -> list[NodeDef]:
        """The nodes that may be mutated: ops without control flow, on tensors that mutations may touch."""
        return [
            node
            for node in self.case.graph_def.node
            if node.op not in SOURCES and facts(node.op).kind in ("plain", "read", "shape")
            if all(map(self.value, (f"{node.name}:0", *data_inputs(node))))
        ]

    @property
    def has_only_plain_nodes(self) -> bool:
        """True if every node other than Placeholders and Consts may be mutated."""
        return len(self.nodes) == sum(node.op not in SOURCES for node in self.case.graph_def.node)

    @property
    def has_a_loop(self) -> bool:
        return any(facts(op).kind == "loop" for op in self.case.ops)

    @cached_property
    def sources(self) -> list[Source]:
        return editing.sources(self.case)

    @cached_property
    def _fed(self) -> set[str]:
        return graphdef.descendants(self.case.graph_def.node, self.case.inputs)

    def is_constant(self, name: str) -> bool:
        """True if the tensor `name` depends on no input of the graph."""
        return producer(name) not in self._fed

    @cached_property
    def data(self) -> list[Value]:
        """The data tensors on the way from the inputs to the outputs, without those that are constant."""
        names = sorted(name for name in data_tensors(self.case) if not self.is_constant(name))
        return list(filter(None, map(self.value, names)))

    def data_of(self, node: NodeDef) -> list[Value]:
        """Return the operands of `node` that are data, as opposed to axes, sizes, filters and the like."""
        names = (name for arg, name in self.case.operands[node.name] if not arg.is_parameter)
        return list(filter(None, map(self.value, names)))

    def uses(self) -> Iterator[Use]:
        """Yield a Use of each data tensor by all its consumers and, if it has several, a Use by each one."""
        for value in self.data:
            yield Use(value)
            if len(consumers := [node for node in self.nodes if value.name in data_inputs(node)]) > 1:
                yield from (Use(value, node.name) for node in consumers)

    def substituted(self, use: Use, new: Value) -> Case:
        """Return the case with the tensor `new` in place of `use.value`, for one consumer or for all."""
        if use.consumer is None:
            return self.with_new_nodes(editing.rewired(self.case, {use.value.name: new.name}))
        position = data_inputs(self.case.nodes[use.consumer]).index(use.value.name)
        return self.with_operands([(use.consumer, position)], new)

    def with_operands(self, places: Iterable[tuple[str, int]], new: Value) -> Case:
        """Return the case with `new` at each of `places`: a node's name and an operand's position."""
        case = self.case.with_nodes(self.case.graph_def.node)
        for name, position in places:
            case.nodes[name].input[position] = new.name.removesuffix(":0")
        return self.with_new_nodes(case)

    def ending_in(self, results: Sequence[str], instead_of: Iterable[str] = ()) -> Case:
        """Return the case with `results` as further outputs, and without the outputs `instead_of`."""
        kept = [name for name in self.case.outputs if name not in set(instead_of)]
        return self.with_new_nodes(replace(self.case, outputs=tuple(dict.fromkeys([*kept, *results]))))

    def with_new_nodes(self, case: Case) -> Case:
        """Return `case` with the nodes that this edit has built, and without those no longer needed."""
        graph_def, new = GraphDef(), self.b.case()
        graph_def.CopyFrom(case.graph_def)
        graph_def.library.function.extend(self.b.functions)
        graph_def.versions.producer = min(graph_def.versions.producer, new.graph_def.versions.producer)
        nodes = graphdef.in_order([*graph_def.node, *self.b.nodes])
        return editing.trimmed(replace(case, graph_def=graph_def).with_nodes(nodes, new.feeds), self.case)


Mutation = Callable[[Edit], Variants]
