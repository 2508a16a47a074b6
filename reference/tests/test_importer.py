import pytest

from shapesmith.reference import import_graph, infer
from shapesmith.reference.tests.graphs import (
    FLOAT,
    INT,
    const,
    graph,
    inferred,
    node,
    placeholder,
    refusal,
    shape_of_y,
    shape_proto,
    stored,
)

X = placeholder("x", [2, None])


def test_nodes_may_come_in_any_order_with_any_spelling_of_inputs():
    nodes = node("y", "AddV2", "r:0", "x", "^n"), node("n", "NoOp", "^x"), node("r", "Relu", "x"), X
    tensors = infer(import_graph(graph(*nodes).SerializeToString()))
    assert list(tensors) == ["x:0", "r:0", "y:0"]
    assert list(tensors.inputs) == ["x:0"]
    assert list(tensors.outputs) == ["y:0"]
    assert tensors["y:0"].dtype == "float32"
    assert tensors["y:0"].shape.as_list() == [2, None]


@pytest.mark.parametrize(
    ("culprit", "constraint"),
    [
        (node("x", "Relu", "x"), "graph.names-unique"),
        (node("a b", "Relu", "x"), "graph.names-unique"),
        (node("y", "Relu", "nowhere"), "graph.inputs-exist"),
        (node("y", "Relu", "x", "^nowhere"), "graph.inputs-exist"),
        (node("y", "Relu", "x:1"), "graph.inputs-exist"),
        (node("y", "Relu", "y"), "graph.acyclic"),
        (node("y", "Relu", "x", "x"), "node.input-count"),
        (node("y", "Relu", "^x", "x"), "node.input-count"),
        (node("y", "Relu", "x", T=INT), "node.input-dtype"),
        (node("y", "Cast", "x", SrcT=FLOAT), "attr.present"),
        (node("y", "Sqrt", "x", T=INT), "attr.valid"),
        (node("y", "ConcatV2", "x", "x", N=1), "attr.valid"),
        (node("y", "Pack", "x", N=1, axis="0"), "attr.valid"),
        (stored("y", INT, [2], tensor_content=b"abc"), "attr.valid"),
        (placeholder("y", [1] * 255), "limit.rank"),
        (placeholder("y", [2**40, 2**40]), "limit.size"),
        (node("y", "Unpack", "x", num=10**9), "limit.outputs"),
    ],
)
def test_a_malformed_node_is_refused_by_name(culprit, constraint):
    error = refusal(graph(X, culprit))
    assert (error.node, error.op, error.constraint) == (culprit.name, culprit.op, constraint)


@pytest.mark.parametrize(("producer", "shape"), [(21, None), (22, [])])
def test_an_empty_placeholder_shape_depends_on_the_producer(producer, shape):
    assert shape_of_y(placeholder("y", []), producer=producer) == shape


@pytest.mark.parametrize(
    ("values", "shape"), [([4], [4, 4, 4]), ([1, 2], [1, 2, 2]), ([], [0, 0, 0]), ([1, 2, 3], [1, 2, 3])]
)
def test_a_const_repeats_its_last_value(values, shape):
    assert (
        shape_of_y(stored("c", INT, [3], int_val=values), node("y", "Fill", "c", "z"), placeholder("z", []))
        == shape
    )


def test_a_huge_const_is_never_expanded():
    assert shape_of_y(stored("y", FLOAT, [10**11], float_val=[1])) == [10**11]


def test_a_dim_that_overflows_is_an_error():
    nodes = placeholder("x", [2**62]), const("times", [4]), node("y", "Tile", "x", "times")
    assert refusal(graph(*nodes)).constraint == "limit.size"


def test_stored_output_shapes_are_not_trusted():
    assert shape_of_y(X, node("y", "Relu", "x", _output_shapes={"list": {"shape": [shape_proto([7])]}})) == [
        2,
        None,
    ]


def test_ops_without_a_rule_are_listed_and_the_signature_may_give_their_outputs():
    graph_def = graph(X, node("c", "Custom", "x"), node("y", "Relu", "c:2"), node("s", "AsString", "x"))
    tensors = inferred(graph_def)
    assert tensors.unsupported_ops == ["AsString", "Custom"]
    assert [(tensors[name].dtype, tensors[name].rank) for name in ("c:2", "s:0")] == [
        (None, None),
        ("string", None),
    ]
    assert inferred(graph_def, inputs={"c:2": [5]})["y:0"].shape.as_list() == [5]


def test_a_long_chain_in_reverse_order_needs_no_recursion():
    chain = [node(f"n{i + 1}", "Relu", f"n{i}") for i in range(3000)]
    assert shape_of_y(node("y", "Relu", "n3000"), *reversed(chain), placeholder("n0", [3])) == [3]


def test_an_error_shows_the_inputs_and_where_they_came_from():
    nodes = placeholder("a", [2]), placeholder("b", [3]), node("r", "Relu", "b"), node("y", "AddV2", "a", "r")
    assert str(refusal(graph(*nodes))).splitlines() == [
        "node 'y' (AddV2): y.shape[0] is 3, and must be 1 or equal x.shape[0] (2) [AddV2.y.broadcasts]",
        "  input a:0: float32 [2], from Placeholder",
        "  input r:0: float32 [3], from Relu of b:0",
    ]
