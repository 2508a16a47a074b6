"""The cases of a check. Each follows from the seed and from what it is a case of, not from its place."""

import zlib
from collections.abc import Sequence

from shapesmith.properties.strategies.seeds import Slot
from shapesmith.properties.strategies.slots import of_adjacent_ops, of_idioms, of_ops
from shapesmith.properties.strategies.slots.sampling import Sampling


def of_a_check(sampling: Sampling, ops: Sequence[str]) -> list[Slot]:
    """The most different come first: each op, each line and each step once, and then each once more."""
    series = [
        *of_idioms.series(sampling),
        *of_ops.series(sampling, ops),
        *of_adjacent_ops.series(sampling, ops),
    ]
    slots = [
        slot._replace(priority=slot.priority + place)
        for one_series in series
        for place, slot in enumerate(one_series)
    ]
    possible = (slot for slot in slots if any(attempt.ops <= slot.selected for attempt in slot.attempts))
    return sorted(possible, key=lambda s: (not s.spec.plain, s.priority, zlib.crc32(s.seed.encode())))
