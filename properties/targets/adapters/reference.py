"""The adapter for shapesmith's own importer."""

from importlib.metadata import version
from typing import Any

from shapesmith.reference import GraphError, import_graph, infer, load
from shapesmith.reference.ops import RULES

HANDSHAKE = {"name": "reference", "version": version("shapesmith"), "ops": sorted(RULES), "concurrent": True}


def answer(request: dict[str, Any]) -> dict[str, Any]:
    try:
        tensors = infer(import_graph(load(request["graph"])))
    except GraphError as error:
        return {"rejected": str(error)}
    return {
        "tensors": {
            name: {"dtype": tensor.dtype, "shape": tensor.shape.as_list()} for name, tensor in tensors.items()
        }
    }
