"""The reference in this process, where a debugger or a coverage-guided fuzzer can see into it."""

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.targets.adapters.reference import HANDSHAKE
from shapesmith.properties.targets.protocol import Answer, read_handshake
from shapesmith.reference import GraphError, import_graph, infer


class InProcessReference:
    spec, requests, handshake = "reference", 0, read_handshake({"protocol": 1, **HANDSHAKE})

    def restart(self, *, cold: bool = False) -> None:
        """It keeps no state."""

    def ask(self, case: Case, feeds: object = None, *, context: object = None, pace: object = None) -> Answer:
        try:
            return Answer("tensors", shapes_of(case.serialized))
        except GraphError as error:
            return Answer("rejected", message=str(error))


def shapes_of(graph: bytes) -> dict[str, Tensor]:
    return {
        name: Tensor(None if (dims := tensor.shape.as_list()) is None else tuple(dims), tensor.dtype)
        for name, tensor in infer(import_graph(graph)).items()
    }
