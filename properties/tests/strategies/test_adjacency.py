"""Adjacent ops: one op consumes the result of another, as the operand that was asked for."""

from itertools import product

import numpy as np
import pytest

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.features import tensor_of
from shapesmith.properties.running.plan import plan
from shapesmith.properties.strategies.adjacency import LIST
from shapesmith.properties.strategies.builder import REAL_SIZES_AT_ONCE
from shapesmith.properties.strategies.recipes.tensor_lists import LIST_CONSUMERS, LIST_PRODUCERS
from shapesmith.properties.targets.protocol import Handshake
from shapesmith.properties.tests.oracle.test_numbers import accepts, fed, numbers
from shapesmith.properties.tests.support.sketch import c, case_of, op, x


def edges(case):
    """Return the producer's op, the consumer's op and the operand's position for each data edge."""
    return {
        (case.nodes[graphdef.producer(name)].op, node.op, position)
        for node in case.graph_def.node
        for position, name in enumerate(graphdef.data_inputs(node))
    }


def valid_cases(oracle, slots):
    cases = (slot.case() for slot in slots)
    return [case for case in cases if case and oracle.examine(case, {}).status == "valid"]


def test_with_few_ops_each_op_feeds_every_operand_of_every_other(oracle):
    slots = plan(Handshake("three ops", "", ["Transpose", "MatMul", "Atan2"])).slots(0, None)
    plain = (slot for slot in slots if slot.spec.adjacent and not slot.spec.variants)
    seen = set().union(*map(edges, valid_cases(oracle, plain)))
    assert seen >= {*product(["Transpose", "MatMul", "Atan2"], ["MatMul", "Atan2"], [0, 1])}
    assert seen >= {("MatMul", "Transpose", 0), ("Transpose", "Transpose", 1)}


def test_a_mask_can_select_from_the_tensor_that_it_was_computed_from(oracle):
    slots = plan(Handshake("two ops", "", ["IsNan", "SelectV2"])).slots(0, None)
    cases = valid_cases(oracle, (slot for slot in slots if slot.spec.adjacent == ("IsNan", "SelectV2", 0)))
    operands = ({node.op: node.input for node in case.graph_def.node} for case in cases)
    assert any(of["IsNan"][0] in of["SelectV2"][1:] for of in operands)


@pytest.mark.slow
def test_nearly_every_tensor_list_consumer_follows_every_producer(oracle):
    """Not every pair is possible: TensorFlow refuses a few, and a list of one item cannot be shortened."""
    slots = plan(Handshake("everything", "")).slots(0, None)
    of_lists = (slot for slot in slots if slot.spec.adjacent and slot.spec.adjacent.position == LIST)
    seen = {edge[:2] for case in valid_cases(oracle, of_lists) for edge in edges(case)}
    # A batch of lists is unpacked first, so that op is never the direct producer.
    wanted = {*product(LIST_PRODUCERS.keys() - {"TensorListPushBackBatch"}, LIST_CONSUMERS)}
    assert len(wanted - seen) <= len(wanted) // 20


def test_a_convolution_gets_a_real_image_real_channels_and_a_real_window_at_once():
    slots = plan(Handshake("one op", "", ["Conv2D"])).slots(0, None)
    cases = filter(None, (slot.case() for slot in slots if REAL_SIZES_AT_ONCE in slot.spec.features))

    def is_real(case):
        image, weights = (
            tensor_of(case, name, {}).shape for name in graphdef.data_inputs(case.graph_def.node[-1])
        )
        return min(image[1:]) >= 7 and min(weights[:2]) >= 5 and weights[3] >= 8

    assert any(is_real(case) for case in cases if case.graph_def.node[-1].op == "Conv2D")


def test_a_fused_convolution_whose_bias_has_another_dtype_is_disputed(oracle):
    operands = x([1, 2, 2, 1], "float64"), c(np.ones([1] * 4), "float64"), c([1], "float32")
    fused = op("_FusedConv2D", *operands, fused_ops=["BiasAdd"], num_args=1, strides=[1] * 4, padding="SAME")
    assert oracle.examine(case_of(fused)).status == "disputed"


def test_a_fused_op_whose_bias_is_too_short_is_disputed(oracle):
    fused = op("_FusedMatMul", x([1, 2]), x([2, 3]), x([2]), fused_ops=["BiasAdd"], num_args=1)
    assert oracle.examine(case_of(fused)).status == "disputed"


def test_a_fused_op_has_the_results_of_the_graph_before_grappler(oracle):
    weights, bias = c(np.arange(6).reshape(3, 2) - 3, "float32"), c([0.5, -5], "float32")
    data = fed(np.arange(6).reshape(2, 3) - 4)
    before = op("LeakyRelu", op("BiasAdd", op("MatMul", data, weights), bias), alpha=0.5)
    attrs = {"fused_ops": ["BiasAdd", "LeakyRelu"], "num_args": 1, "leakyrelu_alpha": 0.5}
    (expected,) = numbers(oracle, before).results.values()
    found = numbers(oracle, op("_FusedMatMul", data, weights, bias, **attrs))
    assert expected.numpy().min() < 0
    assert accepts(found, expected.numpy())
    assert not accepts(found, np.maximum(expected.numpy(), 0))
