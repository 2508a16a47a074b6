"""Reads the signs and magnitudes of feeds and constants as traits, and proposes variants without them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from shapesmith.properties.graph import editing, graphdef, samples
from shapesmith.properties.graph.array import Elements
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.editing import Source
from shapesmith.properties.graph.traits import Trait
from shapesmith.properties.reduction import simplify
from shapesmith.properties.reduction.diagnosis.of_shapes import MOST_ELEMENTS
from shapesmith.properties.verdicts.trial import Trial

# The magnitudes above which numbers are "large", and below which they are "small". Each is a trait.
UPPER_BOUNDS = (1, 2, 4, 8, samples.LARGEST_USUAL, 10_000)
LOWER_BOUNDS = (1, 0.001)


class NumberClass(NamedTuple):
    """A trait of some numbers. `holds` tests for the trait, and `changed` returns numbers without it."""

    trait: Trait
    holds: Callable[[Elements], object]
    changed: Callable[[Elements], Elements]


def _small_and_distinct(x: Elements) -> Elements:
    """Return as many small positive numbers as `x` has: distinct floats below 1, or integers up to 100."""
    counted = np.arange(1, x.size + 1)
    return counted / (2 * x.size + 1) if x.dtype.kind == "f" else counted % 100 + 1


def _largest(x: Elements) -> float:
    """Return the largest finite magnitude in `x`, or 0 if there is none."""
    return float(np.abs(x[np.isfinite(x)], dtype=float).max(initial=0))


def _within(bound: float, x: Elements) -> Elements:
    """Return `x` with no finite magnitude above `bound`. Floats are scaled, and integers are clipped."""
    if x.dtype.kind == "f":
        return x * (bound / max(_largest(x), bound))
    return np.asarray(np.clip(x.astype(float), -bound, bound))


def _is_below(bound: float, x: Elements) -> Elements:
    """Return, for each element, whether it is nonzero and has a magnitude below `bound`."""
    return np.asarray((x != 0) & (np.abs(x) < bound))


def _is_half(x: Elements) -> Elements:
    return np.asarray(x % 1 == 0.5)


def _beyond(bound: float) -> NumberClass:
    """Return the trait of having a finite number whose magnitude is above `bound`."""
    trait = Trait("large numbers", value=f"{bound:g}")
    return NumberClass(trait, lambda x: _largest(x) > bound, partial(_within, bound))


def _beyond_on_one_side(bound: float, sign: int) -> NumberClass:
    """Return the trait of having a finite number of this `sign` whose magnitude is above `bound`."""

    def on_that_side(x: Elements) -> Elements:
        return np.where(np.sign(x) == sign, x, 0)

    return NumberClass(
        Trait("high numbers" if sign > 0 else "low numbers", value=f"{bound:g}"),
        lambda x: _largest(on_that_side(x)) > bound,
        lambda x: np.where(np.sign(x) == sign, _within(bound, on_that_side(x)), x),
    )


ONLY_ZEROS = NumberClass(Trait("only zeros"), lambda x: not x.any(), _small_and_distinct)
NOT_ZERO = NumberClass(Trait("not zero"), np.any, np.zeros_like)
# A single number counts as equal too. Otherwise a tensor would lose the trait merely by shrinking.
EQUAL_NUMBERS = NumberClass(
    Trait("equal numbers"),
    lambda x: np.unique(x).size < max(x.size, 2),
    lambda x: x * (1 - _small_and_distinct(x) / 8) if x.dtype.kind == "f" else _small_and_distinct(x),
)
# An importer may take an op with such indices for an Identity.
COUNTING = NumberClass(Trait("counting"), lambda x: x.size > 1 and (x == np.arange(x.size)).all(), np.flip)
OF_INTEGER_PARAMETERS = [ONLY_ZEROS, NOT_ZERO, _beyond(max(UPPER_BOUNDS))]
OF_DATA = [
    ONLY_ZEROS,
    NumberClass(Trait("some zeros"), lambda x: (x == 0).any(), lambda x: np.where(x == 0, 1, x)),
    NumberClass(Trait("negative numbers"), lambda x: (x < 0).any(), np.abs),
    NumberClass(Trait("positive numbers"), lambda x: (x > 0).any(), lambda x: -np.abs(x)),
    NumberClass(Trait("NaN"), lambda x: np.isnan(x).any(), lambda x: np.where(np.isnan(x), 1, x)),
    NumberClass(
        Trait("infinity"), lambda x: np.isinf(x).any(), lambda x: np.where(np.isinf(x), np.sign(x), x)
    ),
    NumberClass(Trait("halves"), lambda x: _is_half(x).any(), lambda x: np.where(_is_half(x), x + 0.125, x)),
    EQUAL_NUMBERS,
    *map(_beyond, UPPER_BOUNDS),
    *(_beyond_on_one_side(bound, sign) for bound in UPPER_BOUNDS for sign in (1, -1)),
    *(
        NumberClass(
            Trait("small numbers", value=f"{bound:g}"),
            lambda x, bound=bound: _is_below(bound, x).any(),  # type: ignore[misc]
            lambda x, bound=bound: np.where(_is_below(bound, x), x + np.sign(x) * bound, x),  # type: ignore[misc]
        )
        for bound in LOWER_BOUNDS
    ),
]


def known_numbers(case: Case) -> list[tuple[Source, Elements]]:
    """Return each Placeholder or Const whose elements are known real numbers, with those elements.

    The elements of a Placeholder for data are known only if the target has executed the graph.
    """
    sources = (_with_long_values(case, source) for source in editing.sources(case))
    known = (source for source in sources if source.values or source.data)
    return [
        (source, np.asarray(source.elements(), source.dtype))
        for source in known
        if source.dtype.startswith(("float", "int", "uint"))
    ]


def _with_long_values(case: Case, source: Source) -> Source:
    """Return the source with its values, if it is a Const that is too long for reduction to read.

    Otherwise a variant with a larger filter would seem to have lost every trait of the filter's numbers.
    """
    if source.values or source.data:
        return source
    values = graphdef.const_values(case.nodes[source.name], MOST_ELEMENTS)
    return source.but(values=tuple(values)) if values else source


def _classes(source: Source) -> list[NumberClass]:
    """Return the traits of numbers, such as "some zeros", to look for in a Placeholder or Const.

    An integer parameter, such as an axis, gets only the traits of being zero, nonzero or huge, since
    reduction has traits for its signs. Indices may also count up from 0. Any other parameter gets "not zero"
    as well as those of data, since a parameter of 0 often switches something off.
    """
    if source.is_index:
        return [*OF_INTEGER_PARAMETERS, COUNTING] if "indices" in source.roles else OF_INTEGER_PARAMETERS
    return [*OF_DATA, NOT_ZERO] if source.roles else OF_DATA


def traits(case: Case) -> Iterator[Trait]:
    """Yield the traits of the numbers in each Placeholder and Const, such as "negative numbers" or "NaN".

    Each trait carries the node's name. If the node holds data and not a parameter, the trait is yielded once
    more without a name. The last trait says that the data is float32.
    """
    with np.errstate(all="ignore"):
        found = [
            (one, kind.trait) for one, x in known_numbers(case) for kind in _classes(one) if kind.holds(x)
        ]
    for source, trait in found:
        yield trait._replace(name=source.name)
        if not source.roles:
            yield trait
    if _float_data(case):
        yield Trait("floats")


def _float_data(case: Case) -> list[Source]:
    return [source for source in editing.sources(case) if source.dtype == "float32" and not source.roles]


def with_integer_data(trial: Trial) -> Iterator[Case]:
    """Yield the trial's case with int32 in place of float32, if it has float32 data."""
    if _float_data(trial.case):
        yield simplify.with_dtype(trial.case, "float32", "int32", of_indices=False)


