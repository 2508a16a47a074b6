"""What the properties share in a pytest run: a target, TensorFlow, and strategies narrowed to the target."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property

import pytest
from hypothesis import strategies as st

from shapesmith.properties.cli.options import DEFAULT_TIMEOUT, names
from shapesmith.properties.findings.baseline import EMPTY, Baseline
from shapesmith.properties.findings.identity import Identity, identity
from shapesmith.properties.judging.judge import Bench, Importer
from shapesmith.properties.judging.trial import Trial, fails
from shapesmith.properties.model.case import Case
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.running.plan import plan
from shapesmith.properties.running.planned import Search
from shapesmith.properties.running.run import Ledger
from shapesmith.properties.strategies.graphs import Order, cases
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.targets.in_process import InProcessReference
from shapesmith.properties.targets.target import Target


class Suite:
    """Raises UsageError if the options are wrong or the target does not start."""

    current: "Suite"

    def __init__(self, config: pytest.Config, stack: ExitStack) -> None:
        self._stack, option = stack, config.option
        spec, timeout = option.shapesmith_target, option.shapesmith_timeout or DEFAULT_TIMEOUT
        self.target: Importer = InProcessReference()
        if spec:
            self.target = stack.enter_context(Target(spec, timeout=timeout, python=option.shapesmith_python))
        self.strict = option.shapesmith_strict or self.target.spec == "reference"
        baseline = Baseline.read(option.shapesmith_baseline) if option.shapesmith_baseline else EMPTY
        self.plan = plan(self.target.handshake, without=names([option.shapesmith_without]))
        self.ledger = Ledger(self.plan, baseline, frozenset(baseline.evidence))
        self._smallest: dict[Identity, Trial] = {}

    @cached_property
    def oracle(self) -> Oracle:
        return self._stack.enter_context(Oracle())

    @cached_property
    def search(self) -> Search:
        search = Search(Bench(self.oracle, self.target), self.plan, self.strict, self._remember)
        search.tally = self.ledger.tally
        return search

    def conforms(self, case: Case) -> None:
        """Fails with the smallest graph that shows the same failure, unless the baseline knows it."""
        trial = self.search.bench.trial(case)
        if not self.plan.scope.without & trial.features:
            self.ledger.tally.count(trial)
            if fails(trial.verdict, self.strict):
                self.assert_known(self.search.triage.file(trial))

    def assert_known(self, *failures: Identity) -> None:
        __tracebackhide__ = True
        if new := [self._smallest[failure] for failure in failures if failure not in self.ledger.known]:
            raise AssertionError("\n\n".join(f"{t.verdict}: {t.op}. {t.reason()}\n{t.case!r}" for t in new))

    def _remember(self, trial: Trial) -> None:
        self._smallest[identity(trial.case, trial.verdict)] = trial


def _narrowed(
    ops: tuple[str, ...], orders: Callable[[list[str]], st.SearchStrategy[Order]]
) -> st.SearchStrategy[Case]:
    """Put off until a test runs, when the target has said what it takes."""

    def strategy() -> st.SearchStrategy[Case]:
        plan = Suite.current.plan
        if not (declared := [op for op in ops or plan.ops if op in plan.ops]):
            pytest.skip(f"the target takes none of {', '.join(ops)}")
        return cases(plan.scope, orders(declared))

    return st.deferred(strategy)


def family(module: str) -> list[str]:
    """The ops whose recipes stand in one module."""
    return [op for op, recipe in RECIPES.items() if recipe.build.__module__.endswith(f".{module}")]


def single_ops(*ops: str, having: str | None = None) -> st.SearchStrategy[Case]:
    """Valid graphs of one of `ops`, or of any op, and what computes its parameters."""
    order = Order(features=frozenset([having] if having else []))
    return _narrowed(
        ops, lambda declared: st.sampled_from(declared).map(lambda op: replace(order, chain=(op,)))
    )


def whole_graphs(min_ops: int = 2, max_ops: int = 12, having: str | None = None) -> st.SearchStrategy[Case]:
    order = Order(features=frozenset([having] if having else []))
    return _narrowed((), lambda _: st.integers(min_ops, max_ops).map(lambda size: replace(order, size=size)))


def invalid_graphs() -> st.SearchStrategy[Case]:
    def orders(declared: list[str]) -> st.SearchStrategy[Order]:
        if "invalid" in Suite.current.plan.scope.without:
            pytest.skip("invalid graphs are left out")
        chains = st.tuples(st.sampled_from(declared))
        return st.builds(Order, chain=chains, size=st.integers(0, 3), defect=st.integers(0, 63))

    return _narrowed((), orders)
