"""What TensorFlow's static inference and its execution say about a case."""

from typing import Any, Literal

import msgspec

from shapesmith.properties.graph.array import Array
from shapesmith.properties.graph.tensor import Shape, Tensor, Value

# The patterns that fill inputs, one for each execution. Some have zeros and repeats, for the ops whose shapes
# depend on the data.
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
    """The shapes that one execution gave its tensors. `feeds` holds the feeds that differ from the case's."""

    shapes: dict[str, Shape]
    feeds: dict[str, Value] = {}


class Spread(msgspec.Struct, frozen=True):
    """How much the numbers of a random op must vary. Their expected "result" is the middle of their range.

    There must be at least `distinct` different numbers. If `is_two_sided`, some must lie on each side of the
    middle. If `is_unseeded`, the next execution must give other numbers.
    """

    distinct: int
    is_two_sided: bool
    is_unseeded: bool


class Numbers(msgspec.Struct, frozen=True, omit_defaults=True):
    """The expected outputs of one execution on `feeds`, as far as TensorFlow specifies them.

    - `shapes` holds the shapes of the outputs. If it is empty, the target is not asked to execute the graph.
    - `results` holds the expected numbers. Only a result that has an entry in `tolerances` is judged, and if
      no result has, `left_out` says why.
    - `half_tolerances` are for a float16 importer. `is_half` says that they have replaced `tolerances`.
    - `unsettled` maps each unspecified result, which has no tolerance or only a wide bound, to the reason.
    - `spreads` says how much the results of random ops must vary.
    - `operands` holds intermediate tensors, which a reduction uses.
    - `second` is a second execution of the same graph. Its `earlier_feeds` are the feeds of the first.
    - `later` are further calls of one loaded model. Their `earlier_calls` are the feeds of the calls before.
    - `calibration` holds the feeds from which an 8-bit importer takes its ranges. It is empty for other
      importers.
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
        """Which of several consecutive calls of one loaded model these numbers are for, counted from 1."""
        return len(self.earlier_calls) + 1

    def runs(self) -> "list[Numbers]":
        """Return this execution and those that follow it: the later calls, and the second execution."""
        return [self, *self.later, *filter(None, [self.second])]

    def counterpart(self, other: "Numbers") -> "Numbers":
        """Return the execution that corresponds to `other`: this one, or one of those that follow it.

        It is the second execution if `other` is a second one, and otherwise the call with the same number. If
        there is none, the result is an empty Numbers.
        """
        if other.earlier_feeds is not None:
            return self.second or Numbers()
        return next((run for run in (self, *self.later) if run.call == other.call), Numbers())

    def but(self, **changes: Any) -> "Numbers":
        return msgspec.structs.replace(self, **changes)

    def in_half_precision(self) -> "Numbers":
        """Return these numbers with the float16 tolerances in place of the usual ones."""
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
        """Return these numbers for an 8-bit importer: without tolerances, unless they were made for one.

        Tolerances that were stored for floats say nothing about an 8-bit importer.
        """
        if self.calibration or not self.shapes:
            return self
        return Numbers(self.feeds, self.shapes, left_out="rounding decides", calibration=[self.feeds])


class Truth(msgspec.Struct, frozen=True, omit_defaults=True):
    """TensorFlow's answer about a case: whether it is valid, its shapes, and optionally its numbers.

    - `static` holds the results of static inference. It is empty if that refuses the graph.
    - `runs` holds the executions, and is empty if execution fails. The first is on the case's own feeds. Each
      further one is on other feeds, and refutes a shape that the earlier ones allow.
    - `retried` names the tensors that were also executed with other feeds.
    - `values` holds small intermediate tensors, which a reduction uses.
    - `doubts` holds the verdicts that this truth cannot support, because TensorFlow's releases differ. Each
      maps to the op that is the reason.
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
        """Return a copy without the executions on empty feeds, or the numbers of any with an empty output.

        This is for a target that takes no empty tensors, and so may assume that an unknown dim is not 0.
        """
        runs = [run for run in self.runs if all(feed.size for feed in run.feeds.values())]
        numbers = self.numbers
        if numbers and numbers.second and _has_empty_results(numbers.second):
            numbers = numbers.but(second=None)
        if numbers and _has_empty_results(numbers):
            numbers = Numbers(left_out="empty")
        return msgspec.structs.replace(self, runs=runs, numbers=numbers)

    def to_store(self) -> "Truth":
        """Return the truth without the intermediate tensors, which only a reduction needs."""
        numbers = self.numbers and self.numbers.but(operands={})
        return msgspec.structs.replace(self, values={}, numbers=numbers)

    def with_numbers(self, numbers: Numbers | None) -> "Truth":
        return msgspec.structs.replace(self, numbers=numbers)

    def executed(self) -> dict[str, Tensor]:
        """Return the shape and dtype of each tensor in the first execution."""
        shapes = self.runs[0].shapes if self.runs else {}
        return {
            name: Tensor(shape, self.static.get(name, Tensor(None)).dtype) for name, shape in shapes.items()
        }


def _has_empty_results(numbers: Numbers) -> bool:
    return any(0 in shape for shape in numbers.shapes.values())
