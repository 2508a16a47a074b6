"""Formats the feeds and results of a finding with wrong values."""

from typing import NamedTuple

import numpy as np

from shapesmith.properties.graph.array import Array
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.verdicts.mismatch import differences
from shapesmith.properties.verdicts.trial import Trial

MOST_PRINTED = 120
ELEMENTS_BEFORE, ELEMENTS_SHOWN = 2, 8


class Element(NamedTuple):
    place: str
    expected: str
    got: str
    is_wrong: bool


def around_the_mismatch(trial: Trial) -> list[Element]:
    """Return TensorFlow's and the target's values for a few elements around the first wrong one.

    The list is empty if the trial has no wrong values, or if they come from a random op.
    """
    if not (trial.mismatch and trial.truth.numbers) or trial.mismatch.flaw:
        return []
    expected, got = (
        trial.truth.numbers.results[trial.tensor].numpy(),
        trial.answer.results[trial.tensor].numpy(),
    )
    allowed = trial.truth.numbers.tolerances[trial.tensor]
    *_, differs = differences(
        trial.truth.numbers.results[trial.tensor], trial.answer.results[trial.tensor], allowed
    )
    first = int(np.ravel_multi_index(trial.mismatch.index, expected.shape)) if expected.ndim else 0
    start = max(0, min(first - ELEMENTS_BEFORE, expected.size - ELEMENTS_SHOWN))
    return [
        Element(
            place(np.unravel_index(at, expected.shape)),
            str(expected.flat[at]),
            str(got.flat[at]),
            bool(differs.flat[at]),
        )
        for at in range(start, min(start + ELEMENTS_SHOWN, expected.size))
    ]


def summary(trial: Trial) -> str:
    """Return a sentence or two on which elements are wrong, or "" if the trial has no wrong values."""
    if not (found := trial.mismatch):
        return ""
    if found.flaw:
        return str(found)
    tolerance = f", where rounding explains {found.tolerance:.2g}" if found.tolerance else ""
    return f"Wrong elements: {found.count} of {found.size}. The first is at {place(found.index)}{tolerance}."


def tensors(trial: Trial) -> dict[str, str]:
    """Return the feeds, TensorFlow's result and the target's result as text, by title.

    The dict is empty unless the trial has wrong values.
    """
    if not (trial.mismatch and (numbers := trial.truth.numbers)):
        return {}
    arrays = {
        f"Fed to {name} in the run before": feed for name, feed in (numbers.earlier_feeds or {}).items()
    }
    arrays |= {f"Fed to {name}": feed for name, feed in numbers.feeds.items()}
    if not trial.mismatch.flaw:
        arrays["TensorFlow's result"] = numbers.results[trial.tensor]
    arrays["The importer's result"] = trial.answer.results[trial.tensor]
    return {
        f"{title}, {Tensor(array.shape, array.dtype)}": _printed(array) for title, array in arrays.items()
    }


def place(index: tuple[int | np.integer, ...]) -> str:
    """Format the index of an element, as in "[1,0]"."""
    return str(Tensor(tuple(map(int, index))))


def _printed(array: Array) -> str:
    """Format an array without its axes of size 1, which would put each number on a line of its own."""
    return np.array2string(array.numpy().squeeze(), 100, separator=", ", threshold=MOST_PRINTED)
