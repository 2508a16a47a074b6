"""The adapters report the shapes that their importers give: the known bugs show, and no others."""

from contextlib import ExitStack
from functools import cache

import pytest
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.types_pb2 import DT_COMPLEX64, DT_FLOAT, DT_INT32

from shapesmith.properties.targets.adapters import graphdef
from shapesmith.properties.targets.adapters.common import Rejected, Unsupported, python_crash, refusal
from shapesmith.properties.targets.specs import IMPORTERS
from shapesmith.properties.targets.target import Target
from shapesmith.properties.tests.support.importers import (
    Graph,
    convolution,
    interpreter_of,
    nchw_pool,
    one,
    ones,
    tail,
    window,
)
from shapesmith.reference.tests.graphs import attr_map

ROW_ON_TOP = window(padding="EXPLICIT", explicit_paddings=[0, 0, 1, 0, 0, 0, 0, 0])
PADDED_DEPTHWISE = one("DepthwiseConv2dNative", [1, 1, 1, 1], ones(1, 1, 1, 1), **ROW_ON_TOP)
DILATED = one("Conv2D", [1, 3, 1, 1], ones(2, 1, 1, 1), **window(dilations=[1, 2, 1, 1]))

# Each key states what is correct. Each value has the graph, and what the faulty importers answer instead.
BUGS = {
    "x[-3::-1] is [0]": (
        tail(2, -3, -1),
        {name: [1] for name in ("coremltools", "mnn", "openvino")},
    ),
    "x[-3:] is [2]": (tail(2, -3, 1), {"mnn": [1]}),
    "x[-1:] is [0]": (tail(0, -1, 1), {"mnn": "killed by SIGFPE: in forward"}),
    "padded depthwise is valid": (PADDED_DEPTHWISE, {"coremltools": "rejected"}),
    "squeezing a 2 is invalid": (one("Squeeze", [2], squeeze_dims=[0]), {"openvino": [2], "opencv": [2]}),
    "padded is [1,2,1,1]": (
        one("Conv2D", [1, 1, 1, 1], ones(1, 1, 1, 1), **ROW_ON_TOP),
        {"mnn": [1, 1, 1, 1]},
    ),
    "NCHW pool is [1,1,4,1]": (nchw_pool(1, 2), {"mnn": [1, 1, 4, 2]}),
    "dilated is [1,1,1,1]": (DILATED, {"opencv": [1, 2, 1, 1]}),
    "mean is [1,1,1]": (one("Mean", [1, 2, 3], [1, 2], keep_dims=True), {"opencv": [1, 2, 1]}),
    "squeeze needs no axes": (
        one("Squeeze", [1, 2, 3], squeeze_dims=[]),
        {"opencv": "killed by SIGSEGV: in load"},
    ),
    "product has any rank": (one("Mul", None, "z").feed("z", [2]), {"tf2onnx": [2]}),
    "squeeze is [2]": (one("Squeeze", [2, None], squeeze_dims=[1]), {"coremltools": [2, None]}),
}

