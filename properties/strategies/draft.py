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

PRODUCER = 2288  # Up to version 21, a Placeholder's empty shape would mean an unknown rank.
MOST_ELEMENTS = 50_000
# NumPy 1 cannot hold an array with more axes.
MOST_AXES = 32
# An internal feature: recipes add the ops that are needed to judge their numbers. See `wants_scaffolding`.
SCAFFOLDING = "company"


@dataclass(frozen=True)
class AddedNode:
    """A node of a draft, with the operands that it was given."""

    node: NodeDef
    operands: tuple[Value, ...]


@dataclass(frozen=True)
class Scope:
    """The ops and features that generated graphs may have.

    Graphs are made of `ops`. An op that is in `helpers` but not in `ops` appears only where another op needs
    it. `without` names the features to leave out, and `most_elements` limits the size of each tensor.
    """

    ops: frozenset[str]
    helpers: frozenset[str]
    without: frozenset[str] = frozenset()
    most_elements: int = MOST_ELEMENTS
    has_idioms: bool = True
    has_extreme_numbers: bool = True

    def of(self, *ops: str) -> "Scope":
        """Return this scope narrowed to `ops`, Placeholder and Const, without idioms. Its `helpers` stay."""
        return replace(self, ops=frozenset([*ops, *SOURCES]), has_idioms=False)


class Draft(Choices):
    """A graph under construction, which also makes the random choices for that graph.

    `features` names the features that the graph may have, and `room` is the most ops that it may have, not
    counting sources. Every generated node name begins with `prefix`.
    """

    def __init__(
        self, below: Callable[[int], int], scope: Scope, features: set[str], room: int, prefix: str = ""
    ) -> None:
        super().__init__(below)
        self.scope, self.features, self.room, self.prefix = scope, features, room, prefix
        self.nodes: list[NodeDef] = []
        self.functions: list[Any] = []
        self.feeds: dict[str, Value] = {}
        self.values: list[Value] = []  # every tensor so far
        # The data tensors that later ops may consume, and that may become outputs. The newest is last.
        self.results: list[Value] = []
        # If this is set, the next node gets it as its name, in place of a generated one.
        self.given_name = ""
        self.defect_candidates: list[AddedNode] = []
        self.op_count = 0
        self.versions: dict[str, int] = {}  # The fields of the GraphDef's `versions` that a defect overrides.
        self._adds_defect_candidates = self._adds_results = True

    def use_feature(self, feature: str, one_in: int = 2) -> bool:
        """Decide whether to use `feature` here: 1 time in `one_in` if the graph may have it, else never."""
        return feature in self.features and self.one_in(one_in)

    @property
    def wants_scaffolding(self) -> bool:
        """True if a recipe must add the ops that make the graph's feeds and outputs plain numbers.

        For example, a quantized op then gets a QuantizeV2 before it and a Dequantize after it.
        """
        return SCAFFOLDING in self.features

    def has(self, *ops: str) -> bool:
        """True if all `ops` are in scope, and the graph has room for them and for one op more."""
        return self.scope.ops.issuperset(ops) and self.op_count + len(ops) < self.room

    def fresh_name(self, stem: str) -> str:
        name, self.given_name = self.given_name, ""
        return name or f"{self.prefix}{stem.lstrip('_')}_{len(self.nodes)}"

    def add(self, op: str, operands: Sequence[Value], shape: Sequence[int] | None, /, **attrs: Any) -> Value:
        """Add a node of `op`, and return its first output.

        `shape` is the shape of that output, or None if it depends on the data.
        """
        return self.add_many(op, operands, [shape], **attrs)[0]

    def add_many(
        self, op: str, operands: Sequence[Value], shapes: Sequence[Sequence[int] | None], /, **attrs: Any
    ) -> list[Value]:
        """Add a node of `op`, and return as many of its leading outputs as there are `shapes`.

        Type and length attributes are derived from the operands. Raises Unfit if the scope does not allow the
        op, or if the graph is full.
        """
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
        """Add a finished node, given the dtype and shape of each output, and return those outputs."""
        made = [
            Value(tuple(shape or ()), None, dtype, f"{node.name}:{port}", known=shape is not None)
            for port, (dtype, shape) in enumerate(outputs)
        ]
        require(all(value.size <= self.scope.most_elements and value.rank <= MOST_AXES for value in made))
        self.nodes.append(node)
        self.values += made
        if node.op not in SOURCES:
            self.op_count += 1
        if self._adds_defect_candidates:
            self.defect_candidates.append(AddedNode(node, tuple(operands)))
        if self._adds_results:
            self.results += [value for value in reversed(made[1:]) if self.use_feature("multi-output")]
            self.results += made[:1]
        return made

    @contextmanager
    def auxiliary(self, *, takes_defects: bool = False) -> Iterator[None]:
        """Treat the nodes added in this block as serving one op only, and keep them out of `results`.

        Examples are a parameter, a handle, and the inside of a loop or a branch. No later op picks such a
        node as its operand, and it does not become an output. It can get a defect only with `takes_defects`.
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
        """Undo everything that was added in this block if the block raises an exception."""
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
        """Return the concrete shape and the dtype of each tensor so far, by its name."""
        return {v.name: Tensor(v.shape if v.known else None, v.dtype) for v in self.values}

    def case(self) -> Case:
        """Return the graph so far as a case. Its outputs are the results that no op consumes."""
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
    """Return the newest GraphDef version that allows `op`. TensorFlow refuses a deprecated op after that."""
    signature = registry.signature(op)
    removed = signature.op_def.deprecation.version if signature else 0
    return removed - 1 if removed else PRODUCER


def _implied_attrs(signature: registry.OpSignature, operands: Sequence[Value]) -> dict[str, Any]:
    """Return the type and length attributes that follow from the operands, such as `T` and `N`."""
    attrs: dict[str, Any] = {arg.type_list_attr: [] for arg in signature.inputs if arg.type_list_attr}
    for arg, value in zip(signature.args(len(operands)), operands, strict=True):
        if arg.type_attr:
            attrs[arg.type_attr] = value.dtype
        if arg.number_attr:
            attrs[arg.number_attr] = attrs.get(arg.number_attr, 0) + 1
        if arg.type_list_attr:
            attrs[arg.type_list_attr].append(value.dtype)
    return attrs
