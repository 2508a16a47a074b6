"""The oracle's fallbacks for missing kernels give the values that XLA gives."""

import numpy as np
import pytest

from shapesmith.properties.graph.graphdef import data_inputs
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.properties.tools.benchmarks.inference import import_tensorflow

IMAGE, WINDOW = x([1, 2, 7, 6]), {"padding": "SAME", "data_format": "NCHW"}
FILTER = c(np.arange(24).reshape(2, 3, 2, 2), "float32")


@pytest.mark.slow
@pytest.mark.parametrize(
    "term",
    [
        op("Conv2D", IMAGE, FILTER, strides=[1, 1, 2, 3], **WINDOW),
        op("MaxPool", IMAGE, ksize=[1, 1, 3, 2], strides=[1, 1, 2, 1], **WINDOW),
        op("DepthwiseConv2dNative", IMAGE, FILTER, strides=[1, 1, 1, 2], dilations=[1, 1, 3, 1], **WINDOW),
        op(
            "Conv2DBackpropInput",
            c([1, 2, 7, 6]),
            FILTER,
            IMAGE,
            strides=[1] * 4,
            dilations=[1, 1, 2, 3],
            **WINDOW,
        ),
    ],
    ids=lambda term: term.node.op,
)
def test_a_fallback_gives_the_values_of_xla(term):
    import_tensorflow()
    from shapesmith.properties.oracle import execution, kernels
    from shapesmith.properties.oracle.equivalents import Call

    case = case_of(term)
    node, tensors = case.graph_def.node[-1], execution.execute(case)
    (expected,) = kernels.run_compiled(
        Call(node.op, [tensors[name] for name in data_inputs(node)], kernels.attrs_of(node))
    )
    np.testing.assert_allclose(tensors[case.outputs[0]], expected)
