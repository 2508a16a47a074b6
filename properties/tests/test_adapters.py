"""The adapters tell what their importers say: the known bugs, and no others.

An importer is tested if SHAPESMITH_<NAME>_PYTHON names an interpreter that has it.
"""

import os
import subprocess
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.types_pb2 import DT_COMPLEX64, DT_FLOAT, DT_INT32
from tensorboard.util.tensor_util import make_tensor_proto

from shapesmith.properties.model.tensor import Tensor
from shapesmith.properties.targets.adapters import graphdef
from shapesmith.properties.targets.specs import IMPORTERS
from shapesmith.properties.targets.target import Target

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"


class Graph:
    """The Placeholder `x`, and whatever is added to it. Every Placeholder is float32."""

    def __init__(self, shape):
        self.graph_def = GraphDef(versions={"producer": 1000})
        self.inputs = {}
        self.feed("x", shape)

    def feed(self, name, shape):
        dims = [{"size": -1 if dim is None else dim} for dim in shape or []]
        attr = {"dtype": {"type": DT_FLOAT}, "shape": {"shape": {"dim": dims, "unknown_rank": shape is None}}}
        self.graph_def.node.add(name=name, op="Placeholder", attr=attr)
        self.inputs[f"{name}:0"] = Tensor(None if shape is None else tuple(shape), "float32")
        return self

    def add(self, name, op, *inputs, **attrs):
        """An input is a tensor's name, or a Const's value."""
        sources = [self.source(f"{name}/{index}", value) for index, value in enumerate(inputs)]
        attr = {key: attr_value(key, value) for key, value in {"T": DT_FLOAT, **attrs}.items()}
        self.graph_def.node.add(name=name, op=op, input=sources, attr=attr)
        return self

    def source(self, name, value):
        if isinstance(value, str):
            return value
        tensor = make_tensor_proto(value)
        attr = {"dtype": {"type": tensor.dtype}, "value": {"tensor": tensor}}
        return self.graph_def.node.add(name=name, op="Const", attr=attr).name

    def ask(self, target, *outputs):
        return target.ask(self.graph_def.SerializeToString(), self.inputs, list(outputs))

    def outcome(self, target, output="y:0"):
        answer = self.ask(target, output)
        if answer.kind == "tensors":
            return list(answer.tensors[output].shape)
        return answer.message if answer.kind == "crash" else answer.kind


def attr_value(key, value):
    if key[0] == "T" or key == "Index":
        return {"type": value}
    if isinstance(value, list):
        return {"list": {"i": value}}
    return (
        {"s": value.encode()} if isinstance(value, str) else {"b" if isinstance(value, bool) else "i": value}
    )


def one(op, shape, *operands, **attrs):
    return Graph(shape).add("y", op, "x", *operands, **attrs)


def ones(*shape):
    return np.ones(shape, np.float32)


def window(**attrs):
    return {"strides": [1, 1, 1, 1], "padding": "VALID", "data_format": "NHWC", **attrs}


def tail(size, begin, step):
    """x[begin::step]"""
    masks = dict.fromkeys(["begin_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"], 0)
    return one("StridedSlice", [size], [begin], [0], [step], Index=DT_INT32, end_mask=1, **masks)


def nchw_pool(height, width):
    size = [1, 1, height, width]
    return one("MaxPool", [1, 1, 4, 2], **window(ksize=size, strides=size, data_format="NCHW"))


def convolution():
    return Graph([1, 5, 6, 2]).add("c", "Conv2D", "x", ones(2, 2, 2, 3), **window())


ROW_ON_TOP = window(padding="EXPLICIT", explicit_paddings=[0, 0, 1, 0, 0, 0, 0, 0])
PADDED_DEPTHWISE = one("DepthwiseConv2dNative", [1, 1, 1, 1], ones(1, 1, 1, 1), **ROW_ON_TOP)
DILATED = one("Conv2D", [1, 3, 1, 1], ones(2, 1, 1, 1), **window(dilations=[1, 2, 1, 1]))

