"""Faults that give a wrong shape, or a vaguer one than TensorFlow's."""

from dataclasses import replace
from math import prod

import numpy as np

from shapesmith.properties.tests.faulty.examples import (
    BINARY,
    ONES,
    convolution,
    depthwise,
    max_pool,
    sliced,
)
from shapesmith.properties.tests.faulty.fault import Fault
from shapesmith.properties.tests.support.sketch import c, op, x
from shapesmith.reference import Shape

WRAP = 2**32


def is_known(dims):
    return all(isinstance(dim, int) for dim in dims)


def first_operand(n):
    return n.dims() if n.right() != n.dims() else None


def larger_dim(n):
    dims, rank = n.right(), len(n.right())
    padded = [(None,) * (rank - len(n.dims(place))) + n.dims(place) for place in (0, 1)]
    larger = tuple(1 if {a, b} == {0, 1} else dim for dim, a, b in zip(dims, *padded, strict=True))
    return larger if larger != dims else None


def as_nhwc(n):
    if n.attrs["data_format"] == "NCHW" and n.right():
        height, width, _, outputs = n.dims(1)
        kernel = replace(n.inputs[1], shape=Shape((height, width, n.dims()[3], outputs)))
        return n.right(n.inputs[0], kernel, data_format="NHWC")
    return None


def no_explicit_padding(n):
    if n.attrs["padding"] == "EXPLICIT" and n.right():
        return n.right(padding="VALID", explicit_paddings=())
    return None


def no_channel_window(n):
    right, axis = n.right().dims, n.attrs["data_format"].index("C")
    return (*right[:axis], n.dims()[axis], *right[axis + 1 :]) if n.attrs["ksize"][axis] > 1 else None


def index_for_size(n):
    n.right()
    reduced = [axis % len(n.dims()) for axis in n.values(1)]
    return None if n.attrs["keep_dims"] else tuple(a for a in range(len(n.dims())) if a not in reduced)


def overwrites_minus_one(n):
    if n.source(1).op == "Const" and -1 in n.values(1):
        first = n.memory.setdefault(n.source(1).name, right := n.right())
        return first if first != right else None
    return None


def slices_with(length):
    """Return a mistake that gives a StridedSlice's dims the size `length(size, begin, end)`.

    Only ranges of stride 1 with both ends given are affected. A dim stays right where `length` returns a
    false value.
    """

    def mistake(n):
        right, sizes = n.right(), n.dims()
        if n.attrs["ellipsis_mask"] or n.attrs["new_axis_mask"]:
            return None
        dims, is_open = list(right), n.attrs["begin_mask"] | n.attrs["end_mask"]
        rows = enumerate(zip(sizes, n.values(1), n.values(2), n.values(3), strict=False))
        kept = [(axis, row) for axis, row in rows if not n.attrs["shrink_axis_mask"] >> axis & 1]
        for place, (axis, (size, begin, end, stride)) in enumerate(kept):
            if isinstance(size, int) and stride == 1 and not is_open >> axis & 1:
                dims[place] = length(size, begin, end) or dims[place]
        return tuple(dims) if tuple(dims) != right else None

    return mistake


def not_wrapped(size, begin, end):
    is_within = -size <= min(begin, end) < 0 <= max(begin, end) <= size
    return is_within and len(range(size)[begin:end]) and (end - begin) % WRAP


