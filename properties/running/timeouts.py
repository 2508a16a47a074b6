"""Which cases get a short timeout, and which failures need no second try. No case is ever skipped."""

from collections.abc import Iterator
from typing import NamedTuple

from shapesmith.properties.graph.case import Case
from shapesmith.properties.targets.importer import Pace
from shapesmith.properties.verdicts.tally import Tally


class Timeouts(NamedTuple):
    """Chooses the pace of each case: its timeout, and whether a crash or a hang is retried.

    `hangs` and `fatal_crashes` hold the digests of the cases that the baseline records as hanging, or as
    ending the target's process.

    If the run `is_compared` with a history, or is to become a baseline, only those `hangs` get the short
    timeout. Any other run has failed with its first hang, so all its later cases get the short timeout.
    """

    hangs: frozenset[str]
    fatal_crashes: frozenset[str]
    is_compared: bool

    def pace_of(self, case: Case) -> Pace:
        if not self.is_compared:
            return "short"
        if case.short_digest in self.hangs:
            return "known-hang"
        return "known-crash" if case.short_digest in self.fatal_crashes else "full"

    def caveats(self, tally: Tally) -> Iterator[str]:
        """Yield a note for the report if the short timeout may have caused some of the run's timeouts."""
        if not self.is_compared and tally.verdicts.get("timeout", 0) > 1:
            yield "Once the target had hung, the run could not pass, and later cases got a shorter timeout."
