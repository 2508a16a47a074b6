"""Reads relations among a node's arguments as traits, and proposes variants that change several together."""

from collections.abc import Iterator
from math import prod

import numpy as np

from shapesmith.properties.graph import editing, graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.editing import Source
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.traits import Trait
from shapesmith.properties.reduction import shrink
from shapesmith.properties.reduction.readable import as_for_inference
from shapesmith.properties.verdicts.trial import Trial

# To make more indices distinct would take a large tensor to write them into.
MOST_INDICES = 16


def traits(case: Case) -> Iterator[Trait]:
    """Yield traits for an empty parameter, a pool whose window is not its stride, and a repeated index."""
    for source in _empty_parameters(case):
        yield Trait("empty parameter", name=source.name)
    for node in case.graph_def.node:
        if "ksize" in node.attr and graphdef.attr(node, "ksize") != graphdef.attr(node, "strides"):
            yield Trait("window unlike stride", node.op)
        if indices := _scattered_indices(case, node):
            rows = indices.elements().reshape(-1, indices.shape[-1])
            if len(np.unique(rows, axis=0)) < len(rows):
                yield Trait("repeated index", node.op)


def variants(trial: Trial) -> Iterator[Case]:
    """Yield copies of the trial's case in which one parameter, pool, scatter or batch norm is changed.

    An empty parameter gets an element. A pool gets strides that equal its window, and a scatter gets distinct
    indices. A batch norm goes into inference mode, or loses its depth axis.
    """
    case = trial.case
    for source in _empty_parameters(case):
        yield from (editing.with_sources(case, [source.holding([element])]) for element in (0, 1))
    for node in case.graph_def.node:
        if "ksize" in node.attr:
            yield editing.with_attrs(case, node.name, {"strides": graphdef.attr(node, "ksize")})
        if indices := _scattered_indices(case, node):
            yield _with_distinct_indices(case, indices)
        yield from as_for_inference(case, node, editing.sources_of(case, node))
        yield from _without_depth(case, node)


def _empty_parameters(case: Case) -> list[Source]:
    """Return the integer parameters that are empty lists, such as the axes of a reduction over no axis."""
    return [source for source in editing.sources(case) if source.is_index and source.shape == (0,)]


def _scattered_indices(case: Case, node: NodeDef) -> Source | None:
    """Return the `indices` operand of a scatter node, or None unless it has a few known indices.

    The last axis of that operand holds the coordinates. Any other kind of node gives None.
    """
    indices = editing.sources_of(case, node).get("indices") if "Scatter" in node.op else None
    if indices and indices.values and indices.rank > 1 and prod(indices.shape[:-1]) <= MOST_INDICES:
        return indices
    return None


def _with_distinct_indices(case: Case, indices: Source) -> Case:
    """Return the case with the first coordinates of a scatter's `indices` set to 0, 1, 2 and so on.

    The tensor that the scatter writes into grows along its first axis, if it has no room for them.
    """
    rows = indices.elements().reshape(-1, indices.shape[-1])
    rows[:, 0] = range(len(rows))
    changed = [indices.with_elements(rows)]
    for source in editing.sources(case):
        if source.roles & shrink.SIZES and source.values:
            changed.append(source.holding([max(source.values[0], len(rows)), *source.values[1:]]))
    for node in case.graph_def.node:
        if (target := editing.sources_of(case, node).get("tensor")) and target.rank:
            changed.append(target.resized([max(target.shape[0], len(rows)), *target.shape[1:]]))
    return editing.with_sources(case, changed)


def _without_depth(case: Case, node: NodeDef) -> Iterator[Case]:
    """If the node is a batch norm with a depth axis, as in NDHWC, yield the case without that axis.

    The rank of its input can change only together with its `data_format`.
    """
    data_format, volume = graphdef.attr(node, "data_format", ""), editing.sources_of(case, node).get("x")
    if "BatchNorm" in node.op and "D" in data_format and volume and volume.rank == len(data_format):
        kept = [axis for axis, letter in enumerate(data_format) if letter != "D"]
        flat = editing.with_attrs(case, node.name, {"data_format": data_format.replace("D", "")})
        yield editing.with_sources(flat, [volume.resized([volume.shape[axis] for axis in kept], kept)])
