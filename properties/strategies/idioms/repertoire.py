"""Which recorded idioms and chains a set of ops can build, and how to choose among them."""

import random
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.strategies.choices import Choices
from shapesmith.properties.strategies.idioms.recording import Idiom, OpChain, idioms

# The names of the lines that importers rewrite begin with this prefix.
PATTERNS = "rewrite."
# A long idiom is seldom drawn whole, because it costs as much as many short ones.
LONG_RARITY = 20
# Roughly what a chain costs, in ops, when it is drawn as a case of its own.
OPS_PER_NEW_CHAIN = 6
# Maps an op that the last releases of TensorFlow 1 write to the one that most earlier releases wrote.
OLDER_OPS = {"AddV2": "Add", "FusedBatchNormV3": "FusedBatchNorm", "BatchMatMulV2": "BatchMatMul"}


class Excerpt(NamedTuple):
    """The part of an idiom to draw: the nodes at `indices` and a few neighbours, or by default all nodes.

    An excerpt that `is_folded` lacks the Identities, and the ops that only prepare its weights.
    """

    idiom: Idiom
    indices: tuple[int, ...] = ()
    is_folded: bool = False

    @property
    def ops(self) -> frozenset[str]:
        """The ops that every graph made from this excerpt has."""
        if self.indices:
            ops = [self.idiom.nodes[index].op for index in self.idiom.with_parameters(self.indices)]
        else:
            ops = self.idiom.needed_ops
        return frozenset(ops).difference(SOURCES)


class Repertoire:
    """The recorded idioms and chains that can be built from `ops`.

    `whole` lists the idioms that can be built whole, the shortest first, and `lines` groups them by their
    line. `chains` lists the chains of three ops, which may also come from other idioms.
    """

    def __init__(self, recorded: Iterable[Idiom], ops: frozenset[str]) -> None:
        self._ops = ops
        self._excerpts_by_chain: dict[OpChain, list[Excerpt]] = {}
        self.whole: list[Idiom] = []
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
        """Draw a whole idiom, or sometimes a chain of three ops from one. Raises Unfit if there is none.

        If `rank` is given, a whole idiom has an input of that rank. A chain may have any.
        """
        is_folded = not choices.one_in(3)
        if not self.whole or (self.chains and choices.one_in(3)):
            return self._of_chain(choices.pick(self.chains), choices, is_folded)
        among = self.whole if choices.one_in(LONG_RARITY) else self.short or self.whole
        if rank is not None:
            among = [idiom for idiom in among if len(idiom.shape) == rank]
        return Excerpt(choices.pick(among), (), is_folded)

    def choices(self) -> Iterator[tuple[str, list[Excerpt]]]:
        """Yield the name of each layer or function and of each chain of three ops, with its excerpts."""
        yield from ((traces[0].idiom.name, traces) for traces in self.lines)
        yield from ((" ".join(chain), self._excerpts_by_chain[chain]) for chain in self.chains)

    def everything_once(self, chooser: random.Random) -> Iterator[Excerpt]:
        """Yield excerpts that between them have every layer or function, and every chain of three ops.

        Each layer or function comes once, as it was recorded. A further idiom of it comes only if that has
        enough new chains for its size. The chains that are still missing come last.
        """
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
    """Yield each chain of three ops in `idiom` that can be built from `ops`, and the indices of its nodes.

    The ops that compute the chain's axes, sizes and the like must be among `ops` too. Only the first such
    occurrence of a chain counts. An idiom with control flow yields no chains.
    """

    def can_be_made(indices: tuple[int, ...]) -> bool:
        return has_all or ops.issuperset(idiom.nodes[index].op for index in idiom.with_parameters(indices))

    if idiom.has_control_flow:
        return
    has_all = ops.issuperset(idiom.ops)
    for chain in filter(ops.issuperset, idiom.chains):
        if indices := next(filter(can_be_made, idiom.chains[chain]), None):
            yield chain, indices


@cache
def repertoire(ops: frozenset[str]) -> Repertoire:
    return Repertoire([*idioms(), *_older_forms()], ops)


@cache
def _older_forms() -> list[Idiom]:
    """Return copies of the `rewrite.` and `v1.` idioms with older ops, such as Add in place of AddV2."""
    return [
        replace(idiom, nodes=tuple(replace(node, op=OLDER_OPS.get(node.op, node.op)) for node in idiom.nodes))
        for idiom in idioms()
        if idiom.name.startswith(("v1.", PATTERNS)) and OLDER_OPS.keys() & idiom.ops
    ]
