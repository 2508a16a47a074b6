"""`check --model`: a user's own files, from loading them to naming the node at fault."""

import json
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.graphdef import GraphDef, NodeDef
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.reference.tests.graphs import attr_map

pytestmark = pytest.mark.slow

FAKE = "py:shapesmith.properties.tests.fake_targets.simple"
STRING, FLOAT = graphdef.DTYPE_NUMBERS["string"], graphdef.DTYPE_NUMBERS["float32"]


# Nothing reaches outside the process


def strings(name, *texts, shape=()):
    node = graphdef.const(name, "string", shape)
    node.attr["value"].tensor.string_val.extend(str(text).encode() for text in texts)
    return node


def file_access_nodes(kind, path):
    """Return nodes that use `path` with the op `kind`, after `x`. The last node is called `effect`."""
    source, listed = strings("path", path), {"list": {"type": [FLOAT]}}
    source.input.append("^x")
    effect = NodeDef(name="effect", op=kind, input=["path"])
    if kind == "SaveV2":
        effect.MergeFrom(NodeDef(input=["keys", "parts", "x"], attr=attr_map({"dtypes": listed})))
        return [source, strings("keys", "w", shape=[1]), strings("parts", "", shape=[1]), effect]
    if kind == "WriteFile":
        effect.input.append("path")
    if kind == "PrintV2":
        effect.attr["output_stream"].s = f"file://{path}".encode()
    return [source, effect]


def in_a_function(graph_def, body):
    """Add a call of a function that returns `x`, and executes the `body` as a side effect."""
    function = graph_def.library.function.add(ret={"same": "x"}, control_ret={"effect": "effect"})
    function.signature.MergeFrom(
        type(function.signature)(name="f", is_stateful=True, control_output=["effect"])
    )
    function.signature.input_arg.add(name="x", type=FLOAT)
    function.signature.output_arg.add(name="same", type=FLOAT)
    for node in body:
        node.input[:] = [name if name in ("x", "^x") else f"{name}:output:0" for name in node.input]
    function.node_def.extend(body)
    types = {"list": {"type": [FLOAT]}}
    attrs = {"Tin": types, "Tout": types, "f": {"func": {"name": "f"}}}
    graph_def.node.add(name="effect", op="StatefulPartitionedCall", input=["x"], attr=attr_map(attrs))


def write_model_with_file_access(kind, place, path):
    graph_def = GraphDef(node=[graphdef.placeholder("x", "float32", [2])], versions={"producer": 1000})
    if place == "in a function":
        in_a_function(graph_def, file_access_nodes(kind, path))
    else:
        graph_def.node.extend(file_access_nodes(kind, path))
    inputs = {"beside": ["x"], "awaited": ["x", "^effect"], "in a function": ["effect"]}[place]
    graph_def.node.add(name="y", op="Relu", input=inputs, attr=attr_map({"T": {"type": FLOAT}}))
    Path("model.pb").write_bytes(graph_def.SerializeToString())


@pytest.mark.parametrize(
    "place",
    ["in a function", *(pytest.param(place, marks=pytest.mark.slow) for place in ("beside", "awaited"))],
)
@pytest.mark.parametrize("kind", ["SaveV2", "WriteFile", "PrintV2", "ReadFile"])
def test_a_model_is_judged_without_touching_a_file(shapesmith, tmp_path, kind, place):
    (folder := tmp_path / "mine").mkdir()
    files = {folder / name: b"precious" for name in ("file", "file.index")}
    for path, content in files.items():
        path.write_bytes(content)
    # To read a file that is not there would fail the run.
    write_model_with_file_access(kind, place, folder / ("absent" if kind == "ReadFile" else "file"))
    outcome = shapesmith("check --model model.pb")
    assert {path: path.read_bytes() for path in folder.iterdir()} == files
    assert outcome.status == 0
    assert outcome.report["ops"]["Relu"]["evidence"]
    assert kind in " ".join(outcome.report["notes"])


