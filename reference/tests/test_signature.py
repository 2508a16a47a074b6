import pytest

from shapesmith.reference import GraphError, Signature, import_graph, infer
from shapesmith.reference.tests.graphs import graph, inferred, node, placeholder, refusal

GRAPH = graph(
    placeholder("images", [None, 3]),
    node("logits", "Relu", "images"),
    placeholder("labels", None),
    node("loss", "Neg", "labels"),
)
TEXT = "# a model\ninput, images:0, TF_FLOAT, [8, 3]  # fed\n\noutput, logits:0, TF_FLOAT, [8, 3]\n"


def test_outputs_keep_only_what_they_depend_on():
    tensors = inferred(GRAPH, inputs={"images": [8, None]}, outputs=["logits"])
    assert {name: tensor.shape.as_list() for name, tensor in tensors.items()} == {
        "images:0": [8, 3],
        "logits:0": [8, 3],
    }


def test_the_graph_records_inputs_and_outputs_in_the_signatures_order():
    imported = import_graph(GRAPH, Signature(inputs={"labels": [2]}, outputs=["loss", "logits"]))
    inputs = [(name, tensor.dtype, tensor.shape.as_list()) for name, tensor in imported.inputs.items()]
    assert inputs == [("labels:0", "float32", [2]), ("images:0", "float32", [None, 3])]
    assert list(imported.outputs) == ["loss:0", "logits:0"]


@pytest.mark.parametrize(
    "signature",
    [
        {"inputs": {"images": [8, 4]}},
        {"inputs": {"images": [8]}},
        {"inputs": {"images": None}, "dtypes": {"images": "int32"}},
        {"outputs": ["logits"], "output_shapes": {"logits": [1, 4]}},
    ],
)
def test_a_signature_that_contradicts_the_graph_is_refused(signature):
    assert refusal(GRAPH, **signature).constraint == "signature.fits-graph"


def test_an_unknown_name_gets_the_nearest_ones():
    assert "nearest: logits" in str(refusal(GRAPH, outputs=["logit:0"]))


@pytest.mark.parametrize("text", [TEXT, "\ufeff" + TEXT.replace("\n", "\r\n"), TEXT.replace(" ", "\t")])
def test_a_signature_file(tmp_path, text):
    (tmp_path / "test.info").write_bytes(text.encode())
    tensors = infer(import_graph(GRAPH, Signature.read(tmp_path / "test.info")))
    assert {name: tensor.shape.as_list() for name, tensor in tensors.outputs.items()} == {"logits:0": [8, 3]}


@pytest.mark.parametrize(
    "line",
    [
        "input, x",
        "feed, x, TF_FLOAT, []",
        "input, x, TF_REAL, []",
        "input, x, TF_FLOAT, [1",
        "input, x, TF_FLOAT, [-2]",
        "input, a, TF_FLOAT, []",
    ],
)
def test_a_malformed_line_is_named(line):
    with pytest.raises(GraphError, match=r"line 2 .*signature\.syntax"):
        Signature.parse(f"input, a, TF_FLOAT, []\n{line}")
