"""Reads where the axes of an op lie as traits, and proposes variants with other axes or unknown dims."""

from collections.abc import Iterator
from typing import NamedTuple

from shapesmith.properties.graph import editing, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.editing import Source
from shapesmith.properties.graph.features import AXIS_NAMES
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.traits import Trait
from shapesmith.properties.verdicts.trial import Trial

# The axis of these ops is one of the result, and not of the operand.
ADDING_AN_AXIS = ("ExpandDims", "OneHot", "Pack")


class Axes(NamedTuple):
    """The axes of its `data` on which a node works. `name` is the attribute or operand that lists them."""

    node: NodeDef
    name: str
    written: tuple[int, ...]
    data: Source

    @property
    def from_the_front(self) -> set[int]:
        return {axis % self.data.rank for axis in self.written}


def traits(case: Case) -> Iterator[Trait]:
    """Yield traits that say whether an op's axes include the first one, the last one, or an unknown dim.

    Another trait says that two ops are given the same axis, on which a rewrite of the pair may depend.
    """
    if len(single := _single_axes(case)) > len({axis for _, _, axis in single}):
        yield Trait("same axis")
    for axes in _axes(case):
        for end, axis in (("first", 0), ("last", axes.data.rank - 1)):
            yield Trait(
                "end axis" if axis in axes.from_the_front else "other axis", axes.node.op, axes.name, end
            )
        if axes.data.declared and any(axes.data.declared[axis] is None for axis in axes.from_the_front):
            yield Trait("unknown axis", axes.node.op, axes.name)


def variants(trial: Trial) -> Iterator[Case]:
    """Yield copies of the trial's case in which an op has another axis, or knows the dims along its axes.

    A copy of the second kind hides the other dims instead. If several ops have an axis, all of them get
    axis 0 together, and each gets the next axis alone.
    """
    case = trial.case
    if len(single := _single_axes(case)) > 1:
        together = case
        for node, name, axis in single:
            together = _with_axis(together, node, name, 0)
            yield _with_axis(case, node, name, axis + 1)
        yield together
    for axes in _axes(case):
        data = axes.data
        if len(axes.written) == 1:
            with_the_same_sign = range(-data.rank, 0) if axes.written[0] < 0 else range(data.rank)
            yield from (_with_axis(case, axes.node, axes.name, axis) for axis in with_the_same_sign)
        if None in (data.declared or ()):
            declared = (size if axis in axes.from_the_front else None for axis, size in enumerate(data.shape))
            yield editing.with_sources(case, [data.but(declared=tuple(declared))])


def _axes(case: Case) -> Iterator[Axes]:
    """Yield the known axes of each node whose first data operand is a Placeholder or Const with an axis."""
    sources = {f"{source.name}:0": source for source in editing.sources(case)}
    for node in case.graph_def.node:
        first = next((name for arg, name in case.operands.get(node.name, ()) if not arg.is_parameter), "")
        if node.op in ADDING_AN_AXIS or not (data := sources.get(first)) or not data.rank:
            continue
        for name, written in _written_axes(case, node).items():
            is_every_axis = name == "squeeze_dims" and not written
            if listed := tuple(range(data.rank)) if is_every_axis else written:
                yield Axes(node, name, listed, data)


def _written_axes(case: Case, node: NodeDef) -> dict[str, tuple[int, ...]]:
    """Map each attribute or operand in which the node takes axes to those axes, if they are known."""
    operands = editing.sources_of(case, node)
    found = {
        name: operands[name].values if name in operands else registry.setting(node, name)
        for name in sorted(AXIS_NAMES - {"batch_dims"})
    }
    return {
        name: (axes,) if isinstance(axes, int) else tuple(axes)
        for name, axes in found.items()
        if axes is not None
    }


def _single_axes(case: Case) -> list[tuple[NodeDef, str, int]]:
    """Return each node that is given one axis, with the name of that argument and the axis as written."""
    return [
        (node, name, axes[0])
        for node in case.graph_def.node
        for name, axes in _written_axes(case, node).items()
        if len(axes) == 1
    ]


def _with_axis(case: Case, node: NodeDef, name: str, axis: int) -> Case:
    """Return the case in which the node's attribute or operand `name` is this one `axis`."""
    if parameter := editing.sources_of(case, node).get(name):
        return editing.with_sources(case, [parameter.holding([axis], parameter.shape)])
    is_list = isinstance(registry.setting(node, name), list)
    return editing.with_attrs(case, node.name, {name: [axis] if is_list else axis})
