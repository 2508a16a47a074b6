"""Mutations that change the axes or the attributes of an op, or replace the op with a similar one."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations, permutations
from typing import Any

from shapesmith.properties.graph import editing, graphdef, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.features import AXIS_NAMES, values_of
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.strategies.builder import COEFFICIENTS
from shapesmith.properties.strategies.mutations.edit import Edit, Variants

# Any op of a group accepts the operands of any other.
INTERCHANGEABLE_OPS = [
    group.split()
    for group in (
        "Relu Relu6 Tanh Sigmoid Elu Softplus Abs Neg Square",
        "AddV2 Add Sub Mul RealDiv Maximum Minimum",
        "Mean Sum Max Min Prod",
        "Sqrt Rsqrt Log",
        "Softmax LogSoftmax",
        "Greater GreaterEqual Less LessEqual",
        "ArgMax ArgMin",
        "MaxPool AvgPool",
        "ResizeBilinear ResizeNearestNeighbor",
    )
]
HIGHEST_RANK = 5


def other_axes(edit: Edit) -> Variants:
    """Give other axes, or another permutation, to one op or to all ops that had the same ones.

    The mean and the variance of a normalisation, for example, must change together.
    """

    def with_axes(places: list[tuple[str, int]], old: Value, axes: Sequence[int], rank: int) -> Case:
        spelled = tuple(edit.b.axis(axis, rank) if rank else axis for axis in axes)
        shape = old.shape if old.size == len(axes) else [len(axes)]
        return edit.with_operands(places, edit.b.const(shape, old.dtype, spelled))

    alike: dict[tuple[str, int, tuple[Any, ...]], list[tuple[str, int]]] = {}
    for node in (node for node in edit.nodes if edit.data_of(node)):
        rank = edit.data_of(node)[0].rank
        if node.op in ("ExpandDims", "Pack"):
            rank += 1
        if "axis" in node.attr:
            yield from (
                partial(editing.with_attrs, edit.case, node.name, {"axis": at}) for at in range(-1, rank)
            )
        for position, (arg, name) in enumerate(edit.case.operands[node.name]):
            if (
                arg.name in (*AXIS_NAMES, "perm")
                and (axes := values_of(edit.case, name))
                and rank <= HIGHEST_RANK
            ):
                alike.setdefault((arg.name, rank, tuple(axes)), []).append((node.name, position))
    for (role, rank, old_axes), places in alike.items():
        old = edit.value(graphdef.data_inputs(edit.case.nodes[places[0][0]])[places[0][1]])
        assert old
        for new in _possible_axes(role, rank):
            if new != tuple(axis % (rank or 1) for axis in old_axes):
                counted_from = 0 if role == "perm" else rank  # A permutation never has negative axes.
                yield partial(with_axes, places, old, new, counted_from)
                if len(places) > 1:
                    yield partial(with_axes, places[-1:], old, new, counted_from)


def _possible_axes(role: str, rank: int) -> Iterator[tuple[int, ...]]:
    """Yield every valid value of the axis operand named `role`, for data of `rank`."""
    if role == "perm":
        return permutations(range(rank))
    counts = range(1, rank + 1) if role == "reduction_indices" else [1]
    return (axes for count in counts for axes in combinations(range(rank), count))


def other_attribute(edit: Edit) -> Variants:
    """Give one attribute of one op another value."""
    for node in edit.nodes:
        for name, value in _other_settings(node):
            if value != registry.setting(node, name):
                yield partial(editing.with_attrs, edit.case, node.name, {name: value})


def _other_settings(node: NodeDef) -> Iterator[tuple[str, Any]]:
    """Yield pairs of an attribute's name and a value to try. A value may equal the present one."""
    signature = registry.signature(node.op)
    if not signature:
        return
    for name, kind in signature.kinds.items():
        if kind == "bool":
            yield name, not registry.setting(node, name)
        elif name in ("begin_mask", "end_mask"):
            mask = registry.setting(node, name)
            yield from ((name, mask ^ bits) for bits in sorted({1, 2, 4, 8, mask}))
        elif kind == "string":
            yield from ((name, value) for value in signature.allowed.get(name, ()))
        elif name in ("strides", "dilations", "ksize") and kind == "list(int)":
            rank = len(registry.setting(node, name))
            is_nchw = "NC" in str(registry.setting(node, "data_format"))
            for size in (1, 2):
                spatial = [size] * (rank - 2)
                yield name, [1, 1, *spatial] if is_nchw else [1, *spatial, 1]
        yield from ((name, value) for value in COEFFICIENTS.get(node.op, {}).get(name, ()))


def akin_op(edit: Edit) -> Variants:
    """Replace a float32 op with another of its group in `INTERCHANGEABLE_OPS`, such as Relu with Tanh."""

    def become(op: str, node: NodeDef) -> None:
        signature = registry.signature(op)
        assert signature
        node.op = op
        for name in node.attr.keys() - signature.kinds.keys():
            del node.attr[name]
        for name in sorted(signature.defaults.keys() - node.attr.keys()):
            graphdef.write_attr(node.attr[name], signature.kinds[name], signature.defaults[name])

    for node in (node for node in edit.nodes if graphdef.attr(node, "T") == "float32"):
        for op in (op for group in INTERCHANGEABLE_OPS if node.op in group for op in group if op != node.op):
            yield partial(editing.edited, edit.case, partial(become, op), node.name)
