"""What the properties share in a pytest run: a target, TensorFlow, and strategies narrowed to the target."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import pytest
from hypothesis import strategies as st

from shapesmith.properties.findings.finding import Finding
from shapesmith.properties.findings.triage import Bucket
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.features import features_of
from shapesmith.properties.graph.text import key_values, names
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.reports import sentences
from shapesmith.properties.running.run import Run
from shapesmith.properties.running.settings import Settings
from shapesmith.properties.strategies.graphs import CaseSpec, cases
from shapesmith.properties.strategies.pairs.options import Options, options_of
from shapesmith.properties.strategies.recipes import RECIPES
from shapesmith.properties.targets import DEFAULT_TIMEOUT
from shapesmith.properties.targets.importer import Importer
from shapesmith.properties.targets.in_process import InProcessReference
from shapesmith.properties.targets.target import Target


class Suite(Run):
    """A run whose cases come from Hypothesis, one property at a time."""

    current: "Suite"

    def __init__(self, config: pytest.Config, stack: ExitStack) -> None:
        def option(name: str) -> Any:
            return config.getoption(f"shapesmith_{name}", None)  # The plugin need not be loaded.

        self.oracle = stack.enter_context(Oracle())
        target: Importer = InProcessReference()
        if spec := option("target"):
            target = stack.enter_context(
                Target(
                    spec,
                    timeout=option("timeout") or DEFAULT_TIMEOUT,
                    python=option("python"),
                    options=key_values(option("option")),
                )
            )
        without = tuple(names([option("without") or ""]))
        super().__init__(
            Settings(
                without=without,
                strict=bool(option("strict")),
                half_precision=bool(option("half_precision")),
                baseline=option("baseline"),
            ),
            target,
            self.oracle,
        )
        self.start()
        self.gate.finish()
        # No property draws the baseline's own graphs, so the session answers for those.
        self.stored_regressions = list(self.gate.new_findings())

    def conforms(self, case: Case) -> None:
        """Fails with the smallest graph that shows the same failure, unless the baseline knows it."""
        trial = self.judge.trial(case)
        if self.plan.scope.without & trial.features:
            return
        _, bucket, change = self.record(trial)
        if change or (bucket and not self.gate.is_known(bucket)):
            self.gate.finish()
        if change and (difference := self.gate.changes.difference(change)) and difference.is_regression:
            if not (bucket := self.gate.bucket_of(change, difference)):
                raise AssertionError(
                    f'This case went from "{difference.before}" to "{difference.now}".\n{case!r}'
                )
        elif not bucket or self.gate.is_known(bucket):
            return
        self.assert_known(bucket)

    def assert_known(self, *buckets: Bucket) -> None:
        __tracebackhide__ = True
        new = self.gate.new_findings()
        if findings := [bucket.finding for bucket in buckets if bucket in new]:
            raise AssertionError("\n\n".join(map(_described, findings)))


def _described(finding: Finding) -> str:
    needs = sentences.needs(finding, finding.telling_trial())
    return f"{finding.verdict}: {finding.op}. {finding.reason} {needs}\n{finding.case.case()!r}"


def _narrowed(
    ops: tuple[str, ...], specs: Callable[[list[str]], st.SearchStrategy[CaseSpec]], having: str | None = None
) -> st.SearchStrategy[Case]:
    """Put off until a test runs, when the target has said what it takes."""

    def strategy() -> st.SearchStrategy[Case]:
        plan = Suite.current.plan
        if not (declared := [op for op in ops or plan.ops if op in plan.ops]):
            pytest.skip(f"the target takes none of {', '.join(ops)}")
        if having in plan.scope.without:
            pytest.skip(f"{having} is left out")
        return cases(plan.scope, specs(declared))

    return st.deferred(strategy)


def family(module: str) -> list[str]:
    """The ops whose recipes stand in one module."""
    return [op for op, recipe in RECIPES.items() if recipe.build.__module__.endswith(f".{module}")]


def single_ops(
    *ops: str, having: str | None = None, where: Callable[[Options], bool] | None = None
) -> st.SearchStrategy[Case]:
    """Valid graphs of one of `ops`, or of any op, and what computes its parameters.

    Every one has the feature that they are `having`, and options `where` the op is put to the test.
    """

    def is_wanted(case: Case) -> bool:
        return _has(case, having) and (not where or where(options_of(case, case.ops[-1])))

    def specs(declared: list[str]) -> st.SearchStrategy[CaseSpec]:
        return st.sampled_from(declared).map(lambda op: CaseSpec((op,), features=_allowing(having)))

    return _narrowed(ops, specs, having).filter(is_wanted)


def whole_graphs(min_ops: int = 2, max_ops: int = 12, having: str | None = None) -> st.SearchStrategy[Case]:
    specs = st.integers(min_ops, max_ops).map(lambda size: CaseSpec(size=size, features=_allowing(having)))
    return _narrowed((), lambda _: specs, having).filter(lambda case: _has(case, having))


def _allowing(feature: str | None) -> frozenset[str]:
    return frozenset([feature] if feature else [])


def _has(case: Case, feature: str | None) -> bool:
    return feature is None or feature in features_of(case, {})


def realistic_graphs(max_ops: int = 8) -> st.SearchStrategy[Case]:
    """As the front ends write them. The last idiom may go beyond `max_ops`."""
    sizes = st.integers(1, max_ops)
    return _narrowed((), lambda _: sizes.map(lambda size: CaseSpec(size=size, realistic=True)))


def invalid_graphs() -> st.SearchStrategy[Case]:
    def specs(declared: list[str]) -> st.SearchStrategy[CaseSpec]:
        chains = st.tuples(st.sampled_from(declared))
        return st.builds(CaseSpec, chain=chains, size=st.integers(0, 3), defect=st.integers(0, 63))

    return _narrowed((), specs, "invalid")
