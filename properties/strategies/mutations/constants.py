"""Mutations that add a constant, or change what is constant."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np

from shapesmith.properties.graph import editing, graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.editing import Source
from shapesmith.properties.graph.features import AXIS_NAMES, values_of
from shapesmith.properties.graph.graphdef import NodeDef, data_inputs
from shapesmith.properties.graph.tensor import Shape, Value
from shapesmith.properties.strategies.builder import WIDE_FLOATS
from shapesmith.properties.strategies.mutations.edit import Edit, Use, Variants

BINARY = ("Add", "AddV2", "Sub", "Mul", "RealDiv", "Maximum", "Minimum", "SquaredDifference")
ARITHMETIC = ("AddV2", "Mul", "Sub", "RealDiv")
ANY_NUMBER = 1.5
LONGEST_LIST = 8


def _widening(shape: Shape) -> Shape:
    """Return a shape whose broadcast enlarges the last dim of 1 in `shape`, or else adds a dim to it."""
    after = shape[::-1].index(1) if 1 in shape else len(shape)
    return (2, *[1] * after)


class Broadcast(NamedTuple):
    """One way for a constant to broadcast against data.

    `shape` maps the data's shape to the constant's. `all_equal` says that the constant repeats one number.
    """

    shape: Callable[[Shape], Shape]
    all_equal: bool = False


BROADCASTS = {
    "scalar": Broadcast(lambda data: (), all_equal=True),
    "one element": Broadcast(lambda data: (1,), all_equal=True),
    "one element of the data's rank": Broadcast(lambda data: (1,) * len(data), all_equal=True),
    "by channel": Broadcast(lambda data: data[-1:]),
    "by channel, all equal": Broadcast(lambda data: data[-1:], all_equal=True),
    "by position": Broadcast(lambda data: (*data[1:-1], 1) if len(data) > 2 else (*data[:-1], 1)),
    "by element": Broadcast(lambda data: data),
    "of a higher rank": Broadcast(lambda data: (*[1] * len(data), *(data[-1:] or (1,)))),
    "widening": Broadcast(_widening),
    "widening, all equal": Broadcast(_widening, all_equal=True),
}


def _constant_for(edit: Edit, data: Value, broadcast: Broadcast, number: float = ANY_NUMBER) -> Value:
    """Add a Const whose shape `broadcast` derives from that of `data`.

    It repeats `number` if `broadcast.all_equal` is set, and otherwise holds arbitrary weights.
    """
    shape = broadcast.shape(data.shape)
    if broadcast.all_equal:
        return edit.b.const(shape, data.dtype, (number,) * prod(shape))
    return edit.b.filled(shape, data.dtype)


def arithmetic(edit: Edit) -> Variants:
    """Insert arithmetic with a constant before or after any op. Importers fold that into nearby weights."""
    return _with_a_constant(edit, list(edit.uses()), ARITHMETIC)


def arithmetic_first(edit: Edit) -> Variants:
    """Scale or shift an input, as most models do before their first layer."""
    inputs = [Use(value) for value in edit.data if value.name in edit.case.inputs]
    return _with_a_constant(edit, inputs, ARITHMETIC[:2])


def restoring_constant(edit: Edit) -> Variants:
    """Shrink one dim of an input to 1, and broadcast it back to its size by arithmetic with a constant."""

    def restored(source: Source, axis: int, op: str) -> Case:
        narrow = edit.b.placeholder([*source.shape[:axis], 1, *source.shape[axis + 1 :]], source.dtype)
        along = Broadcast(lambda data: _shape_along(source.shape, axis), all_equal=edit.b.one_in(3))
        whole = edit.b.add(op, [narrow, _constant_for(edit, narrow, along)], source.shape)
        return edit.substituted(Use(source.but(name=f"{source.name}:0")), whole)

    for source in (source for source in edit.sources if not source.is_const and source.dtype in WIDE_FLOATS):
        axes = [
            axis for axis in sorted({1, source.rank - 1}) if 0 < axis < source.rank and source.shape[axis] > 1
        ]
        yield from (partial(restored, source, axis, op) for axis, op in product(axes, ARITHMETIC))


def _shape_along(shape: Shape, axis: int) -> Shape:
    """Return the shape of a constant that varies only along one `axis` of data of `shape`."""
    return (shape[axis], *[1] * (len(shape) - axis - 1))


def _with_a_constant(edit: Edit, uses: list[Use], ops: Sequence[str]) -> Variants:
    """Return the variants that pass a float tensor of `uses` through one of the binary `ops` with a Const.

    There is one for each tensor, each op, and each entry of `BROADCASTS`.
    """

    def inserted(use: Use, op: str, broadcast: Broadcast) -> Case:
        operands = [use.value, constant := _constant_for(edit, use.value, broadcast)]
        operands = operands if op == "RealDiv" else edit.b.shuffled(operands)
        return edit.substituted(
            use, edit.b.add(op, operands, np.broadcast_shapes(use.value.shape, constant.shape))
        )

    floats = (use for use in uses if use.value.dtype in WIDE_FLOATS)
    return (partial(inserted, *choice) for choice in product(floats, ops, BROADCASTS.values()))


def other_broadcast(edit: Edit) -> Variants:
    """Give the constant of a binary op another shape. A BiasAdd then becomes an AddV2.

    A constant that repeated one number keeps that number, if its new form repeats one too.
    """

    def reshaped(node: NodeDef, position: int, data: Value, broadcast: Broadcast) -> Case:
        numbers = set(values_of(edit.case, data_inputs(node)[position]) or ())
        number = numbers.pop() if len(numbers) == 1 else ANY_NUMBER
        constant = _constant_for(edit, data, broadcast, number)
        if node.op != "BiasAdd":
            return edit.with_operands([(node.name, position)], constant)
        total = edit.b.add("AddV2", [data, constant], np.broadcast_shapes(data.shape, constant.shape))
        return edit.substituted(Use(data.but(name=f"{node.name}:0")), total)

    for (node, position, data), broadcast in product(_constants_beside_data(edit), BROADCASTS.values()):
        yield partial(reshaped, node, position, data, broadcast)


def constants_on_an_axis(edit: Edit) -> Variants:
    """Make the constants of all binary ops vary along one axis, as the scale and the shift of a layer do."""

    def moved(axis: int, has_full_rank: bool) -> Case:
        case = edit.case.with_nodes(edit.case.graph_def.node)
        leading_ones = [1] * axis if has_full_rank else []
        for node, position, data in places:
            shape = (*leading_ones, *_shape_along(data.shape, axis))
            case.nodes[node.name].input[position] = graphdef.producer(edit.b.filled(shape, data.dtype).name)
        return edit.with_new_nodes(case)

    places = [place for place in _constants_beside_data(edit) if place[0].op != "BiasAdd"]
    if len(places) < 2:
        return
    for axis in range(min(data.rank for _, _, data in places)):
        yield from (partial(moved, axis, has_full_rank) for has_full_rank in (False, True))


def _constants_beside_data(edit: Edit) -> Iterator[tuple[NodeDef, int, Value]]:
    """Yield each binary node of float data and a constant, the constant's operand position, and the data."""
    for node in (node for node in edit.nodes if node.op in (*BINARY, "BiasAdd")):
        for position, (ours, other) in enumerate([data_inputs(node), data_inputs(node)[::-1]]):
            data = edit.value(other)
            if edit.is_constant(ours) and not edit.is_constant(other) and data and data.dtype in WIDE_FLOATS:
                yield node, position, data


