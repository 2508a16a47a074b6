"""Importers with planted faults, which measure what a check catches.

Each name in `FAULTS` is a target, `py:shapesmith.properties.tests.faulty:NAME`: the reference with that one
fault in its shapes. Faults in numbers are in `miscalculating`, `in_handlers`, `one_layer` and `eight_bits`.
"""

from functools import partial

from shapesmith.properties.targets.adapters import reference
from shapesmith.properties.tests.faulty import harder, mistaken, over_strict, realistic, unchecked
from shapesmith.properties.tests.faulty.fault import serve

FAULTS = (
    mistaken.FAULTS
    | unchecked.FAULTS
    | over_strict.FAULTS
    | harder.FAULTS
    | harder.UNLIKELY
    | realistic.FAULTS
)
# Each of these faults needs one particular chain of ops, which a default check draws only by luck.
MAY_BE_MISSED = set(harder.UNLIKELY)
HANDSHAKE = reference.HANDSHAKE

globals().update({name: partial(serve, fault) for name, fault in FAULTS.items()})
