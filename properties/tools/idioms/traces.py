"""From a line to its idioms."""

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

# More distinct floats than this, such as the window of a Fourier transform, count as weights.
MOST_FLOATS = 16


def _is_weights(is_optimised: bool, array: Array) -> bool:
    """Weights into which Grappler has folded other numbers are no longer marked."""
    distinct = np.unique(array).tolist()
    is_marked = distinct in ([WEIGHT], [VARIANCE]) or (is_optimised and array.size > 1)
    return is_marked or (len(distinct) > 1 and array.size > MOST_FLOATS)


def _idiom_at(trace: Trace, shape: Shape) -> Idiom:
    case = trace.case(shape)
    executed = {name: Tensor(tuple(t.shape), t.dtype.name) for name, t in execute(case).items()}
    return distilled(trace.name, case, executed, partial(_is_weights, trace.name.startswith(OPTIMISED)))


def recorded(trace: Trace) -> Idiom:
    """With formulas for as many of its input's dims as there are any for."""
    idiom = _idiom_at(trace, trace.shape)
    shapes = [shape for node in idiom.nodes if node.role for shape in node.shapes if shape]
    if not all(0 < prod(evaluated(shape, ())) <= MOST_ELEMENTS // 3 for shape in shapes):
        raise ValueError(f"a tensor of {trace.name} is empty, or too large for a quick case")
    axes = [axis for axis, letter in enumerate(trace.letters) if letter in "NCTHW"]
    outer = [axis for axis in axes if trace.letters[axis] in "NC"]
    for free in () if idiom.has_control_flow else dict.fromkeys(map(tuple, (axes, outer, outer[:1]))):
        with suppress(Exception):  # The line cannot be traced at the larger size, or no formula fits.
            return formulas.generalised(idiom, _idiom_at(trace, formulas.grown(trace.shape, free)))
    return idiom


def record_line(name: str) -> list[Idiom] | str:
    """Or why there are none."""
    try:
        return [retried(recorded, name, number) for number in range(CATALOGUE[name][1].variants)]
    except Exception as error:
        return f"Cannot trace {name}, which stays as it was: {error}"
