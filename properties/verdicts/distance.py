"""How far a target's result is from TensorFlow's, whether or not that is too far."""

import msgspec
import numpy as np

from shapesmith.properties.verdicts.mismatch import differences
from shapesmith.properties.verdicts.trial import Trial


class Distance(msgspec.Struct, frozen=True):
    """Of a `model`'s tensor. `judged` is the share of its elements that were compared.

    `tolerance` is that of the element with the `largest_error`, which is a wrong one if any is. Both are None
    if nothing was compared, and so is an error that is no number.
    """

    model: str
    name: str
    largest_error: float | None = None
    tolerance: float | None = None
    judged: float = 0
    is_wrong: bool = False

    def __str__(self) -> str:
        if self.tolerance is None:
            return (
                f"{self.name}: {'its shape is wrong' if self.is_wrong else 'its numbers were not compared'}."
            )
        error = "no number" if self.largest_error is None else f"{self.largest_error:.2g}"
        share = f", over {self.judged:.0%} of its elements" * (self.judged < 1)
        return f"{self.name}: the largest error is {error}, and {self.tolerance:.2g} is allowed{share}."


def distance(model: str, trial: Trial, name: str) -> Distance:
    numbers, is_wrong = trial.truth.numbers, trial.tensor_verdicts.get(name) in ("wrong", "wrong-values")
    if not numbers or name not in trial.compared:
        return Distance(model, name, is_wrong=is_wrong)
    errors, allowed, differs = differences(
        numbers.results[name], trial.answer.results[name], numbers.tolerances[name]
    )
    is_judged = np.isfinite(allowed)
    worst = np.where(differs if differs.any() else is_judged, errors, -1).argmax()
    largest = float(errors.flat[worst])
    error = largest if np.isfinite(largest) else None
    return Distance(model, name, error, float(allowed.flat[worst]), float(is_judged.mean()), is_wrong)
