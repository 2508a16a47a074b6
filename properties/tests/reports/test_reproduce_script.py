"""A finding's `reproduce.py` prints TensorFlow's answer without shapesmith."""

import subprocess
import sys

import pytest

from shapesmith.properties.graph.graphdef import const, placeholder
from shapesmith.properties.graph.tensor import Tensor, Value
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.tests.support.reported import ONES, finding, graph, guess, node, saved
from shapesmith.properties.verdicts.trial import Trial


def window(op, *weights, shape=(1, 2, 5, 4), **attrs):
    last = node("y", op, "x", *(w.name for w in weights), **{"strides": ONES, "padding": "VALID"} | attrs)
    return graph(placeholder("x", "float32", shape), *weights, last, x=Value(shape))


X = placeholder("x", "float32", [2])
WEIGHTS = const("w", "float32", [2, 2, 2, 3])
PADDED = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 0, 0, 1, 0, 0, 0], "ksize": [1, 1, 2, 2]}
HIDDEN_TARGET = [X, placeholder("to", "int32", [2]), node("y", "Reshape", "x", "to")]
BACKPROP_OPERANDS = [const("to", "int32", [2], [3, 2]), WEIGHTS, placeholder("x", "float32", [1, 1, 1, 3])]
BACKPROP = node(
    "y", "Conv2DBackpropInput", "to", "w", "x", strides=ONES, padding="VALID", dilations=[1, 2, 1, 1]
)
HANDLE = node("v", "VarHandleOp", dtype="float32", shape=[3])
REPRODUCTIONS = {
    "guess": (guess().case, (2, 3), "static: y:0 float32 (None, 3)\nexecuted: y:0 (4, 3)"),
    "hidden": (graph(*HIDDEN_TARGET, x=Value((2,)), to=Value((2,), (1, 2))), None, "executed: y:0 (1, 2)"),
    "data": (graph(X, node("y", "Where", "x"), x=Value((2,))), (1, 1), "executed: y:0 (0, 1)"),
    "nchw": (
        window("Conv2D", WEIGHTS, data_format="NCHW", dilations=[1, 1, 2, 1]),
        None,
        "executed: y:0 (1, 3, 3, 3)",
    ),
    "padded": (window("MaxPool", data_format="NCHW", **PADDED), None, "executed: y:0 (1, 2, 5, 3)"),
    "depthwise": (
        window("DepthwiseConv2dNative", WEIGHTS, shape=(1, 4, 4, 2), strides=[1, 2, 1, 1]),
        None,
        "executed: y:0 (1, 2, 3, 6)",
    ),
    "two sizes": (
        graph(*BACKPROP_OPERANDS, BACKPROP, x=Value((1, 1, 1, 3))),
        None,
        "executed: y:0 (1, 3, 2, 2)",
    ),
    "variable": (
        graph(HANDLE, node("y", "ReadVariableOp", "v", dtype="float32")),
        None,
        "executed: y:0 (3,)",
    ),
    "huge": (
        graph(placeholder("x", "float32", [1 << 40]), node("y", "Abs", "x"), x=Value((2,))),
        None,
        "(1099511627776,)",
    ),
    "invalid": (
        graph(X, node("y", "Squeeze", "x", squeeze_dims=[0]), x=Value((2,))),
        None,
        "refused: Can not squeeze",
    ),
}


@pytest.fixture(scope="module")
def oracle():
    with Oracle() as started:
        yield started


@pytest.mark.slow
@pytest.mark.parametrize(("case", "claim", "expected"), REPRODUCTIONS.values(), ids=REPRODUCTIONS)
def test_the_script_shows_the_right_answer(tmp_path, oracle, case, claim, expected):
    answer = Answer("tensors", {"y:0": Tensor(claim)}) if claim else Answer("crash")
    path = saved(finding(Trial(case, oracle.examine(case), answer)), tmp_path)
    result = subprocess.run(
        [sys.executable, path / "reproduce.py"], capture_output=True, text=True, check=False
    )
    assert result.returncode == 0, result.stderr
    assert expected in result.stdout
