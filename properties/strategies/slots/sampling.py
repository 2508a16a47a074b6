"""What all slots of a check have in common: the seed, the ops, and how many cases there are."""

import zlib
from dataclasses import dataclass
from functools import cached_property

from shapesmith.properties.graph.ops import SOURCES
from shapesmith.properties.strategies.draft import Scope
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.strategies.seeds import Attempt, Slot

# With --examples, this many make one round of idioms and of adjacent ops. A default check has at least one.
EXAMPLES_PER_ROUND = 80
# A series with only a few slots starts at a random priority below this, so that they do not all come first.
SPREAD = 8


@dataclass(frozen=True)
class Sampling:
    """The settings from which the slots of a check are derived.

    `scope.ops` are the selected ops, and `scope.helpers` are the ops that the target declares. Declaring an
    op must add only cases that contain it, so no series may get longer as more ops are declared.
    """

    scope: Scope
    seed: int
    examples: int | None = None

    @cached_property
    def everything(self) -> Scope:
        """The scope of all ops that have a recipe. Slots draw from it, whichever ops are declared."""
        return Scope(frozenset(RECIPES), frozenset(RECIPES), self.scope.without)

    @cached_property
    def _selected(self) -> frozenset[str]:
        return self.scope.ops.union(SOURCES)

    def slot(self, name: str, *attempts: Attempt, priority: float = 0) -> Slot:
        """Return a slot whose case is seeded by the check's seed and by `name`."""
        return Slot(attempts, f"{self.seed} {name}", self.scope.helpers, self._selected, priority)

    def fraction(self, name: str) -> float:
        """Return a pseudo-random number from 0 up to 1 that depends only on the seed and on `name`."""
        return zlib.crc32(f"{name} {self.seed}".encode()) * 0x9E3779B1 % 2**32 / 2**32

    def rounded(self, name: str, count: float) -> int:
        """Round `count` up or down at random, seeded by `name`, so that the result is `count` on average."""
        return int(count + self.fraction(name))
