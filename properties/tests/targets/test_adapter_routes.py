"""The adapters convert SavedModels as users do, keep state within a run, and quantise on request."""

from contextlib import ExitStack
from functools import cache

import numpy as np
import pytest

from shapesmith.properties.graph.array import Array
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.graphdef import GraphDef
from shapesmith.properties.graph.saved_model import SavedModel
from shapesmith.properties.targets.protocol import Context
from shapesmith.properties.targets.target import Target
from shapesmith.properties.tests.support.importers import Graph, interpreter_of, noise, one

pytestmark = pytest.mark.slow

X, Z = noise(2, 3), noise(1, 3)
FEEDS = {"x:0": Array.of(X), "z:0": Array.of(Z)}


@pytest.fixture(scope="module")
def importer():
    with ExitStack() as stack:

        @cache
        def start(name, **options):
            return stack.enter_context(Target(name, python=interpreter_of(name), options=options))

        yield start


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """Return a function that makes the case of a SavedModel's signature.

    The case's graph only declares the tensors, and computes something else than the SavedModel.
    """

    @cache
    def folder(model):
        import tensorflow as tf

        module = tf.Module()
        module.total = tf.Variable(tf.ones([2, 3]))
        signatures = {
            "several": {
                "serving_default": lambda m, a: {"second": m - a, "first": a * 2},
                "other": lambda m, a: {"second": m + a, "first": a * 3},
            },
            "stateful": {"only": lambda m, a: {"second": module.total.assign_add(m) + m, "first": a * 2}},
            "clashing": {"only": lambda m, a: {"second": a, "a": a * 2}},
            "constant": {"only": lambda m, a: {"second": m - a, "first": tf.ones([1, 3])}},
        }[model]
        specs = tf.TensorSpec([None, 3], name="M"), tf.TensorSpec([1, 3], name="a")
        traced = {
            key: tf.function(function, autograph=False).get_concrete_function(*specs)
            for key, function in signatures.items()
        }
        tf.saved_model.save(module, path := str(tmp_path_factory.mktemp(model)), traced)
        return path

    def case(model, signature="only", first="first"):
        graph = Graph([None, 3]).feed("z", [1, 3]).add("p", "Identity", "x").add("q", "Identity", "x")
        names = {"M": "x:0", "a": "z:0"}, {first: "q:0", "second": "p:0"}
        saved_model = SavedModel(signature, ("serve",), *names, folder=folder(model))
        return Case(graph.graph_def, {}, ("p:0", "q:0"), saved_model=saved_model)

    return case


def results(target, case, feeds=FEEDS, **context):
    answer = target.ask(case, feeds, context=Context(**context))
    assert answer.kind == "tensors", answer.message
    return [result.numpy() for result in answer.results.values()]


def assert_near(found, expected, atol=1e-5):
    for theirs, truth in zip(found, expected, strict=True):
        np.testing.assert_allclose(theirs, truth, atol=atol)


@pytest.mark.parametrize("name", ["coremltools", "litert", "openvino", "tf2onnx"])
def test_the_outputs_of_a_signature_are_matched_by_name(importer, saved, name):
    tensors = importer(name).ask(saved("several", "other")).tensors
    assert {output: tensor.shape for output, tensor in tensors.items()} == {"p:0": (None, 3), "q:0": (1, 3)}


@pytest.mark.parametrize("name", ["litert", "openvino", "tf2onnx"])
def test_each_signature_is_run(importer, saved, name):
    assert_near(results(importer(name), saved("several", "serving_default")), [X - Z, Z * 2])
    assert_near(results(importer(name), saved("several", "other")), [X + Z, Z * 3])


def test_state_lasts_for_one_run(importer, saved):
    target, case = importer("litert"), saved("stateful")
    assert_near(results(target, case, earlier_feeds=[FEEDS, FEEDS]), [1 + 4 * X, Z * 2])
    assert_near(results(target, case), [1 + 2 * X, Z * 2])


@pytest.mark.parametrize("name", ["litert", "openvino", "tf2onnx"])
def test_a_graph_answers_with_its_last_call(importer, name):
    case = Case(one("Neg", [None, 3]).graph_def, {}, ("y:0",))
    earlier = [{"x:0": Array.of(Z)}]
    assert_near(results(importer(name), case, {"x:0": Array.of(X)}, earlier_feeds=earlier), [-X])


def test_openvino_renames_an_output_that_is_named_like_an_input(importer, saved):
    assert_near(results(importer("openvino"), saved("clashing", first="a")), [Z, Z * 2])


def test_openvino_loses_a_constant_output(importer, saved):
    answer = importer("openvino").ask(saved("constant"))
    assert answer.kind == "rejected"
    assert answer.is_quoted is False
    assert answer.message == "the converted model lacks the output first"


def test_litert_takes_its_ranges_from_each_requests_calibration(importer, saved):
    target = importer("litert", quantize="int8")
    assert target.handshake.precision == "int8"
    graph = Graph([None, 3]).feed("z", [1, 3]).add("y", "Sub", "x", "z")
    narrow = {"z:0": Array.of(Z / 100), "x:0": Array.of(X / 100)}
    for case in Case(graph.graph_def, {}, ("y:0",)), saved("several", "serving_default"):
        assert np.abs(results(target, case, calibration=[narrow])[0]).max() < 0.1
        assert_near(results(target, case, calibration=[FEEDS])[:1], [X - Z], atol=0.05)
        assert_near(results(target, case, calibration=[])[:1], [X - Z])


def test_litert_is_not_blamed_for_samples_of_several_shapes(importer):
    case = Case(one("Sub", [None, 3], "z").feed("z", [None, 3]).graph_def, {}, ("y:0",))
    samples = [dict.fromkeys(FEEDS, Array.of(noise(size, 3))) for size in (2, 5)]
    answer = importer("litert", quantize="int8").ask(case, context=Context(calibration=samples))
    assert answer.kind == "unsupported"
    assert answer.is_quoted is False


def test_a_bad_quantisation_is_explained(importer):
    with pytest.raises(UsageError, match="quantize must be none or dynamic or float16 or int8"):
        importer("litert", quantize="int4")


def test_coremltools_takes_loops_and_branches(importer):
    target = importer("coremltools")
    import tensorflow as tf

    def shape_of(function):
        with tf.Graph().as_default() as graph:
            output = function(tf.compat.v1.placeholder(tf.float32, [2, 3], "x")).name
        answer = target.ask(
            Case(GraphDef.FromString(graph.as_graph_def().SerializeToString()), {}, (output,))
        )
        assert answer.kind == "tensors", answer.message
        return answer.tensors[output].shape

    assert shape_of(lambda x: tf.while_loop(lambda y: y[0] < 3, lambda y: [y + 1], [x[0]])[0]) == (3,)
    assert shape_of(lambda x: tf.cond(x[0, 0] > 0, lambda: x[:, 0], lambda: x[:, 1])) == (2,)
