"""A run's files say what was found, and text from graphs and targets is escaped in all of them."""

import ast
import json
from itertools import combinations
from string import ascii_lowercase
from xml.etree import ElementTree

import numpy as np
import pytest
from markdown_it import MarkdownIt

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.graph import notation
from shapesmith.properties.graph.array import Array
from shapesmith.properties.graph.graphdef import GraphDef, const, placeholder
from shapesmith.properties.graph.tensor import Tensor, Value
from shapesmith.properties.oracle.truth import Numbers, Run, Truth
from shapesmith.properties.reports import answers, drawing, heatmap, literals, output, terminal
from shapesmith.properties.targets.protocol import Answer
from shapesmith.properties.tests.support.reported import (
    CHAIN,
    crash,
    finding,
    graph,
    guess,
    hostile,
    junit_results,
    miscomputed,
    node,
    report,
    save_hostile_run,
    saved,
)
from shapesmith.properties.tests.support.sketch import case_of, op, x
from shapesmith.properties.verdicts.tally import OpTally, Tally
from shapesmith.properties.verdicts.trial import Trial


def test_a_folder_holds_the_finding_and_its_graph(tmp_path):
    found = finding(guess())
    path = saved(found, tmp_path)
    assert Finding.read(path) == found
    assert GraphDef.FromString((path / "graph.pb").read_bytes()) == guess().case.graph_def


def test_the_issue_gives_the_three_answers_with_the_run_that_refutes(tmp_path):
    path = saved(finding(guess()), tmp_path)
    text = (path / "issue.md").read_text()
    assert "| `y:0` | `float32[?,3]` | `float32[5,3]` | `[2,3]` |" in text
    assert "x of shape [5, 3]" in text
    assert "`7.7`" in text
    assert 'op: "Relu"' in text
    test, script = ((path / name).read_text().strip() for name in ("regression.py", "reproduce.py"))
    assert text.index(test) < text.index(script)


def test_the_issue_on_wrong_values_has_the_feeds_both_results_and_the_first_difference(tmp_path):
    path = saved(finding(miscomputed()), tmp_path)
    text = (path / "issue.md").read_text()
    assert "for Relu: `0.3` at `[1,0]`, where TensorFlow computes 0" in text.splitlines()[0]
    assert "| `[1,0]` | `0.0` | `0.3` | wrong |" in text
    assert all(row in text for row in ("[-0.3,  4. ]", "[0. , 4. ]", "[0.3, 4. ]"))
    assert 'np.array([1.0, 2.5, -0.3, 4.0], "float32")' in (path / "reproduce.py").read_text()


@pytest.mark.parametrize(
    "elements",
    [
        np.float32([[0.1, -1e-30]]),
        np.float16(0.1),
        np.float32([np.nan]),
        np.arange(999),
        np.zeros((0, 2), bool),
    ],
)
def test_numbers_are_written_as_python_exactly(elements):
    assert Array.of(eval(literals.array(np.asarray(elements)))) == Array.of(elements)


def test_an_op_is_credited_with_its_own_features_alone():
    case = case_of(op("Relu", op("Pack", x([2]), axis=-1)))
    shapes = {"x1:0": (2,), "y2:0": (2, 1), "y3:0": (2, 1)}
    static, tally = {name: Tensor(shape, "float32") for name, shape in shapes.items()}, Tally()
    tally.count_for_its_ops(Trial(case, Truth("valid", static, [Run(shapes)]), Answer("tensors", static)))
    assert tally.ops["Pack"].features == {"negative-axis": 1}
    assert tally.ops["Relu"].features == {}


def test_a_huge_graph_is_not_said_to_have_run():
    shape = (1 << 32, 3)
    case = graph(placeholder("x", "float32", shape), node("y", "Relu", "x"), x=Value((2, 3)))
    truth = Truth("valid", {"y:0": Tensor(shape, "float32")}, [Run({"y:0": shape})])
    (row,) = answers.rows(Trial(case, truth, Answer("tensors", {"y:0": Tensor((0, 3))})))
    assert row.executed == "too large to run"


