"""What a campaign has seen: ops with their features, and pairs and triples of adjacent ops."""

import zlib
from collections.abc import Iterator
from itertools import combinations

from shapesmith.properties.graph import graphdef
from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.verdicts.trial import Trial

BITS = 1 << 26


def combination(op: str, *features: str) -> str:
    return "+".join([op, *sorted(features)])


def chain(*ops: str) -> str:
    return ">".join(ops)


def covered_by(trial: Trial) -> Iterator[str]:
    """Features count only in a graph of few ops, where they are likely to touch each."""
    case = trial.case
    for op in case.ops if len(case.ops) <= 3 else ():
        yield from (
            combination(op, *some) for count in (1, 2) for some in combinations(trial.features, count)
        )
    feeders = {
        node.name: [
            source
            for name in graphdef.data_inputs(node)
            if (source := case.nodes.get(graphdef.producer(name))) and source.op not in SOURCES
        ]
        for node in case.graph_def.node
    }
    for last in case.graph_def.node:
        for middle in feeders[last.name]:
            yield chain(middle.op, last.op)
            yield from (chain(first.op, middle.op, last.op) for first in feeders[middle.name])


class Coverage:
    """A bit for each item, by its hash, so that memory stays flat however long the campaign."""

    def __init__(self, packed: bytes = b"") -> None:
        self._bits = bytearray(zlib.decompress(packed) if packed else BITS // 8)

    def __contains__(self, item: str) -> bool:
        byte, bit = _place(item)
        return bool(self._bits[byte] >> bit & 1)

    def add(self, item: str) -> bool:
        """Whether it was new."""
        was_new, (byte, bit) = item not in self, _place(item)
        self._bits[byte] |= 1 << bit
        return was_new

    def packed(self) -> bytes:
        return zlib.compress(self._bits, 1)


def _place(item: str) -> tuple[int, int]:
    return divmod(zlib.crc32(item.encode()) % BITS, 8)


def kind(item: str) -> str:
    return ("combinations", "pairs", "triples")[item.count(">")]
