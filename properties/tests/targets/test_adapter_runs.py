"""The adapters give their importers' numbers in TensorFlow's terms: wrong for the known bugs, else right."""

from contextlib import ExitStack
from functools import cache

import numpy as np
import pytest
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.types_pb2 import DT_DOUBLE, DT_INT32

from shapesmith.properties.tests.support.importers import (
    EXAMPLES,
    Graph,
    conversation,
    decoded,
    interpreter_of,
    noise,
    one,
    window,
)

pytestmark = pytest.mark.slow

RUNNING = ["litert", "mnn", "opencv", "openvino", "tf2onnx"]
IMAGE = (1, 5, 6, 2)
MASKS = dict.fromkeys(["begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask"], 0)


def convolved(declared=IMAGE, size=2, **attrs):
    return Graph(declared).add("c", "Conv2D", "x", noise(size, size, 2, 3), **window(**attrs))


def flattened_by_its_shape():
    return (
        convolved((None, *IMAGE[1:]))
        .add("shape", "Shape", "c")
        .add(
            "batch",
            "StridedSlice",
            "shape",
            [0],
            [1],
            [1],
            T=DT_INT32,
            Index=DT_INT32,
            shrink_axis_mask=1,
            **MASKS,
        )
        .add("size", "Pack", "batch", -1, T=DT_INT32, N=2, axis=0)
        .add("y", "Reshape", "c", "size")
    )


# Graphs that every importer gets right, and that an adapter could mistranslate, with the shapes of the feeds.
CORRECT_EVERYWHERE = {
    "channels last": (convolved().add("y", "Relu", "c"), [IMAGE]),
    "unknown dims": (convolved((None, None, None, 2)).add("y", "Relu", "c"), [(2, 4, 7, 2)]),
    "a written port": (
        convolved().add("y", "Sub", "c:0", "z:0").feed("z", [1, 4, 5, 3]),
        [IMAGE, (1, 4, 5, 3)],
    ),
    "a reshaped image": (convolved().add("y", "Reshape", "c", [1, 2, 10, 3]), [IMAGE]),
    "a new image": (one("Reshape", [4, 6], [1, 2, 3, 4]), [(4, 6)]),
    "channels moved first": (convolved().add("y", "Transpose", "c", [0, 3, 1, 2]), [IMAGE]),
    "a head of one unit": (
        convolved().add("flat", "Reshape", "c", [-1, 30]).add("y", "MatMul", "flat", noise(30, 1)),
        [IMAGE],
    ),
    "a computed size": (flattened_by_its_shape(), [(2, *IMAGE[1:])]),
    "a constant factor": (convolved().add("y", "Mul", "c", 0.5), [IMAGE]),
    "rank 3": (one("Tanh", [2, 3, 4]), [(2, 3, 4)]),
    "inputs in another order": (Graph([2, 3]).feed("a", [2, 3]).add("y", "Sub", "a", "x"), [(2, 3), (2, 3)]),
    "a bystander": (one("Relu", [2, 3]).feed("unused", [4, 2]), [(2, 3), (4, 2)]),
}

# Graphs whose results have the right shape and wrong numbers, and in which importers.
BUGS = {
    "symmetric padding": (
        convolved().add("y", "MirrorPad", "c", [[0, 0], [1, 1], [1, 1], [0, 0]], mode="SYMMETRIC"),
        ["opencv"],
    ),
    "a stride above the window": (
        convolved(size=1, padding="SAME", strides=[1, 1, 3, 1]).add("y", "Identity", "c"),
        ["mnn"],
    ),
    "softmax over channels": (convolved().add("y", "Softmax", "c"), ["opencv"]),
    "LRN with a bias": (one("LRN", IMAGE, depth_radius=1, bias=2.0, alpha=0.5, beta=0.5), ["mnn"]),
    "LRN with a wide window": (
        one("LRN", [1, 3, 1, 6], depth_radius=5, bias=1.0, alpha=0.5, beta=0.5),
        ["openvino"],
    ),
}


@pytest.fixture(scope="module")
def importer():
    with ExitStack() as stack:

        @cache
        def start(name):
            if name == "tensorflow":
                return stack.enter_context(conversation("py:tensorflow_adapter:answer", folder=EXAMPLES))
            return stack.enter_context(conversation(name, interpreter_of(name)))

        yield start


