"""No number that a model has learned leaks through `--like`, and its conventional constants stay."""

import base64
import codecs
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.conventions import is_conventional
from shapesmith.properties.graph.weights import without_learned_numbers
from shapesmith.properties.targets.adapters import reference
from shapesmith.properties.tests.support.sketch import c, case_of, op, x
from shapesmith.reference.tests.graphs import FLOAT, func, function, node, types

SECRETS = {
    "bias": np.float32([0.8125731, -0.3390417, 0.6602983]),
    "scale": np.float32(1.4830926),
    "round bias": np.float32([0.37, 0.91, 0.53]),
    "double": np.float64(0.27182013579),
    "int8 table": np.int8([[101, -87, 66], [-113, 94, 78]]),
    "int32 table": np.int32([7340219, 5128803, 9914677]),
    "int32 scalar": np.int32(6620471),
    "table of ids": np.int32([8812043, 4471929, 3306517, 2958361]),
    "in a branch": np.float32([[0.5731904, 0.2209871, -0.7714562], [0.1938475, -0.4462913, 0.9027346]]),
    "range": np.float32(5.8371625),
}
OPS = "AddV2 BiasAdd Cast FakeQuantWithMinMaxArgs GatherV2 Identity If Mul Neg Tanh Abs"
HANDSHAKE = {"name": "leaky", "version": "1", "ops": OPS.split(), "without": ["invalid"]}
TARGET = "py:shapesmith.properties.tests.models.test_like_secrets:answer"


def secret(name):
    return c(SECRETS[name], SECRETS[name].dtype.name)


def as_float(term):
    return op("Cast", term, DstT="float32")


def write_model():
    y = op("BiasAdd", op("BiasAdd", x([2, 3]), secret("bias")), secret("round bias"))
    y = op("Mul", op("Mul", y, secret("scale")), c(0.044715, "float32"))
    y = op("FakeQuantWithMinMaxArgs", y, min=-1.0, max=float(SECRETS["range"]))
    for name in "int8 table", "int32 table", "int32 scalar":
        y = op("AddV2", y, as_float(secret(name)))
    y = as_float(op("Mul", op("Cast", op("Tanh", y), DstT="float64"), secret("double")))
    # The later pieces of this chain begin at a stand-in for the ids that were looked up.
    ids = op("GatherV2", secret("table of ids"), x([3], "int32"), c(0))
    for _ in range(10):
        ids = op("Abs", ids)
    case = case_of(op("AddV2", y, as_float(ids)))

    inner = secret("in a branch").node
    inner.name = "w"
    branches = [
        function("scaled", [inner, node("y", "Mul", "x", "w:output:0")], "y:z:0"),
        function("negated", [node("y", "Neg", "x")], "y:y:0"),
    ]
    choice = {"then_branch": func("scaled"), "else_branch": func("negated"), "Tcond": {"type": "DT_BOOL"}}
    last = case.graph_def.node[-1].name
    case.graph_def.node.append(graphdef.placeholder("flag", "bool", []))
    case.graph_def.node.append(node("if", "If", "flag", last, Tin=types(FLOAT), Tout=types(FLOAT), **choice))
    del case.graph_def.node[-1].attr["T"]
    case.graph_def.MergeFrom(graphdef.GraphDef(library={"function": branches}))
    Path("model.pb").write_bytes(case.graph_def.SerializeToString())


def answer(request):
    """A target that logs every graph, and refuses those with a BiasAdd and a Mul by quoting them."""
    graph_def = graphdef.GraphDef.FromString(Path(request["graph"]).read_bytes())
    with Path("asked.txt").open("a") as asked:
        asked.write(str(graph_def))
    if {"BiasAdd", "Mul"} <= {one.op for one in graph_def.node}:
        return {"error": f"cannot fuse {graph_def}"}
    return reference.answer(request)


