"""What all kinds of case in a check have in common: the seed, the ops, and how many cases there are."""

import zlib
from dataclasses import dataclass
from functools import cached_property

from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.strategies.draft import Scope
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.strategies.seeds import Attempt, Slot

# With --examples, so many make one round of idioms and of adjacent ops. A default check has at least one.
EXAMPLES_PER_ROUND = 80
# The first slot of a kind that has hardly any stands somewhere among so many places.
SPREAD = 8


@dataclass(frozen=True)
class Sampling:
    """`scope` has the selected ops, and the declared ones as its helpers.

    Declaring an op must add no case without it. So the counts of all kinds only fall as ops are declared.
    """

    scope: Scope
    seed: int
    examples: int | None = None

    @cached_property
    def everything(self) -> Scope:
        return Scope(frozenset(RECIPES), frozenset(RECIPES), self.scope.without)

    @cached_property
    def _selected(self) -> frozenset[str]:
        return self.scope.ops.union(SOURCES)

    def slot(self, name: str, *attempts: Attempt, priority: float = 0) -> Slot:
        return Slot(attempts, f"{self.seed} {name}", self.scope.helpers, self._selected, priority)

    def fraction(self, name: str) -> float:
        """Between 0 and 1, by the seed and the name."""
        return zlib.crc32(f"{name} {self.seed}".encode()) * 0x9E3779B1 % 2**32 / 2**32

    def rounded(self, name: str, count: float) -> int:
        """Up or down, so that it is `count` on average."""
        return int(count + self.fraction(name))
