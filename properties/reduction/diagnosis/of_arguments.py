"""Reads relations among a node's arguments as traits, and proposes variants that change several together."""

from collections.abc import Iterator
from itertools import product, zip_longest
from math import prod

import numpy as np

from shapesmith.properties.graph import editing, graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.editing import Source
from shapesmith.properties.graph.features import AXIS_NAMES
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.traits import Trait
from shapesmith.properties.reduction import shrink
from shapesmith.properties.reduction.diagnosis.of_shapes import MOST_ELEMENTS
from shapesmith.properties.reduction.readable import as_for_inference
from shapesmith.properties.verdicts.trial import Trial

# To make more indices distinct would take a large tensor to write them into.
MOST_INDICES = 16
# The caller chooses how many entries these parameters have. The rank decides that for the others.
FREE_LENGTH = {*AXIS_NAMES, "k"}
# These parameters may exceed the length of the data. The op then stops early, or wraps around.
COUNTS = {"max_output_size", "shift"}


def traits(case: Case) -> Iterator[Trait]:
    """Yield traits for several axes or diagonals, too high a count, an empty list, crops and scatters."""
    if any(paddings.values != crops.values for paddings, crops in _margins(case)):
        yield Trait("crops unlike paddings")
    for source in _excessive_counts(case):
        yield Trait("excessive count", name=source.name)
    for source in _lists_of_several(case):
        yield Trait("several numbers", name=source.name)
    for source in _empty_parameters(case):
        yield Trait("empty parameter", name=source.name)
    for node in case.graph_def.node:
        if indices := _scattered_indices(case, node):
            rows = indices.elements().reshape(-1, indices.shape[-1])
            written = len(np.unique(rows, axis=0))
            if written < len(rows):
                yield Trait("repeated index", node.op)
            if written < prod(_scattered_shape(case, node)[: indices.shape[-1]]):
                yield Trait("unwritten elements", node.op)


def variants(trial: Trial) -> Iterator[Case]:
    """Yield copies of the trial's case in which the arguments of one node are changed.

    Too high a count is lowered, an empty parameter gets an element, and a list of several axes or diagonals
    keeps only one. A scatter gets distinct indices, or writes every element. A batch norm goes into inference
    mode, or loses its depth axis. A SpaceToBatchND gets an input that needs no padding, or crops that equal
    its paddings.
    """
    case = trial.case
    for paddings, crops in _margins(case):
        yield editing.with_sources(case, [crops.holding(paddings.values or (), paddings.shape)])
    for source in _excessive_counts(case):
        yield from (editing.with_sources(case, [source.holding([n])]) for n in (_length_of_data(case), 1))
    for source in _lists_of_several(case):
        yield from _with_one_entry(case, source)
    for source in _empty_parameters(case):
        yield from (editing.with_sources(case, [source.holding([element])]) for element in (0, 1))
    for node in case.graph_def.node:
        if indices := _scattered_indices(case, node):
            yield _with_distinct_indices(case, indices)
            yield from _with_every_row_written(case, node, indices)
        yield from as_for_inference(case, node, editing.sources_of(case, node))
        yield from _without_depth(case, node)
        yield from _with_a_padded_input(case, node)


def _margins(case: Case) -> Iterator[tuple[Source, Source]]:
    """Yield the `paddings` of each SpaceToBatchND together with the `crops` of each BatchToSpaceND."""
    operands = [(node.op, editing.sources_of(case, node)) for node in case.graph_def.node]
    paddings = [of["paddings"] for op, of in operands if op == "SpaceToBatchND" and "paddings" in of]
    return product(paddings, [of["crops"] for op, of in operands if op == "BatchToSpaceND" and "crops" in of])


def _empty_parameters(case: Case) -> list[Source]:
    """Return the integer parameters that are empty lists, such as the axes of a reduction over no axis."""
    return [source for source in editing.sources(case) if source.is_index and source.shape == (0,)]


def _length_of_data(case: Case) -> int:
    """Return the largest first dim among the graph's data, or 0 if that has only scalars."""
    return max((one.shape[0] for one in editing.sources(case) if one.rank and not one.roles), default=0)


def _excessive_counts(case: Case) -> list[Source]:
    """Return the `COUNTS` among the parameters that ask for more than the data has rows."""
    counts = (source for source in editing.sources(case) if source.is_index and source.roles & COUNTS)
    return [source for source in counts if source.size == 1 and source.elements()[0] > _length_of_data(case)]


def _lists_of_several(case: Case) -> list[Source]:
    """Return the parameters that name more than one axis, or a band of diagonals."""
    lists = (source for source in editing.sources(case) if source.is_index and source.roles & FREE_LENGTH)
    return [source for source in lists if len({*source.elements()}) > 1]


def _with_one_entry(case: Case, parameter: Source) -> Iterator[Case]:
    """Yield variants in which the parameter keeps only one of its entries.

    A band of diagonals has an axis for them, so the `diagonal` operand then loses that axis.
    """
    bands = (editing.sources_of(case, node).get("diagonal") for node in case.graph_def.node)
    single = [shrink.source_without_axis(band, band.rank - 2) for band in bands if band]
    for entry in parameter.values or ():
        yield editing.with_sources(case, [parameter.holding([entry]), *single])


def _scattered_indices(case: Case, node: NodeDef) -> Source | None:
    """Return the `indices` operand of a scatter node, or None unless it has a few known indices.

    The last axis of that operand holds the coordinates. Any other kind of node gives None.
    """
    indices = editing.sources_of(case, node).get("indices") if "Scatter" in node.op else None
    if indices and indices.values and indices.rank > 1 and prod(indices.shape[:-1]) <= MOST_INDICES:
        return indices
    return None


def _scattered_shape(case: Case, node: NodeDef) -> tuple[int, ...]:
    """Return the shape of the tensor that a scatter node writes into, or no dims if that is unknown."""
    operands = editing.sources_of(case, node)
    if "shape" in operands:
        return operands["shape"].values or ()
    return operands["tensor"].shape if "tensor" in operands else ()


def _with_every_row_written(case: Case, node: NodeDef, indices: Source) -> Iterator[Case]:
    """Yield the case in which the scatter node writes each row of its tensor once, if that is a small one."""
    shape, updates = _scattered_shape(case, node), editing.sources_of(case, node).get("updates")
    if updates and shape and 0 < shape[0] <= MOST_INDICES and prod(shape) <= MOST_ELEMENTS:
        rows = indices.holding(range(shape[0]), (shape[0], 1))
        yield editing.with_sources(case, [rows, updates.resized(shape)])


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


def _with_a_padded_input(case: Case, node: NodeDef) -> Iterator[Case]:
    """If the node is a SpaceToBatchND, yield the case with paddings of 0 and an input that much larger.

    The paddings cannot change alone, since the blocks must divide the padded sizes.
    """
    operands = editing.sources_of(case, node) if node.op == "SpaceToBatchND" else {}
    if (image := operands.get("input")) and (paddings := operands.get("paddings")) and paddings.values:
        added = [0, *paddings.elements().reshape(-1, 2).sum(axis=1).tolist()]
        grown = image.resized([size + more for size, more in zip_longest(image.shape, added, fillvalue=0)])
        yield editing.with_sources(case, [grown, paddings.holding([0] * paddings.size)])
