"""Measures how far a target's result is from TensorFlow's, whether or not it is within the tolerance."""

import math

import msgspec
import numpy as np
from msgspec.structs import replace

from shapesmith.properties.graph.array import Elements
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.oracle.tolerances import is_close
from shapesmith.properties.verdicts.mismatch import NEAR_SHARE, differences
from shapesmith.properties.verdicts.trial import Trial


class Distance(msgspec.Struct, frozen=True):
    """How far the target's result for the tensor `name` of a `model` is from TensorFlow's.

    - `largest_error` is taken among the wrong elements, if there are any, and `tolerance` belongs to the same
      element. Both are None if nothing was compared. The error is also None if it is NaN or infinite.
    - `judged` is the share of the elements that were compared with a tight tolerance.
    - `loss` is the root mean square of the error, divided by that of the tensor.
    - `fed` says what the model was fed, and `call` which of several consecutive calls was measured.
    - `is_near` is true if an 8-bit result has only a wide tolerance, but is close to TensorFlow's.
    - If the shape or the dtype is wrong, `claimed` is the target's and `expected` is TensorFlow's.
    """

    model: str
    name: str
    largest_error: float | None = None
    tolerance: float | None = None
    judged: float = 0
    is_wrong: bool = False
    loss: float | None = None
    fed: str = ""
    call: int = 1
    is_near: bool = False
    claimed: str = ""
    expected: str = ""

    @property
    def occasion(self) -> str:
        """A phrase for what the model was fed, with the number of the call if it is not the first."""
        return f"{self.fed}, in call {self.call}" if self.call > 1 else self.fed

    def __str__(self) -> str:
        if self.claimed:
            text = f"the target gives {self.claimed}, where TensorFlow gives {self.expected}"
        elif self.tolerance is None:
            text = "its numbers were not compared"
        else:
            error = "no number" if self.largest_error is None else f"{self.largest_error:.2g}"
            text = f"the largest error is {error}, and {self.tolerance:.2g} is allowed"
            if 0 < self.judged < 1:
                text += f", over {math.floor(100 * self.judged)}% of its elements"
            elif self.is_near:
                text += (
                    ". That tolerance is too wide to judge by, "
                    f"but the error is under {NEAR_SHARE:.0%} of the result's spread"
                )
            elif not self.judged and not self.is_wrong:
                text += ", which is too wide to judge by"
        return f"{self.name}: {text}. It was run on {self.occasion}."


def distance(model: str, trial: Trial, name: str, label: str = "") -> Distance:
    """Return how far the target's result for the tensor `name` of a trial is from TensorFlow's.

    `model` is the name of the model, and `label` is what the user calls the tensor, if not `name`.
    """
    numbers, is_wrong = trial.truth.numbers, trial.tensor_verdicts.get(name) in ("wrong", "wrong-values")
    found = Distance(model, label or name, is_wrong=is_wrong)
    if trial.tensor_verdicts.get(name) == "wrong":
        expected = Tensor(trial.right_shape(name), trial.truth.static[name].dtype)
        found = replace(found, claimed=str(trial.claim(name)), expected=str(expected))
    if not numbers or not trial.answer.results:
        return found
    right, actual = numbers.results.get(name), trial.answer.results[name]
    found = replace(found, fed=_describe_feeds(trial), call=trial.call)
    if not right or not actual.is_complete or actual.shape != right.shape:
        return found
    found = replace(found, loss=_relative_rms_error(right.numpy(), actual.numpy()))
    if name not in trial.compared:
        return found
    errors, allowed, differs = differences(right, actual, numbers.tolerances[name])
    is_judged = is_close(right.numpy(), numbers.tolerances[name].numpy()) & (name in trial.closely_compared)
    shown = next(among for among in (differs, is_judged, np.isfinite(allowed)) if among.any())
    worst = np.where(shown, errors, -1).argmax()
    largest = float(errors.flat[worst])
    return replace(
        found,
        largest_error=largest if math.isfinite(largest) else None,
        tolerance=float(allowed.flat[worst]),
        judged=float(is_judged.mean()),
        is_near=name in trial.near,
    )


def _describe_feeds(trial: Trial) -> str:
    """Return a phrase that says whether the model was fed the user's input, made-up numbers, or both."""
    assert trial.truth.numbers
    fed = trial.truth.numbers.feeds
    is_users = [feed.data == fed[f"{name}:0"].data for name, feed in trial.case.feeds.items()]
    if not any(is_users):
        return "made-up numbers"
    return "your input" if all(is_users) else "your input and made-up numbers"


def _relative_rms_error(right: Elements, actual: Elements) -> float | None:
    """Return the norm of the error divided by the norm of `right`.

    Return None if `right` does not hold floats, or if the ratio is not finite.
    """
    if right.dtype.kind != "f":
        return None
    with np.errstate(all="ignore"):
        loss = float(
            np.linalg.norm((actual - right.astype(float)).ravel())
            / np.linalg.norm(right.astype(float).ravel())
        )
    return loss if math.isfinite(loss) else None
