"""How soon `check --model` has its verdict on a SavedModel, beside converting it and running both sides."""

import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from shapesmith.properties.cli import options

# Each by its importer's own manual. They print whether the results agree.
_TENSORFLOW = """
import sys, numpy as np, tensorflow as tf
path = sys.argv[1]
serve = (loaded := tf.saved_model.load(path)).signatures["serving_default"]
((key, spec),) = serve.structured_input_signature[1].items()
x = np.random.default_rng(0).uniform(0, 2, [size or 1 for size in spec.shape]).astype(spec.dtype.name)
(expected,) = serve(**{key: tf.constant(x)}).values()
"""
_COMPARISON = "print(np.allclose(result, expected, rtol=1e-3, atol=1e-4))"
BY_HAND = {
    "litert": """
from ai_edge_litert.interpreter import Interpreter
model = tf.lite.TFLiteConverter.from_saved_model(path).convert()
(result,) = Interpreter(model_content=model).get_signature_runner()(**{key: x}).values()
""",
    "openvino": """
sys.modules["openvino_telemetry"] = None
import openvino
model = openvino.convert_model(path)
result = openvino.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(x)[0]
""",
    "tf2onnx": """
import os, tempfile
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime, tf2onnx.convert
with tempfile.NamedTemporaryFile() as file:
    sys.argv[1:] = "--saved-model", path, "--output", file.name
    tf2onnx.convert.main()
    (result,) = onnxruntime.InferenceSession(file.name).run(None, {key: x})
""",
}


def main(
    target: Annotated[str, typer.Argument(help=", ".join(BY_HAND))],
    model: Path,
    python: options.Python = None,
) -> None:
    python, began = python or sys.executable, time.perf_counter()
    script = _TENSORFLOW + BY_HAND[target] + _COMPARISON
    agrees = subprocess.run([python, "-c", script, model], capture_output=True, text=True, check=True).stdout
    by_hand, began = time.perf_counter() - began, time.perf_counter()
    command: list[str | Path] = [
        Path(sys.executable).with_name("shapesmith"),
        "check",
        target,
        "--python",
        python,
        "--model",
        model,
    ]
    with (
        TemporaryDirectory() as out,
        subprocess.Popen([*command, "--out", out], stdout=subprocess.PIPE, text=True) as check,
    ):
        assert check.stdout
        verdict = next(line for line in check.stdout if ", as a SavedModel: " in line)
        ours = time.perf_counter() - began
        check.terminate()
        check.communicate()
    print(
        f"By hand, {by_hand:.1f} s. The results agree: {agrees.split()[-1]}.\nAfter {ours:.1f} s: {verdict}",
        end="",
    )
    print(f"{ours / by_hand:.2f}x by the clock")


if __name__ == "__main__":
    typer.run(main)
