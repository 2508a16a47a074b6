"""Tests the reference on the cases of TensorFlow's own shape-function tests, if a folder holds them.

Each line of the folder's .jsonl files has a `graph` in base64. Its `tf` has the static shapes of the node
`out`, or "rejects". `differs_rightly` marks a case on which the reference differs on purpose.
"""

import json
import os
from base64 import b64decode
from collections import Counter
from itertools import product
from pathlib import Path

import pytest

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.tensor import Tensor, Value
from shapesmith.properties.oracle.questions import Question
from shapesmith.reference import GraphError, import_graph, infer
from shapesmith.reference.ops import RULES

TABLES = Path(os.environ.get("SHAPESMITH_TABLES", Path(__file__).parents[4] / "shared" / "tables"))


def described(shape):
    return Tensor(None if shape is None else tuple(shape))


def verdict(row):
    try:
        tensors = infer(import_graph(b64decode(row["graph"])))
    except GraphError:
        return "agree" if row["tf"] == "rejects" else "rejects-valid"
    if row["tf"] == "rejects":
        return "accepts-invalid"
    pairs = [
        (described(tensors[f"out:{port}"].shape.as_list()), described(shape))
        for port, shape in enumerate(row["tf"])
    ]
    if not all(ours.admits(theirs.shape) for ours, theirs in pairs):
        return "wrong"
    return "vaguer" if any(theirs.knows_more_than(ours) for ours, theirs in pairs) else "agree"


def is_refuted(oracle, row):
    """True if some feeds make the kernel contradict the shape in the table."""
    case = Case(graphdef.GraphDef.FromString(b64decode(row["graph"])), {}, ("out:0",))
    choices = {
        graphdef.producer(name): [(1,), (1,) * 5]
        if declared.shape is None
        else [tuple(other if size is None else size for size in declared.shape) for other in (2, 3)]
        for name, declared in case.inputs.items()
    }
    feeds = [dict(zip(choices, map(Value, shapes), strict=True)) for shapes in product(*choices.values())]
    truths = oracle.submit(Question(Case(case.graph_def, each, case.outputs), {}) for each in feeds).result()
    return any(not described(row["tf"][0]).admits(run.shapes["out:0"]) for t in truths for run in t.runs)


@pytest.mark.slow
@pytest.mark.skipif(not TABLES.is_dir(), reason="no folder of TensorFlow's tables; set SHAPESMITH_TABLES")
def test_nothing_is_wrong_or_vaguer_than_in_tensorflows_tables(oracle, capsys):
    rows = [json.loads(line) for path in TABLES.glob("*.jsonl") for line in path.read_text().splitlines()]
    counts, faults = Counter(), []
    for row in rows:
        found = verdict(row) if row["op"] in RULES else "no rule"
        if row.get("differs_rightly"):
            found = "marked"
        elif found == "vaguer" and is_refuted(oracle, row):
            found = "refuted by a run"
        counts[found] += 1
        if found not in ("agree", "no rule", "marked", "refuted by a run") or (
            row.get("refuted_by_a_run") and found != "refuted by a run"
        ):
            faults.append((row["source"], found))
    with capsys.disabled():
        print(f"\n{len(rows)} cases of TensorFlow's tables: {dict(counts)}")
    assert faults == []
    assert counts["agree"]
