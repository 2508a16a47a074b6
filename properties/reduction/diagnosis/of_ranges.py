"""Reads the ranges of floats as traits, and proposes variants without them.

Ranges matter to a target that computes in 8 bits, since they decide each tensor's scale.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shapesmith.properties.graph import editing, graphdef
from shapesmith.properties.graph.array import Array, Elements
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.editing import Source
from shapesmith.properties.graph.traits import Trait
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.oracle.questions import Question
from shapesmith.properties.reduction.diagnosis.of_numbers import known_numbers, with_numbers
from shapesmith.properties.verdicts.judge import LOOP_SECONDS
from shapesmith.properties.verdicts.mismatch import mismatch
from shapesmith.properties.verdicts.trial import Trial


def traits(case: Case) -> Iterator[Trait]:
    """Yield a trait if the floats of the Placeholders and Consts differ in range."""
    if len({_range(x) for _, x in _known_floats(case)}) > 1:
        yield Trait("different ranges")


def variants(trial: Trial) -> Iterator[Case]:
    """Yield the trial's case with the extremes of each float source moved to those of all together."""
    floats = _known_floats(trial.case)
    low, high = _range(*(x for _, x in floats))
    stretched = (
        with_numbers(source, np.select([x == x.max(), x == x.min()], [high or low, low or x], x))
        for source, x in floats
    )
    yield editing.with_sources(trial.case, stretched)


def clipped_operands(oracle: Oracle, failure: Trial) -> Iterator[Trait]:
    """Yield a trait for each operand that the target has clipped to the range of an op's result.

    The target has done so if its wrong numbers are those that TensorFlow computes from the clipped operand.
    That happens where a quantiser gives an operand and a result one scale.
    """
    if not (failure.mismatch and (numbers := failure.truth.numbers)):
        return
    case, name = failure.case, failure.tensor
    got, tolerance = failure.answer.results[name], numbers.tolerances[name]
    for source, x in _known_floats(case):
        consumers = [node for node in case.graph_def.node if f"{source.name}:0" in graphdef.data_inputs(node)]
        for node in consumers:
            result = _computed(oracle, case, f"{node.name}:0")
            if not (result and result.dtype == source.dtype):
                continue
            clipped = with_numbers(source, np.clip(x, *_range(result.numpy().ravel())))
            expected = _computed(oracle, editing.with_sources(case, [clipped]), name)
            if expected and expected.shape == got.shape and not mismatch(name, expected, got, tolerance):
                yield Trait("clipped", node.op, source.name, node.op)


def _computed(oracle: Oracle, case: Case, tensor: str) -> Array | None:
    """Return the numbers that TensorFlow computes for a tensor of the case, or None if it gives none."""
    question = Question(replace(case, outputs=(tensor,)), {}, LOOP_SECONDS, numbers="quick")
    numbers = oracle.remembered(question).numbers
    return numbers.results.get(tensor) if numbers else None


def _known_floats(case: Case) -> list[tuple[Source, Elements]]:
    return [(source, x) for source, x in known_numbers(case) if x.dtype.kind == "f" and x.size]


def _range(*arrays: Elements) -> tuple[float, float]:
    """Return the least range that holds the numbers of the `arrays` and, as in quantisation, also 0."""
    numbers = np.concatenate([[0.0], *arrays])
    return float(numbers.min()), float(numbers.max())
