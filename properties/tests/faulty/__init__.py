"""The reference, each time with one mistake: `py:shapesmith.properties.tests.faulty:NAME`."""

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
# Each needs one certain chain of ops, which a default check draws on some seeds at most.
MAY_BE_MISSED = set(harder.UNLIKELY)
HANDSHAKE = reference.HANDSHAKE

globals().update({name: partial(serve, fault) for name, fault in FAULTS.items()})
