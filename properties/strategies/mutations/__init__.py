"""Mutations: small changes to a valid graph, wherever that graph came from.

An importer rewrites a pattern and forgets one of its conditions, so the bug shows on a graph that is close to
the pattern. A mutation does not work out its consequences: TensorFlow decides whether the result is valid.

Each mutation is a function that takes an `Edit` and yields its variants, one for each way to apply it to that
graph. A variant is a function without arguments that returns the changed case. A mutation yields a variant
several times to make it likelier.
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
from shapesmith.properties.strategies.mutations import (
    constants,
    dtypes,
    nesting,
    numbers,
    optimisers,
    settings,
    sizes,
    wiring,
)
from shapesmith.properties.strategies.mutations.edit import Edit, Mutation

# The names go into the seeds of cases, so changing a name changes the cases.
MUTATIONS: dict[str, Mutation] = {
    "arithmetic": constants.arithmetic,
    "arithmetic_first": constants.arithmetic_first,
    "other_broadcast": constants.other_broadcast,
    "other_number": constants.other_number,
    "fed_constant": constants.fed_constant,
    "constant_operand": constants.constant_operand,
    "restoring_constant": constants.restoring_constant,
    "constants_on_an_axis": constants.constants_on_an_axis,
    "limit_of_its_type": numbers.limit_of_its_type,
    "other_data": numbers.other_data,
    "other_axes": settings.other_axes,
    "other_attribute": settings.other_attribute,
    "akin_op": settings.akin_op,
    "wider_index": dtypes.wider_index,
    "other_dtype": dtypes.other_dtype,
    "on_strings": dtypes.on_strings,
    "on_complex_numbers": dtypes.on_complex_numbers,
    "unit_dim": sizes.unit_dim,
    "other_sizes": sizes.other_sizes,
    "other_rank": sizes.other_rank,
    "hidden_size": sizes.hidden_size,
    "computed_scalar": sizes.computed_scalar,
    "foldable_data": optimisers.foldable_data,
    "control_edge": optimisers.control_edge,
    "merged_duplicates": optimisers.merged_duplicates,
    "nested": nesting.nested,
    "second_use": wiring.second_use,
    "next_op": wiring.next_op,
    "other_ending": wiring.other_ending,
    "rank_read": wiring.rank_read,
    "nearly_undone": wiring.nearly_undone,
    "redrawn": wiring.redrawn,
    "identity_between": wiring.identity_between,
    "hidden_rank": wiring.hidden_rank,
    "swapped": wiring.swapped,
    "twin": wiring.twin,
    "rejoined": wiring.rejoined,
}
# The mutations to draw from at random. Those with the most variants are listed several times.
WEIGHTED_MUTATIONS = [
    *(mutation for mutation in MUTATIONS if mutation != "other_ending"),
    *["next_op"] * 3,
    *["arithmetic", "redrawn", "second_use"] * 2,
]
# After these mutations the graph may lack an op that it had.
OP_REMOVING_MUTATIONS = ("akin_op", "redrawn", "constant_operand", "other_broadcast")
# After these mutations the shapes or dtypes of the tensors are unknown, so no other mutation may follow.
LAST_MUTATIONS = (
    "unit_dim",
    "other_sizes",
    "other_rank",
    "other_dtype",
    "on_strings",
    "on_complex_numbers",
    "nested",
)
_NON_LAST_MUTATIONS = [mutation for mutation in WEIGHTED_MUTATIONS if mutation not in LAST_MUTATIONS]
TRIES = 12


class NoSuchVariant(Exception):
    """The mutation has too few variants for `Variant.number`. Another draw of the same graph has no more."""


class Variant(NamedTuple):
    """A choice among the variants of a mutation: the one at `number`, or a random one if that is None.

    The variants are first shuffled with the seed `order`. So a check that counts through the numbers with one
    `order` gets each variant once.
    """

    mutation: str
    number: int | None = None
    order: str = ""


def mutated(
    case: Case,
    tensors: Mapping[str, Tensor],
    below: Callable[[int], int],
    scope: Scope,
    variants: tuple[Variant | None, ...],
) -> Case:
    """Return `case` after each mutation in `variants`, applied in turn. None stands for a random mutation.

    `tensors` are those of an execution of `case`, and `below(limit)` draws an integer from `range(limit)`.
    Raises Unfit if a mutation does not apply, and NoSuchVariant if a `Variant.number` is too high for it.
    """
    choices = Choices(below)
    for position, variant in enumerate(variants, 1):
        among = WEIGHTED_MUTATIONS if position == len(variants) else _NON_LAST_MUTATIONS
        for _ in range(1 if variant else TRIES):
            with suppress(Unfit):
                edit = Edit(case, tensors, below, scope)
                case = _apply(edit, variant or Variant(choices.pick(among)), choices)
                tensors = {**tensors, **edit.b.tensors()}
                break
        else:
            raise Unfit
    return replace(case, is_tentative=True, built_for="")


def _apply(edit: Edit, variant: Variant, choices: Choices) -> Case:
    """Return the case of `edit` after the mutation that `variant` selects.

    Raises Unfit if nothing changes or if a new op is out of scope, and NoSuchVariant if `variant.number` is
    too high.
    """
    variants = list(MUTATIONS[variant.mutation](edit))
    if variant.number is not None:
        if len(variants) <= variant.number:
            raise NoSuchVariant
        random.Random(variant.order).shuffle(variants)
        variants = [variants[variant.number]]
    changed = choices.pick(variants)()
    require(changed.identity != edit.case.identity)
    require(edit.b.scope.ops.issuperset(set(changed.ops) - set(edit.case.ops)))
    return changed
