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
        indices = idiom.with_parameters(anchor)
        for _ in range(b.pick([0, 0, 1, 2])):
            if near := [
                index for index in _neighbours(idiom, indices) if idiom.nodes[index].op in b.scope.ops
            ]:
                indices = idiom.with_parameters({*indices, b.pick(near)})
        _add(b, idiom, indices, anchor)
    elif is_folded or b.results or "computed-operand" in b.scope.without or set(idiom.ops) - b.scope.ops:
        _add(b, idiom, idiom.folded, ())
    else:
        indices = {index for index, node in enumerate(idiom.nodes) if node.op not in SOURCES}
        _add(b, idiom, indices, indices)


def add_any(b: Builder) -> None:
    """One that takes the newest result, if there is one."""
    add(b, repertoire(b.scope.ops).any(b, b.results[-1].rank if b.results else None))


def _neighbours(idiom: Idiom, indices: Collection[int]) -> Iterator[int]:
    taken = {source for index in indices for source, _ in idiom.nodes[index].inputs}
    for index, node in enumerate(idiom.nodes):
        is_next = index in taken or any(source in indices for source, _ in node.inputs)
        if is_next and index not in indices and node.op not in SOURCES:
            yield index


def _add(b: Builder, idiom: Idiom, indices: Collection[int], kept: Collection[int]) -> None:
    """An Identity stays only if it is `kept`."""
    skipped = {index for index in indices if idiom.nodes[index].op == "Identity"}.difference(kept)
    ops = idiom.ops if idiom.has_control_flow else [idiom.nodes[at].op for at in indices if at not in skipped]
    require(ops and b.scope.ops.issuperset(ops) and b.op_count + len(ops) <= b.room)
    sizes, made = _sizes_to_join(b, idiom, indices) if b.results else (sizing.drawn_sizes(b, idiom), {})
    require(sizing.fits(idiom, indices, sizes))
    writer = Writer(b, idiom, sizes, made)
    if idiom.has_control_flow:
        writer.whole_with_control_flow()
    else:
        writer.part(indices, skipped)


def _sizes_to_join(b: Builder, idiom: Idiom, indices: Collection[int]) -> tuple[list[int], dict[Edge, Value]]:
    """Sizes at which the newest result can stand for the first tensor that the nodes take from outside."""
    newest = b.results[-1]
    outside = [
        edge for index in sorted(indices) for edge in idiom.nodes[index].inputs if edge[0] not in indices
    ]
    entries = [edge for edge in outside if idiom.nodes[edge[0]].role == "data"]
    require(entries and newest.known and newest.dtype == "float32")
    index, port = (0, 0) if idiom.has_control_flow else entries[0]
    formulas = idiom.nodes[index].shapes[port] or ()
    require(len(formulas) == newest.rank and idiom.nodes[index].role == "data")
    sizes = sizing.solved_sizes(idiom, formulas, newest.shape)
    require(sizes)
    return sizes or [], {(index, port): newest}