def other_number(edit: Edit) -> Variants:
    """Change the value of a constant: a 6 is no longer 6, a slope exceeds 1, or an index is off by one.

    The indices include bounds, sizes and paddings, but not axes.
    """

    def holding(source: Source, values: Sequence[Any]) -> Case:
        return editing.with_sources(edit.case, [source.holding(values).but(listed=None)])

    for source in _mutable_constants(edit):
        values = source.values or ()
        if source.dtype in WIDE_FLOATS and len(set(values)) == 1:
            for number in sorted({2 * values[0], -values[0], values[0] + 1, 0.0, 1.0} - {values[0]}):
                yield partial(holding, source, [number] * len(values))
        elif source.is_index and len(values) <= LONGEST_LIST and not source.roles & {*AXIS_NAMES, "perm"}:
            for at, change in product(range(len(values)), (1, -1)):
                if np.iinfo(source.dtype).min <= values[at] + change <= np.iinfo(source.dtype).max:
                    yield partial(holding, source, [*values[:at], values[at] + change, *values[at + 1 :]])


def fed_constant(edit: Edit) -> Variants:
    """Replace one constant, or all weights, with Placeholders that are fed the same numbers."""
    fed = [
        source.but(is_const=False)
        for source in _mutable_constants(edit)
        if source.values is not None or source.data
    ]
    yield from (partial(editing.with_sources, edit.case, [source]) for source in fed)
    if len(weights := [source for source in fed if source.dtype in WIDE_FLOATS and source.rank]) > 1:
        yield from [partial(editing.with_sources, edit.case, weights)] * len(weights)


def constant_operand(edit: Edit) -> Variants:
    """Replace one data operand with a Const, in an op that has several non-constant data operands."""

    def replaced(use: Use) -> Case:
        return edit.substituted(use, edit.b.filled(use.value.shape, use.value.dtype))

    for node in edit.nodes:
        if len(fed := [value for value in edit.data_of(node) if not edit.is_constant(value.name)]) > 1:
            yield from (partial(replaced, Use(value, node.name)) for value in fed)


def _mutable_constants(edit: Edit) -> list[Source]:
    """Return the Consts that only mutable nodes consume, so that no mutation changes how long a loop runs."""
    ordinary = {node.name for node in edit.nodes}
    others = (node for node in edit.case.graph_def.node if node.name not in ordinary and node.input)
    barred = {graphdef.producer(name) for node in others for name in node.input}
    return [source for source in edit.sources if source.is_const and source.name not in barred]
