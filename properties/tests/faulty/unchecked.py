"""Faults that leave one thing unchecked, and so accept an invalid graph."""

from dataclasses import replace

from shapesmith.properties.graph.graphdef import attr, data_inputs
from shapesmith.properties.tests.faulty.examples import (
    BATCH_NORMS,
    BINARY,
    ONES,
    batch_norm,
    concat,
    convolution,
    max_pool,
    sliced,
    transposed,
)
from shapesmith.properties.tests.faulty.fault import Fault
from shapesmith.properties.tests.support.sketch import c, op, x
from shapesmith.reference import GraphError


def unchecked(example, constraint, where=lambda n: True, ops=None):
    """Return a fault that does not check `constraint` in `ops`, or in the example's last op.

    Where a node breaks the constraint and `where(site)` is true, the node gets the shape of its first input.
    """

    def mistake(n):
        try:
            n.right()
        except GraphError as error:
            if error.constraint == constraint and where(n):
                return n.inputs[0].shape

    return Fault("accepts-invalid", ops or example.node.op, example, mistake)


def differ(a, b):
    return isinstance(a, int) and isinstance(b, int) and a != b


def channels(n):
    return n.dims()[n.attrs["data_format"].index("C")]


def ranks(tensors):
    return {tensor.rank for tensor in tensors} - {None}


def upper_case_padding(node):
    if isinstance(padding := attr(node, "padding"), str):
        node.attr["padding"].s = padding.upper().encode()


def first_input_only(node):
    del node.input[1 : len(data_inputs(node))]


FAULTS = {
    "operands_broadcast": unchecked(op("Add", x([2]), x([3])), "broadcast.compatible", ops=BINARY),
    "concat_other_dims": unchecked(concat([1, 2], [1, 3]), "concat.other-dims-equal"),
    "concat_ranks": unchecked(concat([1], [1, 1]), "shape.rank", lambda n: len(ranks(n.inputs[:-1])) > 1),
    "concat_axis_range": unchecked(concat([2], [2], axis=1), "axis.in-range"),
    "concat_scalars": unchecked(concat([], []), "shape.rank", lambda n: ranks(n.inputs[:-1]) == {0}),
    "reshape_element_count": unchecked(
        op("Reshape", x([2]), c([3])), "reshape.element-count", lambda n: -1 not in n.values(1)
    ),
    "reshape_minus_one_divides": unchecked(
        op("Reshape", x([3]), c([2, -1])), "reshape.element-count", lambda n: n.values(1).count(-1) == 1
    ),
    "convolution_channels": unchecked(
        convolution([1, 1, 1, 3], [1, 1, 2, 1]),
        "size.divisible",
        lambda n: n.dims(1)[2] and channels(n) % n.dims(1)[2],
    ),
    "convolution_filter_rank": unchecked(
        convolution([*ONES], [*ONES, 1]), "shape.rank", lambda n: len(n.dims(1)) == 5
    ),
    "valid_window_fits": unchecked(
        max_pool(ONES, [1, 3, 3, 1]), "window.fits", lambda n: n.attrs["padding"] == "VALID"
    ),
    "stride_zero": unchecked(
        convolution([*ONES], ONES, strides=[1, 0, 1, 1]), "attr.valid", lambda n: 0 in n.attrs["strides"]
    ),
    "three_strides": unchecked(
        convolution([*ONES], ONES, strides=[1, 1, 1]), "attr.valid", lambda n: len(n.attrs["strides"]) == 3
    ),
    "padding_name": Fault(
        "accepts-invalid", "Conv2D", convolution([*ONES], ONES, padding="same"), misread=upper_case_padding
    ),
    "bias_length": unchecked(op("BiasAdd", x([1, 2]), x([3])), "shape.dims-equal"),
    "bias_input_rank": unchecked(
        op("BiasAdd", x([2]), x([2])), "shape.rank", lambda n: len(n.dims(0)) == len(n.dims(1)) == 1
    ),
    "batch_norm_scale": unchecked(
        batch_norm([1, 1, 1, 2], [3]),
        "shape.dims-equal",
        lambda n: differ(channels(n), n.dims(1)[0]),
        BATCH_NORMS,
    ),
    "negative_padding": unchecked(op("Pad", x([2]), c([[-1, 0]])), "size.in-range"),
    "paddings_rows": unchecked(
        op("Pad", x([2]), c([[0, 0], [0, 0]])), "shape.dims-equal", lambda n: n.dims(1)[0] != len(n.dims())
    ),
    "transposed_convolution_batch": unchecked(
        transposed([2, 1, 1, 1], ONES),
        "shape.dims-equal",
        lambda n: len(n.values(0)) == 4 and differ(n.values(0)[0], n.dims(2)[0]),
    ),
    "squeezed_dim_is_one": unchecked(op("Squeeze", x([2, 3]), squeeze_dims=[0]), "shape.dims-equal"),
    "shrunk_index_range": unchecked(sliced(c([1]), [1], [2], shrink_axis_mask=1), "index.in-range"),
    "softmax_rank": unchecked(op("Softmax", x([])), "shape.rank"),
    "fake_quant_bounds": unchecked(
        op("FakeQuantWithMinMaxVars", x([2]), c([0, 0], "float32"), c([1, 1], "float32")), "shape.rank"
    ),
    "input_count": Fault(
        "accepts-invalid",
        "Identity",
        replace(op("Identity", x([1])), operands=(x([1]), x([1]))),
        misread=first_input_only,
    ),
}
FAULTS = {f"unchecked_{name}": fault for name, fault in FAULTS.items()}
