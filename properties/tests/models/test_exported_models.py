"""`check --model` reads the models that TensorFlow and Keras export."""

import json
from pathlib import Path

import pytest

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.graphdef import GraphDef
from shapesmith.properties.tests.models.test_models import FAKE, write
from shapesmith.properties.tests.support.sketch import op, x

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A folder of models, each built once."""
    import keras
    import tensorflow as tf
    from keras import layers
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    folder = tmp_path_factory.mktemp("models [1]")
    keras.utils.set_random_seed(0)
    keras.applications.MobileNetV2((96, 96, 3), weights=None).export(folder / "mobilenet", verbose=False)

    words = keras.Input([12], dtype="int32")
    lstm = keras.Model(words, layers.LSTM(6)(layers.Embedding(50, 8, name="embed")(words)))
    lstm.export(folder / "lstm", verbose=False)
    traced = tf.function(lstm).get_concrete_function(tf.TensorSpec([None, 12], "int32"))
    frozen = convert_variables_to_constants_v2(traced).graph.as_graph_def()
    (folder / "lstm.pb").write_bytes(frozen.SerializeToString())

    tokens = keras.Input([10, 16])
    attended = layers.MultiHeadAttention(2, 8, name="attend")(tokens, tokens)
    attention = keras.Model(tokens, layers.LayerNormalization()(tokens + attended))
    attention.export(folder / "attention", verbose=False)

    module, spec = tf.Module(), tf.TensorSpec([None, 2], name="features")
    module.weights = tf.Variable([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])

    def score(features):
        tf.io.write_file(str(folder / "written"), "scored")
        return {"scores": tf.nn.relu(features @ module.weights), "squashed": tf.tanh(features)}

    functions = {"score": score, "total": lambda features: {"sum": tf.reduce_sum(features)}}
    signatures = {key: tf.function(f).get_concrete_function(spec) for key, f in functions.items()}
    tf.saved_model.save(module, folder / "signatures", signatures)

    tf.saved_model.save(module, folder / "unsigned")

    builder = tf.compat.v1.saved_model.Builder(str(folder / "tags"))
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        features = tf.compat.v1.placeholder("float32", [None, 2])
        parts = tf.compat.v1.fixed_size_partitioner(2)
        weights = tf.compat.v1.get_variable("w", initializer=tf.constant([[1.0], [2.0]]), partitioner=parts)
        scores = features @ tf.convert_to_tensor(weights)
        session.run(tf.compat.v1.global_variables_initializer())

        def serving(result):
            signature = tf.compat.v1.saved_model.predict_signature_def({"in": features}, {"out": result})
            return {"serving_default": signature}

        builder.add_meta_graph_and_variables(session, ["serve"], serving(scores))
        builder.add_meta_graph(["serve", "gpu"], serving(tf.tanh(scores)))
    builder.save()

    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.matmul(tf.compat.v1.placeholder("float32", [None, 2]), tf.Variable([[1.0], [2.0]]), name="matmul")
        session.run(tf.compat.v1.global_variables_initializer())
        tf.compat.v1.train.Saver(write_version=1).save(session, str(folder.parent / "version_1"))
    return folder


def asked():
    """Return the nodes of the graph that the recording target has saved."""
    return GraphDef.FromString(Path("asked.pb").read_bytes()).node


def constants():
    return [graphdef.const_values(node) for node in asked() if node.op == "Const"]


@pytest.mark.parametrize("name", ["mobilenet", "lstm", "lstm.pb", "attention"])
def test_the_reference_passes_on_keras_models(shapesmith, exported, name):
    outcome = shapesmith("check --model", exported / name)
    assert outcome.status == 0
    assert outcome.report["notes"] == []


@pytest.mark.parametrize(
    ("name", "target", "op_name", "layer"),
    [
        ("mobilenet", "miscounts_one_depthwise", "DepthwiseConv2dNative", "/block_6_depthwise/"),
        ("lstm", "miscounts_gather", "GatherV2", "/embed/"),
        ("attention", "miscounts_softmax_of_rank_4", "Softmax", "/attend/"),
    ],
)
def test_a_fault_in_one_layer_is_traced_to_it(shapesmith, exported, name, target, op_name, layer):
    outcome = shapesmith(f"check {FAKE}:{target} --model", exported / name)
    (finding,) = outcome.report["findings"]
    assert Finding.read(outcome.finding()).trial().case.ops == [op_name]
    assert layer in finding["origin"]["node"]
    assert not finding["origin"]["node"].startswith("StatefulPartitionedCall")


def test_wrong_numbers_in_one_layer_are_traced_to_it(shapesmith, exported):
    """The target is sound in all other layers, which are compared too."""
    target = "py:shapesmith.properties.tests.faulty.one_layer:depthwise"
    outcome = shapesmith(f"check {target} --model", exported / "mobilenet")
    (finding,) = outcome.report["findings"]
    assert Finding.read(outcome.finding()).trial().case.ops == ["DepthwiseConv2dNative"]
    assert finding["verdict"] == "wrong-values"
    assert finding["cases"] == 1
    assert "/block_13_depthwise/" in finding["origin"]["node"]
    assert outcome.report["values_compared"] == outcome.report["cases"]


def test_a_signature_is_frozen_with_its_own_weights_and_names(shapesmith, exported):
    flags = "--signature-key score --input features=7,2 --output scores --model"
    assert shapesmith(f"check {FAKE}:recording {flags}", exported / "signatures").status == 0
    assert {node.op for node in asked()} - {"Identity"} == {"Placeholder", "Const", "MatMul", "Relu"}
    assert constants() == [[1, 2, 3, 4, 5, 6]]
    assert not (exported / "written").exists()
    outcome = shapesmith(f"infer --json {flags.removesuffix('--model')}", exported / "signatures")
    assert "[7, 3]" in json.dumps(json.loads(outcome.text))


def test_tags_choose_a_graph_and_partitioned_variables_are_read(shapesmith, exported):
    assert shapesmith(f"check {FAKE}:recording --tags gpu,serve --model", exported / "tags").status == 0
    assert "Tanh" in {node.op for node in asked()}
    assert constants()[:2] == [[1], [2]]


def test_a_checkpoint_of_format_1_is_read(shapesmith, exported):
    outcome = shapesmith(
        f"check {FAKE}:recording --output matmul --model", exported.parent / "version_1.meta"
    )
    assert outcome.status == 0
    assert constants() == [[1, 2]]


def test_infer_shows_the_layers_under_the_names_that_check_uses(shapesmith, exported):
    shapesmith(f"check {FAKE}:recording --model", exported / "attention")
    (softmax,) = (node.name for node in asked() if node.op == "Softmax")
    shown = json.loads(shapesmith("infer --json --annotate shapes.pb", exported / "attention").text)
    assert shown["tensors"][f"{softmax}:0"]["shape"] == [None, 2, 10, 10]
    annotated = graphdef.all_nodes(GraphDef.FromString(Path("shapes.pb").read_bytes()))
    assert [(None, 2, 10, 10)] in [
        list(graphdef.attr(n, "_output_shapes", ())) for n in annotated if n.op == "Softmax"
    ]


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("signatures", "--signature-key k", "the model has: score, total"),
        ("signatures", "--signature-key score --output score", "Its signature has: scores, squashed"),
        ("signatures", "--signature-key score --input x=1,2", "They need: features"),
        ("unsigned", "", "It has no signature"),
        ("tags", "--tags train", "the model has: serve; serve,gpu"),
    ],
)
def test_a_wrong_choice_lists_the_right_ones(shapesmith, exported, name, arguments, message):
    outcome = shapesmith(f"check {arguments} --model", exported / name)
    assert outcome.status == 2
    assert message in outcome.text


def test_an_input_of_unknown_rank_takes_the_shape_that_it_is_given(shapesmith):
    write(op("Relu", x(None)))
    assert shapesmith(f"check {FAKE}:recording --model model.pb --input x1=2,3").status == 0
    assert graphdef.source_shape(asked()[0]) == (2, 3)
