"""What TensorFlow's two witnesses, static inference and execution, say about a case."""

from typing import Literal

import msgspec

from shapesmith.properties.model.array import Array
from shapesmith.properties.model.tensor import Shape, Tensor, Value

# What inputs are filled with, in turn: some zeros and repeats, for the ops whose shapes depend on the data.
DATA = [(1.5, 0.0, 2.0, 1.5, 0.25), (0.0,), (0.5, 1.0, 2.5, 3.0, 4.0, 5.5, 6.0)]
ABORTED = "TensorFlow aborted or hung"

# Why the numbers of a valid case are not judged.
LeftOut = Literal[
    "random",
    "variables",
    "left open",
    "NaN or overflow",
    "rounding decides",
    "outside an op's domain",
    "inside control flow",
    "quantised, or no numbers",
    "empty",
    "too large",
]


class Run(msgspec.Struct, frozen=True, omit_defaults=True):
    """The executed shapes, where tensors have one. `feeds` are those that differ from the case's own."""

    shapes: dict[str, Shape]
    feeds: dict[str, Value] = {}


class Numbers(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the outputs must be on `feeds`, as far as TensorFlow settles it. No `shapes` means no run.

    Only the `results` that have a tolerance are judged. If none has, `left_out` says why. `operands` are
    computed tensors, for the reducer.
    """

    feeds: dict[str, Array] = {}
    shapes: dict[str, Shape] = {}
    results: dict[str, Array] = {}
    tolerances: dict[str, Array] = {}
    half_tolerances: dict[str, Array] = {}
    operands: dict[str, Array] = {}
    left_out: LeftOut | None = None
    is_thorough: bool = False
    is_half: bool = False

    def in_half_precision(self) -> "Numbers":
        if self.is_half:
            return self
        left_out = None if self.half_tolerances else self.left_out or "rounding decides"
        return msgspec.structs.replace(
            self, tolerances=self.half_tolerances, half_tolerances={}, left_out=left_out, is_half=True
        )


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
    numbers: Numbers | None = None

    def __post_init__(self) -> None:
        if self.status == "valid" and not self.runs:
            raise ValueError("A valid case needs a run")

    def without_empty_feeds(self) -> "Truth":
        """For a target that takes no empty tensors, and so may count on a hidden dim not being 0."""
        runs = [run for run in self.runs if all(feed.size for feed in run.feeds.values())]
        if self.numbers and any(0 in shape for shape in self.numbers.shapes.values()):
            return msgspec.structs.replace(self, runs=runs, numbers=Numbers(left_out="empty"))
        return msgspec.structs.replace(self, runs=runs)

    def to_store(self) -> "Truth":
        """Without what only the reducer needs."""
        numbers = self.numbers and msgspec.structs.replace(self.numbers, operands={})
        return msgspec.structs.replace(self, values={}, numbers=numbers)

    def with_numbers(self, numbers: Numbers | None) -> "Truth":
        return msgspec.structs.replace(self, numbers=numbers)

    def executed(self) -> dict[str, Tensor]:
        """The tensors of the first run."""
        shapes = self.runs[0].shapes if self.runs else {}
        return {
            name: Tensor(shape, self.static.get(name, Tensor(None)).dtype) for name, shape in shapes.items()
        }
