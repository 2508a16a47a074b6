"""Turns a target's name on the command line, its spec, into the command that starts the target."""

import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from shapesmith.properties.graph.errors import UsageError

RUNNER = str(Path(__file__).with_name("runner.py"))

# The bundled adapters and the packages that they need. The pip extras of the same names must match.
IMPORTERS = {
    "coremltools": ["coremltools>=9", "tensorflow"],
    "litert": ["ai-edge-litert>=2.4", "tensorflow"],
    "mnn": ["MNN>=3.6"],
    "opencv": ["opencv-python-headless>=4.14,<5"],
    "openvino": ["openvino>=2026.5"],
    "tf2onnx": ["tf2onnx>=1.17", "onnxruntime>=1.32", "tensorflow"],
}
BUNDLED = ["reference", *IMPORTERS]


@dataclass(frozen=True)
class Launch:
    """How to start a target."""

    command: list[str]
    # The time allowed for the handshake, on top of the timeout of a request.
    startup_seconds: float = 30
    # What to tell the user if the target does not start.
    advice: str = ""
    # The flags that make the target serve from forks of itself. Only runner.py has any.
    forking: tuple[str, ...] = ()
    # The file of a `py:` adapter. Two builds may give it different names, so it is no part of a signature.
    adapter_file: str = ""


def resolve(spec: str, python: str | None, cover: Sequence[str] = (), is_installed: bool = False) -> Launch:
    """Return how to start the target `spec`. Raises UsageError if `spec` is wrong or does not suit a flag.

    `python` is the interpreter of a Python target, or None for the current one. `cover` names the packages
    whose lines the target reports as coverage. With `is_installed`, the importer is taken from the
    environment of `python`, and not from the current folder.
    """
    scheme, _, rest = spec.partition(":")
    interpreter = python or sys.executable
    runner = [interpreter, "-u", RUNNER]
    flags = [f"--cover={package}" for package in cover]
    if is_installed:
        flags.append("--installed")
    if spec in BUNDLED:
        # A bundled adapter is sure to send its handshake, and a first import of TensorFlow can take minutes.
        return Launch(
            [*runner, f".{spec}", "answer", *flags], 300, _install_advice(spec, interpreter), ("--fork",)
        )
    if scheme == "py":
        module, _, function = rest.partition(":")
        if not all(name.isidentifier() for name in [*module.split(".")[1:], function]) or module[:1] in ".":
            raise UsageError(f"Expected py:MODULE:FUNCTION, such as py:my_adapter:answer, not {spec!r}.")
        return Launch(
            [*runner, module, function, *flags],
            advice=f"The importer has to be installed for {interpreter}." if is_installed else "",
            forking=("--fork",),
            adapter_file=f"{module.rpartition('.')[2]}.py",
        )
    if scheme == "cmd":
        if python:
            raise UsageError("--python does not apply to a cmd: target. Name the interpreter in the command.")
        if cover:
            raise UsageError(
                "--cover is for targets in Python. A cmd: target reports `coverage` in its replies."
            )
        return Launch(_split(rest))
    choices = ", ".join(BUNDLED)
    raise UsageError(f"Unknown target {spec!r}. Choose {choices}, py:MODULE:FUNCTION or cmd:COMMAND LINE.")


def _split(command_line: str) -> list[str]:
    try:
        command = shlex.split(command_line)
    except ValueError as error:
        raise UsageError(f"Cannot read the command line {command_line!r}: {error}.") from None
    if not command:
        raise UsageError("Expected a command line after cmd:, such as 'cmd:./my_adapter --quiet'.")
    return command


def _install_advice(name: str, interpreter: str) -> str:
    if name not in IMPORTERS:
        return ""
    install = shlex.join([interpreter, "-m", "pip", "install", *IMPORTERS[name]])
    return f"To install the importer: {install}\nOr, in a checkout of shapesmith: pip install '.[{name}]'"
