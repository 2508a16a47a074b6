"""A signature's own names and the tensors inside calls, in `infer`, in Python and in the inliner."""

import json
import random
from dataclasses import replace

import pytest
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef, SignatureDef, TensorInfo

from shapesmith.properties.cli.inner_tensors import without_calls
from shapesmith.properties.graph import graphdef
from shapesmith.reference import Signature, import_graph, infer, load, load_model
from shapesmith.reference.files.loader import SavedModel
from shapesmith.reference.tests.graphs import FLOAT, const, func, function, graph, node, placeholder, types


def call(name, callee, operand):
    return node(name, "StatefulPartitionedCall", operand, f=func(callee), Tin=types(FLOAT), Tout=types(FLOAT))


def doubling(name, operand):
    return [const("axis", 1), node(name, "ConcatV2", operand, operand, "axis:output:0", N=2)]


@pytest.fixture
def model(tmp_path):
    """Two signatures share a function. The default one comes second in the file."""
    layers = function(
        "layers", [node("relu", "Relu", "x"), *doubling("wide", "relu:activations:0")], "wide:output:0"
    )
    graph_def = graph(
        placeholder("other_x", [1, 5]),
        call("call", "wrapper", "other_x"),
        placeholder("serving_x", [None, 3]),
        call("call_1", "wrapper", "serving_x"),
        functions=[layers, function("wrapper", [call("call", "layers", "x")], "call:output:0")],
    )
    signatures = {
        key: SignatureDef(
            inputs={"features": TensorInfo(name=source)}, outputs={"scores": TensorInfo(name=result)}
        )
        for key, source, result in [
            ("other", "other_x:0", "call:0"),
            ("serving_default", "serving_x:0", "call_1:0"),
        ]
    }
    meta = MetaGraphDef(meta_info_def={"tags": ["serve"]}, graph_def=graph_def, signature_def=signatures)
    (tmp_path / "saved_model.pb").write_bytes(SavedModel(meta_graphs=[meta]).SerializeToString())
    return tmp_path


def test_the_summary_uses_the_signatures_names_and_tells_of_the_other_signatures(shapesmith, model):
    assert shapesmith("infer", model, "--input", "features=n,3").text.splitlines()[-4:] == [
        "input   features  float32 [n, 3]  (serving_x:0)",
        "output  scores  float32 [n, 6]  (call_1:0)",
        "",
        "This is the signature serving_default. Choose another with --signature-key: other",
    ]


def test_json_leads_from_the_signatures_names_to_tensors(shapesmith, model):
    answer = json.loads(shapesmith("infer", model, "--json", "--signature-key", "other").text)
    assert answer["inputs"] == ["other_x:0"]
    assert answer["outputs"] == ["call:0"]
    assert answer["input_keys"] == {"features": "other_x:0"}
    assert answer["output_keys"] == {"scores": "call:0"}
    assert answer["signature"] == "other"
    assert answer["signatures"] == ["other", "serving_default"]
    assert answer["tensors"]["wide:0"] == {"op": "ConcatV2", "dtype": "float32", "shape": [1, 10]}


def test_python_looks_up_a_signatures_names_and_inner_tensors_but_lists_the_main_graph(model):
    graph_def, signature = load_model(model)
    signature = replace(signature, inputs={"features": ["n", 3]}, outputs=["scores"])
    tensors = infer(import_graph(graph_def, signature))
    assert list(tensors) == ["serving_x:0", "call_1:0"]
    assert tensors["scores"] is tensors["call_1:0"]
    assert tensors["features"] is tensors["serving_x:0"]
    assert tensors["wide:0"].shape.as_list(n=2) == [2, 6]
    assert "absent:0" not in tensors
    assert list(tensors.with_calls) == ["serving_x:0", "relu:0", "axis:0", "wide:0", "call_1:0"]
    assert tensors.with_calls.symbols["wide:0"] == ["n", 6]


def test_a_flag_may_name_an_inner_tensor(shapesmith, model):
    answer = json.loads(shapesmith("infer", model, "--json", "--input", "relu=7,3").text)
    assert answer["tensors"][answer["output_keys"]["scores"]]["shape"] == [7, 6]
    answer = json.loads(shapesmith("infer", model, "--json", "--output", "call/call/relu").text)
    assert answer["tensors"]["call/call/relu:0"]["shape"] == [1, 5]
    assert "wide:0" not in answer["tensors"]


@pytest.mark.parametrize(
    ("flags", "shapes"), [([], [(None, 3)]), (["--output", "relu"], [(None, 3)]), (["--whole-graph"], None)]
)
def test_a_function_is_annotated_with_what_its_calls_agree_on(shapesmith, model, flags, shapes):
    assert shapesmith("infer", model, "--annotate", model / "shapes.pb", *flags).status == 0
    (relu,) = (one for one in graphdef.all_nodes(load(model / "shapes.pb")) if one.op == "Relu")
    assert graphdef.attr(relu, "_output_shapes") == shapes


def nested_calls(rng):
    """Return a random graph of calls within calls, whose node names often collide.

    Each layer doubles the width of its input.
    """

    def chain(callees):
        nodes, last = [], "x"
        for name in rng.sample(["a", "b", "c", "a/b", "a/a", "b/a/c"], 3):
            if callees and rng.random() < 0.6:
                callee, is_direct = rng.choice(callees), rng.random() < 0.3
                nodes.append(node(name, callee, last) if is_direct else call(name, callee, last))
                last = f"{name}:y:0" if is_direct else f"{name}:output:0"
            else:
                nodes.append(node(name, "ConcatV2", last, last, "axis:output:0", N=2))
                last = f"{name}:output:0"
        return [const("axis", 1), *rng.sample(nodes, 3)], last

    functions = [function(f"F{level}", *chain([f"F{below}" for below in range(level)])) for level in range(3)]
    calls = [call(name, f"F{rng.randrange(3)}", "x") for name in rng.sample("abc", 3)]
    return graph(placeholder("x", [1, 1]), *calls, functions=functions)


@pytest.mark.parametrize("seed", range(30))
def test_the_reference_names_inner_tensors_as_the_inliner_does(seed):
    graph_def = nested_calls(random.Random(seed))
    signature = Signature(outputs=["a:0"] if seed % 2 else [], served=["b:0"])
    ours = infer(import_graph(graph_def, signature)).with_calls
    inlined = infer(import_graph(*without_calls(graph_def, signature)))
    shapes = {name: tensor.shape.as_list() for name, tensor in inlined.items()}
    assert {name: ours[name].shape.as_list() for name in shapes} == shapes
    assert all(name in inlined for name in ours if name not in ("a:0", "b:0", "c:0") and "axis" not in name)


@pytest.mark.parametrize("callee", ["Ping", "F0"])
def test_endless_calls_that_no_output_needs_do_not_hold_up_the_names(callee):
    functions = [function(f"F{i}", [node(n, f"F{i + 1}", "x") for n in "cd"], "c:y:0") for i in range(40)]
    functions += [function("F40", [], "x"), function("Ping", [node("c", "Ping", "x")], "c:y:0")]
    functions.append(function("Layer", [node("relu", "Relu", "x")], "relu:activations:0"))
    nodes = placeholder("x", [5]), node("y", "Layer", "x"), node("z", callee, "x")
    tensors = infer(import_graph(graph(*nodes, functions=functions), Signature(outputs=["y"])))
    assert tensors["relu:0"].shape.as_list() == [5]
