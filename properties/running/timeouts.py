"""Which cases get a short timeout. No case is ever skipped."""

from collections.abc import Iterator
from typing import NamedTuple

from shapesmith.properties.graph.case import Case
from shapesmith.properties.targets.importer import Pace
from shapesmith.properties.verdicts.tally import Tally


class Timeouts(NamedTuple):
    """`recorded` are the digests of the cases that the baseline records as hanging.

    If the run `is_compared` with a history, or is to become one, only those cases get a short timeout. Any
    other run has failed with its first hang, so all its later cases get one.
    """

    recorded: frozenset[str]
    is_compared: bool

    def pace_of(self, case: Case) -> Pace:
        is_recorded = self.recorded and case.short_digest in self.recorded
        return "full" if self.is_compared and not is_recorded else "short"

    def caveats(self, tally: Tally) -> Iterator[str]:
        if not self.is_compared and tally.verdicts.get("timeout", 0) > 1:
            yield "Once the target had hung, the run could not pass, and later cases got a shorter timeout."
