"""Graphs that are one step away from a valid one, wherever that came from.

An importer rewrites a pattern, and forgets one of its conditions. The bug lies beside the pattern.
A step does not work out what follows from it: TensorFlow decides whether the result is valid.
"""

import random
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.tensor import Tensor
from shapesmith.properties.strategies.choices import Choices, Unfit, require
from shapesmith.properties.strategies.draft import Scope
from shapesmith.properties.strategies.near_misses import constants, settings, wiring
from shapesmith.properties.strategies.near_misses.edit import Edit, Step

STEPS: dict[str, Step] = {
    step.__name__: step
    for step in (
        *(constants.arithmetic, constants.other_broadcast, constants.other_number),
        *(constants.fed_constant, constants.constant_operand),
        *(settings.other_axes, settings.other_attribute, settings.akin_op, settings.other_dtype),
        *(wiring.second_use, wiring.next_op, wiring.rank_read, wiring.nearly_undone, wiring.redrawn),
        *(wiring.identity_between, wiring.hidden_rank, wiring.swapped, wiring.twin, wiring.merged_duplicates),
    )
}
# These have the most variants, and so are drawn more often.
_BY_CHANCE = [*STEPS, *["next_op"] * 3, *["arithmetic", "redrawn", "second_use"] * 2]
# After these the graph may lack an op that it had.
LOSING_OPS = ("akin_op", "redrawn", "constant_operand", "other_broadcast")
TRIES = 12


class Turn(NamedTuple):
    """The variant `number` of a step, in the `order` that a seed gives them. So a run can have them all."""

    step: str
    number: int = 0
    order: str = ""


def near_miss(
    case: Case,
    tensors: Mapping[str, Tensor],
    below: Callable[[int], int],
    scope: Scope,
    turns: tuple[Turn | None, ...],
) -> Case:
    """A step for each turn, or any step for None. `tensors` are those of a run. Raises Unfit."""
    for turn in turns:
        for tried in range(1 if turn else TRIES):
            with suppress(Unfit):
                edit = Edit(case, tensors, below, scope)
                case, tensors = _stepped(edit, turn, Choices(below)), {**tensors, **edit.b.tensors()}
                break
            require(not turn and tried < TRIES - 1)
    return replace(case, is_tentative=True, built_for="")


def _stepped(edit: Edit, turn: Turn | None, choices: Choices) -> Case:
    variants = list(STEPS[turn.step if turn else choices.pick(_BY_CHANCE)](edit))
    if turn:
        random.Random(turn.order).shuffle(variants)
        variants = variants[turn.number :][:1]
    changed = choices.pick(variants)()
    require(changed.identity != edit.case.identity)
    require(edit.b.scope.ops.issuperset(set(changed.ops) - set(edit.case.ops)))
    return changed