def with_numbers(source: Source, x: Elements) -> Source:
    """Return the source with the elements `x`. A Const lists all of them if its compact form could not."""
    repeats_its_last = source.listed is not None and np.unique(x[max(source.listed - 1, 0) :]).size == 1
    return source.but(listed=source.listed if repeats_its_last else None).with_elements(x)


def with_distinct_constants(case: Case) -> Case:
    """Return the case with the equal numbers of each float Const made to differ.

    A Const of equal numbers gives the right result even if the importer applies it along the wrong axis.
    """
    changed = (
        with_numbers(source, EQUAL_NUMBERS.changed(x))
        for source, x in known_numbers(case)
        if source.is_const and x.dtype.kind == "f" and np.unique(x).size < x.size
    )
    return editing.with_sources(case, changed)


def variants(trial: Trial) -> list[Case]:
    """Return copies of the trial's case whose numbers each lose one trait, such as being negative or NaN.

    The numbers change in all data together, and then in each Placeholder or Const alone.
    """
    case, numbers = trial.case, known_numbers(trial.case)
    data = [(source, x) for source, x in numbers if not source.roles]
    with np.errstate(all="ignore"):
        changes = [[with_numbers(source, kind.changed(x)) for source, x in data] for kind in OF_DATA]
        for source, x in numbers:
            options = [kind.changed(x) for kind in _classes(source) if kind.holds(x)]
            if source.is_index and not x.any():
                options.append(np.ones_like(x))
            changes += [[with_numbers(source, option)] for option in options]
    return [editing.with_sources(case, changed) for changed in changes]