def decodings(content):
    """Return the bytes joined with their decodings: one and two layers of escapes, and any base64."""
    found = [content]
    for _ in range(2):
        with suppress(ValueError):
            found.append(codecs.escape_decode(found[-1])[0])
    for word in re.findall(rb"[A-Za-z0-9+/]{8,}", content):
        found.append(base64.b64decode(word[: len(word) // 4 * 4]))
    return b"\n".join(found)


def secrets_in(content):
    """Return the names of the SECRETS that occur in the content, as bytes or as text."""
    content = decodings(content)
    numbers = np.array([float(word) for word in re.findall(rb"-?\d+(?:\.\d+)?", content) if len(word) < 30])
    found = set()
    for name, array in SECRETS.items():
        # One short number may occur by chance, so only all of them in a row count.
        parts = [array.ravel()] if name in ("round bias", "int8 table") else array.reshape(-1, 1)
        for part in parts:
            windows = np.lib.stride_tricks.sliding_window_view(np.pad(numbers, len(part)), len(part))
            if part.tobytes() in content or np.isclose(windows, part, rtol=2e-7, atol=0).all(1).any():
                found.add(name)
    return found


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*invalid.*escape:DeprecationWarning")
@pytest.mark.parametrize("command", ["fuzz --time 1h", "check --baseline known.json --update-baseline"])
def test_no_learned_number_reaches_a_file(shapesmith, command):
    write_model()
    assert secrets_in(Path("model.pb").read_bytes()) >= {"bias", "scale", "range", "in a branch"}
    outcome = shapesmith(f"{command} {TARGET} --like model.pb --examples 1 --seed 0")
    assert outcome.status != 2, outcome.text
    assert outcome.report["findings"] or outcome.report["known"], outcome.text
    written = [path for path in Path().rglob("*") if path.is_file() and path.name != "model.pb"]
    assert any(path.parent.name == "corpus" for path in written) == command.startswith("fuzz")
    assert {name for path in written for name in secrets_in(path.read_bytes())} == set()
    asked = Path("asked.txt").read_bytes()
    assert b'"scaled"' in asked
    assert np.float32(0.044715).tobytes() in decodings(asked) or b"0.044715" in asked


def constants(term):
    case = without_learned_numbers(case_of(term))
    return [graphdef.const_values(one) for one in case.graph_def.node if one.op == "Const"]


@pytest.mark.parametrize(
    "setting", [6, 0.5, 1e-3, 1 / 255, 0.044715, 0.70710677, 0.7978846, 48**-0.5, -1e9, -np.inf, [2, 2], 0]
)
def test_a_conventional_float_stays(setting):
    assert constants(op("Mul", x([2]), c(setting, "float32"))) == [np.float32(setting).ravel().tolist()]


def test_sizes_axes_and_positions_stay_and_so_does_what_they_are_computed_from():
    size = op("Mul", op("Shape", x([10, 12])), c([20, 30]))
    picked = op("GatherV2", op("Fill", size, c(1, "float32")), c([90, 11]), c(1))
    assert constants(op("Transpose", picked, c([1, 0]))) == [[20, 30], [1], [90, 11], [1], [1, 0]]


def test_made_up_indices_stay_in_their_table_and_a_range_stays_one():
    indices, _ = constants(op("GatherV2", x([3]), c([2, 0, 1, 1] * 10), c(0)))
    assert indices != [2, 0, 1, 1] * 10
    assert set(indices) <= {0, 1, 2}
    (ids,) = constants(op("SegmentSum", x([40]), c(np.arange(40) // 4)))
    assert ids == sorted(ids)
    lows, highs = c([-0.81257, -0.33904] * 8, "float32"), c([0.66029, 0.48309] * 8, "float32")
    lows, highs = constants(op("FakeQuantWithMinMaxVarsPerChannel", x([16]), lows, highs))
    assert max(lows) < 0 < min(highs)


def test_few_arbitrary_floats_pass_for_conventional():
    learned = np.random.default_rng(0).normal(0, 1, 3000).astype("float32")
    assert sum(map(is_conventional, learned.tolist())) <= 3