def test_an_output_that_needs_a_file_is_not_judged_and_fails_the_run(shapesmith, tmp_path):
    (tmp_path / "file").write_text("precious")
    write_model_with_file_access("ReadFile", "beside", tmp_path / "file")
    outcome = shapesmith("check --model model.pb --output effect --output y")
    assert outcome.status == 1
    assert outcome.report["unjudged"] == ["effect:0 of model.pb, as it needs ReadFile, which is never run"]
    assert "ReadFile" in shapesmith("check --model model.pb --output effect").text


# Obstacles and findings


def write(term):
    Path("model.pb").write_bytes(case_of(term).serialized)


def test_one_run_lists_every_obstacle(shapesmith):
    scaled = op("Mul", op("Relu", x([None, 3])), op("Rsqrt", c([1, 2, 3], "float32")))
    write(op("Relu", op("Sigmoid", op("Tanh", scaled))))
    outcome = shapesmith(f"check {FAKE}:declines_two_ops_and_miscounts_tanh --model model.pb")
    assert outcome.status == 1
    assert outcome.report["problems"] == [
        "The target declines Relu in model.pb, at y2 and 1 more: no Relu.",
        "The target declines Rsqrt in model.pb, at y4: no Rsqrt.",
    ]
    (finding,) = outcome.report["findings"]
    assert finding["op"] == "Tanh"
    assert finding["origin"] == {"model": "model.pb", "node": "y6"}
    assert outcome.report["ops"]["Sigmoid"]["evidence"]


@pytest.mark.parametrize("limit", ["", "--time 1h"])
def test_a_target_without_static_shapes_is_obstructed_by_a_run_that_it_declines(shapesmith, limit):
    write(op("Relu", op("Tanh", op("Relu6", x([2, 3])))))
    outcome = shapesmith(f"check {NUMPY}:runs_no_tanh --model model.pb {limit}")
    assert outcome.report["problems"] == ["The target declines Tanh in model.pb, at y3: no Tanh."]
    assert outcome.report["ops"]["Relu"]["evidence"]


def test_a_finding_keeps_the_failure_of_the_whole_model(shapesmith):
    write(op("Relu", op("Tanh", op("Sigmoid", x([1, 3])))))
    outcome = shapesmith(f"check {FAKE}:has_two_errors --model model.pb")
    reasons = [finding["observed"] for finding in outcome.report["findings"]]
    assert any("cannot fuse these" in reason for reason in reasons)


def test_a_part_of_a_model_is_judged_alone(shapesmith):
    write(op("Relu", op("Tanh", op("Sigmoid", op("Relu", x([None, 3]))))))
    outcome = shapesmith("check fake:declines_relu --model model.pb --input y2=5,3 --output y4")
    assert outcome.status == 0
    assert {*outcome.report["ops"]} - {"Placeholder"} == {"Sigmoid", "Tanh"}


def test_unknown_channels_are_those_that_the_first_weights_take(shapesmith):
    weights = c([[[[1], [2], [3]]]], "float32")
    write(op("Conv2D", x([None] * 4, fed=[1, 2, 2, 3]), weights, strides=[1] * 4, padding="SAME"))
    assert shapesmith("check --model model.pb").status == 0


def test_integer_inputs_may_index_a_table_of_two_rows(shapesmith):
    write(op("GatherV2", c([[1], [2]], "float32"), x([1, 8], "int32"), c(0)))
    assert shapesmith("check --model model.pb").status == 0


