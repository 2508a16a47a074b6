"""How the error grows from one layer of a model to the next."""

from dataclasses import replace
from math import ceil, prod

from msgspec.structs import replace as changed

from shapesmith.properties.graph.array import MOST_ELEMENTS_OF_A_MODEL
from shapesmith.properties.graph.graphdef import producer
from shapesmith.properties.models.pieces import Pieces
from shapesmith.properties.models.survey import Survey
from shapesmith.properties.reduction.numbers import pinned
from shapesmith.properties.verdicts.distance import Distance, distance
from shapesmith.properties.verdicts.trial import Trial

MOST_NAMED = 3


def errors_by_layer(model: str, survey: Survey) -> list[Distance]:
    """Return how far the target is from TensorFlow at some layers of a failing model, in the model's order.

    They are the layers at which the `survey` cut the model while it looked for the failure. `model` is the
    model's name in reports.
    """
    positions = {step: position for position, step in enumerate(survey.pieces.steps)}
    found = {
        name: distance(model, trial, name) for trial in survey.prefix_trials for name in trial.case.outputs
    }
    shown = (name for name, one in found.items() if one.judged or one.is_wrong)
    ordered = sorted(shown, key=lambda name: positions.get(producer(name), len(positions)))
    return [changed(found[name], fed="") for name in ordered]


def losses(model: str, survey: Survey, whole: Trial) -> list[Distance]:
    """Return how far the target is from TensorFlow at each layer, on the feeds of the `whole` model's trial.

    The model is executed once more, with every layer as an output, or with evenly spaced layers if a reply
    cannot hold them all. `model` is the model's name in reports.
    """
    pieces = survey.pieces
    shapes = pieces.truth.runs[0].shapes
    tensors = [name for step in pieces.steps for name in pieces.tensors[step]]
    stride = ceil(2 * sum(prod(shapes[name]) for name in tensors) / MOST_ELEMENTS_OF_A_MODEL) or 1
    outputs = tuple(tensors[::-stride][::-1])
    trial = survey.judge.trial(replace(pinned(whole).case, outputs=outputs).pruned())
    found = (distance(model, trial, name) for name in outputs)
    return [changed(one, fed="") for one in found if one.loss is not None]


def greatest_losses(layers: list[Distance], pieces: Pieces) -> list[str]:
    """Describe the few layers whose error most exceeds the error of the layers that feed them.

    Each description reads like "conv2 (from 0.4% to 3.1%)".
    """
    by_step = {producer(layer.name): layer.loss or 0 for layer in layers}
    gains, reached = {}, dict[str, float]()
    for step in pieces.steps:
        before = max((reached.get(earlier, 0) for earlier in pieces.feeding(step)), default=0)
        reached[step] = by_step.get(step, before)
        gains[step] = (reached[step] - before, before)
    worst = sorted(by_step, key=lambda step: -gains[step][0])[:MOST_NAMED]
    return [f"{step} (from {gains[step][1]:.1%} to {reached[step]:.1%})" for step in worst]
