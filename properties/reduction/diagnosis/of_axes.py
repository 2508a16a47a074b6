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
    """Yield traits that say whether an op's axes include the first one, the last one, or an unknown dim."""
    for axes in _axes(case):
        for end, axis in (("first", 0), ("last", axes.data.rank - 1)):
            yield Trait(
                "end axis" if axis in axes.from_the_front else "other axis", axes.node.op, axes.name, end
            )
        if axes.data.declared and any(axes.data.declared[axis] is None for axis in axes.from_the_front):
            yield Trait("unknown axis", axes.node.op, axes.name)


def variants(trial: Trial) -> Iterator[Case]:
    """Yield copies of the trial's case in which an op has another axis, or knows the dims along its axes.

    A copy of the second kind hides the other dims instead.
    """
    case = trial.case
    for axes in _axes(case):
        data = axes.data
        if len(axes.written) == 1:
            with_the_same_sign = range(-data.rank, 0) if axes.written[0] < 0 else range(data.rank)
            yield from (_with_axis(case, axes, axis) for axis in with_the_same_sign)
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
        operands = editing.sources_of(case, node)
        for name in sorted(AXIS_NAMES - {"batch_dims"}):
            written = operands[name].values if name in operands else registry.setting(node, name)
            if name == "squeeze_dims" and written == []:  # Such a Squeeze looks at every axis.
                written = range(data.rank)
            if written is not None and (listed := (written,) if isinstance(written, int) else tuple(written)):
                yield Axes(node, name, listed, data)


def _with_axis(case: Case, axes: Axes, axis: int) -> Case:
    """Return the case in which the node works on this one `axis`."""
    if parameter := editing.sources_of(case, axes.node).get(axes.name):
        return editing.with_sources(case, [parameter.holding([axis], parameter.shape)])
    is_list = isinstance(registry.setting(axes.node, axes.name), list)
    return editing.with_attrs(case, axes.node.name, {axes.name: [axis] if is_list else axis})
