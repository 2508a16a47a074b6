"""The cases one small step away from a valid one. Every guard of a rule draws its line among them.

Nobody says which are valid: TensorFlow decides.
"""

from collections.abc import Iterator
from typing import Any

from shapesmith.properties.graph import editing, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.editing import Source
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.ops import SOURCES, facts
from shapesmith.properties.strategies.draft import Scope
from shapesmith.properties.strategies.graphs import CaseSpec
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.strategies.seeds import CaseSeed

MOST_NUMBERS = 8


def around(op: str, scope: Scope) -> Iterator[Case]:
    """A few cases of an op, more for an op of more weight, each with all its neighbours."""
    for number in range(1 + RECIPES[op].weight // 3 + (RECIPES[op].weight > 1)):
        if case := CaseSeed(scope, CaseSpec((op,), plain=number % 2 == 0), f"{op} {number}").case():
            yield from {other.serialized: other for other in neighbours(case)}.values()


def neighbours(case: Case) -> Iterator[Case]:
    if any(facts(op).kind == "loop" for op in case.ops):
        return  # With another bound or step, a loop may never end.
    for source in [] if case.is_huge else editing.sources(case):
        for other in (*_reshaped(source), *_renumbered(source), *_hidden(source)):
            yield editing.with_sources(case, [other])
    for node in case.graph_def.node:
        for name, value in () if node.op in SOURCES else _other_attrs(node):
            yield editing.with_attrs(case, node.name, {name: value})


def _near(number: int) -> list[int]:
    return sorted({-2, -1, 0, 1, 2, number - 1, number + 1} - {number})


def _one_changed(numbers: Any) -> Iterator[tuple[int, ...]]:
    for at, number in enumerate(numbers if len(numbers) <= MOST_NUMBERS else numbers[:1]):
        yield from ((*numbers[:at], other, *numbers[at + 1 :]) for other in _near(number))


def _reshaped(source: Source) -> Iterator[Source]:
    shape = source.shape
    shapes = [other for other in _one_changed(shape) if min(other) >= 0]
    for other in (*shapes, (), shape[:1], shape[1:], shape[:-1], (1, *shape), (*shape, 1)):
        yield source.but(declared=shape).resized(other)


def _renumbered(source: Source) -> Iterator[Source]:
    if source.values and source.dtype in ("int32", "int64"):
        yield from map(source.holding, _one_changed(source.values))


def _hidden(source: Source) -> Iterator[Source]:
    shape = source.shape
    one_unknown = [(*shape[:at], None, *shape[at + 1 :]) for at in range(len(shape))]
    for declared in (shape, None, (None,) * len(shape), *one_unknown):
        yield source.but(is_const=False, declared=declared)


def _other_attrs(node: NodeDef) -> Iterator[tuple[str, Any]]:
    signature = registry.signature(node.op)
    for name, kind in signature.kinds.items() if signature else ():
        assert signature
        value = registry.setting(node, name)
        if kind == "int":
            yield from ((name, other) for other in _near(value))
        elif kind == "list(int)":
            yield from ((name, other) for other in (*_one_changed(value), value[1:], [*value, 1]))
        elif kind == "bool":
            yield name, not value
        elif kind == "string":
            yield from ((name, other) for other in signature.allowed.get(name, ()))
