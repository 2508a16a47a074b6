"""What TensorFlow's two witnesses, static inference and execution, say about a case."""

from typing import Literal

import msgspec

from shapesmith.properties.model.tensor import Shape, Tensor, Value

# What inputs are filled with, in turn: some zeros and repeats, for the ops whose shapes depend on the data.
DATA = [(1.5, 0.0, 2.0, 1.5, 0.25), (0.0,), (0.5, 1.0, 2.5, 3.0, 4.0, 5.5, 6.0)]
ABORTED = "TensorFlow aborted or hung"


class Run(msgspec.Struct, frozen=True, omit_defaults=True):
    """The executed shapes, where tensors have one. `feeds` are those that differ from the case's own."""

    shapes: dict[str, Shape]
    feeds: dict[str, Value] = {}


class Truth(msgspec.Struct, frozen=True, omit_defaults=True):
    """`static` is empty where static inference refuses, and `runs` where execution fails.

    The first run is the case's own, and the others rule out something that it allows. `retried` names the
    tensors that were also run with other feeds. `values` holds small computed tensors, for the reducer.
    """

    status: Literal["valid", "invalid", "disputed"]
    static: dict[str, Tensor] = {}
    runs: list[Run] = []
    static_error: str = ""
    run_error: str = ""
    retried: tuple[str, ...] = ()
    values: dict[str, tuple[bool | int | float, ...]] = {}

    def __post_init__(self) -> None:
        if self.status == "valid" and not self.runs:
            raise ValueError("A valid case needs a run")

    def without_empty_feeds(self) -> "Truth":
        """For a target that takes no empty tensors, and so may count on a hidden dim not being 0."""
        runs = [run for run in self.runs if all(feed.size for feed in run.feeds.values())]
        return msgspec.structs.replace(self, runs=runs)

    def executed(self) -> dict[str, Tensor]:
        """The tensors of the first run."""
        shapes = self.runs[0].shapes if self.runs else {}
        return {
            name: Tensor(shape, self.static.get(name, Tensor(None)).dtype) for name, shape in shapes.items()
        }
