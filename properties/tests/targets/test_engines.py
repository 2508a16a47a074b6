"""OpenVINO, MNN and OpenCV are tested as their users get them, and blamed only for their own faults."""

from contextlib import ExitStack
from functools import cache

import numpy as np
import pytest
from tensorboard.compat.proto.types_pb2 import DT_FLOAT, DT_INT32

from shapesmith.properties.graph.array import Array
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.targets.adapters.common import generated_ops
from shapesmith.properties.tests.support.importers import (
    Graph,
    conversation,
    decoded,
    interpreter_of,
    noise,
    one,
    ones,
    window,
)
from shapesmith.properties.verdicts.mismatch import mismatch


@pytest.fixture(scope="module")
def importer():
    with ExitStack() as stack:
        yield cache(lambda name: stack.enter_context(conversation(name, interpreter_of(name))))


def shape_of(reply):
    return reply["tensors"]["y:0"]["shape"]


def test_importers_are_asked_about_every_op_whose_tensors_can_be_translated():
    left_out = RECIPES.keys() - generated_ops()
    assert {"Dequantize", "QuantizedAdd"} <= left_out
    assert not left_out & {
        "Real",
        "RealDiv",
        "QuantizeAndDequantizeV2",
        "ImageProjectiveTransformV3",
        "Range",
    }


@pytest.mark.slow
@pytest.mark.parametrize(("name", "known"), [("openvino", "Roll"), ("mnn", "LinSpace")])
def test_the_importer_says_which_ops_it_reads(importer, name, known):
    ops = importer(name).handshake["ops"]
    assert known in ops
    assert "Digamma" not in ops
    assert set(ops) <= RECIPES.keys()


@pytest.mark.slow
def test_openvinos_passes_are_run(importer):
    """The passes fold a Pad into a convolution with SAME padding, and lose it. The correct height is 7."""
    graph = Graph([3, 5, 5, 1]).add("padded", "Pad", "x", [[0, 0], [1, 1], [0, 0], [0, 0]])
    graph.add("y", "Conv2D", "padded", noise(3, 1, 1, 1), **window(padding="SAME"))
    assert shape_of(importer("openvino")(graph, ["y:0"])) == [3, 5, 5, 1]


@pytest.mark.slow
def test_opencv_is_not_blamed_for_channels_that_it_has_labelled_and_not_moved(importer):
    graph = Graph([24, 1]).add("product", "MatMul", "x", noise(1, 3))
    graph.add("image", "Reshape", "product", [3, 4, 2, 3]).add(
        "y", "BiasAdd", "image", noise(3), data_format="NHWC"
    )
    assert "cannot tell where" in importer("opencv")(graph, ["y:0"])["unsupported"]


def suppression():
    graph = Graph([2, 4]).feed("scores", [2])
    return graph.add("y", "NonMaxSuppressionV3", "x", "scores", 2, 0.5, 0.5, T_threshold=DT_FLOAT)


def cast_size():
    graph = Graph([2, 3]).feed("size", [2]).add("whole", "Cast", "size", T=None)
    graph.graph_def.node[-1].attr["SrcT"].type = DT_FLOAT
    graph.graph_def.node[-1].attr["DstT"].type = DT_INT32
    return graph.add("y", "Reshape", "x", "whole")


