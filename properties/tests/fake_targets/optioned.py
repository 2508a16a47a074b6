"""The reference as a target that takes options. With `opset=18` it refuses a graph with a Relu."""

from pathlib import Path

from shapesmith.properties.targets.adapters import reference

HANDSHAKE = {"name": "optioned", "version": "1", "ops": ["Relu"], "options": {"opset": "15", "mode": "fast"}}


def answer(request):
    if request["options"]["opset"] == "18" and b"Relu" in Path(request["graph"]).read_bytes():
        return {"rejected": "no handler", "by": "the checker"}
    return reference.answer(request)