def feeds_of(graph, shapes=None):
    shapes = shapes or [tensor.shape for tensor in graph.inputs.values()]
    return {
        name: noise(*shape) + index
        for index, (name, shape) in enumerate(zip(graph.inputs, shapes, strict=True))
    }


def error(importer, name, graph, feeds, output="y:0"):
    """Return the largest absolute difference between the importer's result and TensorFlow's."""
    replies = [importer(each)(graph, [output], feeds) for each in (name, "tensorflow")]
    assert all("results" in reply for reply in replies), replies
    theirs, truth = (decoded(reply["results"][output]) for reply in replies)
    assert theirs.shape == truth.shape
    return np.abs(theirs - truth).max(initial=0)


@pytest.mark.parametrize("case", CORRECT_EVERYWHERE)
@pytest.mark.parametrize("name", RUNNING)
def test_feeds_and_results_are_translated(importer, name, case):
    graph, shapes = CORRECT_EVERYWHERE[case]
    assert importer(name).handshake["runs"]
    assert error(importer, name, graph, feeds_of(graph, shapes)) < 1e-4


@pytest.mark.parametrize(("name", "bug"), [(name, bug) for bug, (_, names) in BUGS.items() for name in names])
def test_a_known_bug_shows(importer, name, bug):
    graph, _ = BUGS[bug]
    assert error(importer, name, graph, feeds_of(graph)) > 0.05


@pytest.mark.parametrize("name", ["litert", "mnn", "openvino", "tf2onnx"])
def test_an_empty_result_is_read(importer, name):
    graph = one("Slice", [2, 3], [0, 0], [0, 3], Index=DT_INT32)
    assert error(importer, name, graph, feeds_of(graph)) == 0


@pytest.mark.parametrize("lowered", [True, False], ids=["Switch and Merge", "While"])
@pytest.mark.parametrize("name", ["litert", "openvino", "tf2onnx"])
def test_a_loop_may_end_the_graph(importer, name, lowered):
    importer(name)
    import tensorflow as tf

    graph = Graph([2, 3])
    with tf.Graph().as_default() as traced:
        x = tf.compat.v1.placeholder(tf.float32, [2, 3], "x")
        (tf.compat.v1.disable_control_flow_v2 if lowered else tf.compat.v1.enable_control_flow_v2)()
        try:
            _, y = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, y * 2), (0, x))
        finally:
            tf.compat.v1.enable_control_flow_v2()
    end = y.op.inputs[0] if y.op.type == "Identity" else y
    graph.graph_def = GraphDef.FromString(traced.as_graph_def().SerializeToString())
    assert error(importer, name, graph, feeds_of(graph), end.name) < 1e-4


def test_openvino_says_that_it_computes_in_float32(importer):
    graph = Graph([2], "float64").add("y", "Exp", "x", T=DT_DOUBLE)
    assert importer("openvino")(graph, ["y:0"], {"x:0": np.ones(2)})["results"]["y:0"]["dtype"] == "float32"


def test_opencv_is_not_asked_to_guess_the_axis_of_a_softmax(importer):
    graph = one("Softmax", IMAGE)
    assert "tensors" in importer("opencv")(graph, ["y:0"])
    assert "unsupported" in importer("opencv")(graph, ["y:0"], feeds_of(graph))


def test_a_limit_that_mnn_states_is_a_decline_although_it_writes_a_model(importer):
    window = {"ksize": [1, 2, 2, 1], "strides": [1] * 4, "explicit_paddings": [0, 0, 1, 1, 1, 1, 0, 0]}
    graph = Graph([1, 4, 4, 2]).add("y", "MaxPool", "x", padding="EXPLICIT", **window)
    assert importer("mnn")(graph, ["y:0"])["unsupported"] == "Not Support This Padding Mode"


def test_mnn_is_not_fed_booleans_at_a_guess(importer):
    graph = Graph([2, 2], "bool").add("y", "All", "x", [0], T=None, keep_dims=False)
    assert "unsupported" in importer("mnn")(graph, ["y:0"], {"x:0": np.eye(2, dtype=bool)})
