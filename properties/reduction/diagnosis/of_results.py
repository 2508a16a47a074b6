"""Reads TensorFlow's results as traits. These are known only once a variant has been tried.

Several changes to a graph may avoid a failure for one reason, which lies in what the graph computes.
"""

from collections.abc import Iterator

from shapesmith.properties.graph import editing
from shapesmith.properties.graph.features import tensor_of
from shapesmith.properties.graph.tensor import PartialShape
from shapesmith.properties.graph.traits import Trait
from shapesmith.properties.verdicts.trial import Trial


def traits(trial: Trial) -> Iterator[Trait]:
    """Yield traits for a result with an unknown dim, and for one that is shorter than `max_output_size`."""
    case = trial.case
    static_shapes = [tensor_of(case, name, trial.truth.static).shape for name in case.outputs]
    if case.has_unknown_dims and any(None in (shape or ()) for shape in static_shapes):
        yield Trait("unknown result")
    for source in editing.sources(case):
        limit = max(source.values or [0]) if "max_output_size" in source.roles else 0
        if any(shape and (shape[0] or 0) < limit for shape in shapes(trial)):
            yield Trait("short result", name=source.name)


def shapes(trial: Trial) -> list[PartialShape]:
    """Return the shapes that TensorFlow's first execution gives the outputs."""
    return [tensor_of(trial.case, name, trial.truth.executed()).shape for name in trial.case.outputs]
