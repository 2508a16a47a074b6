"""A graph to ask about, with what it takes to run it."""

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

Result = TypeVar("Reading")
SHORT_DIGEST_BYTES = 5


@dataclass(frozen=True, repr=False, eq=False)
class Case:
    """A target sees `graph_def` and `outputs`. It never sees `feeds`, which undo the hiding.

    `defect` labels what was done to make the graph invalid. Whether it is, TensorFlow decides.
    A generated case has `built_for`: the op that it is a case of, or "" if it is one of several.
    One that `is_tentative` is put to a target only if TensorFlow finds it valid.
    A target that takes SavedModels converts the `saved_model`, of which the graph is a frozen copy.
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
        return {node.name: node for node in self.graph_def.node}

    @cached_property
    def ops(self) -> list[str]:
        """Without Placeholders and Consts. A function that is called by its name is no op."""
        functions = {function.signature.name for function in self.graph_def.library.function}
        nodes = graphdef.all_nodes(self.graph_def)
        return [node.op for node in nodes if node.op not in SOURCES and node.op not in functions]

    @cached_property
    def operands(self) -> dict[str, list[tuple[Arg, str]]]:
        """For each node, its data inputs with the args that they fill."""
        return {name: registry.operands(node) for name, node in self.nodes.items()}

    @cached_property
    def inputs(self) -> dict[str, Tensor]:
        nodes = self.graph_def.node
        return {f"{node.name}:0": graphdef.declared(node) for node in nodes if facts(node.op).kind == "input"}

    @cached_property
    def hidden(self) -> list[str]:
        """The Placeholders that say less than their feeds."""
        return [
            name
            for name, feed in self.feeds.items()
            if feed.values is not None or self.inputs[f"{name}:0"].shape != feed.shape
        ]

    @cached_property
    def is_huge(self) -> bool:
        """Too large to run: the feeds describe a scaled-down twin."""
        return any(
            declared not in (None, fed)
            for name, feed in self.feeds.items()
            for declared, fed in zip(self.inputs[f"{name}:0"].shape or (), feed.shape, strict=False)
        )

    @property
    def has_unknown_dims(self) -> bool:
        return any(tensor.shape is None or None in tensor.shape for tensor in self.inputs.values())

    @property
    def has_state(self) -> bool:
        return bool(self.saved_model and self.saved_model.updates)

    @cached_property
    def serialized(self) -> bytes:
        return bytes(self.graph_def.SerializeToString(deterministic=True))

    @cached_property
    def identity(self) -> bytes:
        """Equal for cases that are alike, byte for byte."""
        return self.digest()

    @cached_property
    def short_digest(self) -> str:
        """It names the case in a baseline."""
        return self.digest(size=SHORT_DIGEST_BYTES).hex()

    def digest(self, *more: object, size: int = 16) -> bytes:
        if self.saved_model:
            more = (*more, self.saved_model.digest())
        digest = hashlib.blake2b(self.serialized, digest_size=size)
        digest.update(msgspec.json.encode([self.outputs, self.feeds, *more], order="sorted"))
        return digest.digest()

    def with_nodes(self, nodes: Iterable[NodeDef], feeds: dict[str, Value] | None = None) -> Self:
        """With other nodes and further `feeds`. Feeds and functions that no node needs are dropped.

        So is the SavedModel, which the new graph no longer matches.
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
        """Only what the outputs depend on."""
        needed = graphdef.ancestors(self.graph_def.node, self.outputs)
        return self.with_nodes(node for node in self.graph_def.node if node.name in needed)

    def revealed(self) -> Self:
        """With every hidden dim, rank and constant put back."""
        return self.with_nodes(map(self.reveal, self.graph_def.node))

    def reveal(self, node: NodeDef) -> NodeDef:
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
        """As plain data, with the cached properties that every reader needs."""
        fields = self.feeds, self.outputs, self.defect, self.built_for, self.is_tentative, self.saved_model
        return self.serialized, self.ops, self.identity, *fields

    @staticmethod
    def parsed(graph: bytes, ops: list[str], identity: bytes, *fields: Any) -> "Case":
        case = Case(GraphDef.FromString(graph), *fields)
        vars(case).update(serialized=graph, ops=ops, identity=identity)
        return case

    def __reduce__(self) -> tuple[object, ...]:
        return Case.parsed, self.unparsed()  # tensorboard's messages do not pickle.

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Hypothesis would print the fields of a dataclass, and with them pages of text format."""
        for line in repr(self).splitlines():
            printer.break_()
            printer.text(line)

    def __repr__(self) -> str:
        lines = [*notation.lines(self.graph_def), f"outputs: {', '.join(self.outputs)}"]
        return "\n".join([*lines, f"defect: {self.defect}"] if self.defect else lines)


def remembered(function: Callable[[Case], Result]) -> Callable[[Case], Result]:
    """A search proposes the same graphs again and again, and reads each several times.

    The threads of a Dask worker share the cache.
    """
    return cached(LRUCache(4096), key=lambda case: (case.identity, case.defect), lock=Lock())(function)
