"""Turns the traces of a line into idioms."""

from contextlib import suppress
from functools import partial
from math import prod

import numpy as np

from shapesmith.properties.graph.tensor import Shape, Tensor
from shapesmith.properties.oracle.execution import execute
from shapesmith.properties.strategies.draft import MOST_ELEMENTS
from shapesmith.properties.strategies.idioms.distilling import distilled
from shapesmith.properties.strategies.idioms.recording import Idiom, evaluated
from shapesmith.properties.strategies.sources import Array
from shapesmith.properties.tools.idioms import formulas
from shapesmith.properties.tools.idioms.catalogue import CATALOGUE, OPTIMISED, Trace, retried
from shapesmith.properties.tools.idioms.lines import VARIANCE, WEIGHT

# A constant of more floats than this, such as the window of a Fourier transform, counts as weights unless its
# elements are all equal.
MOST_FLOATS = 16


def _is_weights(is_optimised: bool, array: Array) -> bool:
    """True if a constant holds weights, whose values do not matter to the idiom.

    Weights are recognised by the values `WEIGHT` and `VARIANCE`, or as a large array that is not uniform.
    Grappler folds other numbers into them, so in an optimised graph every constant of several elements
    counts.
    """
    distinct = np.unique(array).tolist()
    is_marked = distinct in ([WEIGHT], [VARIANCE]) or (is_optimised and array.size > 1)
    return is_marked or (len(distinct) > 1 and array.size > MOST_FLOATS)


def _idiom_at(trace: Trace, shape: Shape) -> Idiom:
    """Trace a catalogue entry on inputs of `shape`, execute it, and return it as an idiom of fixed sizes."""
    case = trace.case(shape)
    executed = {name: Tensor(tuple(t.shape), t.dtype.name) for name, t in execute(case).items()}
    return distilled(trace.name, case, executed, partial(_is_weights, trace.name.startswith(OPTIMISED)))


def recorded(trace: Trace) -> Idiom:
    """Return the idiom of a trace, with its sizes as formulas of the input's dims wherever that is possible.

    An idiom with control flow keeps its sizes. Raises ValueError if a tensor is empty or too large.
    """
    idiom = _idiom_at(trace, trace.shape)
    shapes = [shape for node in idiom.nodes if node.role for shape in node.shapes if shape]
    if not all(0 < prod(evaluated(shape, ())) <= MOST_ELEMENTS // 3 for shape in shapes):
        raise ValueError(f"a tensor of {trace.name} is empty, or too large for a quick case")
    if idiom.has_control_flow:
        return idiom
    axes = [axis for axis, letter in enumerate(trace.letters) if letter in "NCTHW"]
    outer = [axis for axis in axes if trace.letters[axis] in "NC"]
    for free in dict.fromkeys(map(tuple, (axes, outer, outer[:1]))):
        with suppress(Exception):  # The line cannot be traced at the larger size, or no formula fits.
            return formulas.generalised(idiom, _idiom_at(trace, formulas.grown(trace.shape, free)))
    return idiom


def record_line(name: str) -> list[Idiom] | str:
    """Return an idiom for each variant of the catalogue entry `name`, or a message if tracing one fails."""
    try:
        return [retried(recorded, name, number) for number in range(CATALOGUE[name][1].variants)]
    except Exception as error:
        return f"Cannot trace {name}, which stays as it was: {error}"
