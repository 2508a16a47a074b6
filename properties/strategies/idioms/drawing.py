"""Adding an idiom, or a part of one, to a graph, joined to the graph's newest result."""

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
    """Add the nodes of `excerpt`, which is an idiom or a part of one, to the graph.

    A whole idiom keeps every recorded node only if it begins the graph, the scope allows all its nodes, and
    the excerpt is not `is_folded`. Otherwise it loses its Identities, and the ops that only prepare its
    weights.
    """
    idiom, anchor, is_folded = excerpt
    if anchor:
        indices = idiom.with_parameters(anchor)
        for _ in range(b.pick([0, 0, 1, 2])):
            near = [index for index in _neighbours(idiom, indices) if idiom.nodes[index].op in b.scope.ops]
            if near:
                indices = idiom.with_parameters({*indices, b.pick(near)})
        _add(b, idiom, indices, anchor)
    elif is_folded or b.results or "computed-operand" in b.scope.without or set(idiom.ops) - b.scope.ops:
        _add(b, idiom, idiom.folded, ())
    else:
        indices = {index for index, node in enumerate(idiom.nodes) if node.op not in SOURCES}
        _add(b, idiom, indices, indices)


def add_any(b: Builder) -> None:
    """Add a random idiom, or a chain of three ops from one. It consumes the newest result, if any."""
    add(b, repertoire(b.scope.ops).any(b, b.results[-1].rank if b.results else None))


def _neighbours(idiom: Idiom, indices: Collection[int]) -> Iterator[int]:
    """Yield the indices of the other ops that feed or consume one of the nodes at `indices`."""
    taken = {source for index in indices for source, _ in idiom.nodes[index].inputs}
    for index, node in enumerate(idiom.nodes):
        is_next = index in taken or any(source in indices for source, _ in node.inputs)
        if is_next and index not in indices and node.op not in SOURCES:
            yield index


def _add(b: Builder, idiom: Idiom, indices: Collection[int], kept: Collection[int]) -> None:
    """Add the idiom's nodes at `indices`. An Identity is skipped unless its index is in `kept`."""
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
    """Work out how the idiom's nodes at `indices` can take the graph's newest result as their first data.

    Return the dims that the idiom's input must have for that, and a dict from the idiom's edge for that data
    to the newest result. Raises Unfit if the result does not fit.
    """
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
