"""Mutations that change the sizes or the rank of the inputs, or what is declared about them."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from math import prod

from shapesmith.properties.graph import editing
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.editing import Source
from shapesmith.properties.strategies.choices import require
from shapesmith.properties.strategies.mutations.edit import Edit, Use, Variants

# The parameters that list the dims of a tensor.
LISTS_OF_DIMS = {"shape", "dims", "input_sizes"}
OTHER_SIZES = (2, 3, 4, 5, 7, 8, 16, 17, 32, 64)
HIGHEST_RANK = 5


def unit_dim(edit: Edit) -> Variants:
    """Shrink some dims of the inputs to 1.

    An importer's rewrite may mistake a dim of 1 for a broadcast, for a batch, or for no dim at all.
    """
    for size in _sizes(edit):
        yield partial(_resized, edit, {size: 1})
    for source in (source for source in _inputs(edit) if source.rank > 1):
        leading = [size for size in source.shape[:-1] if size > 1]
        yield partial(_resized, edit, dict.fromkeys(leading, 1))
    for source in _inputs(edit)[1:]:
        for axis in (axis for axis, size in enumerate(source.shape) if size > 1):
            shape = [*source.shape[:axis], 1, *source.shape[axis + 1 :]]
            yield partial(editing.with_sources, edit.case, [source.resized(shape)])


def other_sizes(edit: Edit) -> Variants:
    """Replace one size, or all sizes, throughout the graph, or enlarge an input's dim of 1."""

    def redrawn(sizes: list[int]) -> Case:
        return _resized(edit, {size: edit.b.pick(OTHER_SIZES) for size in sizes})

    def grown(source: Source, axis: int) -> Case:
        shape = [*source.shape[:axis], edit.b.pick(OTHER_SIZES[:4]), *source.shape[axis + 1 :]]
        return editing.with_sources(edit.case, [source.resized(shape)])

    if sizes := _sizes(edit):
        yield from (partial(redrawn, some) for some in [sizes, *([size] for size in sizes)])
    for source in _inputs(edit):
        yield from (partial(grown, source, axis) for axis, size in enumerate(source.shape) if size == 1)


def other_rank(edit: Edit) -> Variants:
    """Add a dim or drop the first dim, in all inputs or in the first input alone."""

    def with_a_dim(source: Source, axis: int, size: int) -> Source:
        require(source.rank < HIGHEST_RANK and source.size * size <= edit.b.scope.most_elements)
        axis, old = min(axis, source.rank), range(source.rank)
        shape = [*source.shape[:axis], size, *source.shape[axis:]]
        return source.resized(shape, keep=[*old[:axis], HIGHEST_RANK, *old[axis:]])

    def without_a_dim(source: Source) -> Source:
        return source.resized(source.shape[1:], keep=range(1, source.rank))

    def changed(sources: list[Source], axis: int, size: int) -> Case:
        ranked = (with_a_dim(source, axis, size) if size else without_a_dim(source) for source in sources)
        return editing.with_sources(edit.case, ranked)

    # A loop whose condition is no longer a scalar never ends.
    inputs = [] if edit.has_a_loop else _inputs(edit)
    selections = [inputs, inputs[:1]] if len(inputs) > 1 else [inputs]
    for sources in selections:
        # A size of 0 stands for dropping the first dim.
        yield from (partial(changed, sources, axis, size) for axis, size in ((0, 1), (0, 2), (1, 3), (0, 0)))


def hidden_size(edit: Edit) -> Variants:
    """Declare one size unknown in every input that has it, as models do with the length of a sequence."""

    def hidden(size: int) -> Case:
        inputs = (source for source in _inputs(edit) if source.declared and size in source.shape)
        changed = (
            source.but(declared=tuple(None if n == size else n for n in source.declared or ()))
            for source in inputs
        )
        return editing.with_sources(edit.case, changed)

    if "unknown-dim" not in edit.b.scope.without:
        yield from (partial(hidden, size) for size in _sizes(edit))


def computed_scalar(edit: Edit) -> Variants:
    """Replace a scalar input with a reduction over all axes, sometimes scaled or shifted, like a loss."""

    def computed(source: Source, reduction: str, op: str | None) -> Case:
        b, rank = edit.b, edit.b.between(1, 3)
        data = b.placeholder([b.between(2, 4) for _ in range(rank)], "float32")
        scalar = b.add(reduction, [data, b.const([rank], "int32", tuple(range(rank)))], [])
        scalar = b.add(op, [scalar, b.const([], "float32", (1.5,))], []) if op else scalar
        return edit.substituted(Use(source.but(name=f"{source.name}:0")), scalar)

    scalars = (source for source in _inputs(edit) if source.rank == 0 and source.dtype == "float32")
    return (
        partial(computed, *choice) for choice in product(scalars, ("Sum", "Mean"), ("AddV2", "Mul", None))
    )


def _inputs(edit: Edit) -> list[Source]:
    """Return the Placeholders that are data, and that need not be fed particular values."""
    return [
        source
        for source in edit.sources
        if not (source.is_const or source.roles or source.values is not None)
    ]


def _sizes(edit: Edit) -> list[int]:
    """Return the distinct sizes above 1 among the dims of the inputs."""
    return sorted({size for source in _inputs(edit) for size in source.shape if size > 1})


def _resized(edit: Edit, sizes: dict[int, int]) -> Case:
    """Return the case with each size that is a key of `sizes` replaced by its value.

    This applies to the dims of inputs and weights, and to operands that list dims, such as a Reshape's
    `shape`.
    """

    def replaced(dims: tuple[int, ...]) -> list[int]:
        return [sizes.get(size, size) for size in dims]

    def changed() -> Iterator[Source]:
        for source in edit.sources:
            if source.is_index and source.roles & LISTS_OF_DIMS:
                yield source.holding(replaced(source.values or ()))
            elif not source.is_index and sizes.keys() & source.shape:
                yield source.resized(replaced(source.shape))

    require(
        all(
            prod(replaced(source.shape)) <= edit.b.scope.most_elements
            for source in (*edit.data, *edit.sources)
        )
    )
    return editing.with_sources(edit.case, changed())