def test_a_cond_as_tensorflow_1_writes_it_is_judged(shapesmith):
    predicate, data = x([], "bool"), x([2])
    pivot = op("Identity", op("Switch", predicate, predicate).at(1))
    switch = op("Switch", data, op("Identity", predicate))
    write(op("Merge", switch, op("Mul", switch.at(1), c(2, "float32").after(pivot))))
    assert shapesmith("check --model model.pb").status == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--model .", "a folder without saved_model.pb"),
        ("--model model.pb --output z", "--output names z, which model.pb does not have"),
        ("--model model.pb --output y2:1", "y2:1"),
        ("--model model.pb --input z=1", "--input names z, but the outputs need no such input"),
        ("--model model.pb --input x1=1,4", "gives x1 the shape [1, 4]"),
        ("--model model.pb --input x1=?,3", "with every size given"),
        ("--model model.pb --input x1=absent.npy", "Cannot read absent.npy"),
        ("--model model.pb --input x1=wide.npy", "float32[1,4], but it is float32[?,3]"),
        ("--model model.pb --input x1=whole.npy", "int32"),
        ("--model model.keras", ".export("),
        ("--model large.pb", "The limit is 1.2 GB"),
        ("--model model.pb --signature-key k", "no signature 'k'"),
        ("--output y2", "--output needs --model"),
    ],
)
def test_a_wrong_call_is_explained(shapesmith, arguments, message):
    write(op("Relu", x([None, 3])))
    np.save("wide.npy", np.ones((1, 4), "float32"))
    np.save("whole.npy", np.ones((1, 3), "int32"))
    ZipFile("model.keras", "w").writestr("config.json", "{}")
    with Path("large.pb").open("wb") as sparse:
        sparse.truncate(1_300_000_000)
    outcome = shapesmith(f"check {arguments}")
    assert outcome.status == 2
    assert message in outcome.text


# The verdict


NUMPY = "py:shapesmith.properties.tests.fake_targets.numpy_importer"


def test_the_owners_inputs_decide_and_the_first_wrong_layer_is_named(shapesmith):
    write(op("Sub", op("Relu6", op("Relu", x([None, 3]))), c([1, 2, 3], "float32")))
    np.save("small.npy", np.float32([[3, 2, 1]]))
    np.save("large.npy", np.asfortranarray([[1, 2, 3], [4, 5, 77.125]], ">f4"))
    passed = shapesmith(f"check {NUMPY}:unbounded --model model.pb --input x1=small.npy")
    assert passed.status == 0
    assert "y5:0: the largest error is 0, and" in passed.text
    failed = shapesmith(f"check {NUMPY}:unbounded --model model.pb --input x1=large.npy")
    assert "The first layer of model.pb that diverges is y3 (Relu6)." in failed.text
    assert {one["name"]: one["largest_error"] for one in failed.report["layers"]} == {
        "y2:0": 0,
        "y3:0": 71.125,
        "y5:0": 71.125,
    }
    assert not [path for path in failed.finding().iterdir() if b"77.125" in path.read_bytes()]


def test_made_up_ids_span_their_table(shapesmith):
    write(op("GatherV2", c(np.arange(500)[:, None], "float32"), x([1, 8], "int32"), c(0)))
    outcome = shapesmith(
        "check py:shapesmith.properties.tests.faulty.one_layer:wrapping_gather --model model.pb"
    )
    assert outcome.report["outputs"][0]["is_wrong"]


def test_a_refusal_of_only_the_split_model_does_not_count(shapesmith):
    write(op("Relu", op("Sigmoid", op("Tanh", x([2, 3])))))
    outcome = shapesmith(f"check {FAKE}:refuses_inner_outputs --model model.pb")
    assert outcome.status == 0
    assert "is split, so they do not count" in outcome.text


def test_a_run_whose_time_is_up_has_the_verdict_on_the_whole(shapesmith):
    write(op("Relu", op("Tanh", x([2, 3]))))
    outcome = shapesmith(f"check {NUMPY}:right --model model.pb --time 0.001s")
    assert outcome.status == 0
    assert outcome.report["outputs"][0]["judged"] == 1
    assert "The time was up" in outcome.report["notes"][0]


# What TensorFlow and Keras export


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
