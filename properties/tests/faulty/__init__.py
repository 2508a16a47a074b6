"""The reference, each time with one mistake: `py:shapesmith.properties.tests.faulty:NAME`."""

from functools import partial

from shapesmith.properties.targets.adapters import reference
from shapesmith.properties.tests.faulty import fussy, harder, lax, mistaken, realistic
from shapesmith.properties.tests.faulty.fault import serve

FAULTS = mistaken.FAULTS | lax.FAULTS | fussy.FAULTS | harder.FAULTS | harder.UNLIKELY | realistic.FAULTS
HANDSHAKE = reference.HANDSHAKE

globals().update({name: partial(serve, fault) for name, fault in FAULTS.items()})
