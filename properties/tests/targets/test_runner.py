"""A `py:` function gets its feeds as arrays, and may return arrays as its results."""

import subprocess
import venv

import numpy as np
import pytest

from shapesmith.properties.targets.specs import resolve
from shapesmith.properties.tests.support.importers import Graph, conversation, encoded

ADAPTER = """
HANDSHAKE = {"runs": True}

def answer(request):
    import ml_dtypes, numpy as np
    return eval(request["outputs"][0], {"np": np, "ml_dtypes": ml_dtypes, "x": request["feeds"]["x:0"]})
"""
ROWS = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.fixture(scope="module")
def result_of(tmp_path_factory):
    """Return a function that gives what the runner sends if the result is an expression of the feed `x`."""
    folder = tmp_path_factory.mktemp("adapter")
    (folder / "adapter.py").write_text(ADAPTER)
    with conversation("py:adapter:answer", folder=folder) as send:

        def evaluate(expression, x=ROWS):
            return send(Graph([1]), [f"{{'results': {{'y:0': {expression}}}}}"], {"x:0": x})["results"]["y:0"]

        yield evaluate


@pytest.mark.parametrize(
    "feed",
    [
        ROWS,
        np.array(7, np.int64),
        np.zeros((2, 0), np.uint8),
        np.array([True, False]),
        np.float16([0.5, np.inf]),
    ],
    ids=lambda feed: feed.dtype.name,
)
def test_a_feed_comes_back_as_it_was_sent(result_of, feed):
    assert result_of("x", feed) == encoded(feed)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x.T", np.float32([[0, 3], [1, 4], [2, 5]])),
        ("x.astype('>f4')", ROWS),
        ("x.sum()", np.float32(15)),
        ("x.tolist()", ROWS.astype(np.float64)),
        ("np.negative(x, out=x)", -ROWS),
        ("x.astype(ml_dtypes.bfloat16)", ROWS),
        (repr(encoded(ROWS[0])), ROWS[0]),
    ],
    ids=["strided", "big-endian", "scalar", "list", "written to", "bfloat16", "encoded"],
)
def test_a_result_is_sent_little_endian_and_row_major(result_of, expression, expected):
    assert result_of(expression) == encoded(expected)


@pytest.mark.parametrize("expression", ["'1.5'", "object()", "x.astype(str)"])
def test_a_result_without_numbers_breaks_the_schema_and_is_no_crash(result_of, expression):
    assert result_of(expression).startswith("not an array of numbers: ")


@pytest.mark.parametrize("expression", ["None", "[[1], [2, 3]]"])
def test_an_importers_lack_of_a_tensor_is_sent_as_null(result_of, expression):
    assert result_of(expression) is None


def test_garbage_is_collected_again_once_the_importer_has_loaded(result_of):
    assert result_of("__import__('gc').isenabled()") == encoded(np.array(True))


def test_numpy_is_needed_only_to_run_graphs(tmp_path):
    venv.create(tmp_path / "bare", symlinks=True)
    command = resolve("py:adapter:answer", str(tmp_path / "bare" / "bin" / "python")).command

    def greeted(handshake):
        (tmp_path / "adapter.py").write_text(f"HANDSHAKE = {handshake}\nanswer = print")
        return subprocess.run(command, input='{"protocol": 1}', cwd=tmp_path, capture_output=True, text=True)

    assert '"name": "adapter"' in greeted({}).stdout
    assert "has no NumPy" in greeted({"runs": True}).stderr
