"""A Hypothesis backend whose examples are distinct and evenly spread.

Hypothesis's own backend often makes an example by changing one choice of an earlier example. Most choices do
not affect a given graph, so about half of those examples are duplicates.
"""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from random import Random
from typing import Any, ClassVar, NoReturn

from hypothesis.errors import BackendCannotProceed
from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, PrimitiveProvider

NAME = "shapesmith"
# Only this many choices are stratified. Later ones seldom follow the same prefix twice, and are uniform.
STRATIFIED_CHOICES = 8


class Stratified(PrimitiveProvider):
    """A provider that draws integers without replacement.

    Given the same earlier choices, a choice takes each of its values before it repeats one. So a strategy
    that begins by choosing among n ops draws every op once in each n examples.
    """

    seed: ClassVar[int] = 0

    def __init__(self, conjecturedata: Any, /) -> None:
        super().__init__(conjecturedata)
        self._random, self._chosen = Random(self.seed), list[int]()
        self._used = defaultdict[tuple[int, ...], set[int]](set)

    @contextmanager
    def per_test_case_context_manager(self) -> Iterator[None]:
        self._chosen.clear()
        yield

    def draw_integer(self, min_value: int | None = None, max_value: int | None = None, **_: Any) -> int:
        if min_value is None or max_value is None:
            self._defer_to_hypothesis()
        value = self._random.randint(min_value, max_value)
        if len(self._chosen) < STRATIFIED_CHOICES:
            used = self._used[(*self._chosen, min_value, max_value)]
            if len(used) > max_value - min_value:
                used.clear()
            while value in used:
                value = self._random.randint(min_value, max_value)
            used.add(value)
            self._chosen.append(value)
        return value

    def draw_boolean(self, p: float = 0.5) -> bool:
        return self._random.random() < p

    def _defer_to_hypothesis(self, *_: Any, **__: Any) -> NoReturn:
        """Make Hypothesis switch to its own backend. Graphs need only bounded integers and booleans."""
        raise BackendCannotProceed("exhausted")

    draw_float = draw_string = draw_bytes = _defer_to_hypothesis


AVAILABLE_PROVIDERS[NAME] = Stratified
