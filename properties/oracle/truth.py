"""What TensorFlow's two witnesses, static inference and execution, say about a case."""

from typing import Any, Literal

import msgspec

from shapesmith.properties.graph.array import Array
from shapesmith.properties.graph.tensor import Shape, Tensor, Value

# What inputs are filled with, in turn: some zeros and repeats, for the ops whose shapes depend on the data.
DATA = [(1.5, 0.0, 2.0, 1.5, 0.25), (0.0,), (0.5, 1.0, 2.5, 3.0, 4.0, 5.5, 6.0)]
ABORTED = "TensorFlow aborted or hung"
ENDLESS = f"{ABORTED}: a loop did not end within --timeout."

# Why the numbers of a valid case are not judged.
LeftOut = Literal[
    "random",
    "variables",
    "state has no effect",
    "left open",
    "NaN or overflow",
    "rounding decides",
    "outside an op's domain",
    "inside control flow",
    "quantised, or no numbers",
    "empty",
    "too large",
    "TensorFlow aborted",
    "releases differ",
]
# A verdict that the installed TensorFlow may give only because it differs from the recorded release.
Doubt = Literal["wrong", "wrong-values", "vaguer", "rejects-valid", "accepts-invalid"]


class Run(msgspec.Struct, frozen=True, omit_defaults=True):
    """The executed shapes, where tensors have one. `feeds` are those that differ from the case's own."""

    shapes: dict[str, Shape]
    feeds: dict[str, Value] = {}


class Spread(msgspec.Struct, frozen=True):
    """How far random numbers must differ. Their "result" is the middle of their range.

    They are at least so many `distinct` ones, lie on both sides of the middle if `is_two_sided`, and are
    others in the next run if `is_unseeded`.
    """

    distinct: int
    is_two_sided: bool
    is_unseeded: bool


class Numbers(msgspec.Struct, frozen=True, omit_defaults=True):
    """What the outputs must be on `feeds`, as far as TensorFlow settles it. No `shapes` means no run.

    Only the `results` that have a tolerance are judged. If none has, `left_out` says why. The `unsettled`
    have none, or only a wide bound. `operands` are computed tensors, for a search.

    A `second` run of the same graph follows this one, and has this one's feeds as its `earlier_feeds`.
    The `later` runs are further calls of one loaded model, and have the feeds of their `earlier_calls`.
    Only numbers for an 8-bit importer have `calibration`, the feeds from which its ranges are taken.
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
    unsettled: dict[str, LeftOut] = {}
    spreads: dict[str, Spread] = {}
    second: "Numbers | None" = None
    earlier_feeds: dict[str, Array] | None = None
    later: "list[Numbers]" = []
    earlier_calls: list[dict[str, Array]] = []
    calibration: list[dict[str, Array]] = []

    @property
    def call(self) -> int:
        return len(self.earlier_calls) + 1

    def runs(self) -> "list[Numbers]":
        """This one, and those that follow it."""
        return [self, *self.later, *filter(None, [self.second])]

    def counterpart(self, other: "Numbers") -> "Numbers":
        """The run that has the same place here as `other` has among its own. It is empty if none has."""
        if other.earlier_feeds is not None:
            return self.second or Numbers()
        return next((run for run in (self, *self.later) if run.call == other.call), Numbers())

    def but(self, **changes: Any) -> "Numbers":
        return msgspec.structs.replace(self, **changes)

    def in_half_precision(self) -> "Numbers":
        if self.is_half:
            return self
        left_out = None if self.half_tolerances else self.left_out or "rounding decides"
        second = self.second and self.second.in_half_precision()
        return self.but(
            tolerances=self.half_tolerances,
            half_tolerances={},
            left_out=left_out,
            is_half=True,
            second=second,
            later=[run.in_half_precision() for run in self.later],
        )

    def in_int8(self) -> "Numbers":
        """Tolerances that were stored for floats say nothing about an 8-bit importer."""
        if self.calibration or not self.shapes:
            return self
        return Numbers(self.feeds, self.shapes, left_out="rounding decides", calibration=[self.feeds])


class Truth(msgspec.Struct, frozen=True, omit_defaults=True):
    """`static` is empty where static inference refuses, and `runs` where execution fails.

    The first run is the case's own, and the others rule out something that it allows. `retried` names the
    tensors that were also run with other feeds. `values` holds small computed tensors, for a search.
    `doubts` are the verdicts that this truth cannot support, each with the op that is the reason.
    """

    status: Literal["valid", "invalid", "disputed"]
    static: dict[str, Tensor] = {}
    runs: list[Run] = []
    static_error: str = ""
    run_error: str = ""
    retried: tuple[str, ...] = ()
    values: dict[str, tuple[bool | int | float, ...]] = {}
    numbers: Numbers | None = None
    doubts: dict[Doubt, str] = {}

    def __post_init__(self) -> None:
        if self.status == "valid" and not self.runs:
            raise ValueError("A valid case needs a run")

    def without_empty_feeds(self) -> "Truth":
        """For a target that takes no empty tensors, and so may count on a hidden dim not being 0."""
        runs = [run for run in self.runs if all(feed.size for feed in run.feeds.values())]
        numbers = self.numbers
        if numbers and numbers.second and _has_empty_results(numbers.second):
            numbers = numbers.but(second=None)
        if numbers and _has_empty_results(numbers):
            numbers = Numbers(left_out="empty")
        return msgspec.structs.replace(self, runs=runs, numbers=numbers)

    def to_store(self) -> "Truth":
        """Without what only a search needs."""
        numbers = self.numbers and self.numbers.but(operands={})
        return msgspec.structs.replace(self, values={}, numbers=numbers)

    def with_numbers(self, numbers: Numbers | None) -> "Truth":
        return msgspec.structs.replace(self, numbers=numbers)

    def executed(self) -> dict[str, Tensor]:
        """The tensors of the first run."""
        shapes = self.runs[0].shapes if self.runs else {}
        return {
            name: Tensor(shape, self.static.get(name, Tensor(None)).dtype) for name, shape in shapes.items()
        }


def _has_empty_results(numbers: Numbers) -> bool:
    return any(0 in shape for shape in numbers.shapes.values())
