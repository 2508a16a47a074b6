import csv
import json
from pathlib import Path

import pytest

from shapesmith import fixtures
from shapesmith.reference import load
from shapesmith.reference.constraints import IMPORT_REQUIREMENTS
from shapesmith.reference.tests.graphs import (
    BOOL,
    FLOAT,
    INT,
    const,
    func,
    function,
    graph,
    inferred,
    node,
    placeholder,
    refusal,
    shape_of_y,
    types,
)

REPORTS = Path(fixtures.__file__).with_name("reports")
CALL = {"Tin": types(FLOAT), "Tout": types(FLOAT)}


@pytest.mark.parametrize(
    "row",
    list(csv.DictReader((REPORTS / "EXPECTED.tsv").read_text().splitlines(), delimiter="\t")),
    ids=lambda row: row["file"],
)
def test_graphs_from_bug_reports(row):
    graph_def = load(REPORTS / row["file"])
    if row["shape"] == "refused":
        assert refusal(graph_def).requirement in IMPORT_REQUIREMENTS
        return
    tensor = inferred(graph_def)[row["tensor"]]
    assert tensor.shape.as_list() == json.loads(row["shape"].replace("?", "null"))


def test_a_symbol_survives_a_shape_computation():
    nodes = [
        placeholder("x", [None, 3, 4]),
        node("shape", "Shape", "x"),
        *(const("zero", [0]), const("one", [1]), const("rest", -1)),
        node("first", "StridedSlice", "shape", "zero", "one", "one", T=INT, Index=INT, shrink_axis_mask=1),
        node("target", "Pack", "first", "rest", T=INT, N=2),
        node("y", "Reshape", "x", "target"),
        const("all", [-1]),
        node("flat", "Reshape", "x", "all"),
    ]
    named = inferred(graph(*nodes), inputs={"x": ["batch", 3, 4]})
    assert named.symbols == {"x:0": ["batch", 3, 4], "y:0": ["batch", 12], "flat:0": ["12*batch"]}
    assert named["flat:0"].shape.as_list(batch=2) == [24]
    assert inferred(graph(*nodes)).symbols["y:0"] == ["?1", 12]


def test_two_unknowns_that_broadcast_give_a_third():
    tensors = inferred(graph(placeholder("a", [None]), placeholder("b", [None]), node("y", "Mul", "a", "b")))
    assert list(tensors.symbols.values()) == [["?1"], ["?2"], ["?3"]]


@pytest.mark.parametrize(
    ("sizes", "stride", "padding"),
    [([6, 7], 2, [[0, 1], [1, 1]]), ([None, 6], 2, [[None, None], [0, 1]]), ([None, 6], 1, [[1, 1], [1, 1]])],
)
def test_same_padding_is_resolved(sizes, stride, padding):
    conv = node("y", "Conv2D", "x", "w", strides=[1, 1, stride, stride], padding="SAME", data_format="NCHW")
    tensors = inferred(graph(placeholder("x", [1, 2, *sizes]), placeholder("w", [3, 3, 2, 4]), conv))
    assert tensors.paddings == {"y": padding}


def test_a_pooling_has_the_padding_of_its_spatial_axes():
    pool = node("y", "MaxPool", "x", ksize=[1, 2, 3, 1], strides=[1, 1, 1, 1], padding="SAME")
    assert inferred(graph(placeholder("x", [1, 4, 4, 2]), pool)).paddings == {"y": [[0, 1], [1, 1]]}


def test_a_function_is_called_by_its_name_with_its_attributes():
    pack = node("p", "Pack", "x", "x", N=2, axis={"placeholder": "where"})
    stacked = function("Stacked", [pack], "p:output:0")
    stacked["signature"]["attr"] = [{"name": "where", "type": "int"}]
    assert shape_of_y(placeholder("x", [5]), node("y", "Stacked", "x", where=1), functions=[stacked]) == [
        5,
        2,
    ]


def test_an_error_in_a_function_names_the_calls_that_led_there():
    error = refusal(calling(node("y", "PartitionedCall", "x", f=func("unfit"), **CALL)))
    assert error.node == "s"
    assert error.context[-2:] == ["in function 'unfit'", "called from 'y' (PartitionedCall)"]