# A graph whose shape the feeds decide, those feeds, and the shape.
DECIDED_BY_FEEDS = {
    "a selection": (suppression(), {"x:0": ones(2, 4), "scores:0": np.float32([0.1, 0.9])}, [1]),
    "a size cast from floats": (cast_size(), {"x:0": ones(2, 3), "size:0": np.float32([3, 2])}, [3, 2]),
    "a fed padding": (
        one("Pad", [2], "by").feed("by", [1, 2], "int32"),
        {"x:0": ones(2), "by:0": np.int32([[1, 2]])},
        [5],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", DECIDED_BY_FEEDS)
def test_mnn_states_a_shape_that_feeds_decide_only_once_it_is_fed(importer, case):
    graph, feeds, shape = DECIDED_BY_FEEDS[case]
    assert shape_of(importer("mnn")(graph, ["y:0"])) is None
    assert importer("mnn")(graph, ["y:0"], feeds)["results"]["y:0"]["shape"] == shape


@pytest.mark.slow
def test_mnn_gets_booleans_as_its_ops_read_them(importer):
    graph = Graph([2, 3], "bool").add("y", "LogicalNot", "x", T=None)
    assert shape_of(importer("mnn")(graph, ["y:0"])) == [2, 3]


@pytest.mark.slow
def test_an_input_that_mnn_makes_up_is_its_fault(importer):
    """MNN takes `c` and `c:0` for two tensors."""
    graph = Graph([2, 3]).add("c", "Neg", ones(2, 3)).add("sum", "AddV2", "x", "c:0")
    reply = importer("mnn")(graph.add("y", "Mul", "sum", "c"), ["y:0"])
    assert "wants c to be fed" in reply["rejected"]
    assert reply["by"] == "the converter"
    assert reply["quoted"] is False


@pytest.mark.slow
def test_how_opencv_is_fed_a_vector_does_not_excuse_its_importer(importer):
    graph = one("Sum", [3], np.int32([]), keep_dims=False)
    assert "!field.empty()" in importer("opencv")(graph, ["y:0"])["rejected"]


@pytest.mark.slow
def test_opencv_is_not_blamed_where_only_a_const_suggests_an_image(importer):
    """OpenCV computes this graph correctly if the tensor is fed without moving its channels."""
    graph = one("AddV2", [3, 4, 5, 2], noise(3, 4, 5, 2))
    assert "unsupported" in importer("opencv")(graph, ["y:0"], {"x:0": noise(3, 4, 5, 2)})


MISFIT = one("ConcatV2", [2, 3], "z", 0, N=2, Tidx=DT_INT32).feed("z", [2, 4])
UNKNOWN_OP = one("Digamma", [2, 3])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "graph", "feeds", "by", "words"),
    [
        ("openvino", UNKNOWN_OP, None, "the converter", "No conversion rule"),
        ("openvino", one("Relu", None), {"x:0": ones(2)}, "the CPU plug-in", "dynamic rank"),
        ("mnn", UNKNOWN_OP, None, "the converter", "These Op Not Support"),
        ("mnn", MISFIT, None, "the engine", "Error for concat size"),
        ("opencv", one("Mean", [2, 3, 4, 5], [1, 3], keep_dims=False), None, "the importer", "reduce_mean"),
        ("opencv", MISFIT, None, "the network's run", "Inconsistent shape"),
    ],
)
def test_a_refusal_is_quoted_from_the_part_that_refuses(importer, name, graph, feeds, by, words):
    reply = importer(name)(graph, ["y:0"], feeds)
    message = reply.get("rejected") or reply["unsupported"]
    assert reply["by"] == by
    assert reply["quoted"] is True
    assert words in message
    assert "Start to" not in message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "graph"),
    [
        ("openvino", one("Add", [2], "y")),
        ("mnn", Graph([2]).add("y", "RandomUniform", [2], T=DT_INT32)),
        ("opencv", one("Relu", [])),
    ],
)
def test_the_adapters_own_words_are_not_quoted(importer, name, graph):
    assert importer(name)(graph, ["y:0"])["quoted"] is False


@pytest.mark.slow
@pytest.mark.parametrize("size", [3, 6])
def test_mnns_fast_convolution_is_not_blamed_for_its_rounding(importer, oracle, size):
    shape = (2, 30, 30, 16)
    graph = one("Conv2D", shape, noise(size, size, 16, 16), **window(padding="SAME"))
    image = noise(*shape)
    image[:, :11] = 0  # Such pixels show all of the error of their tile.
    case = Case(graph.graph_def, {"x": Value(shape, data=image.tobytes())}, ("y:0",))
    truth = oracle.remembered(Question(case, {}, numbers="thorough")).numbers
    result = decoded(importer("mnn")(graph, ["y:0"], {"x:0": image})["results"]["y:0"])
    assert not mismatch("y:0", truth.results["y:0"], Array.of(result), truth.tolerances["y:0"])


@pytest.mark.slow
def test_mnn_keeps_each_port_of_a_node_that_is_requested(importer):
    """MNN works out the -1 from the ports that it has kept."""
    graph = Graph([5]).add("y", "SplitV", "x", np.int32([-1, 2]), np.int32(0), num_split=2, Tlen=DT_INT32)
    assert shape_of(importer("mnn")(graph, ["y:0", "y:1"])) == [3]
