"""A graph under construction: its nodes, and the concrete shape of each tensor."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import GraphDef, NodeDef
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.tensor import Tensor, Value
from shapesmith.properties.strategies.choices import Choices, require

PRODUCER = 2288  # Up to 21, a Placeholder's empty shape would mean an unknown rank.
MOST_ELEMENTS = 50_000
# NumPy 1 holds no array with more.
MOST_AXES = 32
COMPANY = "company"


@dataclass(frozen=True)
class AddedNode:
    node: NodeDef
    operands: tuple[Value, ...]


@dataclass(frozen=True)
class Scope:
    """What may be generated. An op in `helpers` but not in `ops` appears only where another needs it."""

    ops: frozenset[str]
    helpers: frozenset[str]
    without: frozenset[str] = frozenset()
    most_elements: int = MOST_ELEMENTS
    has_idioms: bool = True
    has_extreme_numbers: bool = True

    def of(self, *ops: str) -> "Scope":
        """Of these ops alone, and of the helpers that they cannot do without."""
        return replace(self, ops=frozenset([*ops, *SOURCES]), has_idioms=False)


class Draft(Choices):
    """`corners` are the features that this graph may have; `room` is the most ops that it may have."""

    def __init__(
        self, below: Callable[[int], int], scope: Scope, corners: set[str], room: int, prefix: str = ""
    ) -> None:
        super().__init__(below)
        self.scope, self.features, self.room, self.prefix = scope, corners, room, prefix
        self.nodes: list[NodeDef] = []
        self.functions: list[Any] = []
        self.feeds: dict[str, Value] = {}
        self.values: list[Value] = []
        # The data tensors that later ops may take, and that may be asked for. The newest is last.
        self.results: list[Value] = []
        # The next node has this name, and not one that is made up.
        self.given_name = ""
        self.defect_candidates: list[AddedNode] = []
        self.op_count = 0
        self.versions: dict[str, int] = {}  # where a defect overrules them
        self._adds_defect_candidates = self._adds_results = True

    def use_feature(self, feature: str, one_in: int = 2) -> bool:
        """Whether to use a feature here."""
        return feature in self.features and self.one_in(one_in)

    @property
    def wants_scaffolding(self) -> bool:
        """Whether the graph must begin with feeds, and end in results, that are plain numbers."""
        return COMPANY in self.features

    def has(self, *ops: str) -> bool:
        """Whether these optional helpers may be added, leaving room for the op that they serve."""
        return self.scope.ops.issuperset(ops) and self.op_count + len(ops) < self.room

    def fresh_name(self, stem: str) -> str:
        name, self.given_name = self.given_name, ""
        return name or f"{self.prefix}{stem.lstrip('_')}_{len(self.nodes)}"

    def add(self, op: str, operands: Sequence[Value], shape: Sequence[int] | None, /, **attrs: Any) -> Value:
        """Add an op, and return its first output. `shape` is None if it depends on the data."""
        return self.add_many(op, operands, [shape], **attrs)[0]

    def add_many(
        self, op: str, operands: Sequence[Value], shapes: Sequence[Sequence[int] | None], /, **attrs: Any
    ) -> list[Value]:
        """Add an op with the given leading outputs. Type and length attributes follow from the operands."""
        require(op in self.scope.helpers and self.op_count < self.room)
        signature = registry.signature(op)
        assert signature, f"{op} is missing from the recorded op registry"
        attrs = signature.defaults | _implied_attrs(signature, operands) | attrs
        node = NodeDef(name=self.fresh_name(op.lower()), op=op, input=map(self._input_reference, operands))
        for name, value in attrs.items():
            is_default = name in signature.defaults and value == signature.defaults[name]
            if not (is_default and self.use_feature("default-attrs")):
                graphdef.write_attr(node.attr[name], signature.kinds[name], value)
        dtypes = [dtype for arg in signature.outputs for dtype in arg.dtypes(attrs)]
        return self.add_node(node, operands, list(zip(dtypes, shapes, strict=False)))

    def add_node(
        self, node: NodeDef, operands: Sequence[Value], outputs: Sequence[tuple[str, Sequence[int] | None]]
    ) -> list[Value]:
        """Add a finished node, given the dtype and shape of each output."""
        made = [
            Value(tuple(shape or ()), None, dtype, f"{node.name}:{port}", known=shape is not None)
            for port, (dtype, shape) in enumerate(outputs)
        ]
        require(all(value.size <= self.scope.most_elements and value.rank <= MOST_AXES for value in made))
        self.nodes.append(node)
        self.values += made
        self.op_count += node.op not in SOURCES
        if self._adds_defect_candidates:
            self.defect_candidates.append(AddedNode(node, tuple(operands)))
        if self._adds_results:
            self.results += [
                value for value in reversed(made[1:]) if self.use_feature("multi-output")
            ] + made[:1]
        return made

    @contextmanager
    def auxiliary(self, *, takes_defects: bool = False) -> Iterator[None]:
        """What is added here serves one op alone: a parameter, a handle, the inside of a loop or a branch.

        No later op takes it, and it is no output. It gets no defect, unless it `takes_defects`.
        """
        before = self._adds_defect_candidates, self._adds_results
        self._adds_defect_candidates, self._adds_results = (
            self._adds_defect_candidates and takes_defects,
            False,
        )
        try:
            yield
        finally:
            self._adds_defect_candidates, self._adds_results = before

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Take back all that was added if it ends in an exception."""
        lists: list[list[Any]] = [
            self.nodes,
            self.functions,
            self.values,
            self.results,
            self.defect_candidates,
        ]
        lengths, feeds, op_count = [len(items) for items in lists], dict(self.feeds), self.op_count
        try:
            yield
        except Exception:
            for items, length in zip(lists, lengths, strict=True):
                del items[length:]
            self.feeds, self.op_count, self.given_name = feeds, op_count, ""
            raise

    def tensors(self) -> dict[str, Tensor]:
        return {v.name: Tensor(v.shape if v.known else None, v.dtype) for v in self.values}

    def case(self) -> Case:
        """The graph so far. Its outputs are the results that no op takes."""
        consumed = {name for node in self.nodes for name in graphdef.data_inputs(node)}
        outputs = [value.name for value in self.results if value.name not in consumed]
        graph_def = GraphDef(node=self.nodes)
        graph_def.versions.producer = min([PRODUCER, *(_last_version(node.op) for node in self.nodes)])
        if self.versions:
            graph_def.versions.MergeFrom(GraphDef(versions=self.versions).versions)
        if self.functions:
            graph_def.library.function.extend(self.functions)
        return Case(graph_def, dict(self.feeds), tuple(outputs or [v.name for v in self.results[-1:]]))

    def _input_reference(self, value: Value) -> str:
        return value.name if self.use_feature("written-port") else value.name.removesuffix(":0")


@cache
def _last_version(op: str) -> int:
    """TensorFlow refuses a deprecated op in any later graph."""
    signature = registry.signature(op)
    removed = signature.op_def.deprecation.version if signature else 0
    return removed - 1 if removed else PRODUCER


def _implied_attrs(signature: registry.OpSignature, operands: Sequence[Value]) -> dict[str, Any]:
    attrs: dict[str, Any] = {arg.type_list_attr: [] for arg in signature.inputs if arg.type_list_attr}
    for arg, value in zip(signature.args(len(operands)), operands, strict=True):
        if arg.type_attr:
            attrs[arg.type_attr] = value.dtype
        if arg.number_attr:
            attrs[arg.number_attr] = attrs.get(arg.number_attr, 0) + 1
        if arg.type_list_attr:
            attrs[arg.type_list_attr].append(value.dtype)
    return attrs
