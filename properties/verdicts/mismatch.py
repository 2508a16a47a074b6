"""Finds where a target's numbers differ from TensorFlow's by more than rounding or randomness explains."""

from dataclasses import dataclass

import numpy as np

from shapesmith.properties.graph.array import Array, Elements
from shapesmith.properties.oracle.truth import Spread

Number = bool | int | float | complex
# The error of rounding a result to its dtype: a relative error, and an absolute one that matters near 0.
LAST_PLACE = {"float16": (2**-10, 2**-24), "bfloat16": (2**-7, 2**-120)}
# In 8 bits, an output whose tolerance is too wide may still pass, if its error is below this share of its
# standard deviation.
NEAR_SHARE = 0.1


@dataclass(frozen=True)
class Mismatch:
    """The first wrong element of a tensor. In all, `count` of the tensor's `size` elements are wrong.

    The result of a random op has no right value, so `flaw` says what is wrong with it.
    """

    tensor: str
    index: tuple[int, ...]
    expected: Number
    got: Number
    tolerance: float
    count: int
    size: int
    flaw: str = ""
    largest_error: float = 0

    def __str__(self) -> str:
        if self.flaw:
            return f"For {self.tensor}, {self.flaw}."
        place = f"{self.tensor}{list(self.index) or ''}"
        others = f" {self.count} of {self.size} elements differ." if self.size > 1 else ""
        return f"It computes {short(self.got)} for {place}, and TensorFlow {short(self.expected)}.{others}"


def differences(expected: Array, got: Array, tolerance: Array) -> tuple[Elements, Elements, Elements]:
    """Return three arrays: each element's error, its allowed error, and whether the element is wrong.

    `expected` and `got` may have different dtypes. The allowed error includes the rounding to that of `got`.
    """
    right, actual, allowed = expected.numpy(), got.numpy(), tolerance.numpy()
    with np.errstate(all="ignore"):
        wide, is_same = right.astype(np.result_type(right, float)), actual == right
        if right.dtype.kind in "fc":
            share, step = LAST_PLACE.get(got.dtype, (0, 2**-120))
            allowed = allowed + share * np.where(np.isfinite(wide), abs(wide), 0) + step
        if right.dtype.kind == actual.dtype.kind == "f":
            is_same = (actual == right.astype(actual.dtype)) | (np.isnan(actual) & np.isnan(right))
        errors = np.where(is_same, 0, abs(actual - wide))
    return (
        errors,
        np.broadcast_to(allowed, right.shape),
        np.asarray(~((errors <= allowed) | is_same | np.isinf(allowed))),
    )


def is_near(expected: Array, got: Array) -> bool:
    """True if the root mean square of the error is small beside the standard deviation of `expected`.

    Only floats can be near.
    """
    if expected.numpy().dtype.kind != "f":
        return False
    right = expected.numpy().astype(float)
    with np.errstate(all="ignore"):
        return bool(np.sqrt(np.mean((got.numpy() - right) ** 2)) < NEAR_SHARE * right.std())


def mismatch(tensor: str, expected: Array, got: Array, tolerance: Array) -> Mismatch | None:
    """Return the first element of `got` that is outside its tolerance, or None if there is none."""
    if got == expected:
        return None
    errors, allowed, differs = differences(expected, got, tolerance)
    if not differs.any():
        return None
    index = tuple(map(int, np.unravel_index(differs.argmax(), expected.shape)))
    right, actual = expected.numpy()[index].item(), got.numpy()[index].item()
    counts, largest = (int(differs.sum()), differs.size), float(errors[differs].max())
    return Mismatch(tensor, index, right, actual, float(allowed[index]), *counts, largest_error=largest)


def random_mismatch(
    tensor: str, middle: Array, got: Array, reach: Array, spread: Spread, earlier: Array | None
) -> Mismatch | None:
    """Return what is wrong with the result `got` of a random op, or None if the result is plausible.

    The numbers must lie within `reach` of `middle`, and vary as `spread` requires. `earlier` is the result of
    the previous execution, or None if there was none.
    """
    drawn, centre, radius = got.numpy().real, float(middle.numpy().flat[0]), float(reach.numpy())
    if flaw := _randomness_flaw(drawn, centre, radius, spread, earlier == got):
        return Mismatch(
            tensor, (0,) * drawn.ndim, centre, drawn.flat[0].item(), radius, drawn.size, drawn.size, flaw
        )
    return None


def _randomness_flaw(drawn: Elements, centre: float, radius: float, spread: Spread, is_repeated: bool) -> str:
    """Return a clause that says why the numbers `drawn` cannot come from a random op, or "" if they can.

    They must lie within `radius` of `centre`, and vary as `spread` requires. `is_repeated` says that the
    previous execution gave the same numbers.
    """
    if (outside := drawn[~(abs(drawn.astype(float) - centre) <= radius)]).size:
        return f"it draws {short(outside[0].item())}, outside [{centre - radius:g}, {centre + radius:g}]"
    if (distinct := np.unique(drawn).size) < spread.distinct:
        noun = "values" if distinct > 1 else "value"
        return f"its {drawn.size} random numbers take only {distinct} {noun}"
    if spread.is_two_sided and not drawn.min() < centre < drawn.max():
        return f"its {drawn.size} random numbers all lie on one side of {centre:g}"
    if spread.is_unseeded and spread.distinct > 1 and is_repeated:
        return "it draws the same numbers in two runs, although the op has no seed"
    return ""


def short(number: Number) -> str:
    """Return a number as text, with at most 7 significant digits unless it is an integer."""
    return str(number) if isinstance(number, int) else f"{number:.7g}"
