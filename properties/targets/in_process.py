"""The reference in this process, where a debugger or a coverage-guided fuzzer can see into it."""

from shapesmith.properties.model.tensor import Tensor
from shapesmith.properties.targets.adapters.reference import HANDSHAKE
from shapesmith.properties.targets.protocol import Answer, read_handshake
from shapesmith.reference import GraphError, import_graph, infer


class InProcessReference:
    spec, stray_deaths = "reference", 0
    handshake = read_handshake({"protocol": 1, **HANDSHAKE})

    def ask(
        self,
        graph: bytes,
        inputs: dict[str, Tensor],
        outputs: list[str],
        *,
        feeds: object = None,
        patiently: bool = False,
    ) -> Answer:
        try:
            return Answer("tensors", shapes_of(graph))
        except GraphError as error:
            return Answer("rejected", message=str(error))


def shapes_of(graph: bytes) -> dict[str, Tensor]:
    return {
        name: Tensor(None if (dims := tensor.shape.as_list()) is None else tuple(dims), tensor.dtype)
        for name, tensor in infer(import_graph(graph)).items()
    }
