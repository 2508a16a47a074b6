"""The interface through which shapesmith asks a target, and a wrapper that caches a target's answers."""

import hashlib
from typing import Literal, Protocol

import msgspec
from cachetools import LRUCache

from shapesmith.properties.graph.case import Case
from shapesmith.properties.targets.protocol import NO_CONTEXT, Answer, Context, Feeds, Handshake

CACHE_BYTES, OVERHEAD_BYTES_PER_ANSWER = 32 << 20, 2000

# The pace of a request says which timeout it gets, and whether a crash or a hang is retried in a new process.
# The full timeout is --timeout. The short timeout is derived from how long the target's earlier replies took.
#   "full": the full timeout.
#   "short": the full timeout until the target has hung once, and the short timeout from then on.
#   "reducing": like "short", and a crash or a hang is ignored if a new process does not repeat it.
#   "known-hang": the short timeout at once, and a hang is not retried.
#   "known-crash": the full timeout, and a crash is not retried.
Pace = Literal["full", "short", "reducing", "known-hang", "known-crash"]


class Importer(Protocol):
    """An importer under test. `spec` is its name on the command line, and `requests` counts its requests."""

    spec: str
    handshake: Handshake
    requests: int

    def ask(
        self, case: Case, feeds: Feeds | None = None, *, context: Context = NO_CONTEXT, pace: Pace = "full"
    ) -> Answer:
        """Ask for the shapes of the case's outputs or, if `feeds` are given, for their values.

        `context` holds the feeds of earlier calls and for calibration. `pace` chooses the timeout, and
        whether a crash or a hang is retried in a new process.
        """

    def restart(self, *, cold: bool = False) -> None:
        """Make the importer forget the graphs that it has seen.

        After a `cold` restart, the new process shares nothing with the old one. Otherwise both may be forks
        of one parent.
        """


class CachedTarget:
    """An Importer that caches the answers of `target`, since reduction tries the same small graphs often.

    Only a request with the pace "reducing" is answered from the cache. `requests` counts the requests that
    were passed on to `target`.
    """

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
    """Estimate an answer's size in bytes, capped at the size of the cache, which refuses a larger item."""
    result_bytes = sum(len(result.data) for result in answer.results.values())
    size = OVERHEAD_BYTES_PER_ANSWER + len(answer.chatter) + result_bytes
    return min(size, CACHE_BYTES)