# What is right, and who says what instead.
BUGS = {
    "x[-3::-1] is [0]": (tail(2, -3, -1), {name: [1] for name in IMPORTERS if name != "opencv"}),
    "x[-3:] is [2]": (tail(2, -3, 1), {"mnn": [1]}),
    "x[-1:] is [0]": (tail(0, -1, 1), {"mnn": "killed by SIGFPE"}),
    "padded depthwise is valid": (PADDED_DEPTHWISE, {"openvino": "rejected", "coremltools": "rejected"}),
    "squeezing a 2 is invalid": (one("Squeeze", [2], squeeze_dims=[0]), {"openvino": [2], "opencv": [2]}),
    "padded is [1,2,1,1]": (
        one("Conv2D", [1, 1, 1, 1], ones(1, 1, 1, 1), **ROW_ON_TOP),
        {"mnn": [1, 1, 1, 1]},
    ),
    "NCHW pool is [1,1,4,1]": (nchw_pool(1, 2), {"mnn": [1, 1, 4, 2]}),
    "dilated is [1,1,1,1]": (DILATED, {"opencv": [1, 2, 1, 1]}),
    "mean is [1,1,1]": (one("Mean", [1, 2, 3], [1, 2], keep_dims=True), {"opencv": [1, 2, 1]}),
    "squeeze needs no axes": (one("Squeeze", [1, 2, 3], squeeze_dims=[]), {"opencv": "killed by SIGSEGV"}),
    "reshape is [0,2]": (one("Reshape", [2, 0], [0, 2]), {"tf2onnx": [2, 2]}),
    "product has any rank": (one("Mul", None, "z").feed("z", [2]), {"tf2onnx": [2]}),
    "squeeze is [2]": (one("Squeeze", [2, None], squeeze_dims=[1]), {"coremltools": [2, None]}),
}

# Graphs that every importer gets right, and on which an adapter could slip.
SOUND = {
    "channels last": (convolution(), {"c:0": (1, 4, 5, 3)}),
    "a name that is fused away": (
        convolution().add("y", "BiasAdd", "c", ones(3)).add("z", "Identity", "y"),
        {"c:0": (1, 4, 5, 3), "y:0": (1, 4, 5, 3), "z:0": (1, 4, 5, 3)},
    ),
    "an axis of an image": (
        convolution().add("y", "ConcatV2", "c", "c", 3, N=2, Tidx=DT_INT32),
        {"y:0": (1, 4, 5, 6)},
    ),
    "ports": (Graph([2, 6]).add("y", "Split", 1, "x", num_split=2), {"y:1": (2, 3), "y:0": (2, 3)}),
    "rank 4 without images": (one("Squeeze", [3, 1, 6, 4], squeeze_dims=[1]), {"y:0": (3, 6, 4)}),
    "global pooling": (one("Mean", [2, 3, 4, 5], [1, 2], keep_dims=False), {"y:0": (2, 5)}),
    "a vector": (one("Reshape", [2, 3], [6]), {"y:0": (6,)}),
    "bystanders": (one("Relu", [2, 3]).feed("unused", [4]).add("dead", "Tanh", "y"), {"y:0": (2, 3)}),
}


@pytest.fixture(scope="module")
def importer():
    with ExitStack() as stack:

        @cache
        def start(name):
            variable = f"SHAPESMITH_{name.upper()}_PYTHON"
            if not os.environ.get(variable):
                pytest.skip(f"{variable} is not set")
            return stack.enter_context(Target(name, python=os.environ[variable]))

        yield start


@pytest.mark.slow
@pytest.mark.parametrize(("name", "bug"), [(name, bug) for bug, (_, said) in BUGS.items() for name in said])
def test_a_known_bug_shows(importer, name, bug):
    graph, said = BUGS[bug]
    assert graph.outcome(importer(name)) == said[name]


@pytest.mark.slow
@pytest.mark.parametrize("case", SOUND)
@pytest.mark.parametrize("name", IMPORTERS)
def test_names_and_layouts_are_translated(importer, name, case):
    graph, expected = SOUND[case]
    answer = graph.ask(importer(name), *expected)
    assert {output: tensor.shape for output, tensor in answer.tensors.items()} == expected, answer
    assert {tensor.dtype for tensor in answer.tensors.values()} <= {"float32", None}


