"""Passes for StridedSlice, whose operands and masks only make sense when they change together."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from shapesmith.properties.graph import editing
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import NodeDef, producer
from shapesmith.properties.graph.subscripts import MASKS, Subscript, subscripts_of
from shapesmith.properties.graph.tensor import Shape
from shapesmith.properties.verdicts.trial import Trial


def with_simpler_subscripts(trial: Trial) -> Iterator[Case]:
    """Yield candidates in which a StridedSlice has fewer or simpler entries, and an input that fits them.

    An entry is what stands between two commas in `x[1:3, 0, None]`.
    """
    for node, subscripts, trailing in _slices(trial.case):
        options: list[tuple[list[Subscript], Shape]] = [([s], () if s.dims else (1,)) for s in subscripts]
        options.append((subscripts, ()))
        for place, subscript in enumerate(subscripts):
            for others in ([], *_simpler_replacements(subscript)):
                options.append(([*subscripts[:place], *others, *subscripts[place + 1 :]], trailing))
        yield from (
            _with_subscripts_and_input(trial.case, node, entries, rest)
            for entries, rest in options
            if entries
        )


def with_any_small_subscript(trial: Trial) -> Iterator[Case]:
    """For each StridedSlice with a single range or index, yield candidates with a simpler one in its place.

    All bounds from -4 to 4 are tried on dims of up to 3, the simplest first. No new range or index has a
    trait that the old one lacks.
    """
    for node, subscripts, trailing in _slices(trial.case):
        if len(subscripts) > 1 or not subscripts[0].is_plain:
            continue
        (old,) = subscripts
        classes, bounds = set(old.classes()), range(-4, 5)
        masks = {old.masks, frozenset(), *(old.masks - {mask} for mask in old.masks)}
        options = [
            Subscript((size,), begin, end, stride, mask)
            for size, begin, end, stride, mask in product((1, 2, 3), bounds, bounds, (1, -1, 2, -2), masks)
            if not (begin and "begin_mask" in mask) and not (end and "end_mask" in mask)
        ]
        options = [option for option in options if classes.issuperset(option.classes())]
        options = sorted((option for option in options if _cost(option) < _cost(old)), key=_cost)
        yield from (_with_subscripts_and_input(trial.case, node, [option], trailing) for option in options)


def with_subscripts_as_in_python(trial: Trial) -> Iterator[Case]:
    """Yield candidates in which one StridedSlice has the bounds and masks that Python's `x[a:b]` writes."""
    for node in trial.case.graph_def.node:
        if found := subscripts_of(trial.case, node, trial.truth.executed()):
            yield _with_subscripts(trial.case, node, [one.as_in_python() for one in found[0]])


def less_trivial(case: Case) -> Iterator[Case]:
    """Yield candidates in which a StridedSlice begins one step later on each axis, or has one more range.

    A slice that begins at 0, or that takes everything, may be right by accident.
    """

    def moved(old: Subscript) -> Subscript:
        if not (old.is_plain and all(0 <= bound <= old.dims[0] for bound in (old.begin, old.end))):
            return old
        return replace(old, dims=(old.dims[0] + 1,), begin=old.begin + 1, end=old.end + 1)

    for node, subscripts, trailing in _slices(case):
        yield _with_subscripts_and_input(case, node, [*map(moved, subscripts)], trailing)
        yield _with_subscripts_and_input(case, node, [*subscripts, Subscript((3,), 0, 2, 1)], trailing)


def _cost(subscript: Subscript) -> tuple[object, ...]:
    """Return the sort key of one entry of a slice: fewer traits first, then a smaller dim, then bounds."""
    traits = len([*subscript.classes(), *subscript.masks]) + (subscript.dims == (0,))
    return traits, subscript.dims, abs(subscript.begin) + abs(subscript.end), sorted(subscript.masks)


def _slices(case: Case) -> Iterator[tuple[NodeDef, list[Subscript], Shape]]:
    """Yield each StridedSlice with known bounds, its entries, and the input's dims that they do not cover."""
    for node in case.graph_def.node:
        if found := subscripts_of(case, node):
            yield node, *found


def _simpler_replacements(old: Subscript) -> Iterator[list[Subscript]]:
    """Yield lists of entries of a slice, each of which could replace the entry `old` and may be simpler."""
    yield [Subscript((1,), 0, 1, 1)]
    yield [Subscript((size,), 0, size, 1) for size in old.dims]
    if not old.is_plain:
        return
    (size,) = old.dims
    if "shrink_axis_mask" in old.masks:
        yield [Subscript(old.dims, old.wrapped(old.begin), old.wrapped(old.begin) + 1, 1)]
    first, last = (0, size) if old.stride > 0 else (size - 1, -size - 1)
    yield [replace(old, begin=first, masks=old.masks - {"begin_mask"})]
    yield [replace(old, end=last, masks=old.masks - {"end_mask"})]
    yield [replace(old, end=0, masks=old.masks - {"end_mask"})]
    yield [replace(old, stride=1)]
    yield [replace(old, stride=1, begin=old.end, end=old.begin)]
    for new in range(1, min(size, 4)):
        begin, end = (max(-new - (b < -size), min(b, new + (b > size))) for b in (old.begin, old.end))
        yield [replace(old, dims=(new,), begin=begin, end=end)]


def _with_subscripts_and_input(
    case: Case, node: NodeDef, subscripts: list[Subscript], trailing: Shape
) -> Case:
    """Return the case with the StridedSlice `node` rewritten to `subscripts`, and its input resized to fit.

    The input gets the dims that the subscripts cover, followed by the dims `trailing`.
    """
    (data,) = (source for source in editing.sources(case) if source.name == producer(node.input[0]))
    shape = [*(size for subscript in subscripts for size in subscript.dims), *trailing]
    resized = data.resized(shape)
    if data.declared and None in data.declared and len(shape) != len(data.shape):
        resized = resized.but(declared=(None,) * len(shape))
    return editing.with_sources(_with_subscripts(case, node, subscripts), [resized])


def _with_subscripts(case: Case, node: NodeDef, subscripts: list[Subscript]) -> Case:
    """Return the case with the bounds, strides and masks of a slice rewritten to encode `subscripts`."""
    sources = {source.name: source for source in editing.sources(case)}
    # Each operand gets a source of its own, since one Const may have served as several of them.
    bounds = [
        sources[producer(name)].but(name=f"{node.name}_{at}") for at, name in enumerate(node.input[1:4])
    ]
    columns = zip(*((s.begin, s.end, s.stride) for s in subscripts), strict=True)
    changed = [bound.holding(values) for bound, values in zip(bounds, columns, strict=True)]
    masks = {mask: sum(1 << at for at, s in enumerate(subscripts) if mask in s.masks) for mask in MASKS}
    edited = editing.with_sources(editing.with_attrs(case, node.name, masks), changed)
    inputs = [node.input[0], *(bound.name for bound in bounds), *node.input[4:]]
    return editing.trimmed(editing.with_inputs(edited, node.name, inputs), case)