# Graphs that every importer gets right, and that an adapter could mistranslate.
CORRECT_EVERYWHERE = {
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


def batch_norm():
    attrs = {"is_training": False, "data_format": "NHWC"}
    return Graph([1, 2, 2, 3]).add("norm", "FusedBatchNorm", "x", *[ones(3)] * 4, **attrs)


def unfrozen():
    graph = one("AddV2", [2], "weights")
    attr = {"dtype": {"type": DT_FLOAT}, "shape": {"shape": {"dim": [{"size": 2}]}}}
    graph.graph_def.node.add(name="weights", op="VariableV2", attr=attr_map(attr))
    return graph


def batched_gather():
    dtypes = {"T": None, "Tparams": DT_FLOAT, "Tindices": DT_INT32, "Taxis": DT_INT32}
    return one("GatherV2", [None, 3], "at", 1, batch_dims=1, **dtypes).feed("at", [None, 2], "int32")


NCDHW = {"data_format": "NCDHW", "padding": "VALID", "ksize": [1] * 5, "strides": [1] * 5}

# Graphs on which an adapter could blame an importer that has done nothing wrong, each with the fair answer.
FALSE_ALARMS = {
    "an output on a cycle": (one("Add", [2], "y"), {"openvino": "unsupported"}),
    "a variable without its value": (
        unfrozen(),
        dict.fromkeys(["litert", "openvino", "tf2onnx"], "unsupported"),
    ),
    "a rank that must be static": (
        one("BiasAdd", None, ones(2), data_format="NCHW"),
        {"openvino": "unsupported"},
    ),
    "a padding that it says it lacks": (PADDED_DEPTHWISE, {"openvino": "unsupported"}),
    "an unknown rank": (one("Softmax", None), {"tf2onnx": "unsupported", "coremltools": "unsupported"}),
    "an output that is an input": (Graph([1]).feed("y", [2, 3]), {"tf2onnx": [2, 3]}),
    "an output that is folded": (one("Shape", [2, 3, 4]), {"tf2onnx": [3]}),
    "a dim that must be known": (batched_gather(), {"coremltools": "unsupported"}),
    "NCDHW": (one("MaxPool3D", [1, 2, 3, 4, 5], **NCDHW), {"opencv": "unsupported"}),
    "inputs in another order": (
        Graph([2, 3]).feed("z", [3, 1]).add("y", "MatMul", "x", "z"),
        {"opencv": [2, 1]},
    ),
    "a statistic behind an Identity": (
        batch_norm().add("y", "Identity", "norm:1"),
        {"opencv": "unsupported"},
    ),
}


@pytest.fixture(scope="module")
def importer():
    with ExitStack() as stack:

        @cache
        def start(name):
            return stack.enter_context(Target(name, python=interpreter_of(name)))

        yield start


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "bug"), [(name, bug) for bug, (_, outcomes) in BUGS.items() for name in outcomes]
)
def test_a_known_bug_shows(importer, name, bug):
    graph, outcomes = BUGS[bug]
    assert graph.outcome(importer(name)) == outcomes[name]


@pytest.mark.slow
@pytest.mark.parametrize("case", CORRECT_EVERYWHERE)
@pytest.mark.parametrize("name", IMPORTERS)
def test_names_and_layouts_are_translated(importer, name, case):
    graph, expected = CORRECT_EVERYWHERE[case]
    answer = graph.ask(importer(name), *expected)
    assert {output: tensor.shape for output, tensor in answer.tensors.items()} == expected, answer
    assert {tensor.dtype for tensor in answer.tensors.values()} <= {"float32", None}


@pytest.mark.slow
@pytest.mark.parametrize("name", IMPORTERS)
def test_declining_is_distinguished_from_rejecting(importer, name):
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
        one("Reshape", [1, 4], [1, 1, 1, 4]),
        one("Transpose", [1, 2, 3, 4], [0, 3, 1, 2]),
        one("Mean", [2, 3, 4, 5], [0], keep_dims=False),
    ],
    ids=["vector", "scalar", "one pixel", "unlabelled transpose", "unlabelled image"],
)
def test_opencv_is_not_blamed_for_its_conventions(importer, graph):
    assert graph.outcome(importer("opencv")) == "unsupported"


@pytest.mark.slow
def test_openvino_rejects_what_it_calls_inconsistent_although_that_is_worded_like_a_limit(importer):
    attrs = {"ksizes": [1] * 4, "strides": [1] * 4, "rates": [1] * 4, "padding": "EXPLICIT"}
    answer = one("ExtractImagePatches", [1, 2, 2, 1], **attrs).ask(importer("openvino"), "y:0")
    assert "only SAME and VALID padding modes are supported" in answer.message
    assert answer.kind == "rejected"


