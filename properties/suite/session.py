"""The run that the properties share under pytest: a target, TensorFlow, a baseline and the findings."""

import random
import shlex
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest
from hypothesis import reject

from shapesmith.properties.findings.triage import Bucket
from shapesmith.properties.graph.case import Case
from shapesmith.properties.graph.errors import UsageError
from shapesmith.properties.graph.text import key_values, names
from shapesmith.properties.oracle.client import Oracle
from shapesmith.properties.reports import output, sentences
from shapesmith.properties.running.run import Run
from shapesmith.properties.running.settings import Settings, start_targets
from shapesmith.properties.suite.backend import Stratified
from shapesmith.properties.targets import DEFAULT_TIMEOUT
from shapesmith.properties.targets.importer import Importer
from shapesmith.properties.targets.in_process import InProcessReference
from shapesmith.properties.verdicts.trial import Trial


class Suite(Run):
    """A run whose cases come from Hypothesis, one property at a time."""

    current: "Suite"

    def __init__(self, config: pytest.Config, stack: ExitStack) -> None:
        def option(name: str) -> Any:
            return config.getoption(f"shapesmith_{name}", None)  # The plugin need not be loaded.

        has_random_seed = option("thorough") and option("seed") is None
        settings = Settings(
            target=option("target") or "reference",
            python=option("python"),
            options=key_values(option("option")),
            timeout=option("timeout") or DEFAULT_TIMEOUT,
            ops=tuple(names([option("ops") or ""])),
            without=tuple(names([option("without") or ""])),
            seed=random.SystemRandom().randrange(10**6) if has_random_seed else option("seed"),
            strict=bool(option("strict")),
            half_precision=bool(option("half_precision")),
            baseline=option("baseline"),
            update_baseline=bool(option("update_baseline")),
        )
        if settings.update_baseline and hasattr(config, "workerinput"):
            raise UsageError("Only a single process can update the baseline. Leave out -n.")
        self.out: Path = config.invocation_params.dir / (option("out") or "shapesmith-out")
        self.oracle = stack.enter_context(Oracle())
        target: Importer = start_targets(settings, stack)[0] if option("target") else InProcessReference()
        super().__init__(settings, target, self.oracle)
        # Any property may be deselected, so an op that earns no evidence here has not lost it.
        self.plan = replace(self.plan, compared=frozenset())
        Stratified.seed = self.seed
        self._failures: dict[bytes, str] = {}
        self.start()
        self.gate.finish()
        # No property draws the baseline's stored graphs, so their regressions fail the session itself.
        self._stored_regressions = list(self.gate.new_findings())

    def conforms(self, case: Case) -> Trial:
        """Judge a case and return its trial, or fail the test with the reduced graph if the failure is new.

        Hypothesis calls a failing property again. That call fails with the same message, without asking the
        target.
        """
        if case.identity not in self._failures:
            trial = next(self.judge.trials([case]), None)
            if trial is None or self.plan.scope.without & trial.features:
                reject()
            if not (failure := self.failure_of(trial)):
                return trial
            self._failures[case.identity] = failure
        pytest.fail(self._failures[case.identity], pytrace=False)

    def failure_of(self, trial: Trial) -> str:
        """Record a trial. Return the failure message if the trial fails the run, and otherwise ""."""
        _, bucket, change = self.record(trial)
        if self.settings.update_baseline:
            return ""
        if change or (bucket and not self.gate.is_known(bucket)):
            self.gate.finish()
        if change and (difference := self.gate.changes.difference(change)) and difference.is_regression:
            if not (bucket := self.gate.bucket_of(change, difference)):
                message = f'This case went from "{difference.before}" to "{difference.now}".\n{trial.case!r}'
                return f"{message}\n\n{self._baseline_advice()}"
        elif not bucket or self.gate.is_known(bucket):
            return ""
        return self._describe_new_findings([bucket])

    def finish(self) -> list[str]:
        """Update the baseline if that was requested, and return the problems that fail the whole session."""
        if self.settings.update_baseline:
            self.gate.finish()
            self.update_baseline()
        stored = (
            "" if self.settings.update_baseline else self._describe_new_findings(self._stored_regressions)
        )
        problems = self.plan.lack_of_any_evidence(self.tally), *self.problems_of_the_comparison(), stored
        return list(filter(None, problems))

    def _describe_new_findings(self, buckets: list[Bucket]) -> str:
        """Write the folder of each new finding in `buckets`. Return a message on them, or "" for none."""
        new, paragraphs = self.gate.new_findings(), []
        for finding in (bucket.finding for bucket in buckets if bucket in new):
            output.save_finding(finding, self.out)
            replay = [
                "shapesmith",
                "replay",
                str(self.out / finding.path()),
                *self.settings.target_arguments(),
            ]
            explanation = sentences.explanation(finding)
            paragraphs.append(
                f"{finding.verdict}: {finding.op}. {finding.reason} {explanation}\n"
                f"{finding.case.case()!r}\n\n"
                f"It was found with --shapesmith-seed {self.seed}. After a fix: {shlex.join(replay)}"
            )
        return "\n".join([*paragraphs, self._baseline_advice()]) if paragraphs else ""

    def _baseline_advice(self) -> str:
        named = "" if self.settings.baseline else "--shapesmith-baseline FILE "
        return f"To accept this for now, add {named}--shapesmith-update-baseline."
