"""What a run reports about the cases that were not compared: gaps in support, and uncovered pairs."""

from pathlib import Path

import pytest

from shapesmith.properties.strategies.option_pairs import feasible

pytestmark = pytest.mark.slow

TARGET = """
from shapesmith.properties.graph import graphdef
from shapesmith.properties.targets.adapters import reference
from shapesmith.properties.tests.fake_targets import nodes

HANDSHAKE = {"name": "limited", "version": "1", "ops": ["TopKV2", "Tile", "Mean", "Relu", "Tanh"]}


def answer(request):
    constants = {node.name for node in nodes(request, "Const")}
    wide = any(graphdef.attr(node, "Tk") == "int64" for node in nodes(request, "TopKV2"))
    folded = any(graphdef.producer(node.input[1]) in constants for node in nodes(request, "Tile"))
    # Requiring a constant operand is a common limitation, and is not a gap.
    fed = any(graphdef.producer(node.input[1]) not in constants for node in nodes(request, "Mean"))
    return {"unsupported": "no"} if wide or folded or fed else reference.answer(request)


def crashing(request):
    return {"error": "no"} if nodes(request, "Tanh") else reference.answer(request)
"""


@pytest.fixture
def limited(shapesmith):
    Path("limited.py").write_text(TARGET)
    return lambda function, line: shapesmith(f"check py:limited:{function} --without invalid {line}")


def test_a_decline_whose_twin_converts_is_listed_with_its_trait_and_fails_nothing(limited):
    outcome = limited("answer", "--examples 40")
    assert outcome.report["gaps"] == [
        {"op": "Tile", "trait": "a Const as multiples", "twin": "a Placeholder as multiples"},
        {"op": "TopKV2", "trait": "Tk=int64", "twin": "Tk=int32"},
    ]
    assert outcome.status == 0
    assert "2 gaps in support" in outcome.text
    page = (outcome.out / "report.html").read_text()
    assert "TopKV2 is declined with Tk=int64, and converts with Tk=int32." in page


def test_a_case_on_which_the_target_crashes_covers_no_pair(limited):
    correct, crashing = (
        limited(name, "--ops Relu,Tanh --examples 80").report for name in ("answer", "crashing")
    )
    assert (correct["op_pairs_covered"], correct["op_pairs"]) == (4, 4)
    assert (crashing["op_pairs_covered"], crashing["op_pairs"]) == (1, 4)
    assert correct["pairs_covered"] == correct["pairs"]
    assert crashing["pairs_covered"] == len(feasible("Relu"))
