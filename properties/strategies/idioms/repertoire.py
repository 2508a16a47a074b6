"""What some ops can make of the recorded idioms, and which of that a run draws."""

import random
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.strategies.choices import Choices
from shapesmith.properties.strategies.idioms.recording import Idiom, OpChain, idioms

# The names of the lines that importers rewrite begin so.
PATTERNS = "rewrite."
# A long idiom is seldom drawn whole. It costs as much as many short ones.
LONG_RARITY = 20
# About what a run costs as a case of its own.
OPS_PER_NEW_CHAIN = 6
# What most releases of TensorFlow 1 wrote, where its last ones write a later version of the op.
OLDER_OPS = {"AddV2": "Add", "FusedBatchNormV3": "FusedBatchNorm", "BatchMatMulV2": "BatchMatMul"}


class Excerpt(NamedTuple):
    """The nodes at `places` and a few of their neighbours, or else the whole idiom.

    One that `is_folded` lacks its Identities, and the ops that only prepare its weights.
    """

    idiom: Idiom
    indices: tuple[int, ...] = ()
    is_folded: bool = False

    @property
    def ops(self) -> frozenset[str]:
        """Those that every graph made of it has."""
        ops = (self.idiom.nodes[index].op for index in self.idiom.with_parameters(self.indices))
        return frozenset(ops if self.indices else self.idiom.needed_ops).difference(SOURCES)


class Repertoire:
    """The idioms that `ops` can make `whole`, the shortest first, and the `runs` of three ops.

    Each of the `lines` has the traces of one line of a front end.
    """

    def __init__(self, recorded: Iterable[Idiom], ops: frozenset[str]) -> None:
        self._ops, self._excerpts_by_chain, self.whole = ops, dict[OpChain, list[Excerpt]](), list[Idiom]()
        for idiom in sorted(recorded, key=lambda idiom: len(idiom.needed_ops)):
            for chain, indices in _chains_within(idiom, ops):
                self._excerpts_by_chain.setdefault(chain, []).append(Excerpt(idiom, indices))
            if idiom.needed_ops and ops.issuperset(idiom.needed_ops):
                self.whole.append(idiom)
        lines: dict[str, list[Excerpt]] = {}
        for idiom in self.whole:
            lines.setdefault(idiom.name, []).append(Excerpt(idiom))
        self.lines = list(lines.values())
        self.chains = sorted(self._excerpts_by_chain)
        self.short = [idiom for idiom in self.whole if idiom.is_short]

    def __len__(self) -> int:
        return len(self.whole) + len(self.chains)

    def any(self, choices: Choices, rank: int | None = None) -> Excerpt:
        """Mostly one that takes an input of `rank`. Raises Unfit if there is none."""
        is_folded = not choices.one_in(3)
        if not self.whole or (self.chains and choices.one_in(3)):
            return self._of_chain(choices.pick(self.chains), choices, is_folded)
        among = self.whole if choices.one_in(LONG_RARITY) else self.short or self.whole
        if rank is not None:
            among = [idiom for idiom in among if len(idiom.shape) == rank]
        return Excerpt(choices.pick(among), (), is_folded)

    def choices(self) -> Iterator[tuple[str, list[Excerpt]]]:
        """Each line and each run by a name, with the traces that have it."""
        yield from ((traces[0].idiom.name, traces) for traces in self.lines)
        yield from ((" ".join(chain), self._excerpts_by_chain[chain]) for chain in self.chains)

    def everything_once(self, chooser: random.Random) -> Iterator[Excerpt]:
        """A trace of each line as it was recorded, and others that are worth it. Then each remaining run."""
        names, seen = set[str](), set[OpChain]()
        for idiom in chooser.sample(self.whole, len(self.whole)):
            new = idiom.chains.keys() - seen if self._ops.issuperset(idiom.ops) else set()
            if idiom.name not in names or len(idiom.ops) <= OPS_PER_NEW_CHAIN * len(new):
                names.add(idiom.name)
                seen |= new
                yield Excerpt(idiom)
        yield from (
            self._of_chain(chain, Choices(chooser.randrange)) for chain in self.chains if chain not in seen
        )

    def _of_chain(self, chain: OpChain, choices: Choices, is_folded: bool = False) -> Excerpt:
        return choices.pick(self._excerpts_by_chain[chain])._replace(is_folded=is_folded)


def _chains_within(idiom: Idiom, ops: frozenset[str]) -> Iterator[tuple[OpChain, tuple[int, ...]]]:
    """The first place of each where `ops` can compute its parameters. None is cut out of control flow."""

    def can_be_made(indices: tuple[int, ...]) -> bool:
        return has_all or ops.issuperset(idiom.nodes[index].op for index in idiom.with_parameters(indices))

    has_all = ops.issuperset(idiom.ops)
    for chain in () if idiom.has_control_flow else filter(ops.issuperset, idiom.chains):
        if indices := next(filter(can_be_made, idiom.chains[chain]), None):
            yield chain, indices


@cache
def repertoire(ops: frozenset[str]) -> Repertoire:
    return Repertoire([*idioms(), *_older_forms()], ops)


@cache
def _older_forms() -> list[Idiom]:
    return [
        replace(idiom, nodes=tuple(replace(node, op=OLDER_OPS.get(node.op, node.op)) for node in idiom.nodes))
        for idiom in idioms()
        if idiom.name.startswith(("v1.", PATTERNS)) and OLDER_OPS.keys() & idiom.ops
    ]