@pytest.mark.slow
def test_mnn_is_not_blamed_for_its_packing(importer):
    """MNN takes NCHW for NHWC, which does no harm while the window is 1 on the last axis."""
    assert nchw_pool(2, 1).outcome(importer("mnn")) == [1, 1, 2, 2]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "case"), [(name, case) for case, (_, outcomes) in FALSE_ALARMS.items() for name in outcomes]
)
def test_an_importer_is_not_blamed_for_a_limit_or_for_a_mistake_of_the_adapter(importer, name, case):
    graph, outcomes = FALSE_ALARMS[case]
    assert graph.outcome(importer(name)) == outcomes[name]


@pytest.mark.slow
@pytest.mark.parametrize("name", IMPORTERS)
def test_a_batch_norms_statistics_are_declined(importer, name):
    assert batch_norm().outcome(importer(name), "norm:1") == "unsupported"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["mnn", "opencv"])
def test_an_importer_without_static_shapes_leaves_unknown_dims_to_a_run(importer, name):
    assert one("Relu", [None, 3]).ask(importer(name), "y:0").tensors["y:0"].shape is None


@pytest.mark.slow
def test_mnn_is_not_asked_for_a_shape_that_a_feed_decides(importer):
    answer = one("Reshape", [2, 3], "size").feed("size", [2], "int32").ask(importer("mnn"), "y:0")
    assert answer.tensors["y:0"].shape is None


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("Explicit padding is not yet supported", Unsupported),
        ("Only NHWC <-> NCHW permutations are allowed", Unsupported),
        ("get tensor value: 'axis' must be Const", Unsupported),
        ("Argument shapes are inconsistent", Rejected),
    ],
)
def test_a_limit_is_recognised_by_its_wording(message, kind):
    assert type(refusal(message)) is kind


@pytest.mark.parametrize(
    ("code", "is_a_crash"),
    [
        ("None + 1", True),
        ("len(None)", True),
        ("{}['not supported']", True),
        ("'%y' % 1", True),
        ("first, second = [1]", True),
        ("try: None + 1\nexcept TypeError as error: raise RuntimeError(f'in node y: {error}')", True),
        ("raise TypeError('unsupported dtype')", False),
        ("assert False, 'only NHWC is supported'", False),
        ("try: {}['Erf']\nexcept KeyError as error: raise ValueError(f'{error} is not supported')", False),
    ],
)
def test_an_error_that_python_itself_raises_is_a_crash_whatever_its_words(code, is_a_crash):
    with pytest.raises(Exception) as caught:  # noqa: PT011 (its kind is the question)
        exec(code)
    assert (python_crash(caught.value) is not None) == is_a_crash


def test_only_a_cycle_that_is_no_loop_counts():
    def has_cycle(op):
        graph = Graph([1]).add("y", "Merge", "x", "back").add("back", op, "y")
        return graphdef.has_cycle(graphdef.read_nodes(graph.graph_def.SerializeToString()))

    assert has_cycle("Identity")
    assert not has_cycle("NextIteration")


def test_a_graph_is_cut_as_protobuf_would_cut_it():
    graph = convolution().add("gate", "Relu", "x").add("y", "Tanh", "c:0", "^gate")
    expected = GraphDef.FromString(graph.graph_def.SerializeToString())
    expected.node.add(name="shapesmith_consumer", op="Identity", input=["y:1"])
    graph.feed("unused", [1]).add("later", "Relu", "y")
    cut = graphdef.cut_at(graph.graph_def.SerializeToString(), "y")
    assert GraphDef.FromString(graphdef.with_consumer(cut, "y:1", "Identity")) == expected


def test_nodes_are_read_without_protobuf():
    graph = Graph([1]).add("y", "BiasAdd", "y:1", "gone", "^x", data_format="NCHW")
    nodes = graphdef.read_nodes(graph.graph_def.SerializeToString())
    assert nodes[1] == graphdef.Node("y", "BiasAdd", ["y", "gone", "x"], True, "NCHW", {DT_FLOAT}, True)
    assert graphdef.ancestors(nodes, {"y"}) == {"x", "y", "gone"}
