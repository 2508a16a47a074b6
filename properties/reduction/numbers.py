"""Keeps the fed numbers of a failing execution while its graph shrinks, and then makes them simple."""

from collections.abc import Iterator
from dataclasses import replace
from math import prod

import numpy as np

from shapesmith.properties.graph import editing
from shapesmith.properties.graph.array import Elements
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.editing import Source
from shapesmith.properties.verdicts.trial import Trial

# Nobody follows more numbers than this by hand, so a larger source is not worth simplifying.
MOST_READABLE_ELEMENTS = 256


def pinned(trial: Trial) -> Trial:
    """Return the trial with the fed numbers written into its case, so that a changed graph gets them too.

    The trial is returned as it is if the target did not execute the graph, or if the answer is from the
    second of two executions.
    """
    if not (trial.answer.ran and trial.truth.numbers) or trial.is_second_run:
        return trial
    fed = trial.truth.numbers.feeds
    feeds = {
        name: feed if feed.values is not None else feed.but(data=fed[f"{name}:0"].data)
        for name, feed in trial.case.feeds.items()
    }
    return replace(trial, case=replace(trial.case, feeds=feeds))


def as_a_first_execution(second: Trial) -> Case:
    """Given a trial that failed in its second execution, return a case that gets those feeds first."""
    assert second.truth.numbers
    fed = second.truth.numbers.feeds
    feeds = {
        name: feed
        if feed.values is not None
        else feed.but(shape=fed[f"{name}:0"].shape, data=fed[f"{name}:0"].data)
        for name, feed in second.case.feeds.items()
    }
    return replace(second.case, feeds=feeds)


def with_the_wrong_element_first(trial: Trial) -> Case | None:
    """Return the case with its float inputs rolled, so that the result's first wrong element comes first.

    A Placeholder or Const that shrinks keeps its first elements, and an elementwise op then needs only that
    one. Only those with as many elements as the wrong result are rolled. Return None if there is nothing to
    roll.
    """
    found = trial.mismatch
    if not found or not any(found.index) or not trial.truth.numbers or trial.is_second_run:
        return None
    place = np.ravel_multi_index(found.index, trial.truth.numbers.shapes[found.tensor])
    alike = [source for source in _float_sources(trial.case) if source.size == found.size]
    rolled = (source.with_elements(np.roll(source.elements(), -place)) for source in alike)
    return editing.with_sources(trial.case, rolled) if alike else None


def with_simpler_numbers(trial: Trial) -> Iterator[Case]:
    """Yield candidates with simpler floats, in all Placeholders and Consts together and then in each alone.

    The floats become 1, 2, 3 and so on, with or without their signs, or are rounded to integers or to halves.
    """
    if not trial.answer.ran:
        return
    sources = [source for source in _float_sources(trial.case) if _complexity_of(source)]
    if not sources:
        return
    for group in [sources, *([source] for source in sources)]:
        for change in (
            _counting_numbers,
            lambda x: np.copysign(_counting_numbers(x), x),
            np.round,
            lambda x: np.round(2 * x) / 2,
        ):
            yield editing.with_sources(trial.case, (s.with_elements(change(s.elements())) for s in group))


def complexity(case: Case) -> int:
    """Return a score for how hard the case's floats are to read, where lower is simpler.

    The score is 0 if the case does not hold the numbers of any of its feeds.
    """
    if not any(feed.data for feed in case.feeds.values()):
        return 0
    return sum(map(_complexity_of, _float_sources(case)))


def _float_sources(case: Case) -> list[Source]:
    """Return the Placeholders and Consts of a float dtype whose elements are known."""
    return [s for s in editing.sources(case) if s.dtype.startswith("float") and (s.data or s.values)]


def _counting_numbers(elements: Elements) -> Elements:
    return np.arange(1, elements.size + 1).reshape(elements.shape)


def _complexity_of(source: Source) -> int:
    """Return a score for how hard the floats of a Placeholder or Const are to read.

    It is 0 for the sequence 1, 2, 3 and so on, 1 for other integers, 2 for multiples of 0.5, and 3 for other
    numbers. A tensor that is too large for anyone to read gets 0.
    """
    if prod(source.shape) > MOST_READABLE_ELEMENTS:
        return 0
    elements = np.nan_to_num(source.elements(), posinf=0, neginf=0)
    with np.errstate(over="ignore"):
        forms = (_counting_numbers(elements), np.round(elements), np.round(2 * elements) / 2)
    return next((rank for rank, form in enumerate(forms) if (form == elements).all()), len(forms))
