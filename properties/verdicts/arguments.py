"""The numbers that callers give an op: each axis once, a window within the image, a range that is not empty.

TensorFlow takes more than that. Each rule names what a node has beyond it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapesmith.properties.graph import graphdef, registry
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.features import AXIS_NAMES, is_compact, tensor_of, values_of
from shapesmith.properties.graph.graphdef import NodeDef
from shapesmith.properties.graph.subscripts import MASKS, subscripts_of
from shapesmith.properties.graph.tensor import PartialShape, Tensor

# The settings of a window, with an entry for each axis.
WINDOWS = ("ksize", "ksizes", "strides", "dilations", "rates")
RANGES = [("min", "max"), ("clip_value_min", "clip_value_max")]
BEYOND_ITS_DIM = "a bound of a slice beyond its dim"
NOT_AS_IN_PYTHON = "a slice whose ignored bounds or mask bits are not as Python writes them"
ALL_ALIKE_AT_FIRST = ("bias", "scale", "offset", "mean", "variance")
SCALARS = ("clip_value_min", "clip_value_max")
LISTS = ("partitions", "segment_ids")
BROADCASTING = ("Add", "AddV2", "Sub", "Mul", "RealDiv", "Maximum", "Minimum", "SquaredDifference")
USUAL_BITS = (4, 8, 16)


@dataclass(frozen=True)
class Call:
    """A node of a valid graph. `tensors` are those of a run, and `static` what the graph shows of them."""

    case: Case
    node: NodeDef
    tensors: dict[str, Tensor]
    static: dict[str, Tensor]

    @property
    def data(self) -> list[str]:
        return [name for arg, name in self.case.operands[self.node.name] if not arg.is_parameter]

    def shape(self, tensor: str) -> PartialShape:
        return tensor_of(self.case, tensor, self.tensors).shape

    def numbers(self, name: str) -> list[Any]:
        """Of an attribute or a constant parameter. Empty if there is none."""
        for arg, tensor in self.case.operands[self.node.name]:
            if arg.name == name and arg.is_parameter:
                return values_of(self.case, tensor) or []
        value = registry.setting(self.node, name)
        return value if isinstance(value, list) else [value] * isinstance(value, int | float)


def odd_arguments(call: Call) -> Iterator[str]:
    """Each as a noun phrase."""
    rank = len(call.shape(call.data[0]) or ()) if call.data else 0
    rules = _of_axes, _of_windows, _of_blocks, _of_idle_ops, _of_ranges, _of_slices, _of_operands
    for rule in *rules, _of_broadcasts, _of_loops:
        yield from rule(call, rank)


def spatial_axes(node: NodeDef, rank: int) -> range:
    return (
        range(2, rank) if str(registry.setting(node, "data_format")).startswith("NC") else range(1, rank - 1)
    )


def _of_axes(call: Call, rank: int) -> Iterator[str]:
    for axes in map(call.numbers, AXIS_NAMES if rank and call.node.op != "Roll" else ()):
        if len({axis % rank for axis in axes}) < len(axes):
            yield "an axis that is named twice"
    if min(call.numbers("batch_dims"), default=0) < 0:
        yield "a negative batch_dims"
    if max(call.numbers("batch_dim") + call.numbers("seq_dim"), default=0) > 1:
        yield "a batch or a sequence beyond the first two axes"


def _of_windows(call: Call, rank: int) -> Iterator[str]:
    node = call.node
    if registry.setting(node, "data_format") is not None and call.data:
        shown = call.static.get(call.data[0], Tensor(None)).shape
        if shown and shown[1 if len(shown) > 2 and 1 not in spatial_axes(node, len(shown)) else -1] is None:
            yield "an unknown number of channels"
    if "padding" not in node.attr:
        return
    steps = {name: call.numbers(name) for name in WINDOWS}
    for each in steps.values():
        if any(step != 1 for axis, step in enumerate(each) if axis not in spatial_axes(node, len(each))):
            yield "a window across the batch or the channels"
    if max(steps["strides"], default=1) > 1 and max(steps["dilations"] + steps["rates"], default=1) > 1:
        yield "both a stride and a dilation"
    if 0 < len(call.numbers("input_sizes")) < rank:
        yield "input_sizes without the batch and the channels"
    if "Backprop" in node.op and graphdef.attr(node, "padding") == "EXPLICIT":
        yield "a transposed convolution with EXPLICIT padding"


def _of_blocks(call: Call, rank: int) -> Iterator[str]:
    if rank and len(call.numbers("block_shape")) not in (0, rank - 2):
        yield "blocks that do not span exactly the axes between the batch and the channels"


def _of_idle_ops(call: Call, rank: int) -> Iterator[str]:
    if set(
        call.numbers("ksize") + call.numbers("ksizes") + call.numbers("strides") * _is_pool(call.node)
    ) == {1}:
        yield "a window of one element"
    if set(call.numbers("block_shape")) == {1}:
        yield "blocks of one element"
    if set(call.numbers("paddings" if "Pad" in call.node.op else "explicit_paddings")) == {0}:
        yield "a padding of nothing"
    if call.numbers("depth") == [1]:
        yield "a OneHot of one class"
    if call.numbers("num_split") + call.numbers("num_partitions") == [1]:
        yield "a split into one part"
    if call.node.op == "AddN" and len(call.data) == 1:
        yield "a sum of one tensor"
    if 1 in call.numbers("size" if call.node.op.startswith("Resize") else "crop_size"):
        yield "a resize to one row or column"


def _is_pool(node: NodeDef) -> bool:
    return "Pool" in node.op or "ksizes" in node.attr


def _of_ranges(call: Call, rank: int) -> Iterator[str]:
    for low, high in RANGES:
        if any(a >= b for a, b in zip(call.numbers(low), call.numbers(high), strict=False)):
            yield f"a {low} that is not below its {high}"
    if (ids := call.numbers("segment_ids")) and "Unsorted" not in call.node.op and len(set(ids)) <= max(ids):
        yield "a segment without elements"
    if max(call.numbers("num_rows") + call.numbers("num_cols"), default=-1) >= 0:
        yield "a size of the matrix beside its diagonals"
    yield from (f"num_bits={bits}" for bits in call.numbers("num_bits") if bits not in USUAL_BITS)


def _of_slices(call: Call, rank: int) -> Iterator[str]:
    if call.node.op == "StridedSlice" and not (call.numbers("begin") and call.numbers("end")):
        yield from ["a slice with both computed bounds and a stride"] * (set(call.numbers("strides")) != {1})
    if sliced := subscripts_of(call.case, call.node, call.tensors):
        subscripts = sliced[0]
        if any(kind == "out of range" for one in subscripts for _, kind in one.classes()):
            yield BEYOND_ITS_DIM
        elif any(one != one.as_in_python() for one in subscripts) or any(
            call.numbers(mask)[0] >> len(subscripts) for mask in MASKS
        ):
            yield NOT_AS_IN_PYTHON


def _of_operands(call: Call, rank: int) -> Iterator[str]:
    for arg, name in call.case.operands[call.node.name]:
        if arg.is_parameter and 0 in (call.shape(name) or ()) and arg.name != "element_shape":
            yield f"an empty list as {arg.name}"
        # TensorFlow writes a value once if all are alike, as they are in a new bias and never in a filter.
        if is_compact(source := call.case.nodes[graphdef.producer(name)]):
            may_be_alike = not arg.is_parameter or arg.name in ALL_ALIKE_AT_FIRST
            if not may_be_alike or len(set(graphdef.const_values(source) or ())) > 1:
                yield f"a Const that leaves out repeated values as {arg.name}"
        if arg.name in LISTS and call.shape(name) == ():
            yield f"a scalar as {arg.name}"
        if arg.name in SCALARS and call.shape(name):
            yield f"a {arg.name} that is no scalar"
    if call.node.op == "Einsum" and not _is_a_product(graphdef.attr(call.node, "equation")):
        yield "an equation that is no product of two tensors"
    if graphdef.attr(call.node, "incompatible_shape_error") is False:
        try:
            np.broadcast_shapes(*([size or 1 for size in call.shape(name) or ()] for name in call.data))
        except ValueError:
            yield "operands that do not broadcast"


def _of_broadcasts(call: Call, rank: int) -> Iterator[str]:
    """Weights and masks are broadcast to the data, and not the data to them."""
    if len(call.data) == 2 and call.node.op in BROADCASTING:
        low, high = sorted(call.data, key=lambda name: len(call.shape(name) or ()))
        ranks, ops = zip(
            *(
                (len(call.shape(name) or ()), call.case.nodes[graphdef.producer(name)].op)
                for name in (low, high)
            ),
            strict=True,
        )
        if (
            0 < ranks[0] < ranks[1]
            and ops[0] != "Const"
            and (ops[1] == "Const" or ranks[0] > 3 or ranks[1] > 4)
        ):
            yield "data that is broadcast to a higher rank"


def _of_loops(call: Call, rank: int) -> Iterator[str]:
    if call.node.op == "LoopCond":
        nodes = call.case.graph_def.node
        read = graphdef.ancestors([n for n in nodes if n.op != "Merge"], [call.node.name], control=False)
        switches = (node for node in nodes if node.op == "Switch" and call.node.name in node.input)
        if read.isdisjoint(graphdef.producer(node.input[0]) for node in switches):
            yield "a loop whose condition reads none of its variables"
    if call.node.op.endswith("While") and graphdef.attr(call.node, "T")[:2] != ["int32", "int32"]:
        yield "a loop without the counter and the bound that tf.while_loop puts first"


def _is_a_product(equation: str) -> bool:
    """As `...ij,jk->...ik` is: an ellipsis comes first, and a letter is in two terms or in all three."""
    terms = [term.removeprefix("...") for term in re.split(",|->", equation)]
    return (
        len(terms) == 3
        and all(terms[:2])
        and all(
            letter != "." and term.count(letter) == 1 and "".join(terms).count(letter) > 1
            for term in terms
            for letter in term
        )
    )
