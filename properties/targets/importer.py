"""What the suite needs of a target, and a target whose answers are remembered."""

import hashlib
from typing import Literal, Protocol

import msgspec
from cachetools import LRUCache

from shapesmith.properties.graph.case import Case
from shapesmith.properties.targets.protocol import NO_CONTEXT, Answer, Context, Feeds, Handshake

CACHE_BYTES, OVERHEAD_BYTES_PER_ANSWER = 32 << 20, 2000

# A "full" request gets the whole timeout. Once the target has hung, the others wait only as long as its
# earlier replies suggest. While "reducing", a crash that a new process does not repeat is passed over.
# A "known-hang" gets the short wait at once.
# It is not repeated if it hangs, nor a "known-crash" if it crashes.
Pace = Literal["full", "short", "reducing", "known-hang", "known-crash"]


class Importer(Protocol):
    spec: str
    handshake: Handshake
    requests: int

    def ask(
        self, case: Case, feeds: Feeds | None = None, *, context: Context = NO_CONTEXT, pace: Pace = "full"
    ) -> Answer:
        """For the shapes of the case's outputs, or with `feeds` for a run."""

    def restart(self, *, cold: bool = False) -> None:
        """It forgets the graphs that it has seen. A `cold` start shares nothing with the one before."""


class Remembering:
    """For reduction, which meets the same small graphs again and again. `requests` are those passed on."""

    def __init__(self, target: Importer) -> None:
        self.spec, self.handshake = target.spec, target.handshake
        self.requests, self._target = 0, target
        self._answers = LRUCache[bytes, Answer](CACHE_BYTES, _cached_bytes)

    def ask(
        self, case: Case, feeds: Feeds | None = None, *, context: Context = NO_CONTEXT, pace: Pace = "full"
    ) -> Answer:
        request = msgspec.msgpack.encode([case.outputs, case.saved_model, feeds, context])
        key = hashlib.blake2b(case.serialized + request).digest()
        if pace != "reducing" or (answer := self._answers.get(key)) is None:
            self.requests += 1
            answer = self._target.ask(case, feeds, context=context, pace=pace)
            self._answers[key] = answer = answer.but(coverage=msgspec.UNSET)
        return answer

    def restart(self, *, cold: bool = False) -> None:
        self._target.restart(cold=cold)


def _cached_bytes(answer: Answer) -> int:
    size = (
        OVERHEAD_BYTES_PER_ANSWER
        + len(answer.chatter)
        + sum(len(one.data) for one in answer.results.values())
    )
    return min(size, CACHE_BYTES)