def test_a_wrong_shape_in_a_run_stands_beside_tensorflows_on_the_same_data():
    case = graph(placeholder("x", "float32", (2,)), node("y", "Unique", "x"), x=Value((2,)))
    static, numbers = {"y:0": Tensor((None,), "float32")}, Numbers(shapes={"y:0": (1,)})
    truth = Truth("valid", static, [Run({"y:0": (2,)})], numbers=numbers)
    answer = Answer("tensors", static, results={"y:0": Array.of(np.ones(2, "float32"))}, ran=True)
    (row,) = answers.rows(Trial(case, truth, answer))
    assert row.executed == "float32[1]"
    assert row.target == "[2]"


def test_foreign_text_stays_inside_the_code_of_an_issue(tmp_path):
    text = (saved(hostile(), tmp_path) / "issue.md").read_text()
    tokens = MarkdownIt("commonmark").enable("table").parse(text)
    parts = [part for token in tokens for part in token.children or [token]]
    assert {part.type for part in parts if "onerror" in part.content} == {"code_inline", "fence"}
    assert [token.type for token in tokens].count("td_open") == 4
    assert not {"\x00", "\x1b"} & set(text)


def test_foreign_names_are_string_literals_in_the_script(tmp_path):
    found = hostile()
    tree = ast.parse((saved(found, tmp_path) / "reproduce.py").read_text())
    assert set(found.case.truth.static) <= {n.value for n in ast.walk(tree) if isinstance(n, ast.Constant)}


@pytest.mark.parametrize(
    ("new", "known", "problems", "expected"),
    [
        (False, False, [], {"Abs": [], "Relu": []}),
        (True, False, [], {"Abs": [], "Relu": ["failure"]}),
        (False, True, [], {"Abs": [], "Relu": ["skipped"]}),
        (True, True, [], {"Abs": [], "Relu": ["failure"]}),
        (False, False, ["No evidence."], {"Abs": [], "Relu": [], "problem 1": ["failure"]}),
    ],
)
def test_junit_is_red_exactly_when_the_run_is(tmp_path, new, known, problems, expected):
    found = finding(guess())
    outcome = report([found] if new else [], [found] if known else [], problems=problems)
    output.save_reports(outcome, [found], tmp_path)
    assert junit_results(tmp_path) == expected
    assert (ElementTree.parse(tmp_path / "junit.xml").getroot().get("failures") == "0") == outcome.passed
    assert len(json.loads((tmp_path / "report.json").read_text())["findings"]) == new


def test_the_root_of_junit_has_only_what_the_schema_of_jenkins_allows(tmp_path):
    new, known = finding(guess("Abs")), finding(guess())
    output.save_reports(report([new], [known]), [new, known], tmp_path, {"Abs": 1.5})
    root = ElementTree.parse(tmp_path / "junit.xml").getroot()
    assert root.attrib == {"name": "shapesmith", "tests": "2", "failures": "1", "errors": "0", "time": "1.5"}
    assert root.find("testsuite").get("skipped") == "1"


def test_the_terminal_leaves_the_extent_of_a_run_to_the_report(tmp_path, capsys):
    extent = {"pairs": 9, "op_pairs": 4, "reached": 5, "values_compared": 30, "undeclared": ["Erf"]}
    declined = {"Abs": {"no complex numbers": 7, "the run: no device": 1}}
    terminal.show(report(untested={"relu": "it is misspelt"}, declined=declined, **extent), [], tmp_path, [])
    assert capsys.readouterr().out.splitlines()[:-2] == [
        "Untested: relu, as it is misspelt.",
        "The target declined 7 valid graphs and 1 run.",
    ]


def test_a_declined_run_counts_as_one_however_many_reasons_there_are():
    tally, trial = Tally(), guess()
    for word in ascii_lowercase:
        tally.count(Trial(trial.case, trial.truth, trial.answer.but(declined=f"no {3 * word}")))
    assert report(declined=tally.declined).declines == (0, len(ascii_lowercase))


def test_junit_passes_no_op_that_was_not_tested(tmp_path):
    output.save_reports(
        report(ops={"Abs": OpTally({"unsupported": 9})}, untested={"NoOp": "it is idle"}), [], tmp_path
    )
    assert junit_results(tmp_path) == {"Abs": ["skipped"], "NoOp": ["skipped"]}


