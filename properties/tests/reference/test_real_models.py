"""Tests the reference on whole models: Keras, TensorFlow's own control flow, and public graphs."""

import csv
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from shapesmith.properties.tools.benchmarks.inference import (
    freeze,
    import_tensorflow,
    static_shapes,
    strip_output_shapes,
)
from shapesmith.reference import Signature, annotate, import_graph, infer, load, load_model

PUBLIC_GRAPHS = Path(os.environ.get("SHAPESMITH_GRAPHS", Path(__file__).parents[4] / "shared" / "graphs"))


@pytest.fixture(scope="module")
def tf():
    return import_tensorflow()


def contradicts(a, b):
    if a is None or b is None:
        return False
    return len(a) != len(b) or any(x != y and None not in (x, y) for x, y in zip(a, b, strict=True))


def knows_less(a, b):
    return b is not None and (
        a is None or any(x is None and y is not None for x, y in zip(a, b, strict=True))
    )


def executed_shapes(tf, graph_def, names, x):
    """Execute the graph on `x`, and return the named tensors' shapes. Grappler is off, to keep them all."""
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.compat.v1.Session(graph=graph, config=config) as session:
        return {
            name: list(np.shape(value))
            for name, value in zip(names, session.run(names, {"x:0": x}), strict=True)
        }


def inside_loops(graph):
    """Return the nodes between an Enter and its Exit, whose outputs cannot be fetched."""
    inside = set()
    for node in graph.nodes.values():
        if node.op == "Enter" or (node.op != "Exit" and inside.intersection(node.after)):
            inside.add(node.name)
    return inside


def lstm(keras):
    layers = [keras.layers.LSTM(8, return_sequences=True), keras.layers.Bidirectional(keras.layers.GRU(4))]
    return keras.Sequential([keras.Input((7, 5)), *layers, keras.layers.Dense(2)])


def transformer_block(keras):
    layers = keras.layers
    x = keras.Input((10, 16))
    attended = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 8)(x, x, use_causal_mask=True))
    mixed = layers.Dense(16)(layers.Dense(32, activation="gelu")(attended))
    return keras.Model(x, layers.LayerNormalization()(attended + mixed))


@pytest.mark.slow
@pytest.mark.parametrize(
    "model", ["MobileNetV2", "EfficientNetB0", "ResNet50", "ConvNeXtTiny", lstm, transformer_block]
)
def test_keras_models_get_the_shapes_of_a_run_once_the_batch_is_bound(tf, model):
    model = getattr(tf.keras.applications, model)(weights=None) if isinstance(model, str) else model(tf.keras)
    graph_def, sizes = freeze(model), model.inputs[0].shape[1:]
    graph = import_graph(graph_def, Signature(inputs={"x": ["batch", *sizes]}, outputs=["Identity"]))
    tensors = infer(graph)
    assert tensors.unsupported_ops == []

    static = static_shapes(graph_def)
    for name in tensors:
        ours, (dtype, shape) = tensors[name].shape.as_list(), static[name]
        assert tensors[name].dtype == dtype, name
        assert not contradicts(ours, shape), name
        assert not knows_less(ours, shape), name

    data = {
        name: node.name
        for node in graph.nodes.values()
        for name in (node.outputs[:1] if node.op.startswith("FusedBatchNorm") else node.outputs)
        if tensors[name].dtype not in ("variant", "resource")
    }
    bound = {name: tensors[name].shape.as_list(batch=3) for name in data}
    assert [name for name, shape in bound.items() if shape is None or None in shape] == []
    inside = inside_loops(graph)
    fetched = [name for name, node in data.items() if node not in inside]
    executed = executed_shapes(tf, graph_def, fetched, np.ones((3, *sizes), np.float32))
    assert {name: bound[name] for name in fetched} == executed


def growing_loop(tf, x):
    invariants = [tf.TensorShape([]), tf.TensorShape([None, None])]
    step = lambda i, y: (i + 1, tf.concat([y, x], 1))  # noqa: E731
    return tf.while_loop(lambda i, y: i < 2, step, [0, x], invariants)[1]


def collecting_loop(tf, x):
    step = lambda i, items: (i + 1, items.write(i, x * 2))  # noqa: E731
    return tf.while_loop(lambda i, items: i < 4, step, [0, tf.TensorArray(tf.float32, 4)])[1].stack()


def conditional(tf, x):
    return tf.cond(tf.reduce_sum(x) > 0, lambda: x[:, :2], lambda: x)


def switch_case(tf, x):
    return tf.switch_case(tf.size(x) % 2, [lambda: tf.transpose(x), lambda: tf.transpose(x) + 1])


