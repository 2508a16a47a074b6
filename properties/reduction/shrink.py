"""Passes that propose candidates with fewer axes, smaller dims and smaller parameters."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from math import prod

from shapesmith.properties.graph import editing, graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.editing import Source
from shapesmith.properties.graph.features import AXIS_NAMES
from shapesmith.properties.verdicts.trial import Trial

# The values of these parameters are dims, and so must shrink together with the dims.
SIZES = {"shape", "input_sizes", "dims", "size", "size_splits", "output_shape"}


def with_fewer_axes(trial: Trial) -> Iterator[Case]:
    """Yield candidates whose data has a lower rank: all together, then each Placeholder or Const alone.

    The first candidate turns scalars into vectors instead, since a scalar is a trait.
    """
    case = trial.case
    sources = editing.sources(case)
    data = [source for source in sources if not source.roles]
    rank = max((len(source.shape) for source in data), default=0)
    yield editing.with_sources(case, (source.resized([1]) for source in data if not source.shape))
    for axis in range(rank):
        yield _without_axis(case, sources, axis, rank)
    for source in data:
        for shape in ([1], [2], [prod(source.shape)]):
            yield editing.with_sources(case, [source.resized(shape)])
        for axis in range(len(source.shape)):
            yield editing.with_sources(case, [source_without_axis(source, axis)])


def source_without_axis(source: Source, axis: int) -> Source:
    keep = [other for other in range(len(source.shape)) if other != axis]
    return source.resized([source.shape[other] for other in keep], keep)


def _without_axis(case: Case, sources: list[Source], axis: int, rank: int) -> Case:
    """Return the case without one axis of its data, whose highest rank is `rank`.

    Data of a lower rank is aligned as for broadcasting. Parameters and attributes that name axes, and
    parameters that have an entry for each axis, are adjusted to match.
    """

    def renumbered(axes: Sequence[int]) -> list[int]:
        """Return the axes as they are numbered once `axis` is gone, which itself is left out."""
        return [
            a - (a > axis) if a >= 0 else a + (a + rank < axis) for a in axes if a not in (axis, axis - rank)
        ]

    changed = []
    for source in sources:
        if not source.roles:
            changed.append(source_without_axis(source, axis - rank + len(source.shape)))
        elif source.values and source.roles & {*AXIS_NAMES, "perm"}:
            axes = renumbered(source.values)
            # A list of axes may become empty, but a scalar has to keep its value.
            changed.append(source.holding(axes if axes or source.shape else source.values))
        elif source.values and source.shape[:1] == (rank,):
            width = len(source.values) // rank
            rows = source.values[: axis * width] + source.values[(axis + 1) * width :]
            changed.append(source.holding(rows, (rank - 1, *source.shape[1:])))
    for node in case.graph_def.node:
        for name in AXIS_NAMES.intersection(node.attr):
            value = graphdef.attr(node, name)
            if isinstance(value, list):
                case = editing.with_attrs(case, node.name, {name: renumbered(value)})
            elif isinstance(value, int):
                (moved,) = renumbered([value]) or [value]
                case = editing.with_attrs(case, node.name, {name: moved})
    return editing.with_sources(case, changed)


def with_smaller_dims(trial: Trial) -> Iterator[Case]:
    """Yield candidates with smaller dims.

    Dims of one size often have to stay equal, so they shrink together before they shrink alone.
    """
    case = trial.case
    sources = editing.sources(case)
    shaped = [source for source in sources if not source.is_index]
    yield with_mapped_dims(case, sources, lambda size: 1)
    yield with_mapped_dims(case, sources, lambda size: min(size, 1))
    yield with_mapped_dims(case, sources, lambda size: min(size, 2))
    sizes = {size for source in shaped for size in source.shape}
    sizes |= {size for source in sources if source.roles & SIZES for size in source.values or () if size >= 0}
    for old in sorted(sizes, reverse=True):
        for new in _sizes_to_try(old):
            yield with_mapped_dims(case, sources, lambda size: new if size == old else size)  # noqa: B023
    rank = max((len(source.shape) for source in shaped), default=0)
    groups = [[(source, axis) for source in shaped if len(source.shape) >= -axis] for axis in range(-rank, 0)]
    groups += [[(source, axis)] for source in shaped for axis in range(len(source.shape))]
    for group in groups:
        for new in _sizes_to_try(max(source.shape[axis] for source, axis in group)):
            shrinking = ((source, axis) for source, axis in group if source.shape[axis] != 1)
            yield editing.with_sources(case, (_with_dim(source, axis, new) for source, axis in shrinking))


def with_smaller_results(trial: Trial) -> Iterator[Case]:
    """Yield candidates in which one dim becomes 1 while one entry of an `input_sizes` shrinks too.

    A transposed convolution takes the shape of its result in `input_sizes`, which has to fit its operands.
    """
    sources = editing.sources(trial.case)
    dims = [
        (one, axis) for one in sources if not one.is_index for axis, size in enumerate(one.shape) if size > 1
    ]
    for result_shape in (source for source in sources if "input_sizes" in source.roles):
        for (source, axis), (place, old) in product(dims, enumerate(sizes := result_shape.values or ())):
            for new in {1, 2, 3, 4, old - source.shape[axis] + 1}.intersection(range(1, old)):
                smaller = result_shape.holding((*sizes[:place], new, *sizes[place + 1 :]))
                yield editing.with_sources(trial.case, [_with_dim(source, axis, 1), smaller])


def _sizes_to_try(size: int) -> list[int]:
    """Return the sizes to try in place of `size`: smaller ones above 0, or 1, 2 and 3 in place of 0.

    A dim of 0 is a corner, so growing out of it is progress.
    """
    if size == 0:
        return [1, 2, 3]
    return [new for new in dict.fromkeys((1, 2, 3, size // 2, *toward_zero(size))) if 0 < new < size]


def toward_zero(number: int) -> list[int]:
    """Return numbers to try in place of `number`, from the one nearest to 0 to the one next to `number`.

    They differ from `number` by powers of two from 16 up, and the last by 1. Steps of only 1 from the limit
    of a dtype would use up a run's whole budget.
    """
    steps = [1 << bits for bits in range(abs(number).bit_length() - 1, 3, -1)]
    return [number - step if number > 0 else number + step for step in (*steps, 1)]


def _with_dim(source: Source, axis: int, size: int) -> Source:
    shape = list(source.shape)
    shape[axis] = size
    return source.resized(shape)


def with_mapped_dims(case: Case, sources: list[Source], change: Callable[[int], int]) -> Case:
    """Return the case with `change` applied to the dims of the sources, and to sizes that parameters hold.

    Integer parameters keep their own shapes, and a negative size such as -1 stays.
    """
    changed = []
    for source in sources:
        if not source.is_index:
            changed.append(source.resized([change(size) for size in source.shape]))
        elif source.roles & SIZES:
            changed.append(source.holding(size if size < 0 else change(size) for size in source.values or ()))
    return editing.with_sources(case, changed)


def with_larger_dims(case: Case) -> Iterator[Case]:
    """Yield the case with all nonzero dims grown by 3, and then with each dim alone grown by 1.

    A trait may seem required only because the dims happen to hide the failure without it.
    """
    sources = editing.sources(case)
    yield with_mapped_dims(case, sources, lambda size: size and size + 3)
    for source in sources:
        if source.is_index:
            continue
        for axis, size in reversed(list(enumerate(source.shape))):
            yield editing.with_sources(case, [_with_dim(source, axis, size + 1)])


def with_smaller_values(trial: Trial) -> Iterator[Case]:
    """Yield candidates in which a short integer Const or Placeholder has simpler, smaller or fewer values.

    If the target has not executed the graph, a last candidate resets the values of all float32 Consts.
    """
    case = trial.case
    sources = editing.sources(case)
    data = [source.shape for source in sources if not source.roles]
    # A negative axis or index counts from the end, so adding a rank or a dim gives its positive form.
    wraps = sorted({n for shape in data for n in (len(shape), len(shape) + 1, *shape)})
    for source in sources:
        if not source.values or source.dtype not in ("int32", "int64") or len(source.values) > 16:
            continue
        values = source.values
        options = [source.holding([plain] * len(values)) for plain in (0, 1)]
        options += [source.holding(range(len(values)))]
        if source.roles & SIZES:
            options += [source.holding([size], [1]) for size in (*map(prod, data), -1)]
        for place, value in enumerate(values):
            if len(source.shape) == 1:
                options.append(source.holding(values[:place] + values[place + 1 :]))
            smaller = [0, 1, -1, 2, *toward_zero(value)]
            if value < 0:
                smaller += [value + wrap for wrap in wraps]
                # The -1 of a Reshape stands for what the other sizes leave over.
                smaller += [prod(shape) // (-prod(values) or 1) for shape in data]
            options += [source.holding((*values[:place], new, *values[place + 1 :])) for new in smaller]
        # A stride of 0 would look wrong to a reader, even where TensorFlow ignores it.
        if "strides" in source.roles and 0 not in values:
            options = [option for option in options if 0 not in (option.values or ())]
        yield from (editing.with_sources(case, [option]) for option in dict.fromkeys(options))
    if not trial.answer.ran:
        floats = (s for s in sources if s.is_const and s.dtype == "float32")
        yield editing.with_sources(case, (source.but(values=None, data=b"") for source in floats))
