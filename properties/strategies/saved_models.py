"""Cases that are Keras layers exported as SavedModels, with variables and the attributes of functions.

The models are recorded, so that a case does not change with the version of Keras, and so that Keras 2 need
not be installed.
"""

import lzma
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import msgspec

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.graphdef import GraphDef
from shapesmith.properties.graph.saved_model import SavedModel
from shapesmith.properties.graph.tensor import Value
from shapesmith.properties.strategies.draft import Scope

RECORDING = "saved_models.msgpack.xz"
# Exporting and freezing add these ops to any layer. A target that takes SavedModels has to cope with them.
EXPORT_OPS = {"Identity", "NoOp"}
# With --examples, a check has this many models for each example.
MODELS_PER_EXAMPLE = 2


class Exported(msgspec.Struct, frozen=True):
    """One recorded model. `graph` is the frozen copy of the `saved_model`, as a binary GraphDef."""

    graph: bytes
    feeds: dict[str, Value]
    outputs: tuple[str, ...]
    saved_model: SavedModel


class SavedModelSeed(NamedTuple):
    """A reference to the recorded model `number`. A check uses it as it uses a `Slot`."""

    scope: Scope
    number: int

    def case(self) -> Case | None:
        """Return the model as a case, or None unless all its ops are selected."""
        model = recorded()[self.number]
        graph_def = GraphDef.FromString(model.graph)
        case = Case(graph_def, model.feeds, model.outputs, built_for="", saved_model=model.saved_model)
        return case if (ops := set(case.ops) - EXPORT_OPS) and ops <= self.scope.ops else None

    def chance(self) -> float:
        """Return the probability that `case` returns a case, which is 0 or 1."""
        return float(self.case() is not None)


@cache
def recorded() -> list[Exported]:
    """Read the recorded models. Those that differ most from each other come first."""
    packed = files("shapesmith.fixtures").joinpath(RECORDING).read_bytes()
    return msgspec.msgpack.decode(lzma.decompress(packed), type=list[Exported])


def seeds(scope: Scope, examples: int | None) -> list[SavedModelSeed]:
    """Return the seeds of a check's SavedModels: `MODELS_PER_EXAMPLE` times `examples`, or all for None."""
    limit = None if examples is None else examples * MODELS_PER_EXAMPLE
    return [SavedModelSeed(scope, number) for number in range(len(recorded()))[:limit]]
