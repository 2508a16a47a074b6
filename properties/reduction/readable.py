"""Grows the smallest failing graph into a readable example.

The smallest graph has dims of 1, where a swapped axis cannot be seen and an everyday layer looks like a
curiosity. So this module goes the other way: out of the corners, to usual windows, and to dims that all
differ. A corner is something that no front end writes for a model (see verdicts/corners.py).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product, zip_longest
from math import prod
from typing import NamedTuple

from shapesmith.properties.graph import editing, graphdef, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.classes import traits
from shapesmith.properties.graph.classes.of_arguments import (
    ACROSS_THE_CHANNELS,
    BEYOND_ITS_DIM,
    NOT_AS_IN_PYTHON,
    ONLY_SPATIAL_SIZES,
    RANGES,
    WINDOWS,
)
from shapesmith.properties.graph.classes.view import spatial_axes
from shapesmith.properties.graph.editing import Source
from shapesmith.properties.graph.features import tensor_of
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.traits import Trait, is_simpler
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.reduction.ablation import fails_alike
from shapesmith.properties.reduction.engine import Engine, Pass
from shapesmith.properties.reduction.shrink import SIZES, with_fewer_axes
from shapesmith.properties.reduction.simplify import renamed
from shapesmith.properties.reduction.slices import with_subscripts_as_in_python
from shapesmith.properties.verdicts.corners import ONLY_SCALARS, WITHOUT_INPUT, corners
from shapesmith.properties.verdicts.judge import LOOP_SECONDS
from shapesmith.properties.verdicts.trial import UNASKED, Trial

USUAL_WINDOW, USUAL_STRIDE, LARGEST_DIM = 3, 2, 24
USUAL_RESIZE, USUAL_COUNT = (3, 7), 4
TENSOR_CONTENT = Trait("tensor-content")
# For each dim, up to this many guesses are made at the dims that must change together with it.
MOST_TIES = 10


class SizeLimits(NamedTuple):
    """The least height and width to which an image grows, and the most elements to which a source grows."""

    smallest_image: int
    most_elements: int


# A reader has to follow wrong numbers element by element, so an example of those stays small.
FOR_SHAPES, FOR_NUMBERS = SizeLimits(9, 50_000), SizeLimits(4, 200)


class Dim(NamedTuple):
    """One size in a graph: a dim of a source or, with `is_value`, an entry in a parameter that lists sizes.

    `place` is negative, and counts from the end.
    """

    source: str
    place: int
    is_value: bool = False


@dataclass(frozen=True)
class Readable:
    """The goal of another graph that fails as the `smallest` does, and is blamed on the same op.

    A candidate may add no corner and no grouped convolution, and no trait but `tensor-content`.
    """

    smallest: Trial

    def is_improvement(self, case: Case, best: Trial) -> bool:
        is_new = case.identity != best.case.identity
        return is_new and is_simpler(traits(case) - {TENSOR_CONTENT}, traits(best.case))

    def is_interesting(self, trial: Trial, best: Trial) -> bool:
        # Once the dims differ, more of them may be visibly wrong, so the new symptom may be the larger one.
        is_alike = fails_alike(self.smallest, trial) and trial.op == best.op
        is_other_layer = _has_grouped_convolution(trial) and not _has_grouped_convolution(best)
        return is_alike and corners(trial) <= corners(best) and not is_other_layer


class MayGainTraits(Readable):
    """The goal of any other graph that fails in the same way. Unlike `Readable`, it allows new traits."""

    def is_improvement(self, case: Case, best: Trial) -> bool:
        return case.identity != best.case.identity


class Ordinary(MayGainTraits):
    """The goal of a graph that fails in the same way with fewer corners or fewer traits.

    In order to leave a corner, a candidate may gain a trait, such as is_training=False.
    """

    def is_interesting(self, trial: Trial, best: Trial) -> bool:
        is_more_ordinary = corners(trial) < corners(best) or traits(trial.case) < traits(best.case)
        return is_more_ordinary and super().is_interesting(trial, best)


def make_readable(engine: Engine) -> Trial:
    """Grow the engine's best failure into a readable example, and return the trial of that example.

    The example has fewer corners, usual window sizes and dims that differ from each other, as far as it still
    fails then. It becomes the engine's best trial. If no change keeps the failure, the trial that the engine
    began with is returned.
    """
    goal, ordinary = Readable(engine.best), Ordinary(engine.best)
    leave_corners = [Pass("out_of_the_corners", out_of_the_corners)]
    engine.run_passes(MayGainTraits(engine.best), [Pass("with_explicit_squeezes", with_explicit_squeezes)])
    engine.run_passes(ordinary, leave_corners)
    # The dims grow first, so that a window has room.
    for _ in range(2):
        larger = _with_distinct_dims(engine)
        candidates = [larger[-1], larger[len(larger) // 2], larger[0]] if larger else []
        if engine.best.answer.ran:
            # New numbers show more than repeated ones, but the failure may need the numbers that it has.
            candidates.insert(0, _with_fresh_numbers(larger[-1] if larger else engine.best.case))
        for case in dict.fromkeys(candidates):
            if engine.step(goal, case, "distinct dims"):
                break
        grown = engine.best
        engine.run_passes(ordinary, leave_corners)
        if grown is engine.run_passes(goal, [Pass("with_usual_windows", with_usual_windows)], once=True):
            break
    engine.step(goal, renamed(engine.best.case), "names")
    return engine.best


def out_of_the_corners(trial: Trial) -> Iterator[Case]:
    """Yield candidates that may each remove a corner, such as a padding of nothing.

    Reduction leads into corners that the failure may not need.
    """
    case, sources, found = trial.case, editing.sources(trial.case), corners(trial)
    if not found:
        return
    if "high-rank" in trial.features:
        yield from (fewer for fewer in with_fewer_axes(trial) if traits(fewer) < traits(case))
    if WITHOUT_INPUT in found:
        yield from (editing.with_sources(case, [source.fed()]) for source in sources if not source.roles)
    if ONLY_SCALARS in found:
        yield editing.with_sources(case, (s.resized([*s.shape[:-1], 5]) for s in sources if not s.roles))
    if no_axes := [source for source in sources if "reduction_indices" in source.roles and not source.size]:
        yield editing.with_sources(case, (source.holding([0]) for source in no_axes))
    if found & {BEYOND_ITS_DIM, NOT_AS_IN_PYTHON}:
        yield from with_subscripts_as_in_python(trial)
    if ACROSS_THE_CHANNELS in found:
        yield from with_usual_windows(trial)
    for node in case.graph_def.node:
        operands = editing.sources_of(case, node)
        yield from as_for_inference(case, node, operands)
        yield from _with_usual_arguments(case, node, operands)
        if ONLY_SPATIAL_SIZES in found and (sizes := operands.get("input_sizes")):
            result = tensor_of(case, f"{node.name}:0", trial.truth.executed())
            yield editing.with_sources(case, [sizes.holding(size or 0 for size in result.shape or ())])


def with_explicit_squeezes(trial: Trial) -> Iterator[Case]:
    """Yield candidates in which a Squeeze without axes names the unknown dims of its Placeholder instead.

    Otherwise the right rank depends on what is fed, and a reader may doubt that any answer could be right.
    The Placeholder gains an axis, so that more than a single number is left.
    """
    case = trial.case
    for node in case.graph_def.node:
        if node.op != "Squeeze" or registry.setting(node, "squeeze_dims"):
            continue
        source = editing.sources_of(case, node).get("input")
        if source and source.declared and None in source.declared:
            axes = [axis for axis, size in enumerate(source.declared) if size is None]
            shape = [*(size or 1 for size in source.declared), USUAL_COUNT]
            explicit = editing.with_attrs(case, node.name, {"squeeze_dims": axes})
            yield editing.with_sources(explicit, [source.resized(shape)])


def as_for_inference(case: Case, node: NodeDef, operands: dict[str, Source]) -> Iterator[Case]:
    """If the node is a batch norm in training mode, yield the case with that node in inference mode.

    `operands` are the node's Placeholders and Consts, by their names in the op's signature. The mean and the
    variance become 1, since training ignores them and the old ones may be anything.
    """
    if registry.setting(node, "is_training") and operands.keys() >= {"scale", "mean", "variance"}:
        shape = operands["scale"].shape
        ones = [operands[role].holding([1.0] * prod(shape), shape) for role in ("mean", "variance")]
        yield editing.with_sources(editing.with_attrs(case, node.name, {"is_training": False}), ones)


def _with_usual_arguments(case: Case, node: NodeDef, operands: dict[str, Source]) -> Iterator[Case]:
    """Yield candidates in which an argument that leaves the node little to do gets a value as in real layers.

    Such arguments are a window or a block of one element, a padding of nothing, an empty range, and a size or
    a count of 1.
    """

    def spatial(rank: int, inner: list[int], outer: list[int]) -> list[int]:
        """Return a list with the entries `inner` for each spatial axis, and `outer` for each other axis."""
        return [n for axis in range(rank) for n in (inner if axis in spatial_axes(node, rank) else outer)]

    for name, entries in graphdef.attrs(node).items():
        if name.startswith("ksize") and set(entries) == {1}:
            yield editing.with_attrs(case, node.name, {name: spatial(len(entries), [USUAL_WINDOW], [1])})
        if name == "explicit_paddings" and set(entries) == {0}:
            yield editing.with_attrs(case, node.name, {name: spatial(len(entries) // 2, [1, 1], [0, 0])})
    if "Pad" in node.op and (paddings := operands.get("paddings")) and set(paddings.values or ()) == {0}:
        rank = paddings.shape[0]
        usual = spatial(rank, [1, 1], [0, 0]) if rank > 2 else [1, 1] * rank
        yield editing.with_sources(case, [paddings.holding(usual)])
    for low, high in ((operands[a], operands[b]) for a, b in RANGES if operands.keys() >= {a, b}):
        if low.values and high.values and max(low.values) >= min(high.values):
            yield editing.with_sources(case, [low.holding([0] * low.size), high.holding([6] * high.size)])
    blocks, image = operands.get("block_shape"), operands.get("input")
    if blocks and image and set(blocks.values or ()) == {1}:
        is_to_batch, count = node.op == "SpaceToBatchND", blocks.size
        factors = [1, *[2] * count] if is_to_batch else [2**count]
        shape = [size * factor for size, factor in zip_longest(image.shape, factors, fillvalue=1)]
        margins = [
            m.holding(2 * n for n in m.values or ()) for role, m in operands.items() if role == "paddings"
        ]
        yield editing.with_sources(case, [blocks.holding([2] * count), image.resized(shape), *margins])
    size = operands.get("size" if node.op.startswith("Resize") else "crop_size")
    if size and 1 in (size.values or ()):
        yield editing.with_sources(case, [size.holding(USUAL_RESIZE)])
    if (depth := operands.get("depth")) and depth.values == (1,):
        yield editing.with_sources(case, [depth.holding([USUAL_COUNT])])
    if graphdef.attr(node, "num_partitions") == 1:
        yield editing.with_attrs(case, node.name, {"num_partitions": USUAL_COUNT})


def with_usual_windows(trial: Trial) -> Iterator[Case]:
    """Yield candidates in which a node gets a window of 3, or strides or dilations of 2, per spatial axis.

    Only attributes with an entry above 1 change. They change together before each changes alone, since a pool
    across the channels must have a stride that equals its window.
    """
    for node in trial.case.graph_def.node:
        for names in (WINDOWS, *([name] for name in WINDOWS)):
            if usual := {name: entries for name in names if (entries := _usual_window(node, name))}:
                yield editing.with_attrs(trial.case, node.name, usual)


def _with_distinct_dims(engine: Engine) -> list[Case]:
    """Return ever larger valid copies of the engine's best case. In each, one more dim has a unique size.

    Dims that must stay equal grow together. Only TensorFlow is asked, so the copies may not fail.
    """
    cases, grown_dims = [engine.best.case], set[Dim]()
    limits = FOR_NUMBERS if engine.best.mismatch else FOR_SHAPES
    for dim in _dims(cases[0]):
        sizes = _dims(cases[-1])
        # A Const of indices loses its free dims once it is short enough for its values to be read.
        if dim.is_value or dim in grown_dims or dim not in sizes:
            continue
        ungrown = {other: size for other, size in sizes.items() if other not in grown_dims}
        ties = islice(_tied_dims(dim, ungrown), MOST_TIES)
        for size, tied in product(_new_sizes(cases[-1], dim, sizes, limits), ties):
            case = _resized(cases[-1], tied, size)
            if _is_valid_example(case, engine):
                cases.append(case)
                grown_dims.update(tied)
                break
    return cases[1:]


def _with_fresh_numbers(case: Case) -> Case:
    """Return the case without the numbers stored in its feeds, so that new numbers are made up for it."""
    return replace(case, feeds={name: feed.but(data=b"") for name, feed in case.feeds.items()})


def _is_valid_example(case: Case, engine: Engine) -> bool:
    """True if the case is valid, and adds no trait and no grouped convolution to the best graph."""
    best, oracle = engine.best, engine.judge.oracle
    if not oracle or not Readable(best).is_improvement(case, best):
        return False
    trial = Trial(case, oracle.remembered(Question(case, {}, LOOP_SECONDS)), UNASKED)
    return trial.truth.status == "valid" and _has_grouped_convolution(trial) <= _has_grouped_convolution(best)


def _usual_window(node: NodeDef, name: str) -> list[int]:
    """Return the value that real layers have for the node's attribute `name`, such as `ksize` or `strides`.

    It is 3 for a window and otherwise 2 on each spatial axis, and 1 on the other axes. The list is empty if
    the node lacks the attribute, or has no entry above 1 in it.
    """
    if not isinstance(entries := graphdef.attr(node, name), list) or set(entries) <= {1}:
        return []
    usual = USUAL_WINDOW if name.startswith("ksize") else USUAL_STRIDE
    return [usual if at in spatial_axes(node, len(entries)) else 1 for at in range(len(entries))]


def _has_grouped_convolution(trial: Trial) -> bool:
    """True if the input of a convolution has another number of channels than its filter takes.

    That is valid too, but is another kind of layer.
    """
    case, executed = trial.case, trial.truth.executed()
    for node in (node for node in case.graph_def.node if node.op in ("Conv2D", "Conv3D")):
        image, weights = (tensor_of(case, name, executed).shape for name in graphdef.data_inputs(node))
        if image and weights:
            channel_axis = -1 if 1 in spatial_axes(node, len(image)) else 1
            if image[channel_axis] != weights[-2]:
                return True
    return False


def _dims(case: Case) -> dict[Dim, int]:
    """Return each dim of the Placeholders and Consts, and each size that a parameter lists, with its size.

    Data comes before parameters, so that an image has grown before its filter does.
    """
    found: dict[Dim, int] = {}
    for source in sorted(editing.sources(case), key=lambda source: bool(source.roles)):
        if not source.is_index:
            found |= {Dim(source.name, at - source.rank): size for at, size in enumerate(source.shape)}
        elif source.roles & SIZES and (sizes := source.values):
            found |= {Dim(source.name, at - len(sizes), True): n for at, n in enumerate(sizes) if n >= 0}
    return found


def _new_sizes(case: Case, dim: Dim, sizes: dict[Dim, int], limits: SizeLimits) -> list[int]:
    """Return a list with the size that `dim` should get, or an empty list if it should stay as it is.

    `sizes` are the present sizes of all dims. The window of a filter grows to 3. Any other dim gets a size
    that no dim has yet. The height and width of an image keep their parity if they can, since a bug may need
    an odd or an even size.
    """
    (source,) = (source for source in editing.sources(case) if source.name == dim.source)
    if "filter" in source.roles and dim.place < -2:
        return [USUAL_WINDOW] if sizes[dim] < USUAL_WINDOW else []
    if "filter" not in source.roles and source.rank in (4, 5) and dim.place in _image_axes(case, source):
        lowest = limits.smallest_image
    else:
        lowest = 2
    if sizes[dim] >= lowest and [*sizes.values()].count(sizes[dim]) == 1:
        return []
    free = [size for size in range(lowest, LARGEST_DIM) if size not in sizes.values()]
    free = [size for size in free if size * prod(source.shape) <= limits.most_elements * max(1, sizes[dim])]
    return sorted(free, key=lambda size: (size - sizes[dim]) % 2 if lowest > 2 else 0)[:1]


def _image_axes(case: Case, source: Source) -> list[int]:
    """Return the source's spatial axes, counted from the end, in the layout of the first op with a window."""
    windows = [node for node in case.graph_def.node if "padding" in node.attr]
    return [axis - source.rank for node in windows[:1] for axis in spatial_axes(node, source.rank)]


