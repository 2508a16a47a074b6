"""Held out: stop reading here if you are going to change a strategy."""

from dataclasses import replace

import numpy as np
import pytest

from shapesmith.properties.graph import graphdef
from shapesmith.properties.tests.sketch import Term, c, case_of, op, x
from shapesmith.properties.tools.real_bugs.__main__ import missed_by
from shapesmith.properties.tools.real_bugs.looking import Graph
from shapesmith.properties.tools.real_bugs.triggers import BUGS

pytestmark = pytest.mark.slow

IMAGE, MATRIX, VOLUME = x([1, 4, 4, 2]), x([2, 3]), x([1, 2, 2, 2, 1])


def f(values):
    return c(values, "float32")


def weights(*shape):
    return f(np.linspace(0.5, 1.5, np.prod(shape)).reshape(shape))


def written(dtype, shape, **fields):
    """A Const that lists exactly these values."""
    node = graphdef.const("", dtype, shape)
    for field, values in fields.items():
        getattr(node.attr["value"].tensor, field).extend(values)
    return Term(node, dtype)


CONV = op("Conv2D", IMAGE, weights(1, 1, 2, 2), strides=[1] * 4, padding="SAME")
SCALED = op("Mul", CONV, weights(2))
LEAK = op("Mul", f(0.25), MATRIX)


def conv3d(channels):
    return op("Conv3D", VOLUME, weights(1, 1, 1, 1, channels), strides=[1] * 5, padding="SAME")


def crop(image, end):
    return op("StridedSlice", image, c([0] * 4), c([0, end, end, 0]), c([1] * 4), end_mask=0b1001)


def softmax(logits):
    power = op("Exp", op("Sub", logits, op("Max", logits, c(-1), keep_dims=True)))
    return op("RealDiv", power, op("Sum", power, c(-1), keep_dims=True))


def doubled_sides(image):
    return op("Mul", op("StridedSlice", op("Shape", image), c([1]), c([3]), c([1])), c([2, 2]))


def batch_norm(moments):
    return op("FusedBatchNormV3", IMAGE, weights(2), weights(2), moments, moments, is_training=True)


def through_a_list(element_shape):
    empty = op("TensorListReserve", c(element_shape), c(1), element_dtype="float32")
    filled = op("TensorListSetItem", empty, c(0), x([3]))
    return op("TensorListGetItem", filled, c(0), c([3]), element_dtype="float32")


def through_an_array(element_shape):
    array = op("TensorArrayV3", c(2), dtype="float32", element_shape=element_shape)
    flow = op("TensorArrayScatterV3", array, c([0, 1]), MATRIX, array.at(1, "float32"))
    return op("TensorArrayReadV3", array, c(1), flow, dtype="float32")


def plus_half(shape):
    one = written("float16", shape, half_val=[0x3C00])
    return op("AddV2", MATRIX, op("Cast", one, DstT="float32"))


# For each bug, a graph with its trigger and one that lacks one condition.
GRAPHS = {
    "scaled_convolution_with_another_taker": (op("AddV2", SCALED, CONV), op("AddV2", SCALED, IMAGE)),
    "square_dense_then_scale": [op("Mul", op("MatMul", MATRIX, weights(3, n)), weights(n)) for n in (3, 2)],
    "space_to_batch_of_rank_3": [
        op("SpaceToBatchND", data, c([2]), c([[0, 0]])) for data in (x([1, 4, 2]), IMAGE)
    ],
    "wide_unsigned_input": [op("Cast", x([2], dtype), DstT="float32") for dtype in ("uint16", "uint8")],
    "float16_scalar": (plus_half([]), plus_half([3])),
    "concat_of_matrices_on_axis_1": [op("ConcatV2", MATRIX, x([2, 3]), c(axis)) for axis in (1, -1)],
    "leaky_relu_with_data_first": [
        op("Neg", op("Maximum", *operands)) for operands in ((MATRIX, LEAK), (LEAK, MATRIX))
    ],
    "add_constant_written_once": [
        op("Add", MATRIX, written("float32", [1, 3], float_val=[0.0] * count)) for count in (1, 3)
    ],
    "input_cropped_from_the_end": (crop(IMAGE, -2), crop(IMAGE, 2)),
    "image_cropped_by_one": (crop(CONV, -1), crop(CONV, 3)),
    "concat_of_3d_convolutions": [op("ConcatV2", conv3d(2), conv3d(2), c(axis)) for axis in (4, 0)],
    "convolution_then_softmax_in_parts": (softmax(CONV), softmax(IMAGE)),
    "resize_to_a_multiple_of_own_size": [
        op("ResizeNearestNeighbor", IMAGE, size) for size in (doubled_sides(IMAGE), c([8, 8]))
    ],
    "batch_norm_with_empty_mean": (batch_norm(f([])), batch_norm(weights(2))),
    "empty_constant_with_a_value": [
        op("ConcatV2", x([2]), written("float32", [0], float_val=values), c(0)) for values in ([0.0], [])
    ],
    "item_set_in_a_list_of_unknown_rank": (through_a_list(-1), through_a_list([-1])),
    "squeeze_that_spares_a_dim_of_1": [
        op("Squeeze", x([batch, 1, 1, 3]), squeeze_dims=[1, 2]) for batch in (1, 2)
    ],
    "input_of_unknown_rank": (op("Relu", x(None)), op("Relu", x([None]))),
    "scatter_into_array_with_unknown_dim": (through_an_array([None]), through_an_array([3])),
    "string_constant": (op("Shape", written("string", [1], string_val=[b"a"])), op("Shape", c([1]))),
    "constant_range_not_of_int32": [
        op("Range", c(0, dtype), c(3, dtype), c(1, dtype)) for dtype in ("int64", "int32")
    ],
    "transpose_by_computed_permutation": [
        op("Transpose", MATRIX, order) for order in (op("Sub", c(1), c([0, 1])), c([1, 0]))
    ],
    "size_as_an_output": (op("Size", MATRIX), op("AddV2", op("Size", MATRIX), c([1, 2]))),
    "gather_nd_of_one_element": [op("GatherNd", MATRIX, c(indices)) for indices in ([1, 2], [[1, 2]])],
}


def test_every_bug_has_its_graphs():
    assert [bug.name for bug in BUGS] == list(GRAPHS)
    assert len(BUGS) == 24


@pytest.mark.parametrize("bug", BUGS, ids=[f"bug{number}" for number in range(len(BUGS))])
def test_a_trigger_needs_its_conditions(bug, oracle):
    reported, near = (Graph(case_of(term), oracle) for term in GRAPHS[bug.name])
    assert (reported.truth.status, near.truth.status) == ("valid", "valid")
    assert bug.is_in(reported)
    assert not bug.is_in(near)


def test_numbers_behind_a_shape_are_not_compared(oracle):
    behind = [(bug, op("Shape", GRAPHS[bug.name][0])) for bug in BUGS if bug.needs_run]
    assert not any(bug.is_in(Graph(case_of(term), oracle)) for bug, term in behind)


def test_an_invalid_graph_counts_for_nothing(oracle):
    case = case_of(op("AddV2", op("Cast", x([2], "uint16"), DstT="float32"), x([3])))
    assert missed_by([case], oracle) == BUGS


def test_what_no_output_needs_counts_for_nothing(oracle):
    case = case_of(op("AddV2", MATRIX, x(None, fed=[3])))
    assert len(missed_by([case], oracle)) == len(BUGS) - 1
    assert missed_by([replace(case, outputs=("x1:0",))], oracle) == BUGS