def nested_call(tf, x):
    return tf.function(
        lambda y: tf.reshape(y[:, :, None] * tf.ones(4), [tf.shape(y)[0], -1]), autograph=False
    )(x)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("build", "varying_axes"),
    [(growing_loop, [1]), (collecting_loop, []), (conditional, [1]), (switch_case, []), (nested_call, [])],
)
def test_the_batch_is_followed_through_control_flow(tf, monkeypatch, build, varying_axes, version):
    from tensorflow.python.ops import control_flow_util

    monkeypatch.setattr(control_flow_util, "ENABLE_CONTROL_FLOW_V2", version == 2)
    with tf.Graph().as_default() as graph:
        tf.identity(build(tf, tf.compat.v1.placeholder(tf.float32, [None, 3], "x")), "y")
    graph_def = graph.as_graph_def()
    shape = infer(import_graph(graph_def, Signature(inputs={"x": ["batch", 3]})))["y:0"].shape
    for batch in 2, 5:
        executed = executed_shapes(tf, graph_def, ["y:0"], np.ones((batch, 3), np.float32))["y:0"]
        expected = [None if axis in varying_axes else size for axis, size in enumerate(executed)]
        assert shape.as_list(batch=batch) == expected


def test_a_saved_model_is_inferred_through_its_variables(tf, tmp_path):
    module = tf.Module()
    module.weights = tf.Variable(tf.ones([3, 5]))
    spec = tf.TensorSpec([None, 3])
    serve = tf.function(lambda x: x @ module.weights, input_signature=[spec], autograph=False)
    total = tf.function(
        lambda x: tf.reduce_sum(x @ module.weights, 0), input_signature=[spec], autograph=False
    )
    tf.saved_model.save(module, str(tmp_path), {"serving_default": serve, "total": total})
    for key, function in (None, serve), ("total", total):
        tensors = infer(import_graph(*load_model(tmp_path, key=key)))
        expected = function.get_concrete_function().output_shapes.as_list()
        assert [tensor.shape.as_list() for tensor in tensors.outputs.values()] == [expected]


def test_tensorflow_imports_the_annotations_and_learns_from_them(tf):
    with tf.Graph().as_default() as built:
        x = tf.compat.v1.placeholder(tf.float32, [None, 3, 4])
        tf.reshape(x, [tf.shape(x)[0], -1], name="y")
    graph_def = built.as_graph_def()
    assert static_shapes(graph_def)["y:0"] == ("float32", [None, None])
    graph = import_graph(graph_def)
    annotate(graph_def, graph, infer(graph))
    assert static_shapes(graph_def)["y:0"] == ("float32", [None, 12])


def downstream_of_ops_without_a_rule(graph_def, graph, unsupported_ops):
    """Return the nodes that have an op without a rule, or that depend on such a node's data.

    A call counts as such a node if its function holds such an op.
    """
    names = set(unsupported_ops)
    uses = lambda node: {node.op, *(value.func.name for value in node.attr.values())}  # noqa: E731
    for _ in graph_def.library.function:
        names |= {
            f.signature.name for f in graph_def.library.function if any(names & uses(n) for n in f.node_def)
        }
    reached = {node.name for node in graph_def.node if names & uses(node)}
    while True:
        size = len(reached)
        for name, node in graph.nodes.items():
            if any(source.rpartition(":")[0] in reached for source in node.inputs):
                reached.add(name)
        if len(reached) == size:
            return reached


def stored_shapes(tf, graph_def):
    return {
        f"{node.name}:{port}": None if shape.unknown_rank else tf.TensorShape(shape).as_list()
        for node in graph_def.node
        if "_output_shapes" in node.attr
        for port, shape in enumerate(node.attr["_output_shapes"].list.shape)
    }


def compare_public_graph(tf, path):
    """Yield each tensor's name, and how the reference's shape compares with static inference."""
    graph_def = tf.compat.v1.GraphDef.FromString(load(path).SerializeToString())
    stored = stored_shapes(tf, graph_def)
    strip_output_shapes(graph_def)
    graph = import_graph(graph_def)
    tensors = infer(graph)
    excused = downstream_of_ops_without_a_rule(graph_def, graph, tensors.unsupported_ops)
    for name, (dtype, shape) in static_shapes(graph_def).items():
        ours = tensors[name].shape.as_list()
        if tensors[name].dtype != dtype or contradicts(ours, shape):
            yield name, "wrong"
        elif knows_less(ours, shape):
            is_excused = name.rpartition(":")[0] in excused
            yield name, "downstream of an op without a rule" if is_excused else "vaguer"
        elif ours == shape:
            yield name, "agree"
        elif stored.get(name) is None:
            yield name, "sharper"
        else:
            yield name, "wrong" if contradicts(ours, stored[name]) else "sharper, and fits the stored shape"
    annotate(graph_def, graph, tensors)
    static_shapes(graph_def)


@pytest.mark.slow
@pytest.mark.skipif(not PUBLIC_GRAPHS.is_dir(), reason="no folder of public graphs; set SHAPESMITH_GRAPHS")
def test_public_graphs_get_tensorflows_shapes_or_sharper_ones(tf, capsys):
    rows = csv.DictReader((PUBLIC_GRAPHS / "SOURCES.tsv").read_text().splitlines(), delimiter="\t")
    files = [row["file"] for row in rows if row["tensorflow_imports"] == "yes"]
    verdicts = [(file, *each) for file in files for each in compare_public_graph(tf, PUBLIC_GRAPHS / file)]
    counts = Counter(verdict for _, _, verdict in verdicts)
    with capsys.disabled():
        print(f"\n{len(files)} public graphs, {len(verdicts)} tensors: {dict(counts)}")
    assert [entry for entry in verdicts if entry[2] in ("wrong", "vaguer")] == []
    assert counts["agree"]
