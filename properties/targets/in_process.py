"""The reference importer inside this process, where a debugger or a coverage-guided fuzzer can see it."""

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.targets.adapters.reference import HANDSHAKE
from shapesmith.properties.targets.protocol import Answer, read_handshake
from shapesmith.reference import GraphError, import_graph, infer


class InProcessReference:
    """An Importer that calls the reference directly. It gives only shapes, and executes no graph."""

    spec, requests, handshake = "reference", 0, read_handshake({"protocol": 1, **HANDSHAKE})

    def restart(self, *, cold: bool = False) -> None:
        """Do nothing, since the reference keeps no state."""

    def ask(self, case: Case, feeds: object = None, *, context: object = None, pace: object = None) -> Answer:
        try:
            return Answer("tensors", shapes_of(case.serialized))
        except GraphError as error:
            return Answer("rejected", message=str(error))


def shapes_of(graph: bytes) -> dict[str, Tensor]:
    """Return the dtype and shape that the reference infers for each tensor of a binary GraphDef."""
    return {
        name: Tensor(None if (dims := tensor.shape.as_list()) is None else tuple(dims), tensor.dtype)
        for name, tensor in infer(import_graph(graph)).items()
    }