def _tied_dims(dim: Dim, sizes: dict[Dim, int]) -> Iterator[Sequence[Dim]]:
    """Yield guesses at which dims must change together with `dim`. Each guess begins with `dim` itself.

    The guesses are `dim` alone, with the dims at the same place from the end, with the dims of vectors, and
    then with any one other dim. Only those of `sizes` are considered that have the size of `dim` and belong
    to another Placeholder or Const.
    """
    others = [other for other in sizes if other.source != dim.source and sizes[other] == sizes[dim]]
    aligned = [other for other in others if other.place == dim.place]
    vectors = [other for other in others if Dim(other.source, -2, other.is_value) not in sizes]
    # Later axes go first: a filter's channels come last, and its window must not be mistaken for them.
    singles = sorted(others, key=lambda other: -other.place)
    guesses = [(), aligned, vectors, *([other] for other in singles)]
    yield from dict.fromkeys((dim, *guess) for guess in guesses)


def _resized(case: Case, dims: Sequence[Dim], size: int) -> Case:
    """Return the case with each of the `dims` set to `size`."""
    sources = {source.name: source for source in editing.sources(case)}
    for dim in dims:
        source = sources[dim.source]
        entries = list(source.values or ()) if dim.is_value else list(source.shape)
        entries[dim.place] = size
        sources[dim.source] = source.holding(entries) if dim.is_value else source.resized(entries)
    return editing.with_sources(case, (sources[name] for name in dict.fromkeys(dim.source for dim in dims)))