@pytest.mark.slow
@pytest.mark.parametrize("name", IMPORTERS)
def test_declining_is_told_from_rejecting(importer, name):
    assert one("Digamma", [2, 3]).outcome(importer(name)) == "unsupported"
    assert one("Neg", [2, 3], T=DT_COMPLEX64).outcome(importer(name)) == "unsupported"
    misfit = one("ConcatV2", [2, 3], "z", 0, N=2, Tidx=DT_INT32).feed("z", [2, 4])
    assert misfit.outcome(importer(name)) == "rejected"


@pytest.mark.slow
@pytest.mark.parametrize("name", IMPORTERS)
def test_a_control_input_is_not_taken_for_the_output(importer, name):
    graph = Graph([2, 3]).add("other", "Reshape", "x", [3, 2]).add("y", "Identity", "x", "^other")
    assert graph.outcome(importer(name)) in ([2, 3], "unsupported")


@pytest.mark.slow
@pytest.mark.parametrize(
    "graph",
    [
        one("Relu", [3]),
        one("Relu", []),
        one("Relu", [None, 3]),
        one("Reshape", [4, 6], [1, 2, 3, 4]),
        one("Mean", [2, 3, 4, 5], [0], keep_dims=False),
    ],
    ids=["vector", "scalar", "unknown dim", "new image", "unlabelled image"],
)
def test_opencv_is_not_accused_of_its_conventions(importer, graph):
    assert graph.outcome(importer("opencv")) == "unsupported"


@pytest.mark.slow
def test_mnn_is_not_accused_of_its_packing(importer):
    """MNN takes NCHW for NHWC, which does no harm while the window is 1 on the last axis."""
    assert nchw_pool(2, 1).outcome(importer("mnn")) == [1, 1, 2, 2]


@pytest.mark.slow
def test_the_cpp_example_infers_shapes(tmp_path):
    build = ["g++", "-std=c++17", "-Wall", "-Wextra", "-Werror", "-o", tmp_path / "adapter"]
    subprocess.run([*build, EXAMPLES / "adapter.cpp"], check=True)
    graph = Graph([None, 1]).add("y", "MatMul", "sum:0", ones(2, 3), "^x", transpose_b=True)
    with Target(f"cmd:{tmp_path / 'adapter'}") as target:
        assert graph.outcome(target) == "rejected"
        assert graph.add("sum", "AddV2", "x", ones(3)).outcome(target) == [None, 2]
        assert one("Mul", [2**32, 1], ones(3)).outcome(target) == [2**32, 3]
        assert one("Mul", [2], ones(3)).outcome(target) == "rejected"
        assert one("Tanh", [2]).outcome(target) == "unsupported"


@pytest.mark.slow
def test_the_python_example_infers_shapes(monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    with Target("py:tensorflow_adapter:answer", timeout=120) as target:
        assert one("AddV2", [None, 1], ones(3)).outcome(target) == [None, 3]
        assert one("AddV2", [2], ones(3)).outcome(target) == "rejected"


def test_a_graph_is_cut_as_protobuf_would_cut_it():
    graph = convolution().add("gate", "Relu", "x").add("y", "Tanh", "c:0", "^gate")
    expected = GraphDef.FromString(graph.graph_def.SerializeToString())
    expected.node.add(name="shapesmith_consumer", op="Identity", input=["y:1"])
    graph.feed("unused", [1]).add("later", "Relu", "y")
    cut = graphdef.cut_at(graph.graph_def.SerializeToString(), "y")
    assert GraphDef.FromString(graphdef.with_consumer(cut, "y:1")) == expected


def test_nodes_are_read_without_protobuf():
    graph = Graph([1]).add("y", "BiasAdd", "y:1", "gone", "^x", data_format="NCHW")
    nodes = graphdef.read_nodes(graph.graph_def.SerializeToString())
    assert nodes[1] == graphdef.Node("y", "BiasAdd", ["y", "gone", "x"], True, "NCHW", {DT_FLOAT})
    assert graphdef.ancestors(nodes, {"y"}) == {"x", "y", "gone"}