def with_two_results(name):
    pair = function(name, [], "x")
    pair["signature"]["output_arg"].append({"name": "z", **FLOAT})
    pair["ret"]["z"] = "x"
    return pair


LIBRARY = [
    function("same", [], "x"),
    function("unfit", [node("s", "Squeeze", "x", squeeze_dims=[0])], "s:output:0"),
    function("lost", [node("s", "Relu", "nowhere")], "s:activations:0"),
    with_two_results("pair"),
]


def case(*branches, **attributes):
    names = {"list": {"func": [{"name": name} for name in branches]}}
    return node("y", "Case", "index", "x", branches=names, **CALL, **attributes)


def calling(caller):
    return graph(placeholder("x", [5]), placeholder("index", [], INT), caller, functions=LIBRARY)


def test_a_branch_that_cannot_run_is_never_taken():
    assert inferred(calling(case("unfit", "same")))["y:0"].shape.as_list() == [5]


@pytest.mark.parametrize(
    ("caller", "constraint"),
    [
        (case("unfit"), "shape.dims-equal"),
        (case("same", "lost"), "graph.inputs-exist"),
        (case("same", "pair"), "node.input-count"),
        (case("same", output_shapes={"list": {"shape": [{}, {}]}}), "attr.valid"),
        (node("y", "While", "x", T=types(FLOAT), cond=func("pair"), body=func("same")), "node.input-count"),
    ],
)
def test_a_call_that_does_not_fit_its_functions_is_refused(caller, constraint):
    assert refusal(calling(caller)).constraint == constraint


def test_recursion_ends_with_an_unknown_shape():
    functions = [function(a, [node("c", b, "x")], "c:y:0") for a, b in [("Ping", "Pong"), ("Pong", "Ping")]]
    assert shape_of_y(placeholder("x", [5]), node("y", "Ping", "x"), functions=functions) is None


@pytest.mark.parametrize(
    ("depth", "calls", "constraint"), [(70, "c", "limit.call-depth"), (40, "cd", "limit.steps")]
)
def test_deep_and_exponential_calls_are_refused(depth, calls, constraint):
    functions = [
        function(f"F{i}", [node(name, f"F{i + 1}", "x") for name in calls], "c:y:0") for i in range(depth)
    ]
    functions.append(function(f"F{depth}", [], "x"))
    assert (
        refusal(graph(placeholder("x", [5]), node("y", "F0", "x"), functions=functions)).constraint
        == constraint
    )


def loop(name, source, body):
    """Return the nodes of a version 1 loop over one variable. `body(name, input)` makes the body's node."""
    return [
        node(f"{name}/enter", "Enter", source, frame_name=name),
        node(f"{name}/merge", "Merge", f"{name}/enter", f"{name}/next", N=2),
        node(f"{name}/switch", "Switch", f"{name}/merge", "go"),
        node(name, "Exit", f"{name}/switch"),
        body(f"{name}/body", f"{name}/switch:1"),
        node(f"{name}/next", "NextIteration", f"{name}/body"),
    ]


def doubling(name, x):
    return node(name, "ConcatV2", x, x, "axis", N=2)


BEFORE_LOOPS = placeholder("l0", [1, 3]), placeholder("go", [], BOOL), const("axis", 0)


def test_what_follows_a_loop_sees_only_its_final_shape():
    loops = *loop("l1", "l0", doubling), *loop("l2", "l1", lambda name, x: node(name, "Relu", x))
    reshape = const("to", [8, 3]), node("y", "Reshape", "l1", "to")
    symbols = inferred(graph(*BEFORE_LOOPS, *loops, *reshape)).symbols
    assert symbols["l1:0"] == symbols["l2:0"] == ["?1", 3]


def test_many_loops_in_a_row_stay_within_the_limit_on_visits():
    nodes = [each for i in range(400) for each in loop(f"l{i + 1}", f"l{i}", doubling)]
    nodes.sort(key=lambda each: each.op == "NextIteration")  # no loop is complete before the next begins
    assert inferred(graph(*BEFORE_LOOPS, *nodes))["l400:0"].shape.as_list() == [None, 3]
