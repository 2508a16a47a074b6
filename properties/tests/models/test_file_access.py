"""`check --model` executes none of a model's ops that would read or write a file."""

from pathlib import Path

import pytest

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.graphdef import GraphDef, NodeDef
from shapesmith.reference.tests.graphs import attr_map

pytestmark = pytest.mark.slow

STRING, FLOAT = graphdef.DTYPE_NUMBERS["string"], graphdef.DTYPE_NUMBERS["float32"]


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
