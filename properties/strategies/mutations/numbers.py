"""Mutations that give a graph unusual numbers."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import cycle

import numpy as np

from shapesmith.properties.graph import editing, registry, samples
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.editing import Source
from shapesmith.properties.graph.graphdef import NodeDef, data_inputs, producer
from shapesmith.properties.strategies.mutations.constants import LONGEST_LIST
from shapesmith.properties.strategies.mutations.edit import Edit, Variants
from shapesmith.properties.strategies.sources import INTEGERS

# The operands that may lie far beyond what they index, count or clip, without taking more memory.
UNBOUNDED = {
    "StridedSlice": ("begin", "end"),
    "Roll": ("shift",),
    "OneHot": ("indices",),
    "InTopKV2": ("k",),
    "ClipByValue": ("clip_value_min", "clip_value_max"),
    "CombinedNonMaxSuppression": ("max_output_size_per_class",),
    **dict.fromkeys(["Maximum", "Minimum", "Less", "Greater"], ("y",)),
    **dict.fromkeys(["NonMaxSuppressionV2", "NonMaxSuppressionV3"], ("max_output_size",)),
}


def limit_of_its_type(edit: Edit) -> Variants:
    """Set a bound, a count or a shift to the largest or the smallest value of its integer type.

    Front ends write `x[1:]` as `x[1:INT64_MAX]`, and an importer may narrow that bound to 32 bits.
    """

    def holding(source: Source, limit: int) -> Case:
        values = list(source.values or [0] * source.size)
        for place in edit.b.subset(range(len(values))) or range(len(values)):
            values[place] = limit
        return editing.with_sources(edit.case, [source.holding(values).but(is_const=True, data=b"")])

    # A tensor that another op consumes might become a size, and a tensor of that size would fill the memory.
    use_counts = Counter(producer(name) for node in edit.case.graph_def.node for name in node.input)
    short = (source for source in edit.sources if source.dtype in INTEGERS and source.size <= LONGEST_LIST)
    sources = {f"{source.name}:0": source for source in short if use_counts[source.name] == 1}
    for node in (node for node in edit.case.graph_def.node if node.op in UNBOUNDED):
        if node.name in use_counts and node.op != "StridedSlice":
            continue
        for arg, name in edit.case.operands[node.name]:
            if arg.name in UNBOUNDED[node.op] and (source := sources.get(name)):
                limits = np.iinfo(source.dtype)
                yield from (partial(holding, source, int(limit)) for limit in (limits.max, limits.min))
        if node.op == "StridedSlice":
            begin, end, strides = map(sources.get, data_inputs(node)[1:])
            if begin and end and strides and begin.values and end.values and strides.values:
                yield partial(_with_open_bound, edit.case, node, "begin", begin, strides)
                yield from [partial(_with_open_bound, edit.case, node, "end", end, strides)] * 3


def _with_open_bound(case: Case, node: NodeDef, side: str, bound: Source, strides: Source) -> Case:
    """Return `case` with one `side` of a StridedSlice left open by the limits of its dtype, not by its mask.

    `side` is "begin" or "end", and `bound` is that operand. An entry that is a single index, by
    `shrink_axis_mask`, keeps its value.
    """
    limits, shrunk = np.iinfo(bound.dtype), registry.setting(node, "shrink_axis_mask")
    values = list(bound.values or ())
    for place, stride in enumerate(strides.values or ()):
        if not shrunk >> place & 1:
            values[place] = int(limits.max if (stride > 0) == (side == "end") else limits.min)
    return editing.with_attrs(
        editing.with_sources(case, [bound.holding(values)]), node.name, {f"{side}_mask": 0}
    )


def other_data(edit: Edit) -> Variants:
    """Feed inputs that all have one sign, or are all zeros, or cancel each other.

    A result may then be the same everywhere, and so have no range.
    """

    def fed(sources: list[Source], signs: Sequence[int]) -> Case:
        salt, changed = edit.b.below(samples.SALTS), []
        for source, sign in zip(sources, cycle(signs)):
            if sign:
                numbers = sign * samples.data(source.shape, "float32", salt, "positive")
            else:
                numbers = np.zeros(source.shape)
            changed.append(source.but(data=numbers.astype(np.float32).tobytes()))
        return editing.with_sources(edit.case, changed)

    inputs = [
        source
        for source in edit.sources
        if source.dtype == "float32" and not source.is_const and source.values is None
    ]
    if edit.has_a_loop:  # The loop might never end on these numbers.
        return
    if inputs:
        yield from (partial(fed, inputs, signs) for signs in ([-1], [1], [0]))
    if len(inputs) > 1:
        alike = [source.but(shape=inputs[0].shape, declared=inputs[0].declared) for source in inputs]
        yield partial(fed, alike, [1, -1])
