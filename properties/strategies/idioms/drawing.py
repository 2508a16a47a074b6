"""Adding an idiom or a part of it to a graph, where it joins what is there."""

from collections.abc import Collection, Iterator

from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.strategies.builder import Builder
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.idioms import sizing
from shapesmith.properties.strategies.idioms.recording import Edge, Idiom
from shapesmith.properties.strategies.idioms.repertoire import Excerpt, repertoire
from shapesmith.properties.strategies.idioms.writing import Writer


def add(b: Builder, excerpt: Excerpt) -> None:
    """A first idiom that is not folded has every node that the front end wrote, if the scope allows."""
    idiom, anchor, is_folded = excerpt
    if anchor:
        places = idiom.with_parameters(anchor)
        for _ in range(b.pick([0, 0, 1, 2])):
            if near := [
                place for place in _neighbours(idiom, places) if idiom.nodes[place].op in b.scope.ops
            ]:
                places = idiom.with_parameters({*places, b.pick(near)})
        _add(b, idiom, places, anchor)
    elif is_folded or b.results or "computed-operand" in b.scope.without or set(idiom.ops) - b.scope.ops:
        _add(b, idiom, idiom.folded, ())
    else:
        places = {place for place, node in enumerate(idiom.nodes) if node.op not in SOURCES}
        _add(b, idiom, places, places)


def add_any(b: Builder) -> None:
    """One that takes the newest result, if there is one."""
    add(b, repertoire(b.scope.ops).any(b, b.results[-1].rank if b.results else None))


def _neighbours(idiom: Idiom, places: Collection[int]) -> Iterator[int]:
    taken = {source for place in places for source, _ in idiom.nodes[place].inputs}
    for place, node in enumerate(idiom.nodes):
        is_next = place in taken or any(source in places for source, _ in node.inputs)
        if is_next and place not in places and node.op not in SOURCES:
            yield place


def _add(b: Builder, idiom: Idiom, places: Collection[int], kept: Collection[int]) -> None:
    """An Identity stays only if it is `kept`."""
    skipped = {place for place in places if idiom.nodes[place].op == "Identity"}.difference(kept)
    ops = idiom.ops if idiom.has_control_flow else [idiom.nodes[at].op for at in places if at not in skipped]
    require(ops and b.scope.ops.issuperset(ops) and b.op_count + len(ops) <= b.room)
    sizes, made = _joined(b, idiom, places) if b.results else (sizing.drawn_sizes(b, idiom), {})
    require(sizing.fits(idiom, places, sizes))
    writer = Writer(b, idiom, sizes, made)
    if idiom.has_control_flow:
        writer.whole_with_control_flow()
    else:
        writer.part(places, skipped)


def _joined(b: Builder, idiom: Idiom, places: Collection[int]) -> tuple[list[int], dict[Edge, Value]]:
    """Sizes at which the newest result can stand for the first tensor that the nodes take from outside."""
    newest = b.results[-1]
    outside = [
        edge for place in sorted(places) for edge in idiom.nodes[place].inputs if edge[0] not in places
    ]
    entries = [edge for edge in outside if idiom.nodes[edge[0]].role == "data"]
    require(entries and newest.known and newest.dtype == "float32")
    place, port = (0, 0) if idiom.has_control_flow else entries[0]
    formulas = idiom.nodes[place].shapes[port] or ()
    require(len(formulas) == newest.rank and idiom.nodes[place].role == "data")
    sizes = sizing.solved_sizes(idiom, formulas, newest.shape)
    require(sizes)
    return sizes or [], {(place, port): newest}
