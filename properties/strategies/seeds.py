"""Hypothesis, driven one case at a time: a seed and an order give a case, which it can then shrink."""

import random
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple
from unittest import SkipTest

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis import strategies as st
from hypothesis.database import ExampleDatabase, InMemoryExampleDatabase
from hypothesis.errors import HypothesisException

from shapesmith.properties.model.case import Case
from shapesmith.properties.strategies.draft import Scope
from shapesmith.properties.strategies.graphs import Order, cases

CHOICE_BYTES = 8192


class Ticket(NamedTuple):
    """All that it takes to make a case again."""

    order: Order
    seed: str

    def choices(self) -> bytes:
        return random.Random(self.seed).randbytes(CHOICE_BYTES)


class _StillFails(Exception):
    pass


class _OutOfTries(BaseException):
    """Not an Exception, so that Hypothesis lets it through."""


class Generator:
    def __init__(self, scope: Scope) -> None:
        self._strategy = cases(scope, st.builds(lambda: self._order))
        self._order = Order()
        self._made: list[Case] = []
        self._make = self._test(self._made.append, None).hypothesis.fuzz_one_input

    def generate(self, ticket: Ticket) -> Case | None:
        """None if the order cannot be met."""
        self._order = ticket.order
        self._make(ticket.choices())
        return self._made.pop() if self._made else None

    def shrink(self, ticket: Ticket, still_fails: Callable[[Case], bool], tries: int) -> None:
        """Let Hypothesis put simpler cases to `still_fails`, which keeps the ones it likes."""
        self._order = ticket.order
        calls = count()

        def check(case: Case) -> None:
            if next(calls) > tries:
                raise _OutOfTries
            if still_fails(case):
                raise _StillFails

        test = self._test(check, InMemoryExampleDatabase())
        try:
            test.hypothesis.fuzz_one_input(ticket.choices())
        except _StillFails:  # The choices are in the database now.
            # Hypothesis skips or complains where a target does not fail the same way twice.
            with suppress(_StillFails, _OutOfTries, HypothesisException, SkipTest):
                test()

    def _test(self, check: Callable[[Case], None], database: ExampleDatabase | None) -> Any:
        @hypothesis.settings(
            database=database,
            derandomize=False,
            phases=[Phase.reuse, Phase.shrink],
            deadline=None,
            verbosity=Verbosity.quiet,
            suppress_health_check=list(HealthCheck),
        )
        @hypothesis.seed(0)
        @hypothesis.given(self._strategy)
        def test(case: Case) -> None:
            check(case)

        return test
