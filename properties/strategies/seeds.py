"""Cases from seeds. A seed gives a stream of bytes, which Hypothesis reads as the same choices."""

import io
import random
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import NamedTuple
from unittest import SkipTest

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis import strategies as st
from hypothesis.database import InMemoryExampleDatabase
from hypothesis.errors import HypothesisException

from shapesmith.properties.model.case import Case
from shapesmith.properties.strategies.choices import Unfit
from shapesmith.properties.strategies.draft import Scope
from shapesmith.properties.strategies.graphs import CaseSpec, build, cases

CHOICE_BYTES = 8192


class _StillFails(Exception):
    pass


class _OutOfTries(BaseException):
    """Not an Exception, so that Hypothesis lets it through."""


class CaseSeed(NamedTuple):
    """All that it takes to make a case again."""

    scope: Scope
    spec: CaseSpec
    seed: str

    def case(self) -> Case | None:
        """None if the spec cannot be met. It does without Hypothesis's engine, which takes far longer."""
        stream = io.BytesIO(self._bytes())

        def below(limit: int) -> int:
            bits, choice = (limit - 1).bit_length(), limit
            while choice >= limit:
                if not (chunk := stream.read((bits + 7) // 8)):
                    raise EOFError
                choice = int.from_bytes(chunk) & (1 << bits) - 1
            return choice

        with suppress(Unfit, EOFError):
            return build(below, self.scope, self.spec)
        return None

    def shrink(self, still_fails: Callable[[Case], bool], tries: int) -> None:
        """Let Hypothesis put this case and then simpler ones to `still_fails`, which keeps those it likes."""
        calls = count()

        @hypothesis.settings(
            database=InMemoryExampleDatabase(),
            derandomize=False,
            phases=[Phase.reuse, Phase.shrink],
            deadline=None,
            verbosity=Verbosity.quiet,
            suppress_health_check=list(HealthCheck),
        )
        @hypothesis.seed(0)
        @hypothesis.given(cases(self.scope, st.just(self.spec)))
        def test(case: Case) -> None:
            if next(calls) > tries:
                raise _OutOfTries
            if still_fails(case):
                raise _StillFails

        try:
            test.hypothesis.fuzz_one_input(self._bytes())  # type: ignore[attr-defined]
        except _StillFails:  # The choices are in the database now.
            # Hypothesis skips or complains where a target does not fail the same way twice.
            with suppress(_StillFails, _OutOfTries, HypothesisException, SkipTest):
                test()

    def _bytes(self) -> bytes:
        return random.Random(self.seed).randbytes(CHOICE_BYTES)
