"""The source of all random decisions. Each decision is one small integer, from Hypothesis or a seed."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


class Unfit(Exception):
    """The choices so far lead to a dead end. The caller undoes its last addition and tries again."""


class Choices:
    """Random choices on top of `below(limit)`, a function that draws an integer from `range(limit)`.

    0 is always the simplest choice, so that shrinking the integers simplifies the graph.
    """

    def __init__(self, below: Callable[[int], int]) -> None:
        self._below = below

    def below(self, limit: int) -> int:
        """Draw an integer from `range(limit)`. Raises Unfit if that range is empty."""
        if limit < 1:
            raise Unfit
        return self._below(limit) if limit > 1 else 0

    def between(self, low: int, high: int) -> int:
        """Draw an integer from `low` to `high`, both included."""
        return low + self.below(high - low + 1)

    def one_in(self, count: int) -> bool:
        """Return True with a probability of 1 in `count`."""
        return self.below(count) == count - 1

    def pick(self, items: Sequence[Item]) -> Item:
        """Draw one of `items`. Raises Unfit if there are none.

        Callers put the simplest item first, and repeat an item to make it likelier.
        """
        return items[self.below(len(items))]

    def divisor(self, number: int, largest: int = 16) -> int:
        """Draw a divisor of `number` that is at most `largest`."""
        return self.pick([size for size in range(1, largest + 1) if number % size == 0])

    def shuffled(self, items: Iterable[Item]) -> list[Item]:
        left = list(items)
        return [left.pop(self.below(len(left))) for _ in range(len(left))]

    def subset(self, items: Iterable[Item], one_in: int = 2) -> list[Item]:
        """Keep each item with a probability of 1 in `one_in`."""
        return [item for item in items if self.one_in(one_in)]


def require(condition: object) -> None:
    """Abandon the current draw, by raising Unfit, unless `condition` holds."""
    if not condition:
        raise Unfit
