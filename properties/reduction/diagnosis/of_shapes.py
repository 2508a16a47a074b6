"""Reads ranks, dims and broadcasting as traits, and proposes variants without them.

A trait of one source carries that source's name. The same trait without a name describes the graph's data as
a whole.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations, count
from math import prod

import numpy as np

from shapesmith.properties.graph import editing, graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.editing import Source
from shapesmith.properties.graph.features import AXIS_NAMES
from shapesmith.properties.graph.traits import Trait
from shapesmith.properties.reduction import shrink
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.verdicts.trial import Trial

# A rank above this one is the feature `high-rank`, which reduction has a trait for.
HIGHEST_RANK = 5
LARGEST_SMALL_DIM = 8
# All variants are held in memory at once, so a graph whose sources have more elements is not diagnosed.
MOST_ELEMENTS = 100_000
# Dims of 1 are grown in pairs too, so only this many of them are tried.
MOST_DIMS_OF_1 = 8
# The operands of other ops, such as boxes and their scores, fit the rule of broadcasting only by chance.
BROADCASTING_FAMILIES = ("elementwise", "linear_algebra")
# These parameters have an entry for each axis, and this entry leaves an axis unchanged. In other such
# parameters, the size of the axis does that.
NEUTRAL = {"paddings": 0, "crops": 0, "begin": 0, "multiples": 1, "strides": 1}


def traits(case: Case) -> Iterator[Trait]:
    """Yield traits for the ranks and dims of the Placeholders and Consts, and for broadcast operands."""
    sources = editing.sources(case)
    for source in sources:
        yield from _of_rank(source.rank, source.name)
        if not source.is_index:
            yield from _of_dims(source.shape, source.name)
        if _hides_an_inner_dim(source):
            yield Trait("unknown inner dim")
    if data := [source for source in sources if not source.roles]:
        yield from _of_rank(max(source.rank for source in data), "")
        yield from _of_dims([size for source in data for size in source.shape], "")
    for operands in _broadcast_together(case):
        if len({source.shape for source in operands}) > 1:
            yield Trait("different shapes")
        if len({source.rank for source in operands}) > 1:
            yield Trait("different ranks")
        yield from _of_widening(operands)


def _of_widening(operands: Sequence[Source]) -> Iterator[Trait]:
    """Yield a trait for each of three or more operands without which the result would have a smaller shape.

    An importer may broadcast the two branches of a Select, and forget its condition.
    """
    full = np.broadcast_shapes(*(source.shape for source in operands))
    for source in operands if len(operands) > 2 else ():
        if np.broadcast_shapes(*(other.shape for other in operands if other is not source)) != full:
            yield Trait("widening", name=source.name)


def _of_rank(rank: int, name: str) -> Iterator[Trait]:
    """Yield each trait "rank at least N" and "rank at most N" that `rank` satisfies.

    `name` is the Placeholder or Const that has this rank, or "" for the graph's data as a whole.
    """
    for bound in range(2, min(rank, HIGHEST_RANK) + 1):
        yield Trait("rank at least", name=name, value=str(bound))
    for bound in range(rank, HIGHEST_RANK):
        yield Trait("rank at most", name=name, value=str(bound))


def _of_dims(dims: Sequence[int], name: str) -> Iterator[Trait]:
    """Yield a trait for each dim of 1, and one more if any dim is large.

    `name` is the Placeholder or Const that has these dims, or "" for the graph's data as a whole. Each dim of
    1 has a trait of its own, since a graph may need some of them in order to be valid.
    """
    for number in range(dims.count(1)):
        yield Trait("dim of 1", name=name, value=str(number))
    if max(dims, default=0) > LARGEST_SMALL_DIM:
        yield Trait("large dim", name=name, value=str(LARGEST_SMALL_DIM))


def _hides_an_inner_dim(source: Source) -> bool:
    """True if the source declares an unknown dim other than its first, which is usually the batch."""
    return None in (source.declared or ())[1:]


def _broadcast_together(case: Case) -> Iterator[list[Source]]:
    """Yield, for each node, the Placeholders and Consts that it takes as data, if it broadcasts them."""
    sources = {f"{source.name}:0": source for source in editing.sources(case) if not source.roles}
    for node in case.graph_def.node:
        if node.op not in RECIPES or RECIPES[node.op].family not in BROADCASTING_FAMILIES:
            continue
        operands = [sources[name] for name in graphdef.data_inputs(node) if name in sources]
        try:
            np.broadcast_shapes(*(source.shape for source in operands))
        except ValueError:
            continue
        yield operands


def variants(trial: Trial) -> Iterator[Case]:
    """Yield copies of the trial's case with other ranks, with other dims, or without broadcasting.

    In the first copy, a Placeholder that hides any other dim hides its first dim instead.
    """
    case = trial.case
    hiding = filter(_hides_an_inner_dim, editing.sources(case))
    yield editing.with_sources(case, (one.but(declared=(None, *one.shape[1:])) for one in hiding))
    yield from _with_more_axes(case)
    yield from _with_other_dims(case)
    yield from _without_broadcasting(case)


def _with_more_axes(case: Case) -> Iterator[Case]:
    """Yield variants with more axes in all data together, and then in one Placeholder or Const alone.

    A new axis comes first or last, since a failure may depend on what stands in either place. A parameter,
    such as a filter, is also tried without its first axis and without its last.
    """
    sources = editing.sources(case)
    rank = max((source.rank for source in sources if not source.roles), default=0)
    for in_front, renumbers in ((True, True), (False, True), (True, False), (False, False)):
        wider = case
        for _ in range(rank, max(HIGHEST_RANK - 1, min(rank + 1, HIGHEST_RANK))):
            wider = _with_an_axis(wider, in_front, renumbers)
            yield wider
    for source in sources:
        for in_front in (True, False):
            size = 1 if source.is_index else _unused_size(sources)
            yield editing.with_sources(case, [_widened(source, size, in_front)])
        if source.roles and source.rank:
            yield editing.with_sources(case, [source.resized(source.shape[1:], range(1, source.rank))])
            yield editing.with_sources(case, [source.resized(source.shape[:-1])])


def _unused_size(sources: Sequence[Source]) -> int:
    """Return the smallest size above 1 that no dim of the sources has."""
    return next(size for size in count(2) if all(size not in source.shape for source in sources))


def _widened(source: Source, size: int, in_front: bool) -> Source:
    """Return a copy of a Placeholder or Const with a new axis of this `size`, `in_front` or else last."""
    old, new = range(source.rank), source.rank
    if in_front:
        return source.resized([size, *source.shape], [new, *old])
    return source.resized([*source.shape, size], [*old, new])


def _with_an_axis(case: Case, in_front: bool, renumbers: bool) -> Case:
    """Return the case with a new axis in its data: the first axis if `in_front`, and otherwise the last.

    With `renumbers`, parameters and attributes are adjusted so that they still refer to the same axes.
    """
    sources = editing.sources(case)
    rank, size = max((one.rank for one in sources if not one.roles), default=0), _unused_size(sources)

    def moved(axis: int) -> int:
        if in_front:
            return axis + 1 if axis >= 0 else axis
        return axis - 1 if axis < 0 else axis

    changed = []
    for source in sources:
        if not source.roles:
            # With `renumbers`, a scalar beside larger data stays a scalar, since some ops take nothing else.
            if source.rank == rank or (not in_front and (source.rank or not renumbers)):
                changed.append(_widened(source, size, in_front))
        elif not (renumbers and source.is_index and source.values):
            continue
        elif source.roles & AXIS_NAMES:
            changed.append(source.holding(map(moved, source.values)))
        elif source.roles == {"perm"}:
            order = [*map(moved, source.values)]
            changed.append(source.holding([0, *order] if in_front else [*order, rank]))
        elif source.roles & {*NEUTRAL, *shrink.SIZES, "end"}:
            row = (NEUTRAL.get(min(source.roles), size),) * (source.size // (source.shape or (1,))[0])
            values = row + source.values if in_front else source.values + row
            changed.append(source.holding(values, (len(values) // len(row), *source.shape[1:])))
    if renumbers:
        for node in case.graph_def.node:
            for name in sorted(AXIS_NAMES.intersection(node.attr) - {"batch_dims"}):
                axes = graphdef.attr(node, name)
                value = [*map(moved, axes)] if isinstance(axes, list) else moved(axes)
                case = editing.with_attrs(case, node.name, {name: value})
    return editing.with_sources(case, changed)


def _with_other_dims(case: Case) -> Iterator[Case]:
    """Yield variants in which dims of 1 grow, or large dims shrink.

    Dims of one size often have to stay equal, so they change together as well as alone. A dim of 1 gets a
    size of its own, and also the size 2, since it may have to stay below another dim.
    """
    sources = editing.sources(case)
    size = _unused_size(sources)
    yield shrink.with_mapped_dims(case, sources, lambda old: 2 if old == 1 else old)
    yield shrink.with_mapped_dims(case, sources, lambda old: size if old == 1 else old)
    yield shrink.with_mapped_dims(case, sources, lambda old: min(old, LARGEST_SMALL_DIM))
    ones = [
        (source.name, axis - source.rank)
        for source in sources
        for axis, old in enumerate(source.shape)
        if old == 1 and not source.is_index
    ][:MOST_DIMS_OF_1]
    groups = [[other for other in ones if other != one] for one in ones]
    for name, axis in ones:
        groups += [[one for one in ones if one[0] == name], [one for one in ones if one[1] == axis]]
    for group in (*groups, *([one] for one in ones), *combinations(ones, 2)):
        grown = [
            one.resized(
                [size if (one.name, at - one.rank) in group else old for at, old in enumerate(one.shape)]
            )
            for one in sources
            if any(name == one.name for name, _ in group)
        ]
        yield editing.with_sources(case, grown)


def _without_broadcasting(case: Case) -> Iterator[Case]:
    """Yield variants in which broadcast operands get the full shape, or leading 1s up to the full rank."""
    for operands in _broadcast_together(case):
        full = np.broadcast_shapes(*(source.shape for source in operands))
        for some in (operands, *([source] for source in operands)):
            if prod(full) <= MOST_ELEMENTS:
                yield editing.with_sources(case, (_at_rank(source, full) for source in some))
            padded = (_at_rank(one, (1,) * (len(full) - one.rank) + one.shape) for one in some)
            yield editing.with_sources(case, padded)


def _at_rank(source: Source, shape: Sequence[int]) -> Source:
    """Return the source resized to a `shape` of at least its rank. Its own axes become the last ones."""
    return source.resized(shape, [source.rank] * (len(shape) - source.rank) + [*range(source.rank)])
