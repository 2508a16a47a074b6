"""From the smallest failure to one that a reader can learn from.

Reduction ends at dims of 1, where a swapped axis cannot be seen and an everyday layer looks like a curiosity.
This goes the other way: out of the corners, to usual windows, and to dims that all differ.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from math import prod
from typing import NamedTuple

from shapesmith.properties.judging.corners import WINDOWS, corners, spatial_axes
from shapesmith.properties.judging.judge import Judge
from shapesmith.properties.judging.trial import Trial
from shapesmith.properties.model import graphdef
from shapesmith.properties.model.case import Case
from shapesmith.properties.model.features import tensor_of
from shapesmith.properties.model.graphdef import NodeDef
from shapesmith.properties.model.traits import traits
from shapesmith.properties.reduction import editing
from shapesmith.properties.reduction.editing import Source
from shapesmith.properties.reduction.needs import fails_alike, is_plainer
from shapesmith.properties.reduction.smaller import SIZES, with_fewer_axes

USUAL_WINDOW, USUAL_STEP, LARGEST_DIM = 3, 2, 24
HOW_WEIGHTS_ARE_HELD = {"tensor-content"}
MOST_TRIES, MOST_TIES = 150, 10


class Room(NamedTuple):
    smallest_image: int
    most_elements: int


# A reader has to follow wrong numbers, so those stay few.
FOR_SHAPES, FOR_NUMBERS = Room(9, 50_000), Room(4, 200)


class Dim(NamedTuple):
    """An axis of a source, or with `is_value` a place in a list of sizes. It counts from the end."""

    source: str
    place: int
    is_value: bool = False


def telling(smallest: Trial, judge: Judge, deadline: float) -> Trial:
    """A graph of the same ops, with no new trait, that fails in the same way. At worst it is `smallest`."""
    search = _Search(judge, smallest, deadline)
    if "high-rank" in smallest.features:
        while any(map(search.offer, with_fewer_axes(search.best))) and "high-rank" in search.best.features:
            pass
    if "nothing but scalars" in corners(smallest):
        data = [source for source in editing.sources(smallest.case) if not source.roles]
        search.offer(editing.with_sources(smallest.case, (source.resized([5]) for source in data)))
    no_axes = [s for s in editing.sources(search.best.case) if "reduction_indices" in s.roles and not s.size]
    if no_axes:
        search.offer(editing.with_sources(search.best.case, (source.holding([0]) for source in no_axes)))
    settled: set[Dim] = set()
    # Dims first, so that a window has room. A second time, since some could not grow with the old window.
    for _ in range(2):
        for dim in _dims(search.best.case):
            if dim not in settled and not dim.is_value:
                settled.update(search.grow(dim, settled))
        # All at once too, since a pool across the channels must have its window for its stride.
        if not sum(search.use(names) for names in (WINDOWS, *([name] for name in WINDOWS))):
            break
    return search.best


@dataclass
class _Search:
    judge: Judge
    best: Trial
    deadline: float
    tries: int = 0

    def __post_init__(self) -> None:
        self._smallest = self.best

    def offer(self, case: Case) -> bool:
        """Take `case` if it fails in the same way, and is no more of a corner."""
        if self.tries >= MOST_TRIES or time.monotonic() > self.deadline or case == self.best.case:
            return False
        if not is_plainer(traits(case) - HOW_WEIGHTS_ARE_HELD, traits(self.best.case)):
            return False
        self.tries += 1
        new, old = self.judge.retrial(case, "valid"), self._smallest
        # Once dims differ, more of them can be seen to be wrong.
        if new is None or not fails_alike(old, new) or not corners(new) <= corners(self.best):
            return False
        if self.judge.without & (new.features - old.features) or new.op != old.op:
            return False
        if _has_grouped_convolution(new) and not _has_grouped_convolution(old):
            return False
        self.best = new
        return True

    def grow(self, dim: Dim, settled: set[Dim]) -> Sequence[Dim]:
        """Give it a size that no other has. Returns the dims that had to change with it."""
        case = self.best.case
        sizes = _dims(case)
        options = _new_sizes(case, dim, sizes, FOR_NUMBERS if self.best.mismatch else FOR_SHAPES)
        for tied in islice(_ties(dim, {d: size for d, size in sizes.items() if d not in settled}), MOST_TIES):
            if any(self.offer(_resized(case, tied, size)) for size in options[: 1 if tied[1:] else None]):
                return tied
        return ()

    def use(self, names: Sequence[str]) -> bool:
        """Where these settings of a window are not all ones, make them what models have."""
        changed = False
        for node in self.best.case.graph_def.node:
            if usual := {name: steps for name in names if (steps := _usual(node, name))}:
                changed |= self.offer(editing.with_attrs(self.best.case, node.name, usual))
        return changed


def _usual(node: NodeDef, name: str) -> list[int]:
    if not isinstance(steps := graphdef.attr(node, name), list) or set(steps) <= {1}:
        return []
    usual = USUAL_WINDOW if name.startswith("ksize") else USUAL_STEP
    return [usual if at in spatial_axes(node, len(steps)) else 1 for at in range(len(steps))]


def _has_grouped_convolution(trial: Trial) -> bool:
    """More channels than its filter has are valid too, and another kind of layer."""
    case, executed = trial.case, trial.truth.executed()
    for node in (node for node in case.graph_def.node if node.op in ("Conv2D", "Conv3D")):
        image, weights = (tensor_of(case, name, executed).shape for name in graphdef.data_inputs(node))
        if image and weights and image[1 if 1 not in spatial_axes(node, len(image)) else -1] != weights[-2]:
            return True
    return False


def _dims(case: Case) -> dict[Dim, int]:
    """Those of data come first, so that a filter has an image to fit into."""
    found: dict[Dim, int] = {}
    for source in sorted(editing.sources(case), key=lambda source: bool(source.roles)):
        if not source.is_index:
            found |= {Dim(source.name, at - source.rank): size for at, size in enumerate(source.shape)}
        elif source.roles & SIZES and (sizes := source.values):
            found |= {Dim(source.name, at - len(sizes), True): n for at, n in enumerate(sizes) if n >= 0}
    return found


def _new_sizes(case: Case, dim: Dim, sizes: dict[Dim, int], room: Room) -> list[int]:
    """The first choice, and one of the other parity, since a fault may need an odd or an even size."""
    (source,) = (source for source in editing.sources(case) if source.name == dim.source)
    if "filter" in source.roles and dim.place < -2:
        return [USUAL_WINDOW] if sizes[dim] < USUAL_WINDOW else []
    if "filter" not in source.roles and source.rank in (4, 5) and dim.place in _image_axes(case, source):
        lowest = room.smallest_image
    else:
        lowest = 2
    if sizes[dim] >= lowest and [*sizes.values()].count(sizes[dim]) == 1:
        return []
    free = [size for size in range(lowest, LARGEST_DIM) if size not in sizes.values()]
    free = [size for size in free if size * prod(source.shape) <= room.most_elements * max(1, sizes[dim])]
    return free[:1] + [size for size in free if (size - free[0]) % 2][:1]


def _image_axes(case: Case, source: Source) -> list[int]:
    windows = [node for node in case.graph_def.node if "padding" in node.attr]
    return [axis - source.rank for node in windows[:1] for axis in spatial_axes(node, source.rank)]


def _ties(dim: Dim, sizes: dict[Dim, int]) -> Iterator[Sequence[Dim]]:
    """Guesses at which dims must stay equal to it: none, those it broadcasts with, or any one other."""
    others = [other for other in sizes if other.source != dim.source and sizes[other] == sizes[dim]]
    aligned = [other for other in others if other.place == dim.place]
    vectors = [other for other in others if Dim(other.source, -2, other.is_value) not in sizes]
    # A filter's channels come last, and the sizes of its window must not be taken for them.
    singles = sorted(others, key=lambda other: -other.place)
    guesses = [(), aligned, vectors, *([other] for other in singles)]
    yield from dict.fromkeys((dim, *guess) for guess in guesses)


def _resized(case: Case, dims: Sequence[Dim], size: int) -> Case:
    sources = {source.name: source for source in editing.sources(case)}
    for dim in dims:
        source = sources[dim.source]
        entries = list(source.values or ()) if dim.is_value else list(source.shape)
        entries[dim.place] = size
        sources[dim.source] = (
            source.holding(entries) if dim.is_value else source.but(data=b"").resized(entries)
        )
    return editing.with_sources(case, (sources[name] for name in dict.fromkeys(dim.source for dim in dims)))
