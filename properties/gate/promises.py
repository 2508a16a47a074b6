"""What a handshake promises, and whether a later one promises less."""

from collections.abc import Collection, Iterator
from typing import get_args

import msgspec

from shapesmith.properties.graph import features
from shapesmith.properties.graph.features import SAVED_MODELS
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.targets.protocol import Handshake, Precision

FINEST_FIRST = get_args(Precision)


class Promises(msgspec.Struct, frozen=True, kw_only=True):
    """What a target's handshake says that it supports, with the ops and features listed in full.

    A field is None if the baseline did not record it.
    """

    runs: bool = False
    precision: Precision | None = None
    without: list[str] | None = None
    ops: list[str] = []
    partial_ops: list[str] = []
    saved_models: bool = False
    state: bool = False

    @staticmethod
    def of(handshake: Handshake) -> "Promises":
        ops = RECIPES.keys() & {*(RECIPES if handshake.ops is None else handshake.ops), *SOURCES}
        return Promises(
            runs=handshake.runs,
            precision=handshake.precision,
            without=sorted(features.parse(handshake.without)),
            ops=sorted(ops),
            partial_ops=sorted(ops.intersection(handshake.partial_ops)),
            saved_models=handshake.saved_models,
            state=handshake.state,
        )


def broken_promises(
    then: Promises, now: Promises, selected: Collection[str], left_out: Collection[str]
) -> Iterator[str]:
    """Yield a message for each way in which the handshake promises less `now` than it did `then`.

    If the user has `selected` ops, only those ops count. Features that the user has `left_out` do not count.
    """
    ops = {op for op in then.ops if op in (selected or RECIPES)}
    if lost := sorted(ops.difference(now.ops)):
        yield f"Lost support for {', '.join(lost)}: the target's handshake no longer lists that in `ops`."
    if lost := sorted(ops.difference(then.partial_ops).intersection(now.partial_ops)):
        yield f"Lost support for {', '.join(lost)}: the target's handshake now lists that in `partial_ops`."
    excluded = set(now.without or ())
    if then.without is not None and (lost := sorted(excluded.difference(then.without, left_out))):
        yield f"Lost support for {', '.join(lost)}: the target's handshake now lists that in `without`."
    if then.saved_models and not now.saved_models and SAVED_MODELS not in left_out:
        yield "Lost support for SavedModels: the target's handshake no longer says that it takes them."
    if then.runs and "values" not in left_out:
        if then.state and not now.state:
            yield "Lost support for state: the target's handshake no longer says that it keeps variables."
        if not now.runs:
            yield "Lost support for values: the target's handshake no longer says that it runs graphs."
        elif then.precision and _is_coarser(now.precision or "single", then.precision):
            yield f"Lost precision: the target's handshake has gone from {then.precision} to {now.precision}."


def _is_coarser(one: Precision, other: Precision) -> bool:
    return FINEST_FIRST.index(one) > FINEST_FIRST.index(other)
