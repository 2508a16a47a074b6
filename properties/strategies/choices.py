"""Every random decision, as one small integer from Hypothesis."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

Item = TypeVar("Item")


class Unfit(Exception):
    """The choices led to a dead end. The step is taken back and another is tried."""


class Choices:
    """0 is always the simplest choice, so that shrinking the integers simplifies the graph."""

    def __init__(self, below: Callable[[int], int]) -> None:
        self._below = below

    def below(self, limit: int) -> int:
        if limit < 1:
            raise Unfit
        return self._below(limit) if limit > 1 else 0

    def between(self, low: int, high: int) -> int:
        """Both ends included."""
        return low + self.below(high - low + 1)

    def one_in(self, count: int) -> bool:
        return self.below(count) == count - 1

    def pick(self, items: Sequence[Item]) -> Item:
        """Put the simplest first, and repeat an item to make it likelier."""
        return items[self.below(len(items))]

    def divisor(self, number: int, largest: int = 16) -> int:
        return self.pick([size for size in range(1, largest + 1) if number % size == 0])

    def shuffled(self, items: Iterable[Item]) -> list[Item]:
        left = list(items)
        return [left.pop(self.below(len(left))) for _ in range(len(left))]

    def subset(self, items: Iterable[Item], one_in: int = 2) -> list[Item]:
        return [item for item in items if self.one_in(one_in)]


def require(condition: object) -> None:
    if not condition:
        raise Unfit
