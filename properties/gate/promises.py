"""What a handshake promises, and whether a later one promises less."""

from collections.abc import Collection, Iterator

import msgspec

from shapesmith.properties.graph import features
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.targets.protocol import Handshake, Precision


class Promises(msgspec.Struct, frozen=True, kw_only=True):
    """The fields of a handshake, with the ops and the features written out. None is what was not recorded."""

    runs: bool = False
    precision: Precision | None = None
    without: list[str] | None = None
    ops: list[str] = []
    partial_ops: list[str] = []

    @staticmethod
    def of(handshake: Handshake) -> "Promises":
        ops = RECIPES.keys() & {*(RECIPES if handshake.ops is None else handshake.ops), *SOURCES}
        return Promises(
            runs=handshake.runs,
            precision=handshake.precision,
            without=sorted(features.parse(handshake.without)),
            ops=sorted(ops),
            partial_ops=sorted(ops.intersection(handshake.partial_ops)),
        )


def broken_promises(
    then: Promises, now: Promises, selected: Collection[str], left_out: Collection[str]
) -> Iterator[str]:
    """Only the ops that the user has `selected` count, and nothing that the user has `left_out`."""
    ops = {op for op in then.ops if op in (selected or RECIPES)}
    if lost := sorted(ops.difference(now.ops)):
        yield f"Lost support for {', '.join(lost)}: the target's handshake no longer declares that."
    if lost := sorted(ops.difference(then.partial_ops).intersection(now.partial_ops)):
        yield f"Lost support for {', '.join(lost)}: the target's handshake now names that in partial_ops."
    if then.without is not None and (
        lost := sorted(set(now.without or ()).difference(then.without, left_out))
    ):
        yield f"Lost support for {', '.join(lost)}: the target's handshake did not leave that out before."
    if then.runs and "values" not in left_out:
        if not now.runs:
            yield "Lost support for values: the target's handshake no longer says that it runs graphs."
        elif (then.precision, now.precision) == ("single", "half"):
            yield "Lost precision: the target's handshake now says that it computes in half precision."
