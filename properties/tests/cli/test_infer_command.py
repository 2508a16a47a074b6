import json
import subprocess
import sys
from pathlib import Path

import pytest

from shapesmith import fixtures
from shapesmith.properties.cli.main import main
from shapesmith.reference import load

REPORTS = Path(fixtures.__file__).with_name("reports")
MODEL = REPORTS / "reshape_computed_target.pbtxt"


@pytest.fixture
def infer(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["shapesmith", "infer", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return exit_.value.code, *capsys.readouterr()

    return run


def test_json(infer):
    status, out, _ = infer(MODEL, "--input", "x=batch,4,?,8", "--output", "out", "--json")
    answer = json.loads(out)
    assert status == 0
    assert answer["tensors"]["out:0"] == {"op": "ConcatV2", "dtype": "float32", "shape": [None, 4, 4, 10]}
    assert (answer["inputs"], answer["outputs"], answer["unsupported_ops"]) == (["x:0", "y:0"], ["out:0"], [])
    assert answer["symbols"]["out:0"] == ["batch", 4, 4, 10]


def test_the_table_shows_symbols_and_paddings(infer):
    assert "output  out:0  float32 [n, 4, 4, 10]" in infer(MODEL, "--input", "x=n,4,4,8")[1]
    assert "[1, 4, 4, 1]  [[0, 1], [0, 1]]" in infer(REPORTS / "deconv_even_kernel_same.pbtxt")[1]


def test_flags_win_over_a_signature_file(infer, tmp_path):
    (tmp_path / "test.info").write_text("input, x:0, TF_FLOAT, [1, 4, 4, 8]")
    assert "[2, 4, 4, 10]" in infer(MODEL, "--signature", tmp_path / "test.info", "--input", "x=2,4,4,8")[1]


def test_an_invalid_model_exits_1_and_names_node_and_constraint(infer):
    status, _, err = infer(MODEL, "--input", "x=1,4,4,8", "--input", "y=2,4,4,2")
    assert status == 1
    assert "'out' (ConcatV2)" in err
    assert "[ConcatV2.values.equal]" in err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.pb"], "No such file"),
        ([REPORTS], "without saved_model.pb"),
        ([REPORTS / "EXPECTED.tsv"], "not a GraphDef"),
        ([MODEL, "--output", "outt"], "nearest: out"),
        ([MODEL, "--input", "x=1.5"], "not a size"),
        ([MODEL, "--signature", "absent.info"], "No such file"),
        ([MODEL, "--tags", "serve"], "no tags"),
        ([MODEL, "--signature-key", "predict"], "no signature"),
    ],
)
def test_a_wrong_call_or_file_exits_2_with_one_line(infer, arguments, cause):
    status, out, err = infer(*arguments)
    assert status == 2
    assert out == ""
    assert err.count("\n") == 1
    assert cause in err


@pytest.mark.parametrize("name", ["out.pb", "out.pbtxt"])
def test_annotate_writes_shapes_but_never_over_its_input(infer, tmp_path, name):
    path = tmp_path / name
    assert infer(MODEL, "--annotate", path)[0] == 0
    (shape,) = load(path).node[-1].attr["_output_shapes"].list.shape
    assert [dim.size for dim in shape.dim] == [-1, 4, 4, 10]
    written = path.read_bytes()
    (tmp_path / "link").symlink_to(path)
    assert infer(path, "--input", "x=1,4,4,8", "--annotate", tmp_path / "link")[0] == 2
    assert path.read_bytes() == written


def test_infer_loads_neither_tensorflow_nor_hypothesis():
    script = "from shapesmith.properties.cli.main import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", script, "infer", MODEL]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    modules = {line.rpartition("|")[2].strip() for line in lines}
    assert modules & {"numpy", "tensorflow", "hypothesis"} == {"numpy"}
