"""Small graphs written as expressions, for cases that a test spells out instead of drawing them.

>>> case_of(op("Mean", x([None, 3]), c([1]), keep_dims=True)).ops
['Mean']
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import GraphDef, NodeDef
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.strategies.draft import PRODUCER, Draft, Scope


@dataclass(frozen=True, eq=False)
class Term:
    """One output of a node that has no name yet. A term that is used twice is still one node."""

    node: NodeDef
    dtype: str
    operands: tuple["Term", ...] = ()
    controls: tuple["Term", ...] = ()
    port: int = 0
    feed: Value | None = None

    def after(self, *controls: "Term") -> "Term":
        """Return this term with control inputs from `controls`."""
        return replace(self, controls=controls)

    def at(self, port: int, dtype: str | None = None) -> "Term":
        """Return another output of the same node."""
        return replace(self, port=port, dtype=dtype or self.dtype)


def x(shape: Sequence[int | None] | None, dtype: str = "float32", fed: Sequence[int] | None = None) -> Term:
    """Return a Placeholder. It is fed the shape `fed` or, by default, its own with 2 for each unknown dim."""
    if fed is None:
        fed = [2 if size is None else size for size in ([None] if shape is None else shape)]
    return Term(graphdef.placeholder("", dtype, shape), dtype, feed=Value(tuple(fed)))


def c(values: Any, dtype: str = "int32") -> Term:
    """Return a Const of a number, nested lists or an array."""
    array = np.array(values, dtype)
    return Term(graphdef.const("", dtype, array.shape, array.ravel().tolist()), dtype)


def op(name: str, /, *operands: Term, **attrs: Any) -> Term:
    """Return the first output of a new node of the op `name`.

    Type and length attributes follow from the operands. Defaults are written out, unless they are given as
    None.
    """
    draft = Draft(lambda limit: 0, Scope(frozenset(), frozenset([name])), features=set(), room=1)
    given = {key: value for key, value in attrs.items() if value is not None}
    result = draft.add(name, [Value((), dtype=term.dtype) for term in operands], None, **given)
    (node,) = draft.nodes
    for key in attrs.keys() - given:
        del node.attr[key]
    return Term(node, result.dtype, operands)


def case_of(output: Term, producer: int = PRODUCER) -> Case:
    """Return the case whose graph computes `output`. Nodes are numbered in order: `x1`, `c2`, `y3`."""
    graph_def = GraphDef(versions={"producer": producer})
    feeds: dict[str, Value] = {}
    names: dict[int, str] = {}

    def add_node(term: Term) -> str:
        if id(term.node) in names:
            return names[id(term.node)]
        inputs = []
        for operand in term.operands:
            source = add_node(operand)
            inputs.append(f"{source}:{operand.port}" if operand.port else source)
        inputs += [f"^{add_node(control)}" for control in term.controls]
        node = graph_def.node.add()
        node.CopyFrom(term.node)
        stem = {"Placeholder": "x", "Const": "c"}.get(node.op, "y")
        node.name, node.input[:] = f"{stem}{len(graph_def.node)}", inputs
        if term.feed:
            feeds[node.name] = term.feed
        return names.setdefault(id(term.node), node.name)

    name = add_node(output)
    return Case(graph_def, feeds, (f"{name}:{output.port}",))