def counts_in_32_bits(n):
    target = n.values(1)
    if is_known(n.dims()) and prod(n.dims()) >= WRAP and target.count(-1) == 1:
        return tuple(prod(n.dims()) % WRAP // -prod(target) if size == -1 else size for size in target)
    return None


def unknown_as_zero(n):
    if not is_known(n.dims()):
        zeroed = Shape(tuple(dim if isinstance(dim, int) else 0 for dim in n.dims()))
        return n.right(replace(n.inputs[0], shape=zeroed), n.inputs[1])
    return None


def vector_as_scalar(n):
    return () if n.values(0) and n.values(1) and {len(n.dims(0)), len(n.dims(1))} == {0, 1} else None


def first_element_only(n):
    if n.dims(0) == n.dims(1) and len(set(n.values(1))) > 1:
        sums = [item + n.values(1)[0] for item in n.values(0)]
        return replace(n.inputs[0], value=np.array(sums, object).reshape(n.dims()))
    return None


def concat_of_first(n):
    right, axis = n.right(), n.values(-1)[0] % len(n.dims())
    dims = tuple(right[at] if at == axis else dim for at, dim in enumerate(n.dims()))
    return dims if dims != right else None


ROW, FLATTEN = c([[1, 2]]), c([-1])

FAULTS = {
    "binary_copies_first_shape": Fault("wrong", BINARY, op("Add", x([1]), x([2])), first_operand),
    "broadcast_takes_larger_dim": Fault("wrong", BINARY, op("Add", x([0]), x([1])), larger_dim),
    "nchw_read_as_nhwc": Fault(
        "wrong",
        "Conv2D",
        convolution([1, 1, 2, 3], [1, 1, 1, 4], data_format="NCHW"),
        as_nhwc,
    ),
    "dilations_ignored": Fault(
        "wrong",
        "DepthwiseConv2dNative",
        depthwise([1, 3, 3, 1], [2, 2, 1, 1], dilations=[1, 2, 2, 1]),
        lambda n: n.right() and n.right(dilations=ONES),
    ),
    "explicit_padding_ignored": Fault(
        "wrong",
        "Conv2D",
        convolution([*ONES], ONES, padding="EXPLICIT", explicit_paddings=[0, 0, 1, 1, 1, 1, 0, 0]),
        no_explicit_padding,
    ),
    "channel_window_ignored": Fault(
        "wrong", "MaxPool", max_pool([1, 1, 1, 2], [1, 1, 1, 2], [1, 1, 1, 2]), no_channel_window
    ),
    "kept_axis_gets_its_index": Fault("wrong", "Mean", op("Mean", x([2, 3]), c([1])), index_for_size),
    "empty_const_loses_rank": Fault("wrong", "Const", c([]), lambda n: () if 0 in n.right().dims else None),
    "shared_minus_one_overwritten": Fault(
        "wrong",
        "Reshape",
        op("ConcatV2", op("Reshape", x([2]), FLATTEN), op("Reshape", x([3]), FLATTEN), c(0)),
        overwrites_minus_one,
    ),
    "negative_index_not_wrapped": Fault(
        "wrong",
        "StridedSlice",
        sliced(c([[1, 2, 3]]), [0, 0], [1, -1], shrink_axis_mask=1),
        slices_with(not_wrapped),
    ),
    "slice_not_clamped": Fault(
        "wrong",
        "StridedSlice",
        sliced(ROW, [0, 0], [1, 5], shrink_axis_mask=1),
        slices_with(lambda size, begin, end: 0 <= begin < size < end and end - begin),
    ),
    "backward_range_not_floored": Fault(
        "wrong",
        "StridedSlice",
        sliced(ROW, [0, 1], [1, 0], shrink_axis_mask=1),
        slices_with(lambda size, begin, end: 0 <= end < begin <= size and (end - begin) % WRAP),
    ),
    "count_wraps_at_32_bits": Fault(
        "wrong", "Reshape", op("Reshape", x([65536, 65536], fed=[2, 2]), c([2, -1])), counts_in_32_bits
    ),
    "unknown_dim_read_as_zero": Fault("wrong", "Pad", op("Pad", x([None]), c([[1, 1]])), unknown_as_zero),
    "unknown_rank_read_as_scalar": Fault(
        "wrong", "Placeholder", x(None), lambda n: () if n.attrs["shape"] is None else None
    ),
    "folding_takes_vector_for_scalar": Fault("wrong", "Mul", op("Mul", c(2), c([3, 4])), vector_as_scalar),
    "folding_uses_first_element": Fault(
        "wrong",
        "Add AddV2",
        op("Reshape", x([None], fed=[242]), op("Add", c([1, 2]), c([10, 20]))),
        first_element_only,
    ),
    "concat_reads_first_operand": Fault(
        "vaguer", "ConcatV2", op("ConcatV2", x([1, None], fed=[1, 3]), x([1, 3]), c(0)), concat_of_first
    ),
    "bias_does_not_refine": Fault(
        "vaguer", "BiasAdd", op("BiasAdd", x([1, None], fed=[1, 3]), x([3])), lambda n: n.right() and n.dims()
    ),
}
