"""Where a target's numbers differ from TensorFlow's by more than rounding explains."""

from dataclasses import dataclass

import numpy as np

from shapesmith.properties.model.array import Array

Number = bool | int | float | complex
# A result has been rounded to its dtype: by this share, or to this step near 0.
LAST_PLACE = {"float16": (2**-10, 2**-24), "bfloat16": (2**-7, 2**-120)}


@dataclass(frozen=True)
class Mismatch:
    """The first element that differs. `count` of the tensor's `size` elements do."""

    tensor: str
    index: tuple[int, ...]
    expected: Number
    got: Number
    tolerance: float
    count: int
    size: int

    def __str__(self) -> str:
        place = f"{self.tensor}{list(self.index) or ''}"
        others = f" {self.count} of {self.size} elements differ." if self.size > 1 else ""
        return f"It computes {short(self.got)} for {place}, and TensorFlow {short(self.expected)}.{others}"


def mismatch(tensor: str, expected: Array, got: Array, tolerance: Array) -> Mismatch | None:
    """The two have one shape, and any dtypes."""
    right, theirs, allowed = expected.numpy(), got.numpy(), tolerance.numpy()
    with np.errstate(all="ignore"):
        wide = right.astype(np.result_type(right, float))
        if right.dtype.kind in "fc":
            share, step = LAST_PLACE.get(got.dtype, (0, 2**-120))
            allowed = allowed + share * abs(wide) + step
        differs = ~((abs(theirs - wide) <= allowed) | (theirs == right) | np.isinf(allowed))
    if not differs.any():
        return None
    index = tuple(map(int, np.unravel_index(differs.argmax(), right.shape)))
    limit = float(np.broadcast_to(allowed, right.shape)[index])
    return Mismatch(
        tensor, index, right[index].item(), theirs[index].item(), limit, int(differs.sum()), right.size
    )


def short(number: Number) -> str:
    return str(number) if isinstance(number, int) else f"{number:.7g}"
