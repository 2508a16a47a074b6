"""A test case: a graph, the outputs to ask for, and the feeds to execute it with."""

import hashlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from threading import Lock
from typing import Any, Self, TypeVar

import msgspec
from cachetools import LRUCache, cached

from shapesmith.properties.graph import graphdef, notation, registry
from shapesmith.properties.graph.graphdef import GraphDef, NodeDef
from shapesmith.properties.graph.ops import SOURCES, facts
from shapesmith.properties.graph.registry import Arg
from shapesmith.properties.graph.saved_model import SavedModel
from shapesmith.properties.graph.tensor import Tensor, Value

Result = TypeVar("Result")
SHORT_DIGEST_BYTES = 5


@dataclass(frozen=True, repr=False, eq=False)
class Case:
    """A graph to put to TensorFlow and to a target.

    A generated graph is built with concrete sizes, and some dims, ranks and constants are then hidden behind
    Placeholders. `feeds` holds the concrete tensor behind each Placeholder. A target sees `graph_def` and
    `outputs`, and never `feeds`.

    - `defect` labels what was done to make the graph invalid. TensorFlow decides whether it really is.
    - `built_for` is the op that a generated case tests, or "" if it tests several. Other cases have None.
    - A case that `is_tentative` is put to a target only if TensorFlow finds it valid.
    - `saved_model` is the model of which the graph is a frozen copy. A target that takes SavedModels
      converts that model in place of the graph.
    """

    graph_def: GraphDef
    feeds: dict[str, Value]
    outputs: tuple[str, ...]
    defect: str | None = None
    built_for: str | None = None
    is_tentative: bool = False
    saved_model: SavedModel | None = None

    @cached_property
    def nodes(self) -> dict[str, NodeDef]:
        """The top-level nodes, by name."""
        return {node.name: node for node in self.graph_def.node}

    @cached_property
    def ops(self) -> list[str]:
        """The op of each node, in functions too, without Placeholders, Consts and calls by function name."""
        functions = {function.signature.name for function in self.graph_def.library.function}
        nodes = graphdef.all_nodes(self.graph_def)
        return [node.op for node in nodes if node.op not in SOURCES and node.op not in functions]

    @cached_property
    def operands(self) -> dict[str, list[tuple[Arg, str]]]:
        """For each top-level node's name, its data inputs as pairs of the op's Arg and the tensor's name."""
        return {name: registry.operands(node) for name, node in self.nodes.items()}

    @cached_property
    def inputs(self) -> dict[str, Tensor]:
        """The declared shape and dtype of each Placeholder, by the name of its tensor."""
        nodes = self.graph_def.node
        return {f"{node.name}:0": graphdef.declared(node) for node in nodes if facts(node.op).kind == "input"}

    @cached_property
    def hidden(self) -> list[str]:
        """The names of the Placeholders that stand for a constant, or do not declare their feed's shape."""
        return [
            name
            for name, feed in self.feeds.items()
            if feed.values is not None or self.inputs[f"{name}:0"].shape != feed.shape
        ]

    @cached_property
    def is_huge(self) -> bool:
        """True if the graph is too large to execute, so that its feeds describe a scaled-down copy."""
        return any(
            declared not in (None, fed)
            for name, feed in self.feeds.items()
            for declared, fed in zip(self.inputs[f"{name}:0"].shape or (), feed.shape, strict=False)
        )

    @property
    def has_unknown_dims(self) -> bool:
        """True if some input has an unknown dim or an unknown rank."""
        return any(tensor.shape is None or None in tensor.shape for tensor in self.inputs.values())

    @property
    def has_state(self) -> bool:
        """True if the case is a SavedModel whose variables change from one call to the next."""
        return bool(self.saved_model and self.saved_model.updates)

    @cached_property
    def serialized(self) -> bytes:
        return bytes(self.graph_def.SerializeToString(deterministic=True))

    @cached_property
    def identity(self) -> bytes:
        """A hash that is equal for cases with the same graph, outputs, feeds and SavedModel."""
        return self.digest()

    @cached_property
    def short_digest(self) -> str:
        """The short hash, in hex, by which a baseline names the case."""
        return self.digest(size=SHORT_DIGEST_BYTES).hex()

    def digest(self, *more: object, size: int = 16) -> bytes:
        """Return a hash of `size` bytes over the graph, the outputs, the feeds, the SavedModel and `more`."""
        if self.saved_model:
            more = (*more, self.saved_model.digest())
        digest = hashlib.blake2b(self.serialized, digest_size=size)
        digest.update(msgspec.json.encode([self.outputs, self.feeds, *more], order="sorted"))
        return digest.digest()

    def with_nodes(self, nodes: Iterable[NodeDef], feeds: dict[str, Value] | None = None) -> Self:
        """Return a copy that has `nodes` in place of its own, and `feeds` in addition to its own.

        Feeds and functions that no node needs are dropped. So is the SavedModel, which the new graph no
        longer matches.
        """
        graph_def = GraphDef(node=nodes, versions=self.graph_def.versions)
        if self.graph_def.library.function:
            graph_def.library.function.extend(
                graphdef.called_functions(self.graph_def, graph_def.node).values()
            )
        known = self.feeds | (feeds or {})
        kept = {n.name: known[n.name] for n in graph_def.node if n.op == "Placeholder" and n.name in known}
        return replace(self, graph_def=graph_def, feeds=kept, saved_model=None)

    def pruned(self) -> Self:
        """Return a copy with only the nodes that the outputs depend on."""
        needed = graphdef.ancestors(self.graph_def.node, self.outputs)
        return self.with_nodes(node for node in self.graph_def.node if node.name in needed)

    def revealed(self) -> Self:
        """Return a copy in which each Placeholder declares its feed's whole shape.

        A Placeholder whose feed has `values`, such as an axis, becomes a Const with those values.
        """
        return self.with_nodes(map(self.reveal, self.graph_def.node))

    def reveal(self, node: NodeDef) -> NodeDef:
        """Return a new node for a Placeholder: a Const if its feed has `values`, or else fully shaped.

        Either has the feed's shape. A node that is no Placeholder with a feed and a dtype is returned as it
        is.
        """
        feed = self.feeds.get(node.name)
        if feed is None or node.op != "Placeholder" or (dtype := graphdef.declared(node).dtype) is None:
            return node
        if feed.values is None:
            concrete = graphdef.placeholder(node.name, dtype, feed.shape)
        else:
            concrete = graphdef.const(node.name, dtype, feed.shape, feed.values)
        concrete.input.extend(node.input)
        return concrete

    def unparsed(self) -> tuple[Any, ...]:
        """Return the case as a tuple that can be pickled, from which `Case.parsed` rebuilds it.

        The tuple includes `ops` and `identity`, so that they need not be computed again.
        """
        fields = self.feeds, self.outputs, self.defect, self.built_for, self.is_tentative, self.saved_model
        return self.serialized, self.ops, self.identity, *fields

    @staticmethod
    def parsed(graph: bytes, ops: list[str], identity: bytes, *fields: Any) -> "Case":
        """Rebuild a case from the items of the tuple that `Case.unparsed` returns. `graph` is serialized."""
        case = Case(GraphDef.FromString(graph), *fields)
        vars(case).update(serialized=graph, ops=ops, identity=identity)
        return case

    def __reduce__(self) -> tuple[object, ...]:
        return Case.parsed, self.unparsed()  # tensorboard's messages do not pickle.

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Print the case for Hypothesis, which would otherwise print pages of protobuf text format."""
        for line in repr(self).splitlines():
            printer.break_()
            printer.text(line)

    def __repr__(self) -> str:
        lines = [*notation.lines(self.graph_def), f"outputs: {', '.join(self.outputs)}"]
        if self.defect:
            lines.append(f"defect: {self.defect}")
        return "\n".join(lines)


def remembered(function: Callable[[Case], Result]) -> Callable[[Case], Result]:
    """Decorate a function of a case so that its results are cached.

    Reduction proposes the same graphs again and again, and reads each several times. The cache has a lock
    because the threads of a Dask worker share it.
    """
    return cached(LRUCache(4096), key=lambda case: (case.identity, case.defect), lock=Lock())(function)