def test_foreign_text_stays_text_in_junit_and_html(tmp_path):
    save_hostile_run(tmp_path)
    failures = ElementTree.parse(tmp_path / "junit.xml").iter("failure")
    assert ["<img src=x" in (failure.text or failure.get("message")) for failure in failures] == [True, True]
    html = (tmp_path / "report.html").read_text()
    assert "&lt;img src=x" in html
    assert not any(text in html for text in ("<img", "\x00", "\x1b"))


@pytest.mark.parametrize(
    ("link", "is_link"),
    [("https://example.org/1", True), ("javascript:alert(1)//http://", False), ("//example.org", False)],
)
def test_only_web_addresses_are_links(tmp_path, link, is_link):
    save_hostile_run(tmp_path, link)
    html = (tmp_path / "report.html").read_text()
    assert link in html
    assert (f'href="{link}"' in html) == is_link


def test_the_heat_map_marks_a_feature_at_the_op_that_has_it():
    added = op("BiasAdd", op("Relu", x([1, 2, 3, 4])), x([2]), data_format="NCHW")
    trial = Trial(case_of(added), Truth("valid", runs=[Run({})]), Answer("crash"))
    marks = [heatmap.Mark(name, name == "old", heatmap.cells_of(trial, "Relu")) for name in ("new", "old")]
    rows = heatmap.heatmap(report(declined={"Abs": {"no": 7}}), marks)
    cells = {(row.op, cell.feature): cell for row in rows for cell in row.cells}
    assert [(row.op, row.declined.graphs) for row in rows] == [("BiasAdd", 0), ("Relu", 0), ("Abs", 7)]
    assert cells["BiasAdd", "nchw"].new == ["new"]
    assert cells["BiasAdd", "nchw"].known == ["old"]
    assert [cells[key].new for key in [("Relu", "nchw"), ("Relu", "all"), ("BiasAdd", "all")]] == [
        [],
        ["new"],
        [],
    ]
    assert [cells["Abs", name].cases for name in ("all", "unknown-dim", "nchw")] == [20, 12, 0]


X = placeholder("x", "float32", [2])


@pytest.mark.parametrize(
    ("nodes", "boxes", "edges"),
    [
        pytest.param(
            [X, node("a", "Abs", "x"), node("b", "Abs", "a"), node("y", "Mul", "x", "b")], 4, 4, id="skip"
        ),
        pytest.param([node("a", "Abs", "y"), node("y", "Mul", "a", "y")], 2, 3, id="cycles"),
        pytest.param([X, node("y", "Mul", "x", "nowhere:1", "^x")], 3, 3, id="dangling"),
        pytest.param([X, X, node("y", "Abs", "x")], 3, 1, id="duplicate"),
        pytest.param(CHAIN, drawing.MOST_NODES + 1, drawing.MOST_NODES, id="large"),
    ],
)
def test_any_graph_is_drawn_within_bounds_and_without_overlap(nodes, boxes, edges):
    drawn = drawing.draw(crash(graph(*nodes)))
    assert len(drawn.boxes) == boxes
    assert len(drawn.edges) == edges
    assert [box.lines[1] for box in drawn.boxes if box.kind == "blamed"] == [nodes[-1].name]
    assert all(box.width / 2 <= box.x <= drawn.width - box.width / 2 for box in drawn.boxes)
    for one, other in combinations(drawn.boxes, 2):
        assert one.y != other.y or abs(one.x - other.x) >= (one.width + other.width) / 2


def test_the_notation_keeps_what_is_not_plain():
    bounds = [const(name, "int32", [1], [value]) for name, value in zip("bes", (-3, 0, -1), strict=True)]
    sliced = node("a", "StridedSlice", "x", *"bes", end_mask=1, begin_mask=0, Index="int32")
    mean = node("y", "Mean", "a", "axes", keep_dims=True, Tidx="int64")
    assert [notation.line(each) for each in (bounds[0], sliced, mean)] == [
        "b = Const int32[1] [-3]",
        "a = StridedSlice(x, b, e, s, Index=int32, end_mask=1)",
        "y = Mean(a, axes, Tidx=int64, keep_dims=True)",
    ]
