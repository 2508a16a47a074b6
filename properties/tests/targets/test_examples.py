"""The adapters under docs/examples work as they are printed."""

import re
import subprocess

import numpy as np
import pytest

from shapesmith.properties.targets.target import Target
from shapesmith.properties.tests.support.importers import (
    EXAMPLES,
    Graph,
    conversation,
    decoded,
    one,
    ones,
    window,
)
from shapesmith.properties.tests.support.sketch import case_of, op, x


@pytest.mark.slow
def test_the_cpp_example_infers_shapes(tmp_path):
    build = ["g++", "-std=c++17", "-Wall", "-Wextra", "-Werror", "-o", tmp_path / "adapter"]
    subprocess.run([*build, EXAMPLES / "adapter.cpp"], check=True)
    graph = Graph([None, 1]).add("y", "MatMul", "sum:0", ones(2, 3), "^x", transpose_b=True)
    with Target(f"cmd:{tmp_path / 'adapter'}") as target:
        assert graph.outcome(target) == "rejected"
        assert graph.add("sum", "AddV2", "x", ones(3)).outcome(target) == [None, 2]
        assert one("Mul", [2**32, 1], ones(3)).outcome(target) == [2**32, 3]
        assert one("Mul", [2], ones(3)).outcome(target) == "rejected"
        assert one("Tanh", [2]).outcome(target) == "unsupported"
        assert graph.ask(target, "y:0", "sum:0").tensors.keys() == {"y:0", "sum:0"}
        assert graph.ask(target, "y:0", "y:1").kind == "rejected"


@pytest.mark.slow
def test_the_python_example_infers_shapes(monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    with Target("py:tensorflow_adapter:answer", timeout=120) as target:
        assert one("AddV2", [None, 1], ones(3)).outcome(target) == [None, 3]
        assert one("AddV2", [2], ones(3)).outcome(target) == "rejected"


def assert_it_runs_graphs(send):
    assert send.handshake["runs"]
    weights = np.float32([1, 10]).reshape(1, 2, 1, 1)
    graph = Graph([1, 1, None, 1]).add("c", "Conv2D", "x", weights, **window(dilations=[1] * 4))
    graph.add("y", "AddV2", "c", 0.5)
    assert "y:0" in send(graph, ["y:0"])["tensors"]
    results = send(graph, ["y:0", "c:0"], {"x:0": np.float32([1, 2, 3]).reshape(1, 1, 3, 1)})["results"]
    assert decoded(results["c:0"]).tolist() == [[[[21], [32]]]]
    assert decoded(results["y:0"]).tolist() == [[[[21.5], [32.5]]]]


@pytest.mark.slow
def test_the_python_example_runs_graphs():
    with conversation("py:tensorflow_adapter:answer", folder=EXAMPLES) as send:
        assert_it_runs_graphs(send)


@pytest.mark.slow
def test_the_tensorflow_js_example_runs_graphs():
    if not (EXAMPLES / "tfjs" / "node_modules").is_dir():
        pytest.skip("it needs: npm install --prefix docs/examples/tfjs")
    with conversation("cmd:node adapter.js", folder=EXAMPLES / "tfjs") as send:
        assert_it_runs_graphs(send)
        compact = one("AddV2", [3], np.float32([1, 2, 2]))
        tensor = compact.graph_def.node[1].attr["value"].tensor
        tensor.ClearField("tensor_content")
        tensor.float_val[:] = [1, 2]
        assert decoded(send(compact, ["y:0"], {"x:0": ones(3)})["results"]["y:0"]).tolist() == [2, 3, 3]
        assert "rejected" in send(one("AddV2", [None], ones(3)), ["y:0"], {"x:0": ones(2)})
        assert "unsupported" in send(one("AddV2", [2], np.ones(2)), ["y:0"], {"x:0": ones(2)})


@pytest.mark.skipif(not EXAMPLES.is_dir(), reason="An installed copy has no manual.")
def test_the_listings_in_the_tutorial_are_those_of_the_examples():
    page = (EXAMPLES.parent / "start.md").read_text(encoding="utf-8")
    adapter, main_loop = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert adapter == (EXAMPLES / "my_adapter.py").read_text()
    assert main_loop in (EXAMPLES / "process_adapter.py").read_text()


@pytest.mark.slow
def test_the_cpp_example_reports_the_compilers_coverage(tmp_path):
    build = ["g++", "-std=c++17", "-fsanitize-coverage=trace-pc", "-o", tmp_path / "adapter"]
    subprocess.run([*build, EXAMPLES / "adapter.cpp"], check=True)
    with Target(f"cmd:{tmp_path / 'adapter'}") as target:
        fitting, unfit = (target.ask(case_of(op("Mul", x([2]), x([size])))).reached for size in (2, 3))
    assert fitting - unfit
    assert unfit - fitting
