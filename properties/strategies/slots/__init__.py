"""The list of a check's cases, as slots that each draw one case on demand.

A case depends only on the check's seed and on its slot's name, never on its position in the list. So the
strings in those names are data: changing one changes the cases.

Slots come in *series*, such as the random cases of one op, or the variants of one mutation of one idiom. A
*round* is the unit in which the number of idioms and of adjacent ops grows with `--examples`.
"""

import zlib
from collections.abc import Sequence

from shapesmith.properties.strategies.seeds import Slot
from shapesmith.properties.strategies.slots import of_adjacent_ops, of_idioms, of_ops
from shapesmith.properties.strategies.slots.sampling import Sampling


def of_a_check(sampling: Sampling, ops: Sequence[str]) -> list[Slot]:
    """Return the slots of a check of `ops`, ordered so that a check that is cut short has still had variety.

    Graphs without features come first. After that each op, each idiom and each mutation comes once, and then
    each comes once more.
    """
    all_series = [
        *of_idioms.series(sampling),
        *of_ops.series(sampling, ops),
        *of_adjacent_ops.series(sampling, ops),
    ]
    slots = [
        slot._replace(priority=slot.priority + position)
        for series in all_series
        for position, slot in enumerate(series)
    ]
    possible = (slot for slot in slots if any(attempt.ops <= slot.selected for attempt in slot.attempts))
    return sorted(possible, key=lambda s: (not s.spec.plain, s.priority, zlib.crc32(s.seed.encode())))
